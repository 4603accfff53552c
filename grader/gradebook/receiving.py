"""Store a download's attempts, and correct stored ones: retime, repeat, hand over or withdraw them."""

from dataclasses import replace
from datetime import datetime, timedelta

from grader.errors import UsageError
from grader.gradebook.store import Attempt, Gradebook, timestamp
from grader.gradebook.times import show_time
from grader.intake.submission import Submission

WITHDRAWN, RESTORED = "attempt withdrawn", "attempt restored"


def receive(book: Gradebook, assignment: str, submission: Submission, *, fixed_time: bool) -> Attempt:
    """Store a submission, unless it is already there.

    With `fixed_time`, the same work from the same origin at another time is taken to be the same attempt, read with
    a corrected time zone.
    """
    digest, when, late = submission.work.digest, submission.submitted_at, submission.flagged_late
    earlier = book.attempts(assignment, submission.student)
    same = [attempt for attempt in earlier if attempt.digest == digest]
    # If the work is already stored with a time, an untimed duplicate could count instead and lose its lateness.
    from_here = [attempt for attempt in earlier if attempt.origin == submission.origin and not attempt.receipt]
    if when is None and from_here and from_here[-1].digest == digest and from_here[-1].submitted_at:
        return from_here[-1]
    for place, attempt in enumerate(same):
        stale = attempt.submitted_at != when and (fixed_time or attempt.submitted_at is None)
        if when and stale and attempt in from_here:
            same[place] = _retime(book, attempt, when)
    if when and from_here:
        # Untimed attempts are ordered by when they were recorded. Backdate them, so that this one comes after them.
        book.db.execute(
            "UPDATE attempts SET recorded_at = min(recorded_at, ?)"
            " WHERE assignment = ? AND student = ? AND origin = ? AND submitted_at IS NULL",
            (timestamp(when - timedelta.resolution), assignment, submission.student, submission.origin),
        )
    exact = [attempt for attempt in same if (attempt.submitted_at, attempt.flagged_late) == (when, late)]
    return exact[-1] if exact else book.add_attempt(assignment, submission)


def _retime(book: Gradebook, attempt: Attempt, when: datetime) -> Attempt:
    book.db.execute("UPDATE attempts SET submitted_at = ? WHERE id = ?", (timestamp(when), attempt.id))
    book.db.execute("DELETE FROM untimed WHERE attempt = ?", (attempt.id,))
    was = f"; was {show_time(attempt.submitted_at)}" if attempt.submitted_at else ""
    detail = f"attempt {book.number(attempt)}: {show_time(when)}{was}"
    book.log(attempt.assignment, "submission time", detail, attempt.student)
    return replace(attempt, submitted_at=when)


def repeat(book: Gradebook, attempt: Attempt) -> None:
    """Record that a student went back to this work. As the latest attempt it counts, until a newer one arrives."""
    copy = book.db.execute(
        "INSERT INTO attempts (assignment, student, digest, submitted_at, flagged_late, origin, problem, recorded_at)"
        " SELECT assignment, student, digest, submitted_at, flagged_late, origin, problem, ?"
        " FROM attempts WHERE id = ?",
        (timestamp(), attempt.id),
    )
    book.db.execute("INSERT INTO untimed SELECT ? FROM untimed WHERE attempt = ?", (copy.lastrowid, attempt.id))


def mark_untimed(book: Gradebook, attempt: Attempt) -> None:
    book.db.execute("INSERT OR IGNORE INTO untimed VALUES (?)", (attempt.id,))


def hand_over(book: Gradebook, assignment: str, group: str, member: str) -> None:
    """Give a member the attempts that were filed under a group's own name before its members were known."""
    values = (member, assignment, group)
    if book.db.execute("UPDATE attempts SET student = ? WHERE assignment = ? AND student = ?", values).rowcount:
        book.db.execute("DELETE FROM choices WHERE assignment = ? AND student = ?", values[1:])
        # The member's log should explain why any of these attempts is withdrawn.
        withdrawals = "UPDATE log SET student = ? WHERE assignment = ? AND student = ? AND kind IN (?, ?)"
        book.db.execute(withdrawals, (*values, WITHDRAWN, RESTORED))
        book.log(assignment, "group recognised", f"the attempts of {group} are now its members'", member)


def set_withdrawn(book: Gradebook, attempts: list[Attempt], withdrawn: bool, reason: str = "") -> int:
    """Withdraw attempts, so that they are kept but never count, or restore them. Returns how many changed."""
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
