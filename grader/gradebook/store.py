"""Store and read attempts, their results, and the log."""

import getpass
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from grader.course.files import Files
from grader.course.folder import Split, write_atomically
from grader.database.connection import Database, original_path
from grader.grading.result import Result
from grader.intake.submission import Submission, Work

_ATTEMPT_COLUMNS = "assignment, student, digest, submitted_at, flagged_late, origin, problem"
_RECORD_COLUMNS = "results.id, fingerprint, applied, score, max_score, graded_at, versions"


def timestamp(moment: datetime | None = None) -> str:
    """A time (by default, now) as it is stored: in UTC, so that text order is time order."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


def of_assignment(student: str | None) -> str:
    """An SQL condition for the rows of `:assignment`, and only those of `:student` if one is given."""
    return "assignment = :assignment" + ("" if student is None else " AND student = :student")


def counting_ids(condition: str) -> str:
    """SQL for the attempt that counts in `:assignment`, for each student who has an attempt that meets the condition.

    It is the chosen one, else the latest gradable one, else the latest.
    """
    return f"""SELECT (
        SELECT id FROM attempts WHERE assignment = :assignment AND student = author AND NOT withdrawn
        ORDER BY id IN (SELECT attempt FROM choices WHERE assignment = :assignment) DESC,
            problem = '' DESC, coalesce(submitted_at, recorded_at) DESC, id DESC LIMIT 1
    ) FROM (SELECT DISTINCT student AS author FROM attempts WHERE {condition})"""


@dataclass(frozen=True, slots=True)
class Receipt:
    file_name: str
    size: int
    sha256: str


@dataclass(frozen=True, slots=True)
class Attempt:
    id: int
    assignment: str
    student: str
    digest: str
    submitted_at: datetime | None
    flagged_late: bool
    origin: str
    problem: str
    # Staff have set the attempt aside, so it never counts. `problem` then holds a message to that effect.
    withdrawn: bool
    # Only an upload to the site has one.
    receipt: Receipt | None
    # As in `Originals`. Attempts that were stored before format 3 have no `contents`.
    contents: str = ""
    left_out: tuple[str, ...] = ()

    def is_same_upload(self, other: "Attempt") -> bool:
        """Whether both are one upload, as the copies that a team's members get are."""
        return (self.digest, self.submitted_at) == (other.digest, other.submitted_at)

    def holds(self, submission: Submission) -> bool:
        """Whether the same files were handed in."""
        if self.contents and submission.originals.contents:
            return self.contents == submission.originals.contents
        return self.digest == submission.work.digest


@dataclass(frozen=True, slots=True)
class StoredResult:
    """A stored result, without its body."""

    id: int
    fingerprint: str
    applied: bool
    score: float | None
    max_score: float
    graded_at: str
    # The checks, data and libraries that made it, as JSON.
    versions: str


def _attempt(row: tuple[Any, ...]) -> Attempt:
    number, assignment, student, digest, when, late, origin, problem, withdrawn, contents, left_out, *receipt = row
    return Attempt(
        *(number, assignment, student, digest, when and datetime.fromisoformat(when), bool(late), origin),
        problem="Withdrawn by staff." if withdrawn else problem,
        withdrawn=bool(withdrawn),
        receipt=None if None in receipt else Receipt(*receipt),
        contents=contents,
        left_out=msgspec.json.decode(left_out, type=tuple[str, ...]),
    )


