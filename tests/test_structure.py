"""The architecture page is true: its example runs, and the files that it names exist."""

import ast
import re
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from grader.errors import UsageError
from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work
from grader.sandbox.fork_client import ForkClient
from grader.tasks import TASKS

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/architecture.md").read_text()
REFERENCE = "def flip(x):\n    ### BEGIN SOLUTION\n    return -x\n    ### END SOLUTION\n"


@pytest.fixture
def grader_with(course, monkeypatch):
    example = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.S)[1], example)
    monkeypatch.setitem(TASKS, "involution", example["InvolutionTask"])

    def build(keys):
        for path, text in {
            "assignments/flip/assignment.toml": f'title = "Flip"\n[subjects.flip]\nkind = "involution"\n{keys}',
            "assignments/flip/handout.md": "# Flip\n",
            "solutions/flip/flip.py": REFERENCE,
        }.items():
            (course.root / path).parent.mkdir(parents=True, exist_ok=True)
            (course.root / path).write_text(text)
        return worker.Grader(describe_job(course.assignment("flip"), "quiz", confine=False), fork_server)

    with closing(ForkClient([], confine=False)) as fork_server:
        yield build


def test_a_kind_of_task_takes_one_class_and_one_line(grader_with):
    grader = grader_with("points = 4\ninputs = [1, 2]")
    right, wrong = (
        grader.grade(Work(files={"flip.py": source.encode()}, entry="flip.py"))
        for source in (REFERENCE, REFERENCE.replace("-x", "x + 1"))
    )
    assert (right.score, wrong.score) == (4, 0)
    assert "Calling it twice changes 1." in [check.message for check in wrong.checks]


def test_a_misspelt_key_of_that_kind_is_named(grader_with):
    with pytest.raises(UsageError, match="inptus"):
        grader_with("points = 4\ninptus = [1]")


def test_the_files_that_the_page_names_exist():
    pages = PAGE + (ROOT / "docs/security.md").read_text()
    named = re.findall(r"`(?:grader/)?((?!tests/)\w+(?:/\w+)+\.py)`", pages)
    assert len(named) > 15
    assert [name for name in named if not (ROOT / "grader" / name).exists()] == []


def test_a_class_name_has_one_meaning():
    trees = [ast.parse(path.read_text()) for path in (ROOT / "grader").rglob("*.py")]
    names = Counter(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []
