"""The verdicts on one piece of work, as stored and reported."""

from collections.abc import Iterable
from typing import Literal

import msgspec

from grader.checks.sealed_score import SealedScore
from grader.course.config import Category

Outcome = Literal["passed", "failed", "blocked", "grader_error"]


def add_points(points: Iterable[float]) -> float:
    """The one rounding rule: points are whole hundredths, and are added as such."""
    return sum(round(amount * 100) for amount in points) / 100


class CheckResult(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    id: str
    subject: str | None
    category: Category
    title: str
    outcome: Outcome
    points: float = 0.0
    max_points: float = 0.0
    # These two may quote a student's own text, and may be shown to that student.
    message: str = ""
    hint: str = ""
    # What the student can paste below their own code, to see the fault.
    code: str = ""
    # Staff only: the full example and traceback, which may quote hidden source or sealed rows.
    detail: str = ""
    # For a blocked check: the id of the check that reports the cause, if there is one.
    blocked_by: str = ""
    # For a crash: the name of the exception, and the student's line.
    exception: str = ""
    place: str = ""
    # Staff only: `place` for a crash on the sealed rows, since the student's process could write labels into it.
    sealed_place: str = ""
    # For a leak in a notebook: the cell at which it enters. All cells are counted, from 1.
    cell: int | None = None


class Result(msgspec.Struct, frozen=True, kw_only=True):
    checks: list[CheckResult]
    sealed: list[SealedScore] = []
    # Remarks for the student on how the file was read. They cost nothing.
    notes: list[str] = []
    # How the work was confined: "landlock", "chroot" or "none".
    sandbox: str = ""
    # CPU time in the student's own code, as reported from inside. For benchmarks, never for marks.
    student_seconds: float = 0.0
    # Whether a check was lost because something outside the grader killed the student's process.
    was_killed: bool = False
    # Whether the grader or the student's code met a full disk.
    disk_was_full: bool = False

    @property
    def score(self) -> float | None:
        """None when the grader itself failed: that is never a student's zero."""
        if any(check.outcome == "grader_error" for check in self.checks):
            return None
        return add_points(check.points for check in self.checks)

    @property
    def max_score(self) -> float:
        return add_points(check.max_points for check in self.checks)

    @property
    def is_free_of_leaks(self) -> bool:
        """Whether every leakage check passed, which a place on any leaderboard needs."""
        return all(check.outcome == "passed" for check in self.checks if check.category == "leakage")

    def by_subject(self) -> dict[str | None, list[CheckResult]]:
        """None stands for the file as a whole."""
        groups: dict[str | None, list[CheckResult]] = {}
        for check in self.checks:
            groups.setdefault(check.subject, []).append(check)
        return groups