class Gradebook(Database):
    """Each method is atomic. Use `transaction` to make several calls atomic together."""

    # Whom the log names for changes made through this connection. By default it is the account running the grader.
    actor = ""

    def add_attempt(self, assignment: str, submission: Submission) -> Attempt:
        """Store a submission. The same work from the same student at the same time is stored once."""
        work, originals = submission.work, submission.originals
        with self.transaction():
            for attempt in self.attempts(assignment, submission.student):
                is_same_time = (attempt.submitted_at, attempt.flagged_late) == (
                    submission.submitted_at,
                    submission.flagged_late,
                )
                if is_same_time and attempt.holds(submission):
                    return attempt
            when = timestamp(submission.submitted_at) if submission.submitted_at else None
            self.db.execute("INSERT OR IGNORE INTO works VALUES (?, ?)", (work.digest, msgspec.msgpack.encode(work)))
            added = self.db.execute(
                f"INSERT INTO attempts ({_ATTEMPT_COLUMNS}, recorded_at, contents, left_out)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(assignment, submission.student, work.digest, when, submission.flagged_late, submission.origin),
                    *(work.problem, timestamp(), originals.contents, json.dumps(originals.left_out)),
                ),
            )
            (attempt,) = self.attempts_where("id = :id", {"id": added.lastrowid})
            self.keep_originals(attempt, originals.files)
            self.end_choice_by_resending(assignment, submission.student)
            return attempt

    def keep_originals(self, attempt: Attempt, files: Files) -> None:
        """Store the files as they were handed in, unless the attempt has its own already."""
        if self.value("SELECT 1 FROM originals WHERE attempt = ?", attempt.id):
            return
        for name, content in files.items():
            sha256 = hashlib.sha256(content).hexdigest()
            if not (path := original_path(self.course, sha256)).exists():
                write_atomically(path, content)
            self.db.execute("INSERT INTO originals VALUES (?, ?, ?, ?)", (attempt.id, name, sha256, len(content)))

    def originals(self, attempt: Attempt) -> Files:
        """The files as they were handed in. Before format 3, only those that the checks got were stored."""
        rows = self.db.execute("SELECT name, sha256 FROM originals WHERE attempt = ?", (attempt.id,)).fetchall()
        return {name: original_path(self.course, one).read_bytes() for name, one in rows} or self.work(attempt).files

    def attempts_where(self, condition: str, values: Mapping[str, object]) -> list[Attempt]:
        """`condition` is SQL about the tables `attempts` and `uploads`."""
        rows = self.db.execute(
            f"SELECT id, {_ATTEMPT_COLUMNS}, withdrawn, contents, left_out, file_name, size, sha256"
            f" FROM attempts LEFT JOIN uploads ON attempt = id WHERE {condition}"
            " ORDER BY student, coalesce(submitted_at, recorded_at), id",
            values,
        )
        return [_attempt(row) for row in rows]

    def attempt(self, number: int) -> Attempt | None:
        return next(iter(self.attempts_where("id = :id", {"id": number})), None)

    def attempts(self, assignment: str, student: str | None = None) -> list[Attempt]:
        """Sorted by student, and then from oldest to newest."""
        return self.attempts_where(of_assignment(student), {"assignment": assignment, "student": student})

    def number(self, attempt: Attempt) -> int:
        """The number shown to people: the attempt's position among this student's attempts, starting at 1."""
        return [one.id for one in self.attempts(attempt.assignment, attempt.student)].index(attempt.id) + 1

    def counting(self, assignment: str, student: str | None = None) -> dict[str, Attempt]:
        """Each student's attempt that counts."""
        condition = f"id IN ({counting_ids(of_assignment(student))})"
        values = {"assignment": assignment, "student": student}
        return {attempt.student: attempt for attempt in self.attempts_where(condition, values)}

    def students_with_work(self) -> list[str]:
        return [student for (student,) in self.db.execute("SELECT DISTINCT student FROM attempts")]

    def choose(self, attempt: Attempt, *, sent_again: bool = False, by_staff: bool = False) -> None:
        with self.transaction():
            self.db.execute("UPDATE uploads SET sent_again = ? WHERE attempt = ?", (sent_again, attempt.id))
            self.put("choices", (attempt.id, by_staff), assignment=attempt.assignment, student=attempt.student)
            self.log(attempt.assignment, "attempt chosen", f"attempt {self.number(attempt)}", attempt.student)

    def end_choice_by_resending(self, assignment: str, student: str) -> None:
        """Earlier work that was sent again counts only until other work arrives. A choice made on purpose stays."""
        self.db.execute(
            "DELETE FROM choices WHERE assignment = ? AND student = ?"
            " AND (SELECT sent_again FROM uploads WHERE uploads.attempt = choices.attempt)",
            (assignment, student),
        )

    def work(self, attempt: Attempt) -> Work:
        content = self.value("SELECT content FROM works WHERE digest = ?", attempt.digest)
        return msgspec.msgpack.decode(content, type=Work)

    def record(
        self, attempt: Attempt, split: Split, result: Result, fingerprint: str, versions: str, *, applied: bool = True
    ) -> None:
        """A score is applied only if it was made with the class's standing versions. The first one sets those."""
        with self.transaction():
            if applied and result.score is not None:
                row = (attempt.assignment, split, versions)
                self.db.execute("INSERT OR IGNORE INTO standing_versions VALUES (?, ?, ?)", row)
                applied = versions == self.standing_versions(attempt.assignment, split)
            self.db.execute(
                "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(attempt.id, split, fingerprint, applied, result.score, result.max_score, timestamp(), versions),
                    msgspec.json.encode(result),
                ),
            )

    def standing_versions(self, assignment: str, split: Split) -> str | None:
        """The checks, data and libraries that the class's marks on this half were made with, as JSON."""
        query = "SELECT versions FROM standing_versions WHERE assignment = ? AND split = ?"
        versions: str | None = self.value(query, assignment, split)
        return versions

    def set_standing_versions(self, assignment: str, split: Split, versions: str) -> None:
        """Apply every result of these versions, and no other, all at once."""
        with self.transaction():
            self.put("standing_versions", (versions,), assignment=assignment, split=split)
            self.db.execute(
                "UPDATE results SET applied = NOT applied WHERE split = ? AND applied != (versions = ?)"
                " AND attempt IN (SELECT id FROM attempts WHERE assignment = ?)",
                (split, versions, assignment),
            )

    def reusable(self, attempt: Attempt, split: Split, fingerprint: str) -> StoredResult | None:
        """A score that this work has under this fingerprint: the attempt's own, or else that of identical work."""
        row = self.db.execute(
            f"SELECT {_RECORD_COLUMNS} FROM attempts INDEXED BY attempts_by_work JOIN results ON attempt = attempts.id"
            " WHERE digest = ? AND assignment = ? AND split = ? AND fingerprint = ? AND score IS NOT NULL"
            " ORDER BY attempt = ? DESC, results.id DESC LIMIT 1",
            (attempt.digest, attempt.assignment, split, fingerprint, attempt.id),
        ).fetchone()
        return StoredResult(*row) if row else None

    def history(self, attempt: Attempt, split: Split) -> list[StoredResult]:
        """Every result of an attempt, previews included, oldest first."""
        query = f"SELECT {_RECORD_COLUMNS} FROM results WHERE attempt = ? AND split = ? ORDER BY id"
        return [StoredResult(*row) for row in self.db.execute(query, (attempt.id, split))]

    def standing_records(self, assignment: str, split: Split, student: str | None = None) -> dict[int, StoredResult]:
        """The result that gives each attempt its mark, by attempt id.

        This is the latest applied result that has a score. A grader error stands only if no result has one.
        """
        rows = self.db.execute(
            f"SELECT attempt, {_RECORD_COLUMNS} FROM attempts JOIN results ON attempt = attempts.id"
            f" WHERE {of_assignment(student)} AND split = :split AND applied ORDER BY score IS NOT NULL, results.id",
            {"assignment": assignment, "student": student, "split": split},
        )
        return {attempt: StoredResult(*row) for attempt, *row in rows}

    def standing(self, attempt: Attempt, split: Split) -> StoredResult | None:
        # The student is looked up again, because a roster may have changed their id since `attempt` was read.
        student = self.value("SELECT student FROM attempts WHERE id = ?", attempt.id)
        return self.standing_records(attempt.assignment, split, student).get(attempt.id)

    def body(self, record: StoredResult) -> Result:
        return msgspec.json.decode(self.value("SELECT body FROM results WHERE id = ?", record.id), type=Result)

    def result(self, attempt: Attempt, split: Split) -> Result | None:
        record = self.standing(attempt, split)
        return self.body(record) if record else None

    def test_half_opened(self, assignment: str) -> bool:
        """Whether any work has been run on the test half, even if only for a preview."""
        query = "SELECT 1 FROM attempts JOIN results ON attempt = attempts.id WHERE assignment = ? AND split = 'test'"
        return bool(self.value(f"{query} LIMIT 1", assignment))

    def log(self, assignment: str, kind: str, detail: str, student: str = "") -> None:
        self.db.execute(
            "INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (timestamp(), self.actor or _account(), assignment, student, kind, detail),
        )


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


@dataclass(frozen=True, slots=True)
class LogEntry:
    at: datetime
    actor: str
    assignment: str
    student: str
    kind: str
    detail: str


def log_change(book: Gradebook, assignment: str, kind: str, old: object, new: object, student: str = "") -> None:
    """Log a decision with the value that it replaces. None stands for no value."""
    if old != new:
        detail = ("removed" if new is None else str(new)) + ("" if old is None else f"; was {old}")
        book.log(assignment, kind, detail, student)


def read_log(book: Gradebook, assignment: str | None = None, student: str | None = None) -> list[LogEntry]:
    """The entries, oldest first. Those of one student include the ones that concern the whole class."""
    rows = book.db.execute(
        "SELECT at, actor, assignment, student, kind, detail FROM log"
        " WHERE (:assignment IS NULL OR assignment = :assignment)"
        " AND (:student IS NULL OR student IN (:student, '')) ORDER BY id",
        {"assignment": assignment, "student": student},
    )
    return [LogEntry(datetime.fromisoformat(at), *rest) for at, *rest in rows]
