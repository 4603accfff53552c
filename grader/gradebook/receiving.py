"""Store a download's attempts, and correct stored ones: retime, repeat or withdraw them."""

from dataclasses import replace
from datetime import datetime, timedelta

from grader.errors import UsageError
from grader.gradebook.lateness import due_date
from grader.gradebook.store import Attempt, Gradebook, timestamp
from grader.gradebook.times import in_zone_of, show_time
from grader.intake.submission import Submission

WITHDRAWN, RESTORED = "attempt withdrawn", "attempt restored"


def receive(book: Gradebook, assignment: str, submission: Submission, *, fixed_time: bool) -> Attempt:
    """Store a submission, unless it is already there.

    With `fixed_time`, the same work from the same origin at another time is taken to be the same attempt, read with
    a corrected time zone.
    """
    when, late = submission.submitted_at, submission.flagged_late
    earlier = book.attempts(assignment, submission.student)
    same = [attempt for attempt in earlier if attempt.holds(submission)]
    from_here = [attempt for attempt in earlier if attempt.origin == submission.origin and not attempt.receipt]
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
    # With no time of its own, a file that is already stored is that attempt. A copy of it could displace later work,
    # or hide that the original was late.
    if when is None and not late:
        exact = same
    if not exact:
        return book.add_attempt(assignment, submission)
    found = max(reversed(exact), key=lambda attempt: not attempt.withdrawn)
    book.keep_originals(found, submission.originals.files)
    return found


def _retime(book: Gradebook, attempt: Attempt, when: datetime) -> Attempt:
    book.db.execute("UPDATE attempts SET submitted_at = ? WHERE id = ?", (timestamp(when), attempt.id))
    book.db.execute("DELETE FROM untimed WHERE attempt = ?", (attempt.id,))
    due = due_date(book, attempt.assignment)
    was = f"; was {show_time(in_zone_of(attempt.submitted_at, due))}" if attempt.submitted_at else ""
    detail = f"attempt {book.number(attempt)}: {show_time(in_zone_of(when, due))}{was}"
    book.log(attempt.assignment, "submission time", detail, attempt.student)
    return replace(attempt, submitted_at=when)


def copy_attempt(book: Gradebook, attempt: Attempt, student: str, *, as_latest: bool = False) -> int | None:
    """Give a student a copy of an attempt, with its files and results. Returns its id.

    `as_latest` records that the student went back to this work, whose time is then to be stated anew.
    """
    copied = "assignment, digest, submitted_at, flagged_late, origin, problem, withdrawn, contents, left_out"
    copy = book.db.execute(
        f"INSERT INTO attempts (student, recorded_at, {copied})"
        f" SELECT ?, coalesce(?, recorded_at), {copied} FROM attempts WHERE id = ?",
        (student, timestamp() if as_latest else None, attempt.id),
    )
    tables = ("untimed", "originals", "results", "uploads", "answers", "granted_points")
    for table in tables if as_latest else (*tables, "stated_times"):
        columns = [row[1] for row in book.db.execute(f"PRAGMA table_info({table})") if row[1] not in ("id", "attempt")]
        book.db.execute(
            f"INSERT INTO {table} ({', '.join(['attempt', *columns])})"
            f" SELECT {', '.join(['?', *columns])} FROM {table} WHERE attempt = ? ORDER BY rowid",
            (copy.lastrowid, attempt.id),
        )
    book.end_choice_by_resending(attempt.assignment, student)
    return copy.lastrowid


def has_changed(book: Gradebook, assignment: str, place: str, contents: str) -> bool:
    """Whether a place in a download holds other work than when it was last read. It is now noted as read."""
    before = book.value("SELECT contents FROM sightings WHERE assignment = ? AND place = ?", assignment, place)
    if before != contents:
        book.put("sightings", (contents,), assignment=assignment, place=place)
    return bool(before != contents)


def mark_untimed(book: Gradebook, attempt: Attempt) -> None:
    book.db.execute("INSERT OR IGNORE INTO untimed VALUES (?)", (attempt.id,))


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
