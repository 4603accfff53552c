"""Open the gradebook, and keep its attempts, results and log."""

import getpass
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import msgspec

from grader.course.folder import Course, Split
from grader.errors import UsageError
from grader.grading.result import Result
from grader.intake.submission import Submission, Work

# The files `schema/N-*.sql` take a gradebook from format N - 1 to format N.
GRADEBOOK_FORMAT = 1
WITHDRAWN, RESTORED = "attempt withdrawn", "attempt restored"


def is_withdrawn(table: str) -> str:
    """An SQL condition on a row of `attempts` that goes by this name: its latest such log entry decides."""
    return (
        f"((SELECT kind FROM log WHERE log.student = {table}.student AND kind IN ('{WITHDRAWN}', '{RESTORED}')"
        f" AND detail GLOB 'record ' || {table}.id || ':*' ORDER BY log.id DESC LIMIT 1) IS '{WITHDRAWN}')"
    )


def timestamp(moment: datetime | None = None) -> str:
    """The stored form of a time, by default of now. These sort as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="microseconds")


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
    # Set aside by staff. It never counts, and `problem` says so.
    withdrawn: bool = False


@dataclass(frozen=True, slots=True)
class Record:
    """A stored result, without its body."""

    id: int
    fingerprint: str
    applied: bool
    score: float | None
    max_score: float
    graded_at: str


class Gradebook:
    """One connection, for one thread. Each method is atomic; `transaction` joins several."""

    def __init__(self, course: Course) -> None:
        path = course.gradebook_path
        try:
            self.db = sqlite3.connect(path, timeout=60, isolation_level=None)
            self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
            self._upgrade(path)
        except sqlite3.DatabaseError as error:
            raise UsageError(f"{path} cannot be opened: {error}. Check the disk, or restore a backup.") from None

    def _upgrade(self, path: Path) -> None:
        if self._format() > GRADEBOOK_FORMAT:
            raise UsageError(f"{path} was written by a newer version of the grader. Upgrade the grader.")
        while self._format() < GRADEBOOK_FORMAT:
            with self.transaction():
                # Read again under the lock: another process may have just done this step.
                step = self._format() + 1
                for script in sorted(Path(__file__).with_name("schema").glob(f"{step}-*.sql")):
                    for statement in script.read_text("utf-8").split(";\n"):
                        self.db.execute(statement)
                self.db.execute(f"PRAGMA user_version = {min(step, GRADEBOOK_FORMAT)}")

    def _format(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def add_attempt(self, assignment: str, submission: Submission) -> Attempt:
        """Store a submission. The same work from the same student at the same time is stored once."""
        work = submission.work
        when = timestamp(submission.submitted_at) if submission.submitted_at else None
        key = (assignment, submission.student, work.digest, when, submission.flagged_late)
        same = "assignment = ? AND student = ? AND digest = ? AND submitted_at IS ? AND flagged_late = ?"
        with self.transaction():
            if found := self._attempts(same, *key):
                return found[0]
            self.db.execute("INSERT OR IGNORE INTO works VALUES (?, ?)", (key[2], msgspec.msgpack.encode(work)))
            self.db.execute(
                "INSERT INTO attempts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (*key, submission.origin, work.problem, timestamp()),
            )
            return self._attempts(same, *key)[0]

    def _attempts(self, condition: str, *values: object) -> list[Attempt]:
        rows = self.db.execute(
            "SELECT id, assignment, student, digest, submitted_at, flagged_late, origin, problem,"
            f" {is_withdrawn('attempts')} FROM attempts WHERE {condition}"
            " ORDER BY student, coalesce(submitted_at, recorded_at), id",
            values,
        )
        return [
            Attempt(
                *(number, name, student, digest, when and datetime.fromisoformat(when), bool(late), origin),
                problem="Withdrawn by staff." if withdrawn else problem,
                withdrawn=bool(withdrawn),
            )
            for number, name, student, digest, when, late, origin, problem, withdrawn in rows
        ]

    def attempt(self, number: int) -> Attempt | None:
        return next(iter(self._attempts("id = ?", number)), None)

    def attempts(self, assignment: str, student: str | None = None) -> list[Attempt]:
        """By student, oldest first."""
        if student is None:
            return self._attempts("assignment = ?", assignment)
        return self._attempts("assignment = ? AND student = ?", assignment, student)

    def number(self, attempt: Attempt) -> int:
        """What people call an attempt: its place among that student's, from 1."""
        return [one.id for one in self.attempts(attempt.assignment, attempt.student)].index(attempt.id) + 1

    def counting(self, assignment: str, student: str | None = None) -> dict[str, Attempt]:
        """Each student's attempt that counts: the chosen one, else the latest gradable one, else the latest."""
        chosen = {row[0] for row in self.db.execute("SELECT attempt FROM choices WHERE assignment = ?", (assignment,))}
        ranked = sorted(self.attempts(assignment, student), key=lambda a: (a.student, a.id in chosen, not a.problem))
        return {attempt.student: attempt for attempt in ranked if not attempt.withdrawn}

    def students_with_work(self) -> list[str]:
        return [student for (student,) in self.db.execute("SELECT DISTINCT student FROM attempts")]

    def choose(self, attempt: Attempt, actor: str = "") -> None:
        with self.transaction():
            self.db.execute("REPLACE INTO choices VALUES (?, ?, ?)", (attempt.assignment, attempt.student, attempt.id))
            self.log(attempt.assignment, "attempt chosen", f"attempt {self.number(attempt)}", attempt.student, actor)

    def work(self, attempt: Attempt) -> Work:
        (content,) = self.db.execute("SELECT content FROM works WHERE digest = ?", (attempt.digest,)).fetchone()
        return msgspec.msgpack.decode(content, type=Work)

    def record(
        self, attempt: Attempt, split: Split, result: Result, fingerprint: str, versions: str, *, applied: bool = True
    ) -> None:
        self.db.execute(
            "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(attempt.id, split, fingerprint, applied, result.score, result.max_score, timestamp(), versions),
                msgspec.json.encode(result),
            ),
        )

    def history(self, attempt: Attempt, split: Split) -> list[Record]:
        """Every result of an attempt, previews included, oldest first."""
        rows = self.db.execute(
            "SELECT id, fingerprint, applied, score, max_score, graded_at FROM results"
            " WHERE attempt = ? AND split = ? ORDER BY id",
            (attempt.id, split),
        )
        return [Record(*row) for row in rows]

    def standing(self, attempt: Attempt, split: Split) -> Record | None:
        """The result that stands: the latest applied one. A grader error never displaces a mark."""
        applied = [record for record in self.history(attempt, split) if record.applied]
        return max(applied, key=lambda record: (record.score is not None, record.id), default=None)

    def body(self, record: Record) -> Result:
        (body,) = self.db.execute("SELECT body FROM results WHERE id = ?", (record.id,)).fetchone()
        return msgspec.json.decode(body, type=Result)

    def versions(self, record: Record) -> dict[str, str]:
        (versions,) = self.db.execute("SELECT versions FROM results WHERE id = ?", (record.id,)).fetchone()
        return msgspec.json.decode(versions, type=dict[str, str])

    def result(self, attempt: Attempt, split: Split) -> Result | None:
        record = self.standing(attempt, split)
        return self.body(record) if record else None

    def has_logged(self, assignment: str, kind: str) -> bool:
        query = "SELECT 1 FROM log WHERE assignment = ? AND kind = ? LIMIT 1"
        return self.db.execute(query, (assignment, kind)).fetchone() is not None

    def log(self, assignment: str, kind: str, detail: str, student: str = "", actor: str = "") -> None:
        self.db.execute(
            "INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (timestamp(), actor or _account(), assignment, student, kind, detail),
        )


def _account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"
