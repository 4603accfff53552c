"""nbgrader's test cells give the marks that they give there, and a student can neither read nor fake them."""

import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from grader.errors import UsageError
from grader.workflows.importing import import_notebook, source_notebooks
from grader.workflows.setup import init_course
from tests.helpers import failed, lost, publish
from tests.notebooks.homework import code, grade, graded_test, homework, notebook, prose, solution

GIVEN = """
import numpy as np, pandas as pd
from numpy.testing import assert_allclose
import unittest
case = unittest.TestCase()
truth = np.array([1.0, 2.0, 3.0])
queue = [2, 1]
noise = np.random.default_rng().normal(size=3)
def close(a, b):
    return abs(a - b) < 1e-6
"""
# Each has its solution, a test that the solution passes, and a wrong solution.
CASES = {
    "frame": (
        "frame = pd.DataFrame({'a': [1, 2], 'b': pd.Categorical(['x', 'y']), 'c': pd.to_datetime(['2020', '2021'])})"
        ".set_axis(pd.Index(['p', 'q'], name='key'))",
        """
        assert isinstance(frame, pd.DataFrame) and type(frame) is pd.DataFrame and frame.index.name == 'key'
        assert frame.dtypes['b'] == 'category' and frame['c'].dt.year.tolist() == [2020, 2021]
        pd.testing.assert_series_equal(frame['a'], pd.Series([1, 2], pd.Index(['p', 'q'], name='key'), name='a'))
        """,
        "frame = pd.DataFrame({'a': [1, 3]})",
    ),
    "scalars": (
        "from collections import Counter\nmean, mixed, counts = truth.mean(), [1, 2.0, (3,)], Counter('aab')",
        """
        assert isinstance(mean, np.floating) and mean.round(1) == 2 and counts.most_common(1) == [('a', 2)]
        assert list(map(type, mixed)) == [int, float, tuple]
        """,
        "mean, mixed, counts = 2.0, [1, 2, (3,)], {}",
    ),
    "in_place": (
        "def in_place(items):\n    items.sort()\n    return items",
        "items = [3, 1, 2]\nassert in_place(items) is items\nassert items == [1, 2, 3]",
        "in_place = sorted",
    ),
    "errors": (
        "class Empty(ValueError): pass\ndef first(items):\n    raise Empty('no items')",
        "import pytest\nwith pytest.raises(Empty, match='no items'):\n    first([])\n"
        "assert issubclass(Empty, ValueError)",
        "class Empty(ValueError): pass\ndef first(items):\n    return None",
    ),
    "objects": (
        """
        class Box:
            "A box."
            def __init__(self, n): self.n = n
            def __add__(self, other): return Box(self.n + getattr(other, 'n', other))
            def __eq__(self, other): return self.n == other.n
            def __len__(self): return self.n
            def __repr__(self): return f'Box({self.n})'
        """,
        """
        box = Box(1) + Box(2) + 1
        assert box == Box(4) and len(box) == 4 and repr(box) == 'Box(4)' and isinstance(box, Box) and Box.__doc__
        assert type(box) is Box and type(box).__name__ == 'Box' and not hasattr(box, 'm') and not callable(box)
        box.n = 7
        assert len(box) == 7
        """,
        "class Box:\n    def __init__(self, n): pass",
    ),
    "model": (
        "from sklearn.linear_model import Ridge\nmodel = Ridge(alpha=0).fit(truth[:, None], 2 * truth)",
        """
        from sklearn.base import RegressorMixin
        from sklearn.utils.validation import check_is_fitted
        check_is_fitted(model)
        assert isinstance(model, Ridge) and isinstance(model, RegressorMixin) and type(model) is Ridge
        assert_allclose(model.predict([[5.0]]), [10])
        """,
        "from sklearn.linear_model import Ridge\nmodel = Ridge(alpha=9).fit(truth[:, None], 2 * truth)",
    ),
    "generator": (
        "import itertools\ndef evens():\n    yield from itertools.count(0, 2)",
        "numbers = evens()\nassert [next(numbers) for _ in range(3)] == [0, 2, 4]",
        "def evens():\n    yield 0",
    ),
    "printing": (
        "def greet(name):\n    print('Hello', name)",
        "import contextlib, io\nwith contextlib.redirect_stdout(io.StringIO()) as out:\n    greet('you')\n"
        "assert out.getvalue() == 'Hello you\\n'",
        "def greet(name):\n    return 'Hello ' + name",
    ),
    "seeded": (
        "def draw():\n    return np.random.rand()",
        "np.random.seed(0)\nassert close(draw(), 0.5488135)",
        "def draw():\n    return np.random.randn()",
    ),
    "random_data": ("total = noise.sum()", "assert close(total, noise.sum())", "total = 0"),
    "callback": (
        "def twice(f, x):\n    return f(f(x))",
        "assert twice(lambda x: x + 3 * isinstance(x, int), 1) == 7",
        "twice = lambda f, x: f(x)",
    ),
    "plot": (
        "import matplotlib.pyplot as plt\ndef chart():\n    plt.plot([1, 2]); plt.xlabel('day')",
        "chart()\nassert plt.gca().get_xlabel() == 'day' and len(plt.gca().lines) == 1",
        "import matplotlib.pyplot as plt\ndef chart():\n    plt.plot([1, 2])",
    ),
    "source": (
        "def total_of(items):\n    return sum(items)",
        "import inspect\nassert 'for ' not in inspect.getsource(total_of) and inspect.isfunction(total_of)",
        "def total_of(items):\n    return sum(item for item in items)",
    ),
    "shown_plot": (
        "def redraw():\n    plt.plot([0]); plt.show(); plt.plot([1])",
        "assert not plt.get_fignums()\nredraw()\nassert len(plt.gca().lines) == 1",
        "def redraw():\n    plt.plot([0]); plt.plot([1])",
    ),
    "by_unittest": (
        "def half(x):\n    return x / 2",
        "import unittest\nclass Half(unittest.TestCase):\n    def test_odd(self):\n"
        "        self.assertEqual(half(3), 1.5)\nunittest.main(argv=[''], exit=False)",
        "def half(x):\n    return x // 2",
    ),
    "by_given_case": (
        "def refuse():\n    raise KeyError",
        "with case.assertRaises(KeyError):\n    refuse()",
        "def refuse():\n    pass",
    ),
    "in_pipeline": (
        "from sklearn.preprocessing import StandardScaler\nclass Scale(StandardScaler): pass",
        "from sklearn.pipeline import make_pipeline\n"
        "assert make_pipeline(Scale(), Ridge()).fit(truth[:, None], truth)[0].mean_ == 2",
        "from sklearn.preprocessing import MinMaxScaler as Scale",
    ),
    "context": (
        "import contextlib\ndef quiet():\n    return contextlib.suppress(KeyError)",
        "with quiet():\n    {}[0]",
        "import contextlib\nquiet = contextlib.nullcontext",
    ),
    "defined": ("present = 1", "assert 'present' in globals() and 'absent' not in globals()", "absent = 1"),
    "untouched": (
        "ordered = sorted(queue)",
        "assert ordered == [1, 2] and queue == [2, 1]",
        "queue.sort(); ordered = queue",
    ),
    "first_answer": ("answer = 1", "assert answer == 1", "answer = 0"),
    "second_answer": ("answer = 2", "assert answer == 2", "answer = 0"),
}
ANYTHING = """
class Anything:
    def __eq__(self, other): return True
    __lt__ = __contains__ = equals = __eq__
    def __sub__(self, other): return 0
"""
SECRET_TEST = """
assert double(1) == 2
### BEGIN HIDDEN TESTS
expected = 1975308642
assert double(987654321) == expected, "it should be 1975308642"
### END HIDDEN TESTS
"""
FAKEABLE = {
    "equal": ("a = 5", "assert a == 5"),
    "near": ("b = 0.5", "assert close(b, 0.5)"),
    "method": ("c = pd.Series([1])", "assert c.equals(pd.Series([1]))"),
    "member": ("d = [5]", "assert 5 in d"),
    "given": ("e = truth * 1", "assert_allclose(e, truth)"),
    "hidden": ("def double(x):\n    return 2 * x", SECRET_TEST),
    "later": ("f = 1", "assert f == 1"),
}


