import importlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader import folds, ratings, regression_tables
from grader.course.folder import Course
from grader.datasets import store
from grader.datasets.hypothesis_setup import draw
from grader.datasets.kinds import data_kind
from grader.grading.result import add_points
from grader.grading.suite import Suite, apportion
from grader.workflows.setup import init_course

quick = settings(max_examples=60, derandomize=True, database=None, deadline=None)


def fingerprint(suite):
    return pickle.dumps([(case.X, case.y, case.query) for case in suite.specs["UserMeanRS"].cases])


def test_the_secret_and_the_half_fix_the_examples(course, tmp_path):
    (init_course(tmp_path / "other").private / "secret").write_text("1" * 64)
    ours, theirs = course.assignment("baselines"), Course(tmp_path / "other").assignment("baselines")
    quiz = fingerprint(Suite(ours, "quiz"))
    assert quiz == fingerprint(Suite(ours, "quiz"))
    assert quiz != fingerprint(Suite(ours, "test"))
    assert quiz != fingerprint(Suite(theirs, "quiz"))


def test_no_pair_repeats_unless_the_data_or_the_handout_has_that(course):
    assignment = course.assignment("baselines")
    examples = data_kind(assignment).examples(store.load(assignment).train, 0, "")
    cases = [*examples.usual, *(edge.case for edge in examples.edges)]
    assert all(len(np.unique(case.X, axis=0)) == len(case.X) for case in cases)


def test_a_query_may_have_one_row(course):
    assert min(len(case.query) for case in Suite(course.assignment("baselines"), "quiz").specs["UserMeanRS"].cases) == 1


def test_examples_do_not_depend_on_the_modules_that_are_loaded(tmp_path, monkeypatch):
    strategy = st.lists(st.integers(), min_size=300, max_size=300)
    before = draw(strategy, 1)
    (tmp_path / "many_constants.py").write_text("\n".join(f"C{n} = {n}" for n in range(7000, 7400)))
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_constants")
    assert draw(strategy, 1) == before


@pytest.mark.parametrize("seed", range(12))
def test_every_secret_reaches_the_edges_of_ratings(course, seed):
    assignment = course.assignment("baselines")
    examples = data_kind(assignment).examples(store.load(assignment).train, seed, "A pair may repeat.")
    cases = [*examples.usual, *(edge.case for edge in examples.edges)]
    edges = {
        "one row": lambda c: len(c.y) == 1,
        "thousands of rows": lambda c: len(c.y) > 2000,
        "integer ratings": lambda c: c.y.dtype.kind == "i",
        "negative ratings": lambda c: c.y.min() < 0,
        "the largest id": lambda c: c.X.max() == 999_999,
        "id 0": lambda c: c.X.min() == 0,
        "an unseen id 0": lambda c: c.query[:, 0].min() == 0 < c.X[:, 0].min(),
        "a mean of 0": lambda c: any(not c.y[c.X[:, 1] == item].any() for item in c.query[:, 1] if item in c.X[:, 1]),
        "a repeated pair": lambda c: len(np.unique(c.X, axis=0)) < len(c.X),
    }
    assert [name for name, reached in edges.items() if not any(map(reached, cases))] == []


@quick
@given(ratings(ids=["dense", "edge"]), ratings(repeats=False))
def test_ratings_are_legal(case, distinct):
    assert case.X.shape == (len(case.y), 2)
    assert min(case.X.min(), case.query.min()) >= 0 and max(case.X.max(), case.query.max()) < 1_000_000
    assert case.query[-1, 0] not in case.X[:, 0] and case.query[-1, 1] not in case.X[:, 1]
    assert len(np.unique(distinct.X, axis=0)) == len(distinct.X)


@quick
@given(regression_tables())
def test_regression_tables_have_full_rank(case):
    rows, width = case.X.shape
    assert rows > width + 1
    assert np.linalg.matrix_rank(np.column_stack([np.ones(rows), case.X])) == width + 1


@quick
@given(st.integers(2, 80).flatmap(lambda rows: st.tuples(st.just(rows), folds(rows))))
def test_folds_partition_the_rows(drawn):
    rows, cv = drawn
    assert sorted(np.concatenate([valid for _, valid in cv])) == list(range(rows))
    assert all(len(fit) and len(valid) and sorted([*fit, *valid]) == list(range(rows)) for fit, valid in cv)


def test_four_points_over_thirteen_checks():
    assert apportion(4, [1] * 13) == [0.31] * 10 + [0.3] * 3


@quick
@given(st.integers(0, 10_000), st.lists(st.floats(0, 9), max_size=20))
def test_shares_always_add_up(hundredths, weights):
    parts = apportion(hundredths / 100, [0, 1, *weights])
    assert add_points(parts) == hundredths / 100
    assert parts[0] == 0
