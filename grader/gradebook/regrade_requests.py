"""Regrade requests: a student asks about one check or one hand-marked answer, and staff reply."""

from dataclasses import dataclass
from datetime import datetime

from grader.course.folder import Split
from grader.errors import StudentRefused, UsageError
from grader.gradebook.marks import Mark
from grader.gradebook.store import Gradebook, log_change, timestamp
from grader.gradebook.teams import with_same_upload

MAX_CHARACTERS = 2_000
MAX_REQUESTS = 50


@dataclass(frozen=True, slots=True)
class Topic:
    """What a request is about."""

    is_part: bool
    # The name of the part, or the id of the check.
    about: str
    title: str

    @property
    def key(self) -> str:
        return f"{'part' if self.is_part else 'check'} {self.about}"


@dataclass(frozen=True, slots=True)
class RegradeRequest:
    id: int
    student: str
    # None if the student had marks but no work.
    attempt_id: int | None
    split: Split
    topic: Topic
    text: str
    asked_at: datetime
    reply: str | None
    replier: str | None
    replied_at: datetime | None


def regrade_requests(book: Gradebook, assignment_name: str) -> list[RegradeRequest]:
    """Oldest first."""
    rows = book.db.execute(
        "SELECT id, student, attempt, split, is_part, about, title, text, asked_at, reply, replier, replied_at"
        " FROM regrade_requests WHERE assignment = ? ORDER BY id",
        (assignment_name,),
    )
    return [
        RegradeRequest(
            *(number, who, attempt, split, Topic(bool(is_part), about, title), text, datetime.fromisoformat(asked)),
            *(reply, replier, replied and datetime.fromisoformat(replied)),
        )
        for number, who, attempt, split, is_part, about, title, text, asked, reply, replier, replied in rows
    ]


def requests_of_team(book: Gradebook, assignment_name: str, student: str) -> list[RegradeRequest]:
    """The student's own requests, and those that teammates made about work which they share."""
    shared = {one.id for own in book.attempts(assignment_name, student) for one in with_same_upload(book, own)}
    return [
        one for one in regrade_requests(book, assignment_name) if one.student == student or one.attempt_id in shared
    ]


def count_unanswered(book: Gradebook, assignment_name: str) -> int:
    query = "SELECT count(*) FROM regrade_requests WHERE assignment = ? AND reply IS NULL"
    return int(book.value(query, assignment_name))


def ask(book: Gradebook, assignment_name: str, split: Split, mark: Mark, topic: Topic, text: str) -> None:
    """The same words again change nothing, so that a form can safely be sent twice."""
    if not 0 < len(text) <= MAX_CHARACTERS:
        raise StudentRefused(f"Say why the mark should change, in up to {MAX_CHARACTERS:,} characters.")
    with book.transaction():
        own = requests_of_team(book, assignment_name, mark.student)
        if waiting := [one for one in own if one.reply is None and one.topic.key == topic.key]:
            if waiting[0].text == text:
                return
            raise StudentRefused("A request about this is waiting already. You can ask again once staff have replied.")
        if len(own) >= MAX_REQUESTS:
            raise StudentRefused(
                f"You have made {MAX_REQUESTS} requests, which is the limit. Talk to the course staff."
            )
        book.db.execute(
            "INSERT INTO regrade_requests VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)",
            (
                *(assignment_name, mark.student, mark.attempt and mark.attempt.id, split),
                *(topic.is_part, topic.about, topic.title, text, timestamp()),
            ),
        )
        book.log(assignment_name, "regrade request", f"{topic.about}: {text}", mark.student)


def reply(book: Gradebook, assignment_name: str, request: RegradeRequest, text: str) -> None:
    if not 0 < len(text) <= MAX_CHARACTERS:
        raise UsageError(f"Write a reply for the student, of up to {MAX_CHARACTERS:,} characters.")
    with book.transaction():
        query = "UPDATE regrade_requests SET reply = ?, replier = ?, replied_at = ? WHERE id = ?"
        book.db.execute(query, (text, book.actor, timestamp(), request.id))
        old = request.reply and f"{request.topic.about}: {request.reply}"
        log_change(book, assignment_name, "regrade reply", old, f"{request.topic.about}: {text}", request.student)
