"""The API with which instructors write checks, and mistakes in an assignment."""

import pytest

from grader.errors import UsageError
from grader.grading.suite import Suite
from grader.workflows.setup import new_assignment
from tests.helpers import edit, graded, lost, reference_with

CHECKS = """
import numpy as np
import pytest
from hypothesis import assume, given, strategies as st
from grader import check

@pytest.fixture
def secret_input():
    return 7

@check("double", points=1, hint="Twice.")
def test_bare_assert(subject, secret_input):
    the_hidden_name = 14
    assert subject(secret_input) == the_hidden_name

@check("double", points=0.5, hint="Twice.")
@pytest.mark.parametrize("number", [0, 3])
def test_each(subject, number):
    assert subject(number) + 0 == 2 * number

@check("double", points=1, hint="Twice.")
@given(st.integers(0, 10**6))
def test_shrinks(agrees, number):
    assume(number != 5)
    agrees(number)

@check("double", points=1, hint="Twice.")
@given(st.data())
def test_draws_as_it_goes(agrees, data):
    agrees(data.draw(st.integers(1, 9)))
"""
REFERENCE = "def double(x):\n    ### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION\n"


@pytest.fixture
def doubling(course):
    for folder, files in {
        "assignments": {"assignment.toml": 'title = "T"\n[subjects.double]\npoints = 1\nexamples = [[2], [[1, 2]]]'},
        "solutions": {"doubling.py": REFERENCE, "test_hidden.py": CHECKS},
    }.items():
        (course.root / folder / "doubling").mkdir()
        for name, text in files.items():
            (course.root / folder / "doubling" / name).write_text(text)
    return course.assignment("doubling")


def test_plain_pytest_functions_earn_their_points(doubling, pool):
    assert graded(doubling, pool, REFERENCE).score == 5
    checks = lost(graded(doubling, pool, "def double(x):\n    return 3 * x"))
    assert {name for name, check in checks.items() if check.outcome == "failed"} == {
        f"double.{name}" for name in ("values", "bare_assert", "each.3", "shrinks", "draws_as_it_goes")
    }
    assert checks["double.bare_assert"].message.startswith("double(7) returned 21.")
    assert "hidden_name" not in checks["double.bare_assert"].message
    assert checks["double.shrinks"].message == "We called double(1).\nThe `result` should be 2. It is 3."


def test_a_value_that_breaks_the_check_is_the_students_failure(doubling, pool):
    result = graded(doubling, pool, "def double(x):\n    print(2 * x)")
    assert result.score == 0
    assert lost(result)["double.each.0"].outcome == "failed"


@pytest.mark.parametrize("body", ["1 / 0", "assert subject(1) == 3", "pytest.skip()"])
def test_a_broken_check_is_a_grader_error(doubling, pool, body):
    edit(doubling.solution_dir / "test_hidden.py", "the_hidden_name = 14", body)
    result = graded(doubling, pool, REFERENCE)
    assert result.score is None
    assert [(name, check.outcome) for name, check in lost(result).items()] == [("double.bare_assert", "grader_error")]


def test_a_definition_that_is_broken_leaves_max_score_alone(doubling, pool):
    assert [(r.score, r.max_score) for r in [graded(doubling, pool, "def dooble(x): return 2 * x")]] == [(0, 5)]


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("assignment.toml", "points", "piont", ["subjects.BestLine.piont", "Did you mean `points`"]),
        ("assignment.toml", "points = 9", 'points = "9"', ["subjects.BestLine.points", "expected a number, got text"]),
        ("assignment.toml", '"regression" ', '"regresion" ', ["data.kind", "ratings, regression, classification"]),
        ("assignment.toml", "[subjects", 'metric = "rmse"\n[subjects', ["data.metric", "get_scorer_names"]),
        ("assignment.toml", "title", "# title", ["`title`", "Add it"]),
        ("assignment.toml", "subjects.BestLine", "subjects.Best", ["subjects.Best`", "does not define Best"]),
        ("assignment.toml", "shrink", "shrunk", ["subjects.BestLine.settings", "shrunk", "shrink=0.0"]),
        ("assignment.toml", '"slope_"', '"slopes_"', ["subjects.BestLine.fitted", "slopes_"]),
        ("assignment.toml", "points = 9", 'points = 9\ntiers = ["Mean"]', ["subjects.BestLine.tiers", "anchors.py"]),
        ("assignment.toml", "[data]", "[data", ["not valid TOML", "line 3"]),
        ("test_hidden.py", '@check("BestLine"', '@check("Line"', ["test_falling_line", "'Line'", "BestLine"]),
        ("test_hidden.py", "@check(", "#", ["test_falling_line", "has no points"]),
        ("test_hidden.py", "import numpy", "import nompy", ["nompy"]),
        ("test_hidden.py", "(subject)", "(subjcet)", ["test_falling_line", "subjcet"]),
        ("hw.py", "import numpy", "import nompy", ["line 3", "nompy"]),
    ],
)
def test_a_mistake_names_its_file_key_and_remedy(course, file, old, new, words):
    path = next(path for path in new_assignment(course, "hw") if path.name == file)
    edit(path, old, new)
    with pytest.raises(UsageError) as refusal:
        _ = Suite(course.assignment("hw"), "quiz").checks
    assert [word for word in [file, *words] if word not in str(refusal.value)] == []


def test_a_computed_forbidden_import_costs_its_definition_alone(course, pool):
    assignment = course.assignment("regression")
    computed = '__import__("importlib").import_module("sklearn." + "metrics")\n    misses = '
    checks = lost(graded(assignment, pool, reference_with(assignment, ("misses = ", computed))))
    assert {name: check.outcome for name, check in checks.items() if check.subject} == {
        "rmse.imports": "failed",
        "rmse.values": "blocked",
        "rmse.does_something": "blocked",
    }
    assert 'import_module("sklearn." + "metrics")' in checks["rmse.imports"].message
