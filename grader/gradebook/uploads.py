"""The site's rules for handing in: receipts, the daily limit, the attempt that counts, and closing.

Each rule is checked in the transaction that it guards, so it holds under concurrent requests.
"""

from dataclasses import astuple, dataclass, replace
from datetime import datetime, timedelta
from typing import get_args

from grader.course.folder import Split
from grader.errors import UsageError
from grader.gradebook.store import Attempt, Gradebook, Receipt, log_change, timestamp
from grader.gradebook.times import show_time
from grader.intake.submission import Submission, Work

DEFAULT_DAILY_LIMIT = 10
MAX_DAILY_UPLOADS = 1000
_DAY = timedelta(hours=24)


class AssignmentClosed(UsageError):
    pass


class LimitReached(UsageError):
    pass


@dataclass(frozen=True, slots=True)
class Allowance:
    limit: int
    left: int
    # When none is left: the time from which there is one again.
    next_at: datetime | None


def daily_limit(book: Gradebook, assignment_name: str) -> int:
    return book.value("SELECT uploads FROM daily_limits WHERE assignment = ?", assignment_name) or DEFAULT_DAILY_LIMIT


def set_daily_limit(book: Gradebook, assignment_name: str, uploads: int) -> None:
    if not 1 <= uploads <= MAX_DAILY_UPLOADS:
        raise UsageError(f"{uploads} cannot be a daily limit. Give a number from 1 to {MAX_DAILY_UPLOADS}.")
    with book.transaction():
        log_change(book, assignment_name, "daily limit", daily_limit(book, assignment_name), uploads)
        book.db.execute("REPLACE INTO daily_limits VALUES (?, ?)", (assignment_name, uploads))


def allowance(book: Gradebook, assignment_name: str, student: str, now: datetime) -> Allowance:
    """How many uploads are left. The limit covers any 24 hours, so it has no time zone and no midnight reset."""
    limit = daily_limit(book, assignment_name)
    recent = book.db.execute(
        "SELECT submitted_at FROM attempts JOIN uploads ON attempt = id"
        " WHERE assignment = ? AND student = ? AND submitted_at > ? ORDER BY submitted_at DESC LIMIT ?",
        (assignment_name, student, timestamp(now - _DAY), limit),
    ).fetchall()
    left = limit - len(recent)
    return Allowance(limit, left, None if left else datetime.fromisoformat(recent[-1][0]) + _DAY)


def accept_upload(
    book: Gradebook, assignment_name: str, student: str, work: Work, receipt: Receipt, arrived: datetime
) -> tuple[Attempt, bool]:
    """Store an upload. Returns its attempt, and whether the student had already uploaded the same work.

    The same work never makes a second attempt, so a client may retry without being charged or made late.
    """
    whose, digest = (assignment_name, student), work.digest
    with book.transaction():
        same = (a for a in book.attempts(*whose) if a.receipt and a.digest == digest and not a.withdrawn)
        earlier = next(same, None)
        if earlier and book.counting(*whose)[student] == earlier:
            return earlier, True
        _require_open(book, assignment_name)
        if not earlier and (next_at := allowance(book, *whose, arrived).next_at):
            raise LimitReached(
                f"You have used all {daily_limit(book, assignment_name)} uploads allowed in 24 hours, so this file"
                f" was not taken. You can upload again after {show_time(next_at.replace(microsecond=0))}."
            )
        # What was sent last counts, unless the student chose an attempt on purpose.
        book.db.execute(
            "DELETE FROM choices WHERE assignment = ? AND student = ?"
            " AND (SELECT sent_again FROM uploads WHERE uploads.attempt = choices.attempt)",
            whose,
        )
        if earlier:
            if not has_chosen(book, *whose):
                book.choose(earlier, sent_again=True)
            return earlier, True
        submission = Submission(student=student, work=work, submitted_at=arrived, origin="site")
        attempt = book.add_attempt(assignment_name, submission)
        book.db.execute("INSERT INTO uploads VALUES (?, ?, ?, ?, 0)", (attempt.id, *astuple(receipt)))
        return replace(attempt, receipt=receipt), False


def has_chosen(book: Gradebook, assignment_name: str, student: str) -> bool:
    """Whether an attempt was chosen on purpose, so that a later upload does not take its place."""
    query = "SELECT 1 FROM choices JOIN attempts USING (assignment, student) LEFT JOIN uploads USING (attempt)"
    chosen = "id = attempt AND assignment = ? AND student = ? AND sent_again IS NOT 1 AND NOT withdrawn"
    return bool(book.value(f"{query} WHERE {chosen}", assignment_name, student))


def choose_attempt(book: Gradebook, attempt: Attempt) -> None:
    with book.transaction():
        _require_open(book, attempt.assignment)
        book.choose(attempt)


def closed_at(book: Gradebook, assignment_name: str) -> datetime | None:
    when = book.value("SELECT closed_at FROM closings WHERE assignment = ?", assignment_name)
    return datetime.fromisoformat(when) if when else None


def _require_open(book: Gradebook, assignment_name: str) -> None:
    if closed_at(book, assignment_name):
        raise AssignmentClosed(
            "This assignment is closed, so nothing was changed. Ask the course staff if you need more time."
        )


def close_assignment(book: Gradebook, assignment_name: str) -> None:
    """End uploads and choices, and let students see the test half. There is no way to reopen an assignment."""
    with book.transaction():
        if not closed_at(book, assignment_name):
            book.db.execute("INSERT INTO closings VALUES (?, ?)", (assignment_name, timestamp()))
            book.log(assignment_name, "closed", "students may now see their marks on the test half")


def ungraded(book: Gradebook, assignment_name: str, *, after_errors: bool) -> list[tuple[Attempt, Split]]:
    """The attempts that the site still has to grade. With `after_errors`, those with grader errors are included."""
    graded = {
        (attempt, split)
        for split in get_args(Split)
        for attempt, result in book.standing_records(assignment_name, split).items()
        if result.score is not None or not after_errors
    }
    jobs: list[tuple[Attempt, Split]] = [(a, "quiz") for a in book.attempts(assignment_name) if a.receipt]
    if closed_at(book, assignment_name):
        jobs += [(attempt, "test") for attempt in book.counting(assignment_name).values()]
    return [(attempt, split) for attempt, split in jobs if (attempt.id, split) not in graded]
