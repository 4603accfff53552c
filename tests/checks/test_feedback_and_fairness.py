"""What the bundled variants do not show: the wording of feedback, and verdicts at the edges of the rules."""

import re

import pytest

from grader.workflows.setup import init_course
from tests.helpers import graded, lost, reference_with, variant


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    return init_course(tmp_path_factory.mktemp("bundled"))


def test_a_wrong_value_is_shown_on_a_tiny_example_and_named(bundled, pool):
    assignment = bundled.assignment("baselines")
    check = lost(graded(assignment, pool, variant(assignment, "last_rating_wins")))["MemorizingRS.seen_ids"]
    assert "on 2 rows" in check.message
    first, last = map(float, re.findall(r"y = ([\d.]+)", check.message))
    assert f"should be {(first + last) / 2:g}. It is {last:g}." in check.message
    assert "last rating" in check.hint
    assert "X = np.array(" in check.code


def test_a_crash_shows_the_students_line_and_spares_what_can_be_judged(bundled, pool):
    assignment = bundled.assignment("baselines")
    old = "return _recall(self.user_means_, X[:, 0], self.global_mean_)"
    checks = lost(
        graded(assignment, pool, reference_with(assignment, (old, "return [self.user_means_[u] for u in X[:, 0]]")))
    )
    assert set(checks) == {"UserMeanRS.output_shape", "UserMeanRS.unseen_ids", "UserMeanRS.sealed"}
    assert re.search(
        r"KeyError.*baselines.py, line \d+:\n +return \[self.user", checks["UserMeanRS.unseen_ids"].message
    )
    assert "on 1 row" in checks["UserMeanRS.unseen_ids"].message


def test_a_fold_leak_shows_its_experiment(bundled, pool):
    assignment = bundled.assignment("validation")
    result = graded(assignment, pool, variant(assignment, "means_before_the_split"))
    message = lost(result)["three_mean_cv_predict.blend_folds_sealed"].message
    assert re.search(r"Changing the target in validation row \d+ moved its own prediction from \S+ to \S+", message)


@pytest.mark.parametrize("seed", ["None", "int(__import__('time').time())", "np.random.randint(99)"])
def test_unseeded_code_breaks_rule_8_alone_and_gets_the_same_marks_twice(bundled, pool, seed):
    assignment = bundled.assignment("your_rs")
    source = reference_with(assignment, ("default_rng(self.random_state)", f"default_rng({seed})"), ("=15", "=2"))
    first, second = (graded(assignment, pool, source) for _ in range(2))
    assert [name for name, check in lost(first).items() if check.category != "rmse"] == ["YourRS.reproducible"]
    assert first.sealed == second.sealed


def test_a_default_tuned_on_the_released_file_is_no_leak(bundled, pool):
    assignment = bundled.assignment("your_rs")
    tuning = (
        'PENALTY = np.loadtxt("data/train.csv", delimiter=",", skiprows=1, max_rows=500)[:, 2].mean()\nclass YourRS'
    )
    source = reference_with(assignment, ("class YourRS", tuning), ("offset_penalty=4.0", "offset_penalty=PENALTY"))
    assert [name for name, check in lost(graded(assignment, pool, source)).items() if check.category != "rmse"] == []


def test_a_crash_on_refit_is_no_accusation(bundled, pool):
    assignment = bundled.assignment("regression")
    guard = 'assert not hasattr(self, "coef_")\n        x_origin = '
    checks = lost(graded(assignment, pool, reference_with(assignment, ("x_origin = ", guard))))
    assert {check.category for check in checks.values() if check.outcome == "failed"} == {"contract"}
