"""Open the gradebook's file, migrate it to the current format, and read what it records about sealed data."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from grader.course.folder import Assignment, Course
from grader.errors import UsageError

# The files `schema/N-*.sql` take a gradebook from format N - 1 to format N.
GRADEBOOK_FORMAT = 2
_SCHEMA = Path(__file__).with_name("schema")
_MAX_WAIT_SECONDS = 60


class Database:
    """One connection, for use by one thread."""

    def __init__(self, course: Course) -> None:
        path = course.gradebook_path
        try:
            self.db = sqlite3.connect(path, timeout=_MAX_WAIT_SECONDS, isolation_level=None)
            self._configure()
            if self._format() < GRADEBOOK_FORMAT:
                self._migrate()
            if self._format() > GRADEBOOK_FORMAT:
                raise UsageError(f"{path} was written by a newer version of the grader. Upgrade the grader.")
        except sqlite3.DatabaseError as error:
            raise UsageError(f"{path} cannot be opened: {error}. Check the disk, or restore a backup.") from None

    def _configure(self) -> None:
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while True:
            try:
                self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")
                return
            except sqlite3.OperationalError as error:
                # When two connections switch a new file to WAL at once, SQLite fails one without waiting.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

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
        self.db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Hold the write lock, and commit at the end unless an error is raised. A nested call joins the outer one."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    def put(self, table: str, values: tuple[object, ...] | None, **key: str) -> None:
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
