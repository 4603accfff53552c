"""Keep grading under the versions of Python and the libraries that the release promised to students."""

import json

from grader.checks.versions import changes, requirements, student_environment
from grader.course.folder import Assignment
from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.runtime.environment import differences


def _pinned(book: Gradebook, assignment: Assignment) -> dict[str, str]:
    query = "SELECT environment FROM pinned_environments WHERE assignment = ?"
    return dict(json.loads(book.value(query, assignment.name) or "{}"))


def pin_environment(book: Gradebook, assignment: Assignment) -> list[str]:
    """Pin what is installed now. Returns how that differs from the earlier release's."""
    with book.transaction():
        old, new = _pinned(book, assignment), student_environment(assignment)
        book.put("pinned_environments", (json.dumps(new),), assignment=assignment.name)
        if changed := changes(old, new) if old else []:
            book.log(assignment.name, "grading versions", ", ".join(changed))
    return changed


def require_pinned_environment(book: Gradebook, assignment: Assignment) -> None:
    pinned, here = _pinned(book, assignment), student_environment(assignment)
    # A library that the assignment no longer uses cannot move a mark.
    if found := differences({name: number for name, number in pinned.items() if here.get(name, number) != number}):
        raise UsageError(
            f"This grader has {', '.join(found)}, which the release of {assignment.name} promised to students."
            " Work that is right under those versions could lose marks, so nothing was graded. Install the grader"
            f" under Python {pinned['python']} with {' '.join(requirements(pinned))}. Or, to change versions on"
            f" purpose, see what would move with `grader regrade {assignment.name}`, and then run"
            f" `grader release {assignment.name}`."
        )
