"""The state of an assignment, which alone decides who may hand in and which half each person is shown.

| State  | Uploads | Staff and exports | Students on the site |
| open   | yes     | quiz half         | quiz half            |
| closed | no      | test half         | quiz half            |
| final  | no      | test half         | test half            |

For a student whose extension is still running, the assignment is open.
"""

from datetime import datetime
from typing import Literal

from grader.course.folder import Split
from grader.gradebook.lateness import Schedule
from grader.gradebook.store import Gradebook, timestamp

AssignmentState = Literal["open", "closed", "final"]

STATE_MEANINGS: dict[AssignmentState, str] = {
    "open": "Work can be handed in, and marks are provisional.",
    "closed": "Uploads have ended. Staff and exports have the final marks, which the site does not show to students.",
    "final": "Uploads have ended, and everyone is shown the final marks.",
}


def state_of(book: Gradebook, assignment_name: str) -> AssignmentState:
    return book.value("SELECT state FROM states WHERE assignment = ?", assignment_name) or "open"


def closed_at(book: Gradebook, assignment_name: str) -> datetime | None:
    when = book.value("SELECT closed_at FROM states WHERE assignment = ?", assignment_name)
    return datetime.fromisoformat(when) if when else None


def set_state(book: Gradebook, assignment_name: str, state: AssignmentState, reason: str = "") -> None:
    """Any state can follow any other. No result is deleted, so going back restores the marks as they were."""
    with book.transaction():
        if (old := state_of(book, assignment_name)) != state:
            row = None if state == "open" else (state, timestamp(closed_at(book, assignment_name)))
            book.put("states", row, assignment=assignment_name)
            book.log(assignment_name, "state", f"{state}; was {old}" + f" ({reason.strip()})" * bool(reason.strip()))


def class_split(book: Gradebook, assignment_name: str) -> Split:
    """The half that staff pages, commands and exports show."""
    return "quiz" if state_of(book, assignment_name) == "open" else "test"


def student_state(book: Gradebook, assignment_name: str, student: str, now: datetime) -> AssignmentState:
    if (state := state_of(book, assignment_name)) == "open":
        return state
    extension = Schedule(book, assignment_name).extensions.get(student)
    return "open" if extension and extension.is_running(now) else state


def student_split(book: Gradebook, assignment_name: str, student: str, now: datetime) -> Split:
    """Nobody who can still hand in is shown the test half, since they could then tune to it."""
    return "test" if student_state(book, assignment_name, student, now) == "final" else "quiz"
