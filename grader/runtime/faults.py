"""The ways in which a check can end other than by passing."""


class Mistake(AssertionError):
    """Raise this in a check to fail it. The student sees `message` and `hint`.

    `confirmed` says that it was seen in a fresh process, so the grader need not look again.
    `detail` is for staff only.
    """

    def __init__(self, message: str, hint: str = "", *, confirmed: bool = False, detail: str = "") -> None:
        super().__init__(message)
        self.message, self.hint, self.confirmed, self.detail = message, hint, confirmed, detail

    def __str__(self) -> str:
        return f"{self.message}\nHint: {self.hint}" if self.hint else self.message


class Crash(Mistake):
    """The student's code raised an exception. `kinds` names its class and that class's bases."""

    def __init__(self, kinds: list[str], message: str, place: str, detail: str) -> None:
        super().__init__(message, detail=detail)
        self.kinds = kinds
        # Crashes with one origin are one mistake.
        self.origin = (kinds[0], place)


class CannotJudge(Exception):
    """Raise this in a check when another fault, which the message names, keeps it from judging."""


class Stopped(BaseException):
    """The student's process is gone. Not an Exception, so that no check can catch it and carry on.

    `over_limit` says that it used up a limit, and so would be costly to try again.
    """

    def __init__(self, reason: str, *, over_limit: bool = False, place: str = "") -> None:
        super().__init__(f"{reason}, at {place}" if place else reason)
        # Unlike `place`, the reason holds no text of the student's.
        self.reason, self.over_limit = reason, over_limit
