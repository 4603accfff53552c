"""The ways in which a check can end other than by passing."""

import errno
from typing import NamedTuple


class Mistake(AssertionError):
    """Raise this in a check to fail it. The student sees `message` and `hint`.

    `code` is something that the student can paste to see the fault. `credit` is the share of the check's points that
    is still earned. `confirmed` says that the fault was seen in a fresh process, so the grader need not look again.
    `detail` is for staff only. `cell` is the notebook's cell at which the fault lies.
    """

    def __init__(
        self,
        message: str,
        hint: str = "",
        *,
        code: str = "",
        credit: float = 0.0,
        confirmed: bool = False,
        detail: str = "",
        cell: int | None = None,
    ) -> None:
        super().__init__(message)
        self.message, self.hint, self.code, self.credit = message, hint, code, credit
        self.confirmed, self.detail, self.cell = confirmed, detail, cell

    def __str__(self) -> str:
        return f"{self.message}\nHint: {self.hint}" if self.hint else self.message


class ErrorReport(NamedTuple):
    """An exception in the student's process, as that process describes it."""

    # The names of its class and of that class's bases.
    kinds: list[str]
    text: str
    # The innermost line of the student's own code that it passed through.
    place: str
    frames: str
    # The module and line, if the cause is a forbidden import whose name was only computed while running.
    forbidden_import: str = ""
    # The module that could not be imported, if that is the cause.
    missing_module: str = ""
    # Whether a library, on its own account, asked for something that the sandbox refuses.
    sandbox_refused: bool = False
    filled_memory: bool = False
    disk_is_full: bool = False


class Crash(Mistake):
    """The student's code raised an exception. `kinds` names its class and that class's bases."""

    def __init__(self, error: ErrorReport, action: str = "", hint: str = "", code: str = "") -> None:
        super().__init__(f"{action or 'Your code'} raised {error.text}", hint, code=code, detail=error.frames)
        self.error, self.action, self.kinds = error, action, error.kinds


class ForbiddenImport(Mistake):
    """A definition uses a module that the assignment forbids. `use` names the module and the line."""

    def __init__(self, use: str, subject: str = "Your code") -> None:
        hint = "This assignment asks you to compute that yourself. Remove the import, and write the formula with NumPy."
        super().__init__(f"{subject} uses a forbidden import: {use}", hint, confirmed=True)


class CannotJudge(Exception):
    """Raise this in a check when another fault, which the message names, keeps it from judging.

    `blocked_by` is the id of the check that reports that fault, if it is known.
    """

    def __init__(self, reason: str, *, blocked_by: str = "") -> None:
        super().__init__(reason)
        self.blocked_by = blocked_by


class Stopped(BaseException):
    """The student's process is gone. This is not an Exception, so that no check can catch it and carry on.

    `over_limit` says that it used up a limit, and so would be costly to try again. `killed` says that something other
    than the grader or the code itself ended it.
    """

    def __init__(self, reason: str, *, over_limit: bool = False, killed: bool = False, place: str = "") -> None:
        super().__init__(f"{reason}, at {place}" if place else reason)
        # Unlike `place`, the reason holds no text of the student's.
        self.reason, self.over_limit, self.killed, self.place = reason, over_limit, killed, place
        # The example that it was working on, in words and as code, if a check knows it.
        self.example = self.code = ""
        # Whether the time for all calls together ran out, so that this one may not be to blame.
        self.ran_out_of_total = False


def origin(fault: BaseException) -> tuple[str, str] | None:
    """What went wrong and where. Crashes or stops with the same origin are one mistake."""
    if isinstance(fault, Crash):
        return fault.kinds[0], fault.error.place
    return (fault.reason, "") if isinstance(fault, Stopped) else None


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
