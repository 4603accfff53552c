"""Open the gradebook's file, migrate it to the current format, and read what it records about sealed data."""

import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from grader.course.folder import Assignment, Course
from grader.database.presence import present
from grader.errors import UsageError

# The files `schema/N-*.sql` take a gradebook from format N - 1 to format N.
GRADEBOOK_FORMAT = 4
_SCHEMA = Path(__file__).with_name("schema")
_MAX_WAIT_SECONDS = 60
_MAX_SWITCH_SECONDS = 10
_RESTORE = "`grader restore FILE DIR` brings back a backup."


def _connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=_MAX_WAIT_SECONDS, isolation_level=None)
    # With a rollback journal, only EXTRA makes a commit survive a power cut that follows it at once.
    db.executescript("PRAGMA synchronous = EXTRA; PRAGMA foreign_keys = ON")
    return db


def _leave_write_ahead_log(path: Path) -> None:
    """Earlier formats used one. It spreads the gradebook over three files, and fails on a network file system."""
    deadline = time.monotonic() + _MAX_SWITCH_SECONDS
    while True:
        try:
            with closing(_connect(path)) as db:
                db.execute("PRAGMA journal_mode = DELETE")
            return
        except sqlite3.OperationalError as error:
            # While any other connection is open, SQLite fails this without waiting.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            if time.monotonic() > deadline:
                raise UsageError("An earlier version of the grader is still running in this course. Stop it.") from None
            time.sleep(random.SystemRandom().uniform(0, 0.05))


def original_path(course: Course, sha256: str) -> Path:
    """Where a file is kept as it was handed in. Such files are written before their rows, and never change."""
    return course.private / "handed-in" / sha256


def require_whole(course: Course) -> None:
    """Refuse a gradebook that is damaged, or that was copied while it was being written."""
    if not course.gradebook_path.exists():
        return
    try:
        with closing(_connect(course.gradebook_path)) as db:
            problem = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
            if problem == "ok" and db.execute("PRAGMA foreign_key_check").fetchone():
                problem = "some of its rows are missing"
            if problem == "ok" and db.execute("SELECT 1 FROM sqlite_master WHERE name = 'originals'").fetchone():
                kept = db.execute("SELECT DISTINCT sha256, size FROM originals").fetchall()
                paths = {original_path(course, sha256): size for sha256, size in kept}
                if not all(path.exists() and path.stat().st_size == size for path, size in paths.items()):
                    problem = "some of the files that were handed in are missing"
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        problem = str(error)
    if problem != "ok":
        raise UsageError(
            f"{course.gradebook_path} is not whole: {' '.join(problem.split())}. A plain copy of a course that is"
            f" in use can end up so; `grader backup` is safe at any time. {_RESTORE}"
        )


class Database:
    """One connection, for use by one thread."""

    def __init__(self, course: Course) -> None:
        self.course = course
        path, proof = course.gradebook_path, course.private / "gradebook.exists"
        with ExitStack() as stack:
            try:
                stack.enter_context(present(course.private, lambda: require_whole(course)))
                if (was_made := proof.exists()) and not (path.exists() and path.stat().st_size):
                    raise UsageError(
                        f"{path} is missing or empty, though this course had a gradebook. {_RESTORE} To go on without"
                        f" its marks and work, delete {proof}."
                    )
                self.db = stack.enter_context(closing(_connect(path)))
                if self._format() < GRADEBOOK_FORMAT:
                    self.db.close()
                    _leave_write_ahead_log(path)
                    self.db = stack.enter_context(closing(_connect(path)))
                    self._migrate()
                if self._format() > GRADEBOOK_FORMAT:
                    raise UsageError(f"{path} was written by a newer version of the grader. Upgrade the grader.")
            except sqlite3.DatabaseError as error:
                raise UsageError(f"{path} cannot be opened: {error}. Check the disk. {_RESTORE}") from None
            if not was_made:
                proof.touch()
            self._close = stack.pop_all().close

    def _migrate(self) -> None:
        with self.transaction():
            # The format is read again under the lock, because another process may have just migrated the file.
            for step in range(self._format() + 1, GRADEBOOK_FORMAT + 1):
                for script in sorted(_SCHEMA.glob(f"{step}-*.sql")):
                    # `executescript` would commit the transaction.
                    for statement in script.read_text("utf-8").split(";\n"):
                        self.db.execute(statement)
                self.db.execute(f"PRAGMA user_version = {step}")

    def _format(self) -> int:
        return int(self.value("PRAGMA user_version"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, and commit at the end unless an error is raised. A nested call joins the outer one."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def put(self, table: str, values: tuple[object, ...] | None, **key: object) -> None:
        """Replace the row whose first columns hold `key`. With no `values`, only delete it."""
        self.db.execute(f"DELETE FROM {table} WHERE " + " AND ".join(f"{name} = :{name}" for name in key), key)
        if values is not None:
            row = (*key.values(), *values)
            self.db.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)

    def value(self, query: str, *parameters: object) -> Any:
        """The first column of the query's first row, or None if there is no row."""
        row = self.db.execute(query, parameters).fetchone()
        return row[0] if row else None


@dataclass(frozen=True, slots=True)
class DataUsage:
    # The data set that `grader data` last sealed, if any.
    sealed_digest: str = ""
    graded_students: int = 0


def data_usage(assignment: Assignment) -> DataUsage:
    """`datasets.store` asks this before it generates any data."""
    if not assignment.course.gradebook_path.exists():
        return DataUsage()
    graded = "SELECT count(DISTINCT student) FROM attempts JOIN results ON attempt = attempts.id WHERE assignment = ?"
    with Database(assignment.course) as database:
        digest = database.value("SELECT digest FROM sealed_data WHERE assignment = ?", assignment.name)
        return DataUsage(digest or "", database.value(graded, assignment.name))
