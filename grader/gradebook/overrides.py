"""Totals that staff set by hand, in place of all else."""

from dataclasses import astuple, dataclass
from typing import get_args

from grader.course.folder import Split
from grader.errors import UsageError
from grader.gradebook.parts import MAX_POINTS, part_maxima
from grader.gradebook.states import class_split
from grader.gradebook.store import Gradebook, log_change
from grader.grading.result import add_points


@dataclass(frozen=True, slots=True)
class Override:
    total: float
    reason: str
    # The maximum that it was set under. None if an earlier grader set it before anything was graded.
    out_of: float | None = None
    extra_credit: bool = False

    def fits(self, maximum: float) -> bool:
        """A total means something else under another maximum, and only staff can say what it should be."""
        if self.out_of is None:
            return self.total <= maximum or self.extra_credit
        return self.out_of == maximum

    def __str__(self) -> str:
        return f"{self.total:g} ({self.reason})"


def automatic_maximum(book: Gradebook, assignment_name: str, split: Split) -> float | None:
    """What the checks are worth on this half, or failing that on the other. None before anything has been graded."""
    query = (
        "SELECT max_score FROM attempts CROSS JOIN results ON attempts.id = attempt"
        " WHERE assignment = ? AND split = ? AND applied AND {} ORDER BY attempts.id DESC, results.id DESC LIMIT 1"
    )
    standing = "(assignment, split, versions) IN (SELECT assignment, split, versions FROM standing_versions)"
    halves = sorted(get_args(Split), key=lambda half: half != split)
    # A grader error may have been made with other versions, so it is the last resort.
    found = (
        book.value(query.format(rows), assignment_name, half)
        for rows in (f"score IS NOT NULL AND {standing}", 1)
        for half in halves
    )
    return next((maximum for maximum in found if maximum is not None), None)


def overrides(book: Gradebook, assignment_name: str) -> dict[str, Override]:
    query = "SELECT student, total, reason, out_of, extra_credit FROM overrides WHERE assignment = ?"
    rows = book.db.execute(query, (assignment_name,))
    return {who: Override(total, reason, out_of, bool(extra)) for who, total, reason, out_of, extra in rows}


def override(
    book: Gradebook,
    assignment: str,
    student: str,
    total: float | None,
    reason: str = "",
    *,
    extra_credit: bool = False,
    checks_worth: float | None = None,
) -> None:
    """Set a student's total by hand, for both splits. No late penalty is taken from it. None removes the override.

    `checks_worth` is the checks' maximum, for when nothing has been graded yet.
    """
    with book.transaction():
        old, new = overrides(book, assignment).get(student), None
        if total is not None:
            if not reason.strip():
                raise UsageError("An override needs a reason. Say why the total changes.")
            if not 0 <= total <= MAX_POINTS:
                raise UsageError(f"{total:g} cannot be a total. Give a number of points, 0 or more.")
            automatic = automatic_maximum(book, assignment, class_split(book, assignment))
            automatic = checks_worth if automatic is None else automatic
            maximum = add_points([automatic or 0, *part_maxima(book, assignment).values()])
            new = Override(add_points([total]), reason.strip(), None if automatic is None else maximum, extra_credit)
            if automatic is not None and new.total > maximum and not extra_credit:
                raise UsageError(
                    f"{total:g} is above the maximum of {maximum:g}. Correct it, or allow it with --extra-credit."
                )
        elif not old:
            raise UsageError(f"{student} has no override for {assignment}, so there is none to remove.")
        book.put("overrides", astuple(new) if new else None, assignment=assignment, student=student)
        log_change(book, assignment, "override", old, new, student)
