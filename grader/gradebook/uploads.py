"""The site's rules for handing in: receipts, the daily limit, and the attempt that counts.

Each rule is checked in the transaction that it guards, so it holds under concurrent requests.
"""

from dataclasses import astuple, dataclass, replace
from datetime import datetime, timedelta

from msgspec import structs

from grader.course.folder import Assignment, Split
from grader.errors import StudentRefused, UsageError
from grader.gradebook.access import Role
from grader.gradebook.lateness import due_date
from grader.gradebook.states import class_split, student_state
from grader.gradebook.store import Attempt, Gradebook, Receipt, counting_ids, log_change, of_assignment, timestamp
from grader.gradebook.teams import teammates
from grader.gradebook.times import in_zone_of, show_time
from grader.intake.submission import Submission

DEFAULT_DAILY_LIMIT = 10
MAX_DAILY_UPLOADS = 1000
_DAY = timedelta(hours=24)


class AssignmentClosed(StudentRefused):
    status = 409


class LimitReached(StudentRefused):
    status = 429


@dataclass(frozen=True, slots=True)
class Allowance:
    limit: int
    left: int
    # When none is left: the time from which there is one again.
    next_at: datetime | None

    @property
    def used_up(self) -> str:
        """What to tell the student when none is left, and otherwise ""."""
        allowed = "the one upload" if self.limit == 1 else f"all {self.limit} uploads"
        when = self.next_at and show_time(self.next_at.replace(microsecond=0))
        return f"You have used {allowed} allowed in 24 hours. You can upload again after {when}." if when else ""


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
    if left := limit - len(recent):
        return Allowance(limit, left, None)
    next_at = datetime.fromisoformat(recent[-1][0]) + _DAY
    return Allowance(limit, 0, in_zone_of(next_at, due_date(book, assignment_name)))


def accept_upload(
    book: Gradebook, assignment: Assignment, submission: Submission, receipt: Receipt
) -> tuple[list[Attempt], bool]:
    """Store an upload. Returns the sender's attempt and then their teammates', and whether the work was sent before.

    The same work never makes a second attempt, so a client may retry without being charged or made late.
    """
    whose, arrived = (assignment.name, submission.student), submission.submitted_at
    assert arrived
    with book.transaction():
        earlier = _uploaded_before(book, assignment.name, submission)
        if earlier and book.counting(*whose)[submission.student] == earlier:
            return [earlier], True
        _require_open(book, *whose, arrived)
        if not earlier and (used_up := allowance(book, *whose, arrived).used_up):
            raise LimitReached(f"This file was not taken. {used_up}")
        members = [submission.student, *open_teammates(book, assignment, submission.student, arrived)]
        shared = (structs.replace(submission, student=member) for member in members)
        return [_store_upload(book, assignment.name, one, receipt) for one in shared], bool(earlier)


def open_teammates(book: Gradebook, assignment: Assignment, student: str, now: datetime) -> list[str]:
    """One member's extension does not reopen the assignment for the others, whose marks stay as they are."""
    members = teammates(book, assignment, student)
    return [member for member in members if student_state(book, assignment.name, member, now) == "open"]


def _uploaded_before(book: Gradebook, assignment_name: str, submission: Submission) -> Attempt | None:
    own = book.attempts(assignment_name, submission.student)
    return next((one for one in own if one.receipt and one.holds(submission) and not one.withdrawn), None)


def _store_upload(book: Gradebook, assignment_name: str, submission: Submission, receipt: Receipt) -> Attempt:
    whose = assignment_name, submission.student
    book.end_choice_by_resending(*whose)
    if earlier := _uploaded_before(book, assignment_name, submission):
        if not chooser(book, *whose):
            book.choose(earlier, sent_again=True)
        return earlier
    attempt = book.add_attempt(assignment_name, submission)
    book.db.execute("INSERT INTO uploads VALUES (?, ?, ?, ?, 0)", (attempt.id, *astuple(receipt)))
    return replace(attempt, receipt=receipt)


def chooser(book: Gradebook, assignment_name: str, student: str) -> Role | None:
    """Who chose the attempt that counts, if anyone did so on purpose. A later upload then does not take its place."""
    query = "SELECT by_staff FROM choices JOIN attempts USING (assignment, student) LEFT JOIN uploads USING (attempt)"
    chosen = "id = attempt AND assignment = ? AND student = ? AND sent_again IS NOT 1 AND NOT withdrawn"
    by_staff = book.value(f"{query} WHERE {chosen}", assignment_name, student)
    return None if by_staff is None else "staff" if by_staff else "student"


def choose_attempt(book: Gradebook, assignment: Assignment, attempt: Attempt, now: datetime) -> list[Attempt]:
    """Make an attempt count for a student, and the same upload for their teammates. Returns all those attempts."""
    with book.transaction():
        _require_open(book, assignment.name, attempt.student, now)
        chosen = [attempt] + [
            one
            for member in open_teammates(book, assignment, attempt.student, now)
            for one in book.attempts(assignment.name, member)
            if one.is_same_upload(attempt) and not one.withdrawn
        ]
        for one in chosen:
            book.choose(one)
        return chosen


def _require_open(book: Gradebook, assignment_name: str, student: str, now: datetime) -> None:
    if student_state(book, assignment_name, student, now) != "open":
        raise AssignmentClosed(
            "This assignment is closed, so nothing was changed. Ask the course staff if you need more time."
        )


def ungraded(book: Gradebook, assignment_name: str, *, after_errors: bool) -> list[tuple[Attempt, Split]]:
    """The attempts that the site still has to grade. With `after_errors`, those with grader errors are included."""
    counts = f"id IN ({counting_ids(of_assignment(None))})"
    results = "SELECT 1 FROM results WHERE results.attempt = attempts.id AND split = :split"
    lacks_one = f"NOT EXISTS ({results} AND applied AND (score IS NOT NULL OR NOT :after_errors))"
    # Work from a download is graded by its own command, unless the class has moved to other versions since.
    wanted: dict[Split, str] = {"quiz": f"(file_name IS NOT NULL OR {counts} AND EXISTS ({results}))"}
    if class_split(book, assignment_name) == "test":
        wanted["test"] = counts
    values = {"assignment": assignment_name, "after_errors": after_errors}
    return [
        (attempt, split)
        for split, which in wanted.items()
        for attempt in book.attempts_where(
            f"{of_assignment(None)} AND {lacks_one} AND {which}", values | {"split": split}
        )
    ]
