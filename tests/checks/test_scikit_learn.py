"""Each scikit-learn estimator, handed in as a model of one's own design, loses points only for rules that it breaks."""

import inspect
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.utils import all_estimators

from grader.datasets import store
from grader.datasets.dataset import Rows
from grader.datasets.making import make_dataset
from grader.grading.batch import CourseCodeGrader
from tests.helpers import failed, written

REFERENCES = {
    "classifier": "sklearn.linear_model.RidgeClassifier",
    "regressor": "sklearn.linear_model.Ridge",
    "transformer": "sklearn.neighbors.NeighborhoodComponentsAnalysis",
    "cluster": "sklearn.cluster.AgglomerativeClustering",
}
# By estimator: the checks that it loses, because it really breaks their rules.
BREAKS = {
    # On this data they return a constant, nothing, or their input.
    **dict.fromkeys(["DummyClassifier", "DummyRegressor", "QuantileRegressor", "MissingIndicator"], "does_something"),
    **dict.fromkeys(["KNNImputer", "SimpleImputer", "SelectKBest", "VarianceThreshold"], "does_something"),
    # They answer before fit, or raise another error than NotFittedError.
    **dict.fromkeys(["GaussianProcessRegressor", "AdditiveChi2Sampler", "Binarizer"], "refuses_before_fit"),
    **dict.fromkeys(["Normalizer", "TargetEncoder"], "refuses_before_fit"),
    "FunctionTransformer": "refuses_before_fit does_something",
    # For a single row they return a flat array.
    **dict.fromkeys(["SparsePCA", "MiniBatchSparsePCA"], "output_shape"),
    # Its solver stops on the whole batch's error, so a row's result depends on the other rows.
    "MiniBatchNMF": "rows_independent",
    # Its __init__ copies `C` into another attribute, which set_params does not reach.
    "PassiveAggressiveRegressor": "stores_settings",
}


def handed_in(cls):
    source = f"from inspect import signature\nfrom {cls.__module__} import {cls.__name__}\n"
    source += f"class Model({cls.__name__}):\n"
    if "random_state" not in inspect.signature(cls).parameters:
        return source + "    pass\n"
    names = [name for name in inspect.signature(cls).parameters if name != "random_state"]
    defaults = "".join(f"{name}=signature({cls.__name__}).parameters[{name!r}].default, " for name in names)
    return source + (
        f"    def __init__(self, {defaults}random_state=0):\n"
        f"        super().__init__({''.join(f'{n}={n}, ' for n in names)}random_state=random_state)\n"
    )


def table(has_classes):
    rng = np.random.default_rng(0)
    classes = np.arange(300) % 3
    X = 0.5 * rng.random((300, 4)) + 0.05 + 1.2 * np.eye(3, 4)[classes]
    return X, classes if has_classes else X @ [10, 20, 0, 5] + rng.random(300)


def fits(cls, kind, X, y):
    try:
        with warnings.catch_warnings(action="ignore"):
            model = cls(**({"random_state": 0} if "random_state" in inspect.signature(cls).parameters else {}))
            if kind == "cluster":
                return len(model.fit_predict(X[:60])) == 60
            result = getattr(model.fit(X[:60], y[:60]), "transform" if kind == "transformer" else "predict")(X[60:70])
            return result.shape[0] == 10
    except Exception:
        return False


@pytest.mark.parametrize("kind", REFERENCES)
def test_none_loses_a_point_for_a_rule_that_it_keeps(kind, course, pool):
    module, _, name = REFERENCES[kind].rpartition(".")
    data = "regression" if kind == "regressor" else "classification"
    config = f'[data]\nkind = "{data}"\nmin_rows = 60\n[subjects.Model]\npoints = 10\nmatch = false\nsealed = false'
    assignment = written(course, "own", config, f"from {module} import {name}\nclass Model({name}): pass\n")
    X, y = table(data == "classification")
    rows = Rows(pd.DataFrame(X, columns=list("abcd")), y)
    store.seal(assignment, make_dataset(assignment, rows.take(slice(80)), rows.take(slice(80, None)), "y", "blobs"))
    usable = {name: cls for name, cls in all_estimators(kind) if fits(cls, kind, X, y)}
    assert len(usable) >= 10
    grader = CourseCodeGrader(assignment, pool)
    results = dict(grader.grade((name, grader.work_of(handed_in(cls))) for name, cls in usable.items()))
    lost = {name: failed(result).values() for name, result in results.items()}
    assert {name for name, result in results.items() if result.score != 10} == {name for name in lost if lost[name]}
    found = {name: {check.id.removeprefix("Model.") for check in checks} for name, checks in lost.items() if checks}
    # As a transformer, PLSRegression refuses the text labels that the handout announces.
    breaks = BREAKS | ({"PLSRegression": "output_shape"} if kind == "transformer" else {})
    assert found == {name: set(breaks[name].split()) for name in usable.keys() & breaks.keys()}