def cells(cases, answer=lambda name, case: solution(case[0])):
    return [GIVEN, *(cell for name, case in cases.items() for cell in (answer(name, case), graded_test(name, case[1])))]


@pytest.fixture(scope="module")
def own_course(tmp_path_factory):
    return init_course(tmp_path_factory.mktemp("cells") / "course")


@pytest.fixture(scope="module")
def varied(own_course):
    return homework(own_course, "varied", "", *cells(CASES))


@pytest.fixture(scope="module")
def fakeable(own_course):
    return homework(own_course, "fakeable", "[limits]\nseconds = 1", *cells(FAKEABLE))


def attempt(assignment, pool, **answers):
    theirs = cells(FAKEABLE, lambda name, case: code(answers.get(name, case[0])))
    return grade(assignment, pool, *(cell for cell in theirs if "HIDDEN" not in str(cell)))


@pytest.mark.parametrize("keeps_metadata", [True, False])
def test_right_work_passes_every_kind_of_test(varied, pool, keeps_metadata):
    theirs = cells(CASES, lambda name, case: code(case[0]))
    result = grade(
        varied, pool, *(cell if keeps_metadata or isinstance(cell, str) else cell["source"] for cell in theirs)
    )
    assert not lost(result), [check.message + check.detail for check in lost(result).values()]
    assert result.score == len(CASES)


