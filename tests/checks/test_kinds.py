"""Assignments of other kinds than the bundled ones: right work gets everything, and each fault its own check."""

import textwrap

import pytest

from grader.errors import UsageError
from grader.grading.suite import Suite
from tests.helpers import failed, graded, lost, publish, written

IMPORTS = """import datetime
import numpy as np
import pandas as pd
from sklearn import cluster, decomposition, ensemble, linear_model, mixture, naive_bayes, neighbors, preprocessing
from sklearn.base import *
from sklearn.utils.validation import check_is_fitted
"""
CLASSES = '[data]\nkind = "classification"\n'
NUMBERS = '[data]\nkind = "regression"\n'
SUBJECT = "[subjects.Model]\npoints = 10\n"
CENTROIDS = """
class Model(ClassifierMixin, BaseEstimator):
    def __init__(self, lambda_=1.0):
        self.lambda_ = lambda_

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.means_ = {}
        self.means_.update({label: X[y == label].mean(axis=0) for label in self.classes_})
        return self

    def distances(self, X, squared=False):
        check_is_fitted(self, "means_")
        found = np.column_stack([np.linalg.norm(X - mean, axis=1) for mean in self.means_.values()]) * self.lambda_
        return found**2 if squared else found

    def predict(self, X):
        check_is_fitted(self, "means_")
        return np.array(list(self.means_))[np.argmin([((X - m) ** 2).sum(axis=1) for m in self.means_.values()], 0)]
"""
BAGGED = """
class Model(RegressorMixin, BaseEstimator):
    def __init__(self, estimator=None):
        self.estimator = estimator

    def fit(self, X, y):
        base = linear_model.Ridge() if self.estimator is None else self.estimator
        self.model_ = clone(base).fit(X, 2 * y)
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.model_.predict(X) / 2
"""
ENCODER = """
class Model(TransformerMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_, self.count_ = y.mean(), len(y)
        return self

    def transform(self, X):
        check_is_fitted(self)
        return X.select_dtypes("number").fillna(0).to_numpy()[:, :2] + self.mean_

    def fit_transform(self, X, y):
        return self.fit(X, y).transform(X) + ((y.sum() - y) / max(len(y) - 1, 1) - self.mean_)[:, None]
"""


def subclass(base, body="pass"):
    return f"class Model({base}):\n{textwrap.indent(body, '    ')}\n"


def seeded(base, arguments):
    return subclass(base, f"def __init__(self):\n    super().__init__({arguments})")


