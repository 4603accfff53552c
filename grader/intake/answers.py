"""Tell a student which of their written answers could not be found."""

from contextlib import suppress

from grader.course.cell_matching import Answer, find_answers
from grader.course.folder import Assignment
from grader.course.notebook import grade_id
from grader.errors import listing
from grader.intake.submission import Work
from grader.runtime.loader.source import read_cells


def _answers_in(assignment: Assignment, work: Work) -> list[Answer]:
    """There are none unless both the reference and the work are notebooks."""
    with suppress(ValueError):
        if assignment.notebook and work.entry.endswith(".ipynb"):
            return find_answers(assignment.notebook, read_cells(work.files[work.entry]))
    return []


def notes_on_answers(assignment: Assignment, work: Work) -> list[str]:
    # A task has no cell of its own for an answer.
    tasks = set(map(grade_id, assignment.notebook.having("task"))) if assignment.notebook else set()
    if missing := [one.name for one in _answers_in(assignment, work) if not one.cells and one.name not in tasks]:
        return [f"No answer was found for {listing(missing)}. Write each one directly below its question."]
    return []
