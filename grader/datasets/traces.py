"""What the gradebook and the release show of an assignment's data, for when its own files are gone.

The gradebook package builds on this one, so its tables are asked directly. They are never written here.
"""

import sqlite3
from contextlib import closing

from grader.course.config import TRAINING_FILE
from grader.course.folder import Assignment
from grader.errors import UsageError

# The kind of log entry whose detail starts with the digest.
DATA_SEALED = "data sealed"


def released_at(assignment: Assignment) -> float | None:
    """When a release was last built. Starters alone prove nothing: they are committed, so a fresh clone has them."""
    built = (assignment.release_dir / TRAINING_FILE, assignment.release_zip)
    return max((path.stat().st_mtime for path in built if path.exists()), default=None)


def logged_digest(assignment: Assignment) -> str:
    query = f"SELECT substr(detail, 1, 64) FROM log WHERE assignment = ? AND kind = '{DATA_SEALED}' ORDER BY id DESC"
    return str(_ask_gradebook(assignment, query) or "")


def graded_count(assignment: Assignment) -> int:
    """How many students have a result in the gradebook."""
    query = "SELECT count(DISTINCT student) FROM attempts JOIN results ON attempt = attempts.id WHERE assignment = ?"
    return int(_ask_gradebook(assignment, query) or 0)


def _ask_gradebook(assignment: Assignment, query: str) -> int | str | None:
    path = assignment.course.gradebook_path
    if not path.exists():
        return None
    try:
        with closing(sqlite3.connect(path, timeout=60)) as db:
            has_tables = db.execute("PRAGMA user_version").fetchone()[0]
            row = db.execute(query, (assignment.name,)).fetchone() if has_tables else None
            return row[0] if row else None
    except sqlite3.DatabaseError as error:
        raise UsageError(f"{path} cannot be opened: {error}. Check the disk, or restore a backup.") from None
