"""Write decisions to the gradebook's log, and read the log back."""

from dataclasses import dataclass
from datetime import datetime

from grader.gradebook.store import Gradebook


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
