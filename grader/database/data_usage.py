"""What the gradebook records about an assignment's data. `datasets.store` asks before it generates any."""

from dataclasses import dataclass

from grader.course.folder import Assignment
from grader.database.connection import Database


@dataclass(frozen=True, slots=True)
class DataUsage:
    # The data set that `grader data` last sealed, if any.
    sealed_digest: str = ""
    graded_students: int = 0


def data_usage(assignment: Assignment) -> DataUsage:
    if not assignment.course.gradebook_path.exists():
        return DataUsage()
    graded = "SELECT count(DISTINCT student) FROM attempts JOIN results ON attempt = attempts.id WHERE assignment = ?"
    with Database(assignment.course) as database:
        digest = database.value("SELECT digest FROM sealed_data WHERE assignment = ?", assignment.name)
        return DataUsage(digest or "", database.value(graded, assignment.name))


def record_sealed(database: Database, assignment_name: str, digest: str) -> None:
    database.db.execute("REPLACE INTO sealed_data (assignment, digest) VALUES (?, ?)", (assignment_name, digest))