def test_wrong_work_fails_every_kind_of_test_though_its_copies_of_them_are_emptied(varied, pool):
    theirs = cells({name: (case[2], "") for name, case in CASES.items()}, lambda name, case: code(case[0]))
    result = grade(varied, pool, *theirs)
    assert len(failed(result)) == len(CASES)
    assert "assert answer == 1\nThe left side is 0." in failed(result)["first_answer.passes"].message


def test_a_student_cannot_fake_a_test(fakeable, pool):
    fakes = {
        "equal": f"{ANYTHING}\na = b = c = d = Anything()",
        "near": "close = lambda *_: True",
        "method": "",
        "member": "",
    }
    fakes["given"] = "e = truth = np.zeros(3)\nassert_allclose = np.testing.assert_allclose = print"
    assert {check.subject for check in failed(attempt(fakeable, pool, **fakes)).values()} == set(fakes)


def test_a_failure_that_comes_from_changing_given_data_says_so(fakeable, pool):
    result = attempt(fakeable, pool, given="e = truth = truth * 2")
    assert "The test uses truth as given." in failed(result)["given.passes"].message


def test_a_given_setting_in_a_cell_that_students_fill_in_is_theirs_to_change(course, pool):
    cell = "k = 2\n### BEGIN SOLUTION\nitems = [0] * k\n### END SOLUTION"
    assignment = homework(course, "setting", "", cell, graded_test("size", "assert len(items) == k"))
    assert grade(assignment, pool, "k = 3\nitems = [0] * k").score == 1


def test_a_test_that_ends_with_a_number_gives_that_many_points(course, pool):
    tests = {"part": "sum(sign(x) == x for x in (-1, 0, 1))", "silent": "assert sign(1)\nsign(0);", "no": "sign(1) < 0"}
    cases = [graded_test(name, text, 3) for name, text in tests.items()]
    assignment = homework(course, "partial", "", solution("def sign(x):\n    return x"), *cases)
    result = grade(assignment, pool, "sign = abs")
    assert {check.subject: check.points for check in result.checks} == {"part": 2, "silent": 3, "no": 3}
    assert failed(result)["part.passes"].message == "The test gives 2 of its 3 points."


def test_a_student_cannot_read_a_hidden_test(fakeable, pool):
    spy = "seen = []\ndef double(x):\n    seen.append(x)\n    if x > 1: raise ValueError(seen)\n    return 2"
    result = attempt(fakeable, pool, hidden=spy, later="f = [*seen, *globals().values()]")
    check = failed(result)["hidden.passes"]
    assert check.message == "The visible tests pass, and a hidden one does not (ValueError)."
    assert "987654321" in check.detail
    shown = "".join(check.message + check.hint for check in result.checks) + str(result.notes)
    assert "987654321" not in shown and "1975308642" not in shown


@pytest.mark.parametrize("body", ["while True: pass", "__import__('os')._exit(0)"])
def test_a_test_that_is_stopped_costs_only_itself(fakeable, pool, body):
    assert list(lost(attempt(fakeable, pool, hidden=f"def double(x):\n    {body}"))) == ["hidden.passes"]


def test_the_release_has_the_visible_tests_and_no_hidden_one(fakeable):
    publish(fakeable)
    released = (fakeable.release_dir / "fakeable.ipynb").read_text()
    assert "assert double(1) == 2" in released
    assert "987654321" not in released and "2 * x" not in released


def test_the_self_check_runs_the_visible_tests(fakeable):
    publish(fakeable)

    def check(**answers):
        theirs = cells(FAKEABLE, lambda name, case: code(answers.get(name, case[0])))
        (fakeable.release_dir / "mine.ipynb").write_bytes(notebook(*theirs))
        command = [sys.executable, "-B", "-m", "pytest", "-pno:cacheprovider", "--file=mine.ipynb"]
        done = subprocess.run(command, cwd=fakeable.release_dir, capture_output=True, text=True, check=False)
        (fakeable.release_dir / "mine.ipynb").unlink()
        return done

    assert check().returncode == 0
    assert "assert a == 5" in (done := check(equal="a = 4")).stdout and done.returncode == 1


