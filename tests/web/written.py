"""A notebook homework with a written answer and a plot, and students' work on it."""

import base64
import io
from functools import cache

from grader.course.files import write_files
from grader.gradebook.marks import class_marks
from grader.gradebook.parts import part_named
from grader.gradebook.store import Gradebook
from tests.notebooks.homework import code, notebook, prose, solution
from tests.reports.samples import small_course
from tests.web.harness import ScriptedSite, enrol

WHY = "## The mean\n\n**Question (5 points).** Why is the mean $\\bar y$ the best constant under the squared loss?"
PLOT = "Plot the loss against the constant, and label both axes."
MODEL_ANSWER = (
    "Setting $\\frac{d}{dc}\\sum_i (y_i - c)^2 = 0$ gives $c = \\bar y$, and the loss is convex.\n"
    "=== BEGIN MARK SCHEME ===\nThe derivative earns 3, and convexity 2.\n=== END MARK SCHEME ==="
)
REFERENCE = notebook(
    solution("class Model: ..."),
    prose(WHY),
    prose(MODEL_ANSWER, grade=True, solution=True, grade_id="why", points=5),
    prose(PLOT),
    code("plt.plot(constants, losses)", grade=True, solution=True, grade_id="plot", points=2),
)


def written_site(root, students):
    course = small_course(root)
    write_files(root, {"solutions/means/means.ipynb": REFERENCE, "release/means.zip": b"the release"})
    return ScriptedSite(course, enrol(course, students))


@cache
def png(lowest=3):
    from matplotlib.figure import Figure

    axes = (figure := Figure((4, 2.5), layout="tight")).subplots()
    axes.plot(constants := [number / 10 for number in range(10, 51)], [(c - lowest) ** 2 + 1 for c in constants])
    figure.savefig(file := io.BytesIO(), format="png")
    return base64.b64encode(file.getvalue()).decode()


def shown(kind, content):
    return {"output_type": "display_data", "metadata": {}, "data": {kind: content, "text/plain": "<an output>"}}


def work(why, *outputs, script="quiz=1.2 test=1.3", plot="plt.plot(grid, [loss(c) for c in grid])  # the loss"):
    drawn = code(plot) | {"outputs": list(outputs)}
    why = why if isinstance(why, dict) else prose(why)
    return notebook(f"class Model: ... # {script}", prose(WHY), why, prose(PLOT), drawn)


def hand_in(site, who, *content, **options):
    """Returns the attempt's id."""
    receipt = site.upload(who, work(*content, **options), name="means.ipynb").json()
    site.terminal(who).get(f"{receipt['feedback']}?wait")
    return int(receipt["feedback"].rpartition("/")[2])


def items(site, part="why"):
    """The ids of the rubric's items, by their text."""
    with Gradebook(site.course) as book:
        return {item.text: item.id for item in part_named(book, "means", part).rubric.values()}


def give(site, attempt, *texts, part="why", by="ta", **fields):
    """Send the marking screen's form."""
    data = {"item": [items(site, part)[text] for text in texts], "identical": "on", **fields}
    return site.terminal(by).post("/staff/means/mark", params={"part": part, "attempt": attempt}, data=data)


def points(site, part="why"):
    """By student, for those with a mark."""
    with Gradebook(site.course) as book:
        marks = class_marks(book, "means", "quiz")
    return {
        mark.student: one.points for mark in marks for one in mark.parts if one.name == part and one.points is not None
    }
