"""A model of the student's own design costs few fits, and a slow one still gets its sealed score."""

import subprocess
import sys
import zipfile

import pytest

from grader.course.variants import read_variants
from grader.datasets import store
from grader.grading import worker
from grader.grading.batch import describe_job
from grader.intake.submission import Work
from grader.sandbox import supervisor
from tests.helpers import failed, graded, lost, publish, reference_with, variant, written

# Each fit notes its number of rows in the process's own folder, so the count does not rest on the grader's own.
COUNTER = """

_uncounted = NAME.fit


def _counted(self, X, y):
    with open("fits.txt", "a") as file:
        print(len(y), file=file)
    return _uncounted(self, X, y)


NAME.fit = _counted
"""
RIDGE = """import time

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.utils.validation import check_is_fitted


class Model(RegressorMixin, BaseEstimator):
    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y):
        ### BEGIN SOLUTION
        self.ridge_ = Ridge(self.alpha).fit(X, y)
        ### END SOLUTION
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.ridge_.predict(X)
"""
OWN_DESIGN = '[data]\nkind = "regression"\n[subjects.Model]\npoints = 10\nmatch = false\n'


@pytest.fixture
def fits_of(monkeypatch):
    sizes, remove = [], supervisor.remove_tree

    def read_and_remove(scratch):
        sizes.extend(int(size) for path in scratch.glob("fits.txt") for size in path.read_text().split())
        remove(scratch)

    def grade(assignment, source):
        sizes.clear()
        counted = source + COUNTER.replace("NAME", next(iter(assignment.config.subjects)))
        work = Work(files={assignment.work_file: counted.encode()}, entry=assignment.work_file)
        return worker.grade(describe_job(assignment, "quiz", confine=True), work), list(sizes)

    monkeypatch.setattr(supervisor, "remove_tree", read_and_remove)
    yield grade
    worker.shut_down()


def test_a_right_model_is_fitted_twelve_times_at_most_and_a_faulty_one_thirty(course, fits_of):
    your_rs, ridge = course.assignment("your_rs"), written(course, "ridge", OWN_DESIGN, RIDGE)
    for assignment in (your_rs, ridge):
        result, sizes = fits_of(assignment, reference_with(assignment))
        assert lost(result) == {} and 0 < len(sizes) <= 12
        assert sizes.count(len(store.load(assignment).train)) == 1
    counts = {name: len(fits_of(your_rs, variant(your_rs, name))[1]) for name in read_variants(your_rs).variants}
    assert {name: count for name, count in counts.items() if not 0 < count <= 30} == {}


MEAN = "self.level_, self.spread_ = float(np.mean(y)),"
LEAK, ONCE = {"forgets_other_fits"}, "self.bounds_ = (np.min(y), np.max(y))"


@pytest.mark.parametrize(
    ("edit", "wanted"),
    [
        ((MEAN, "self.level_, self.spread_ = CACHE.setdefault(id(X), (X, np.mean(y)))[1],"), LEAK),
        (
            ("        self.user_ids_,", "        X = CACHE.setdefault(y.tobytes(), X.copy())\n        self.user_ids_,"),
            LEAK,
        ),
        ((ONCE, "self.bounds_ = (min(y.min() + 1.5, getattr(self, 'bounds_', [9])[0]), np.max(y) + 2)"), LEAK),
        ((ONCE, f"{ONCE}; np.bincount(y)"), {"output_shape"}),
    ],
)
def test_few_fits_still_find_a_rare_fault_and_charge_it_once(course, pool, edit, wanted):
    assignment = course.assignment("your_rs")
    result = graded(assignment, pool, reference_with(assignment, edit) + "\nCACHE = {}\n")
    assert {name.partition(".")[2] for name in failed(result) if "tier" not in name} == wanted


def test_a_hyperparameter_that_predict_changes_is_charged(course, pool):
    assignment = written(course, "ridge", OWN_DESIGN, RIDGE)
    source = reference_with(assignment, ("return self.ridge_", "self.alpha = 1\n        return self.ridge_"))
    assert failed(graded(assignment, pool, source)).keys() == {"Model.leaves_inputs_alone"}


def test_time_spent_on_examples_never_costs_the_sealed_score(course, pool):
    hidden = (
        "from grader import check\n\n@check('Model', points=1, hint='Be quick.')\ndef test_often(subject):\n"
        "    for _ in range(100):\n        subject(alpha=7.0).fit([[0], [1]], [0, 1]).predict([[2]])\n"
    )
    assignment = written(course, "slow", f"{OWN_DESIGN}[limits]\nseconds = 0.5\n", RIDGE, hidden=hidden)
    slow = ("        return self\n", "        time.sleep(0.2 * (self.alpha == 7))\n        return self\n")
    result = graded(assignment, pool, reference_with(assignment, slow))
    assert "6 s in all" in failed(result)["Model.often"].message
    assert result.sealed and "Model.sealed" not in lost(result)


def test_the_handout_gives_the_fits_and_the_self_check_warns_of_a_slow_model(course, tmp_path):
    publish(assignment := written(course, "slow", f"{OWN_DESIGN}[limits]\nseconds = 2\n", RIDGE))
    zipfile.ZipFile(assignment.release_zip).extractall(tmp_path)
    assert "fitted at most 12 times" in (tmp_path / "slow/handout.md").read_text()
    rows = len(store.load(assignment).train)
    slow = ("        return self\n", f"        time.sleep(1.1 * (len(y) == {rows}))\n        return self\n")
    (tmp_path / "slow/slow.py").write_text(reference_with(assignment, slow))
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path / "slow", capture_output=True, text=True)
    assert done.returncode == 0 and "The grader allows 2 on one core" in done.stdout


PERCEPTRON = """import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted


class Model(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, places = np.unique(y, return_inverse=True)
        self.weights_ = np.zeros((len(self.classes_), X.shape[1]))
        for row, place in [*zip(X, places)] * 10:
            guess = (self.weights_ @ row).argmax()
            self.weights_[[place, guess]] += np.outer([1, -1], row) * (guess != place)
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.classes_[(X @ self.weights_.T).argmax(axis=1)]
"""


@pytest.mark.parametrize("split", ["quiz", "test"])
@pytest.mark.parametrize("match", ["true", "false"])
def test_a_leak_is_found_in_a_model_that_gives_only_labels(course, pool, match, split):
    config = OWN_DESIGN.replace("regression", "classification").replace("false", match)
    assignment, start = written(course, "labels", config, PERCEPTRON), "np.zeros((len(self.classes_), X.shape[1]))"
    carries_on = (f"= {start}", f"= getattr(self, 'weights_', {start})")
    assert lost(graded(assignment, pool, PERCEPTRON, split)) == {}
    assert "Model.forgets_other_fits" in failed(graded(assignment, pool, reference_with(assignment, carries_on), split))