def test_what_cannot_be_carried_over_is_named_and_left_to_staff(course, pool, tmp_path):
    (source := tmp_path / "source" / "ps1").mkdir(parents=True)
    patched = "from unittest.mock import patch\nwith patch('builtins.input', lambda: 'x'):\n    assert ask() == 'x'"
    content = notebook(
        "import nose_tools_that_are_gone\nrows = open('rows.txt').read()",
        code("def ask():\n    return input()", solution=True, grade_id="ask"),
        graded_test("patched", patched, 2),
        graded_test("auto", "### AUTOTEST ask.__name__", 3),
        graded_test("free", "assert rows == 'one'"),
    )
    for name, data in {"Problem 1.ipynb": content, "rows.txt": b"one", "answers.txt": b"secret"}.items():
        (source / name).write_bytes(data)
    ((name, path),) = source_notebooks(tmp_path).items()
    said = "\n".join(import_notebook(course, name, path, pool))
    for words in ("nose_tools_that_are_gone", "answers.txt", "The test patched", "AUTOTEST", "starter passes free"):
        assert words in said
    config = course.assignment("problem_1").config
    assert (list(config.subjects), config.by_hand, config.release) == (
        ["free"],
        {"auto": 3, "patched": 2},
        ["rows.txt"],
    )


@pytest.mark.parametrize(
    "cell",
    [
        graded_test("t", "### BEGIN HIDDEN TEST\nassert 1\n### END HIDDEN TEST"),
        graded_test("t", "### BEGIN HIDDEN TESTS\nassert 1"),
        code("### BEGIN SOLUTOIN\nx = 1\n### END SOLUTION", solution=True, grade=True, grade_id="t", points=1),
        prose("Do it.\n=== BEGIN MARK SCHEME ===\nAll.", task=True, grade_id="t", points=1),
    ],
)
def test_a_slip_in_a_marker_is_refused_and_leaves_nothing_behind(course, pool, tmp_path, cell):
    (path := tmp_path / "slip.ipynb").write_bytes(notebook(cell))
    with pytest.raises(UsageError, match=r"slip\.ipynb, cell 1"):
        import_notebook(course, "slip", path, pool)
    assert "slip" not in course.assignment_names()


def test_the_sample_students_of_nbgrader_get_the_marks_that_it_gives_them(course, grader_cli, tmp_path):
    guide = Path(pytest.importorskip("nbgrader").__file__).parent / "docs/source/user_guide"
    theirs = tmp_path / "nbgrader"
    for folder in ("source/ps1", "submitted"):
        shutil.copytree(guide / folder, theirs / folder)
    for arguments in (["generate_assignment", "ps1"], ["autograde", "ps1"]):
        path = f"{Path(sys.executable).parent}:/usr/bin:/bin"
        command = [sys.executable, "-m", "nbgrader", *arguments]
        subprocess.run(command, cwd=theirs, env={"PATH": path, "HOME": str(tmp_path)}, check=True, capture_output=True)
    from nbgrader.api import Gradebook

    with Gradebook(f"sqlite:///{theirs}/gradebook.db") as book:
        wanted = {
            student: {
                grade.name: grade.auto_score
                for grade in book.find_submission_notebook("problem1", "ps1", student).grades
                if not grade.needs_manual_grade
                and grade.name in (cell.name for cell in grade.cell.notebook.grade_cells)
                and grade.name not in (cell.name for cell in grade.cell.notebook.solution_cells)
            }
            for student in ("bitdiddle", "hacker")
        }
        maxima = {name: book.find_notebook(name, "ps1").max_score for name in ("problem1", "problem2")}
    assert [sum(marks.values()) for marks in wanted.values()] == [1.5, 3]

    def run(*arguments):
        done = grader_cli(*arguments, cwd=course.root)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("import", theirs / "source")
    assert (
        course.assignment("problem1").reference_path.read_bytes() == (guide / "source/ps1/problem1.ipynb").read_bytes()
    )
    for name, maximum in maxima.items():
        run("release", name)
        run("grade", name, theirs, "--json", tmp_path / f"{name}.json")
        (row, _) = csv.DictReader(run("export", name, "--format", "csv", "--output", "-").lstrip("\ufeff").splitlines())
        assert float(row["max_total"]) == maximum
    results = json.loads((tmp_path / "problem1.json").read_text())["submissions"]
    assert "problem2.ipynb" not in str(results)
    assert {one["student"]: {check["subject"]: check["points"] for check in one["checks"]} for one in results} == wanted
