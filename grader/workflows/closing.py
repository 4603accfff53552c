"""Close an assignment once its class has been graded on the test half."""

from grader.gradebook.access import token_holders
from grader.gradebook.states import AssignmentState, state_of
from grader.gradebook.store import Attempt, Gradebook


def state_after_final_grading(book: Gradebook, assignment_name: str, download_size: int) -> AssignmentState:
    """Grading most of a class with --final ends the assignment. Grading a few leaves it as it is."""
    state, counting = state_of(book, assignment_name), book.counting(assignment_name)
    has_site = bool(token_holders(book, "student"))
    done = len(counting) - len(without_final_marks(book, assignment_name))
    # A single file, tried out before the rest of the work is in, is not the class.
    if state != "open" or 2 * done <= len(counting) or min(done, download_size) <= 1:
        return state
    return "closed" if has_site else "final"


def without_final_marks(book: Gradebook, assignment_name: str) -> list[Attempt]:
    graded = book.standing_records(assignment_name, "test")
    return [
        attempt
        for attempt in book.counting(assignment_name).values()
        if attempt.id not in graded or graded[attempt.id].score is None
    ]
