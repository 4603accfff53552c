"""Find the maximum that an override is checked against, when nothing has been graded yet."""

from collections.abc import Callable

from grader.course.folder import Assignment
from grader.gradebook.by_hand import declare_parts
from grader.gradebook.overrides import automatic_maximum
from grader.gradebook.store import Gradebook


def worth_before_grading(book: Gradebook, assignment: Assignment, work_out: Callable[[], float]) -> float | None:
    """What the checks are worth, or None if a stored result says so. `work_out` is slow, since it loads them."""
    if automatic_maximum(book, assignment.name, "quiz") is not None:
        return None
    declare_parts(book, assignment.name, assignment.config.by_hand)
    return work_out()
