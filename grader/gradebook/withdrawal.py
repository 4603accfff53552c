"""Set attempts aside, and bring them back. The log is the only record of this, so nothing is deleted."""

from grader.errors import UsageError
from grader.gradebook.store import RESTORED, WITHDRAWN, Attempt, Gradebook


def set_withdrawn(book: Gradebook, attempts: list[Attempt], withdrawn: bool, reason: str = "") -> int:
    """Returns how many attempts this changed."""
    changing = [attempt for attempt in attempts if attempt.withdrawn != withdrawn]
    if not changing:
        raise UsageError(
            f"There is no such attempt to {'withdraw' if withdrawn else 'restore'}. `grader marks choose` lists them."
        )
    why = f" ({reason.strip()})" if reason.strip() else ""
    with book.transaction():
        for attempt in changing:
            # `store.is_withdrawn` finds the entry by the start of its detail.
            detail = f"record {attempt.id}: attempt {book.number(attempt)}, from {attempt.origin}{why}"
            book.log(attempt.assignment, WITHDRAWN if withdrawn else RESTORED, detail, attempt.student)
    return len(changing)
