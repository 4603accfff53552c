"""Withdraw attempts and restore them. A withdrawn attempt stays in the gradebook, but never counts."""

from grader.errors import UsageError
from grader.gradebook.store import Attempt, Gradebook

WITHDRAWN, RESTORED = "attempt withdrawn", "attempt restored"


def set_withdrawn(book: Gradebook, attempts: list[Attempt], withdrawn: bool, reason: str = "") -> int:
    """Withdraw or restore attempts, logging each. Returns how many changed."""
    changing = [attempt for attempt in attempts if attempt.withdrawn != withdrawn]
    if not changing:
        raise UsageError(
            f"There is no such attempt to {'withdraw' if withdrawn else 'restore'}. `grader marks choose` lists them."
        )
    why = f" ({reason.strip()})" if reason.strip() else ""
    with book.transaction():
        for attempt in changing:
            book.db.execute("UPDATE attempts SET withdrawn = ? WHERE id = ?", (withdrawn, attempt.id))
            detail = f"record {attempt.id}: attempt {book.number(attempt)}, from {attempt.origin}{why}"
            book.log(attempt.assignment, WITHDRAWN if withdrawn else RESTORED, detail, attempt.student)
    return len(changing)