PCA, KMEANS = seeded("decomposition.PCA", "2"), seeded("cluster.KMeans", "3, n_init=1, random_state=0")
FLIPPED = "    def fit(self, X, y=None):\n        super().fit(X)\n        self.components_ = {}\n        return self\n"
FLIPPED += "    def fit_transform(self, X, y=None):\n        return self.fit(X).transform(X)\n"
RENUMBERED = "    def predict(self, X):\n        return {0}\n    def fit_predict(self, X, y=None):\n"
RENUMBERED += "        return self.fit(X).predict(X)\n"
OWN = "def {0}(self, X):\n    return {1} * super().{0}(X)"
LENGTHS = """
class Model(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        self.rows_ = len(X)
        return self

    def transform(self, X):
        check_is_fitted(self)
        return np.c_[X.iloc[:, -1].astype(str).str.len().fillna(0), X.iloc[:, 0].fillna(0) / self.rows_]
"""
BOTH_SETTINGS = "def predict(self, X):\n    return super().predict(X) + (self.alpha > 1 and not self.fit_intercept)"
IN_PARTS = "def partial_fit(self, X, y, classes=None):\n    return {}"
# The configuration, the reference, and solutions, each with the checks that it must fail.
KINDS = {
    "neighbours": (
        CLASSES + SUBJECT,
        subclass("neighbors.KNeighborsClassifier"),
        {seeded("neighbors.KNeighborsClassifier", "algorithm='brute'"): ""},
    ),
    "signs": (
        NUMBERS + SUBJECT + 'up_to = "sign"\nfitted = ["components_"]',
        PCA,
        {
            PCA + FLIPPED.format("-self.components_"): "",
            PCA + FLIPPED.format("self.components_[::-1]"): "values",
            PCA + FLIPPED.format("self.components_") + "    def transform(self, X): return X[:, :2]": "does_something",
        },
    ),
    "clusters": (
        CLASSES + SUBJECT + 'up_to = "relabelling"',
        KMEANS,
        {
            KMEANS + RENUMBERED.format("2 - super().predict(X)"): "",
            KMEANS + RENUMBERED.format("super().predict(X) // 2"): "values",
        },
    ),
    "without_predict": (
        CLASSES + SUBJECT + 'up_to = "relabelling"',
        seeded("cluster.AgglomerativeClustering", "3"),
        {seeded("cluster.AgglomerativeClustering", "3, linkage='single'"): "values"},
    ),
    "density": (
        NUMBERS + SUBJECT,
        seeded("mixture.GaussianMixture", "random_state=0"),
        {seeded("mixture.GaussianMixture", "covariance_type='diag', random_state=0"): "values"},
    ),
    "outliers": (
        NUMBERS + SUBJECT,
        seeded("ensemble.IsolationForest", "n_estimators=2, random_state=0"),
        {seeded("ensemble.IsolationForest", "n_estimators=3, random_state=0"): "score_samples"},
    ),
    "sparse": (
        CLASSES + "sparse = true\n" + SUBJECT,
        subclass("naive_bayes.BernoulliNB"),
        {subclass("naive_bayes.GaussianNB"): "output_shape"},
    ),
    "partial_fit": (
        CLASSES + SUBJECT,
        subclass("naive_bayes.GaussianNB", IN_PARTS.format("super().partial_fit(X, y, classes)")),
        {
            subclass("naive_bayes.GaussianNB", IN_PARTS.format("self.fit(X, y)")): "partial_fit",
            subclass(
                "naive_bayes.GaussianNB", IN_PARTS.format("super().partial_fit(X, y, classes) and None")
            ): "fit_returns_self",
        },
    ),
    "two_settings": (
        NUMBERS + SUBJECT + "settings = [{ alpha = 50.0 }, { fit_intercept = false }]",
        subclass("linear_model.Ridge"),
        {subclass("linear_model.Ridge", BOTH_SETTINGS): "values"},
    ),
    "decision_function": (
        CLASSES + SUBJECT,
        subclass("linear_model.RidgeClassifier", OWN.format("decision_function", 1)),
        {subclass("linear_model.RidgeClassifier", OWN.format("decision_function", 2)): "decision_function"},
    ),
    "inverse_transform": (
        NUMBERS + SUBJECT,
        subclass("preprocessing.StandardScaler", OWN.format("inverse_transform", 1)),
        {subclass("preprocessing.StandardScaler", OWN.format("inverse_transform", 2)): "inverse_transform"},
    ),
    "text": (
        CLASSES + "frame = true\n" + SUBJECT,
        LENGTHS,
        {LENGTHS.replace(".str.len()", ".str.count('a')"): "values"},
    ),
    "own_methods": (
        CLASSES + SUBJECT,
        CENTROIDS,
        {
            CENTROIDS.replace(" * self.lambda_", ""): "distances",
            CENTROIDS.replace("found**2", "found"): "distances_squared",
            CENTROIDS.replace("in self.classes_}", "in range(len(self.classes_))}"): "values",
            CENTROIDS.replace("means_ = {}", "means_ = getattr(self, 'means_', {})"): "forgets_other_fits",
        },
    ),
    "takes_an_estimator": (
        NUMBERS + SUBJECT,
        BAGGED,
        {
            BAGGED.replace(" if self.estimator is None else self.estimator", ""): "values",
            BAGGED.replace("clone(base)", "base"): "leaves_inputs_alone",
            "SHARED = linear_model.Ridge()"
            + BAGGED.replace(
                "clone(base)", "(SHARED if self.estimator is None else clone(base))"
            ): "forgets_other_fits",
        },
    ),
    "open_ties": (
        NUMBERS + SUBJECT,
        seeded("ensemble.GradientBoostingRegressor", "n_estimators=5, random_state=0"),
        {
            seeded("ensemble.GradientBoostingRegressor", "n_estimators=5, random_state=7"): "",
            seeded("ensemble.GradientBoostingRegressor", "n_estimators=4, random_state=0"): "values",
        },
    ),
    "target_leak": (
        NUMBERS + "frame = true\n" + SUBJECT,
        ENCODER,
        {ENCODER.replace("(y.sum() - y) / max(len(y) - 1, 1)", "(y + self.mean_) / 2"): "hides_own_target"},
    ),
    "own_design": (
        NUMBERS + SUBJECT + "match = false",
        subclass("linear_model.Ridge"),
        {subclass("linear_model.Ridge", "def predict(self, X):\n    return 0 * super().predict(X)"): "does_something"},
    ),
    "dates": (
        SUBJECT + 'examples = [[{ python = "datetime.date(2024, 2, 28)" }]]',
        "def Model(day, days=2): return day + datetime.timedelta(days)",
        {
            "def Model(day, days=None): return day + datetime.timedelta(days or 2)": "",
            "def Model(day, days=2): return day + datetime.timedelta(days + 1)": "values",
            "def Model(day, days=2): return day + datetime.timedelta(2)": "values",
            "def Model(day, days=1): return day + datetime.timedelta(days)": "conventions",
            "def Model(day, days): return day + datetime.timedelta(days)": "conventions",
        },
    ),
    "arrays": (
        SUBJECT + "examples = [[[3.0, 1.0, 2.5, 8.0]]]",
        "def Model(a): return np.sort(a)[1:]",
        {
            "def Model(a): return np.array([2.5, 3, 8])": "values",
            "def Model(a): a.sort(); return a[1:]": "conventions",
            "def Model(a, seen=[]): seen += list(a); return np.sort(seen)[1:len(a)]": "forgets_earlier_calls",
        },
    ),
    "containers": (
        SUBJECT + "examples = [[{ python = 'pd.Series([3.0, 1.0, 8.0], [7, 5, 6])' }]]",
        "def Model(s, flip=False): return {'s': -s if flip else 2 * s, 'a': s.values + 1}",
        {
            "def Model(s, minus=False): return {'s': -s if minus else 2 * s, 'a': s.values + 1}": "conventions",
            "def Model(s, flip=False): return {'s': -s if flip else 2 * s, 'a': s.values[:, None] + 1}": "conventions",
            "def Model(s, flip=False): return {'s': (-s if flip else 2 * s).to_frame(), 'a': s + 1}": "conventions",
            "def Model(s, flip=False): return {'s': (-s if flip else 2 * s).values, 'a': s + 1}": "conventions",
            "def Model(s, flip=False): return {'s': (-s if flip else 2 * s).sort_index(), 'a': s + 1}": "values",
        },
    ),
    "returns_a_model": (
        SUBJECT + "examples = [[2.0]]",
        "def Model(alpha): return linear_model.Ridge(alpha)",
        {"def Model(alpha): return linear_model.Ridge(alpha * 999)": "values"},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_solution_gets_its_verdict(kind, course, pool):
    config, reference, solutions = KINDS[kind]
    assignment = written(course, "task", config, IMPORTS + reference)
    for source, check in ({reference: ""} | solutions).items():
        result = graded(assignment, pool, IMPORTS + source)
        if not check:
            assert [one.message or one.detail for one in result.checks if one.message or one.detail] == []
            assert result.score == 10
            continue
        category = failed(result)[f"Model.{check}"].category
        assert result.score < 10
        assert any(one.category == "leakage" for one in failed(result).values()) == (category == "leakage")
        if category == "leakage":
            assert not any(one.points for one in result.checks if one.category == "leakage")
        if check in ("conventions", "leaves_inputs_alone"):
            assert result.score >= 8
        if check == "does_something":
            assert result.score <= 2


def test_a_function_meets_other_examples_in_the_final(course):
    assignment = written(course, "task", KINDS["arrays"][0], IMPORTS + KINDS["arrays"][1])
    quiz, final = (Suite(assignment, split).tasks["Model"]._examples for split in ("quiz", "test"))
    assert repr(quiz[0]) == repr(final[0]) and repr(quiz[1:]) != repr(final[1:])


def test_a_rule_can_be_switched_off(course, pool):
    rolling = subclass("linear_model.Ridge", "def predict(self, X):\n    return np.cumsum(super().predict(X))")
    config = NUMBERS + SUBJECT + 'sealed = false\nskip_rules = ["rows_independent"]'
    result = graded(written(course, "task", config, IMPORTS + rolling), pool, IMPORTS + rolling)
    assert result.score == 10 and "Model.rows_independent" not in [check.id for check in result.checks]


def test_the_reference_can_read_the_training_file(course, pool):
    source = IMPORTS + "def Model(n): return n * len(pd.read_csv('data/train.csv'))"
    assert lost(graded(written(course, "task", NUMBERS + SUBJECT + "examples = [[2]]", source), pool, source)) == {}


def test_two_views_in_one_check_are_both_compared(course, pool):
    hidden = (
        "from grader import check\n@check('Model', points=1, hint='h')\ndef test_both(agrees):\n    'Both'\n"
        "    agrees(1, view=lambda pair: pair[0])\n    agrees(1, view=lambda pair: pair[1])\n"
    )
    assignment = written(course, "task", "[subjects.Model]", right := "def Model(n): return n, n + 1", hidden=hidden)
    assert graded(assignment, pool, right).score == 1
    assert graded(assignment, pool, "def Model(n): return n, n + 2").score == 0


STUB = "\n    ### BEGIN SOLUTION\n    return 1 + a\n    ### END SOLUTION\n"


@pytest.mark.parametrize(
    ("more", "named"),
    [(textwrap.indent("def blend(self, a, b):" + STUB, "    "), "Model.blend"), ("def helper(a):" + STUB, "helper")],
)
def test_release_stops_at_a_stub_that_no_check_reaches(course, more, named):
    with pytest.raises(UsageError, match=f"No check calls {named}"):
        publish(written(course, "task", NUMBERS + SUBJECT, IMPORTS + BAGGED + more))


def test_the_handout_states_what_is_checked_and_the_whole_total(course):
    config = 'libraries = ["yaml"]\n[by_hand]\nreport = 5\n' + CLASSES + "min_rows = 12\n" + SUBJECT
    reference = IMPORTS + CENTROIDS + "def report(a):" + STUB
    publish(assignment := written(course, "task", config, reference))
    handout = (assignment.release_dir / "handout.md").read_text()
    stated = ["worth 15 points", ", PyYAML 6.", "gets 12 to", "lambda_=1.0", "`distances`", "scikit-learn 1."]
    assert [text for text in stated if text not in handout] == []


def test_parts_marked_by_hand_hold_back_the_total(course, grader_cli):
    written(course, "task", "[by_hand]\nreport = 5\n" + SUBJECT + "examples = [[1]]", source := "def Model(a):" + STUB)
    (work := course.root / "ada.py").write_text(source)
    assert grader_cli("grade", "task", work, "--jobs=1", cwd=course.root).returncode == 0
    assert "awaiting hand marks: report" in grader_cli("marks", "show", "task", cwd=course.root).stdout


def test_no_check_repeats_a_pair_that_the_course_never_repeats(course, pool):
    config = '[data]\nkind = "ratings"\n' + SUBJECT + "settings = [{ alpha = 3.0 }]"
    assignment = written(course, "task", config, IMPORTS + subclass("linear_model.Ridge"))
    strict = "def fit(self, X, y):\n    assert len(np.unique(X, axis=0)) == len(X)\n    return super().fit(X, y)"
    assert lost(graded(assignment, pool, IMPORTS + subclass("linear_model.Ridge", strict))) == {}
