"""Written answers and plots are found again, whatever the student's editor did to the notebook."""

from pathlib import Path

import pytest

from grader.course.cell_matching import find_answers
from grader.course.notebook import ReferenceNotebook
from grader.runtime.loader.source import read_cells
from tests.notebooks.homework import code, notebook, prose, solution

WHY, HOW = "**Question A.** Why is the mean a good baseline?", "**Question B.** How would you predict for a new user?"
PLOT, TASK = "Draw a histogram of the ratings.", "## Last part\n\nDerive the formula for the variance."
MARKED = {"grade": True, "solution": True, "points": 2}
REFERENCE = ReferenceNotebook(
    Path("hw.ipynb"),
    notebook(
        prose(WHY),
        prose("It minimises the squared error.", grade_id="why", **MARKED),
        prose(HOW),
        prose("By the item's mean.", grade_id="how", **MARKED),
        prose("Count the rows."),
        solution("n = 1"),
        prose(PLOT),
        code("plt.hist(y)", grade_id="plot", **MARKED),
        prose(TASK, task=True, grade_id="derive", points=3),
    ),
)
REST = [prose("Count the rows."), "n = 2", prose(PLOT), "y.hist()", prose(TASK), prose("It is $E[x^2] - m^2$.")]
FOUND = {"why": "Because.", "how": "Somehow.", "plot": "y.hist()", "derive": "It is $E[x^2] - m^2$."}


def answers(*cells):
    found = find_answers(REFERENCE, read_cells(notebook(*cells)))
    return {answer.name: "|".join(cell.text for cell in answer.cells) for answer in found}


@pytest.mark.parametrize(
    ("opening", "changed"),
    [
        ([prose(WHY), prose("Because."), prose(HOW), prose("Somehow.")], {}),
        (
            [
                "!pip install x",
                prose("# Me"),
                prose(WHY.replace("*", "")),
                prose("Because."),
                prose(HOW),
                prose("Somehow."),
            ],
            {},
        ),
        ([prose("Because.", grade_id="why"), prose("Somehow.", grade_id="how")], {}),
        ([prose(WHY), prose("YOUR ANSWER HERE"), prose("Because."), prose(HOW), code("Somehow.")], {}),
        ([prose(WHY), prose("Because."), "1 + 1", prose(HOW), prose("Somehow.")], {"why": "Because.|1 + 1"}),
        ([prose(WHY), prose("YOUR ANSWER HERE"), prose(HOW), prose("Somehow.")], {"why": ""}),
        ([prose(WHY), prose(HOW), prose("Somehow.")], {"why": ""}),
        ([prose(WHY), prose("Because."), prose("YOUR ANSWER HERE", grade_id="why"), prose(HOW), prose("Somehow.")], {}),
        (
            [prose(WHY), "1 + 1", prose("Because.", grade_id="why"), prose(HOW), prose("Somehow.", grade_id="how")],
            {"why": "1 + 1|Because."},
        ),
        ([prose(WHY), prose("Because."), prose("Somehow.")], {}),
        ([prose(f"{WHY} It has least error."), prose(HOW), prose("Somehow.")], {"why": f"{WHY} It has least error."}),
        (
            [prose(WHY), prose("The mean is a good baseline, that is why."), prose(HOW), prose("Somehow.")],
            {"why": "The mean is a good baseline, that is why."},
        ),
    ],
)
def test_answers_are_found_by_their_questions(opening, changed):
    assert (
        answers(*opening, *REST, prose("## Check your work"), "passed = check_notebook(globals())") == FOUND | changed
    )


def test_the_starter_has_no_answers():
    cells = [{"cell_type": cell.kind, "source": cell.text} for cell in REFERENCE.starter]
    assert answers(*cells) == dict.fromkeys(FOUND, "")
