"""Hidden checks of cross_val_rmse, select_model and the two functions that predict out of fold."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from grader import (
    Mistake,
    Recording,
    RecordingRegressor,
    check,
    folds,
    folds_are_sealed,
    forgets_earlier_calls,
    ratings,
    regression_tables,
)

WEIGHTS = [(1 / 3, 1 / 3, 1 / 3), (0.5, 0.3, 0.2), (0.3, 0.5, 0.2), (0.2, 0.2, 0.6)]
GRID = {"width": [0.35, 3.0, 0.8], "offset": [0.4, 0]}
few = settings(max_examples=3)


def with_folds(tables, *args, **kwargs):
    return tables.flatmap(lambda case: st.tuples(st.just(case.X), st.just(case.y), folds(len(case.y), *args, **kwargs)))


distinct_pairs = with_folds(ratings(24, 50, scales=["continuous"], repeats=False), 3, 4, shuffled=True)
star_ratings = with_folds(ratings(24, 50, scales=["stars"]), 2, 5)
measurements = with_folds(regression_tables(30, 60, min_columns=2, max_columns=5), 2, 4)


class WarmStarting(RecordingRegressor):
    """Like scikit-learn's warm_start=True, it keeps what earlier fits saw."""

    def fit(self, X, y):
        if hasattr(self, "rows_"):
            X, y = np.r_[self.rows_, X], np.r_[self.labels_, y]
        return super().fit(X, y)


class MeanBlend(RegressorMixin, BaseEstimator):
    """A three-mean model. It enters a submission's process only in the sealed run, whose output is not shown."""

    def __init__(self, weights=WEIGHTS[0]):
        self.weights = weights

    def fit(self, X, y):
        self.level_ = y.mean()
        # The last entry serves every id beyond the largest seen.
        sums = [np.append(np.bincount(ids, y - self.level_), 0) for ids in X.T]
        self.offsets_ = [total / np.append(np.bincount(ids), 0).clip(1) for total, ids in zip(sums, X.T, strict=True)]
        return self

    def predict(self, X):
        parts = zip(self.weights, self.offsets_, X.T, strict=False)
        return self.level_ + sum(weight * offsets.take(ids, mode="clip") for weight, offsets, ids in parts)


def leaky_rmses(estimator, X, y, cv):
    errors = clone(estimator).fit(X, y).predict(X) - y
    return [np.sqrt(np.mean(errors[valid] ** 2)) for _, valid in cv]


def is_near(got, wanted):
    try:
        return np.shape(got) == np.shape(wanted) and np.allclose(got, wanted, rtol=1e-4, atol=1e-6)
    except (TypeError, ValueError):
        return False


def part(search, name):
    if isinstance(search, dict) and name in search:  # test_result_has_attributes charges for that, once.
        return search[name]
    assert hasattr(search, name), f"The result has no attribute `{name}`."
    return getattr(search, name)


@check("cross_val_rmse", points=1, hint="Return (fit_rmse, valid_rmse), in that order, with one RMSE per fold in each.")
@few
@given(distinct_pairs, star_ratings, measurements)
def test_errors(agrees, pairs, stars, table):
    """It gives each fold's fitting and validation RMSE"""
    agrees(RecordingRegressor(width=0.5, offset=0.25), *pairs)
    agrees(RecordingRegressor(), *stars)
    agrees(Ridge(alpha=30.0), *table)


@check("cross_val_rmse", points=0.5, hint="Call sklearn.base.clone(estimator) inside the loop over folds.")
@few
@given(distinct_pairs)
def test_fresh_clones(subject, data):
    """Each fold fits a fresh clone, and the estimator stays unfitted"""
    Recording(subject, RecordingRegressor(), data, data[0]).uses_fresh_clones()


@check("cross_val_rmse", points=1, category="leakage", hint="Fit each fold's model on that fold's fitting rows only.")
@few
@given(distinct_pairs)
def test_validates_unseen_rows(subject, data):
    """No fold's model has seen its validation rows"""
    recording = Recording(subject, estimator := RecordingRegressor(width=0.3), data, data[0])
    recording.validates_unseen(data[2])
    if is_near(recording.result[1], leaky_rmses(estimator, *data)):
        raise Mistake("The validation RMSEs are those of a model that was fitted on all the rows.")
    if repr(subject(WarmStarting(width=0.3), *data)) != repr(recording.result):
        raise Mistake(
            "One estimator serves several folds. If it warm-starts, it has seen a fold's validation rows already.",
            "Call sklearn.base.clone(estimator) inside the loop over folds.",
        )


@check("select_model", points=0.25, hint="Return `types.SimpleNamespace(**result)` in place of the dict `result`.")
@settings(max_examples=1)
@given(measurements)
def test_result_has_attributes(subject, table):
    """Its result is an object with attributes"""
    assert not isinstance(subject(Ridge(), {"alpha": [1.0]}, *table), dict), "It returned a dict."


@check("select_model", points=1.25, hint="Try every combination, and rank by the plain mean of the validation RMSEs.")
@few
@given(distinct_pairs, star_ratings, measurements)
def test_choice(agrees, pairs, stars, table):
    """It finds best_params_ and best_score_"""

    def choice(search):
        return {name: part(search, name) for name in ("best_params_", "best_score_")}

    agrees(RecordingRegressor(), GRID, *pairs, view=choice)
    agrees(RecordingRegressor(offset=0.5), {"width": [0.05, 0.8, 9.0]}, *stars, view=choice)
    agrees(RecordingRegressor(width=0.7), {"offset": [3000.0, 2000.0]}, *stars, view=choice)
    agrees(Ridge(), {"alpha": [0.1, 1e6], "fit_intercept": [False, True]}, *table, view=choice)


@check("select_model", points=1, hint="Give a fresh clone the winning settings, and fit it on all of X and y.")
@few
@given(distinct_pairs)
def test_refit(subject, data):
    """best_estimator_ has the winning settings, and is refitted on all rows"""
    X, y, _ = data
    for estimator, grid in ((RecordingRegressor(), GRID), (RecordingRegressor(offset=0.5), {"width": [0.7, 0.01]})):
        search = subject(estimator, grid, *data)
        chosen = part(search, "best_params_")
        assert all(chosen.get(name) in grid[name] for name in grid), f"best_params_ is {chosen}, which is no candidate."
        wanted = clone(estimator).set_params(**{name: chosen[name] for name in grid}).fit(X, y).predict(X)
        got = part(search, "best_estimator_").predict(X)
        assert is_near(got, wanted), (
            f"best_estimator_ does not predict as a model with {chosen} does after a fit on all rows."
        )


@check("select_model", points=1, category="leakage", hint="Fit every candidate anew inside each fold.")
@settings(max_examples=2)
@given(distinct_pairs)
def test_selects_on_unseen_rows(subject, data):
    """No candidate is scored on rows that it was fitted on"""
    widths = [0.3, 1.0, 2.0]
    recording = Recording(subject, RecordingRegressor(), ({"width": widths}, *data), data[0])
    recording.validates_unseen(data[2])
    leaky = min(np.mean(leaky_rmses(RecordingRegressor(width), *data)) for width in widths)
    if is_near(getattr(recording.result, "best_score_", None), -leaky):
        raise Mistake("best_score_ is that of a model that was fitted on all the rows, its validation rows included.")


@pytest.fixture(scope="session")
def weight_search(sealed):
    X, y = sealed.X[:200_000], sealed.y[:200_000]
    return MeanBlend(), {"weights": WEIGHTS}, X, y, list(KFold(5).split(X))


@pytest.fixture(scope="session")
def best_blend(reference, weight_search):
    return reference.select_model(*weight_search).best_estimator_


@check("select_model", points=1, category="rmse", hint="With the choice and the refit right, this follows.")
def test_sealed(subject, sealed, weight_search, best_blend):
    """Sealed split: the three-mean model that it picks is as good as the reference's"""
    sealed.reaches(subject, part(subject(*weight_search), "best_estimator_"), like=best_blend)


@check("three_mean_cv_predict", points=1.5, hint="Write each fold's predictions to out[valid_idx], in a float array.")
@settings(max_examples=5)
@given(
    with_folds(ratings(2, 12)),
    with_folds(ratings(20, 60, scales=["binary", "centred"]), shuffled=True),
    with_folds(ratings(200, 2000, scales=["stars", "half stars"], ids=["gaps", "edge"])),
)
def test_blend_values(agrees, tiny, zeros, large):
    """It gives each row's three-mean prediction from its own fold"""
    for (X, y, cv), weights in ((tiny, WEIGHTS[1]), (zeros, WEIGHTS[2]), (zeros, (0, 1, 0)), (large, WEIGHTS[3])):
        agrees(X, y, weights, cv)


@check("scaled_ridge_cv_predict", points=1.5, hint="Standardise with the fitting rows' mean and population deviation.")
@settings(max_examples=4)
@given(
    with_folds(regression_tables(24, 40, max_columns=3, integer_target=True), shuffled=True),
    measurements,
    with_folds(regression_tables(200, 2000, min_columns=6, max_columns=9)),
)
def test_ridge_values(agrees, whole, table, large):
    """It gives each row's standardised Ridge prediction from its own fold"""
    for (X, y, cv), alpha in ((whole, 25.0), (table, 0), (table, 3), (large, 400.0)):
        agrees(X, y, alpha, cv)


def assert_no_fold_leaks(subject, setting, other_setting, X, y, cv):
    # Each experiment has data of its own, so that a cache meets the earlier call first.
    forgets_earlier_calls(subject, (X + 1, y[::-1] + 5, setting, cv), (X + 1, y + 1, setting, cv))
    forgets_earlier_calls(subject, (X[::-1] + 2, y + 2, setting, cv), (X + 2, y + 2, setting, cv))
    forgets_earlier_calls(subject, (X + 3, y + 3, other_setting, cv), (X + 3, y + 3, setting, cv))
    other_cv = [((fit + 1) % len(y), (valid + 1) % len(y)) for fit, valid in cv]
    forgets_earlier_calls(subject, (X + 4, y + 4, setting, other_cv), (X + 4, y + 4, setting, cv))
    folds_are_sealed(lambda X, y: subject(X, y, setting, cv), X, y, cv)


@check("three_mean_cv_predict", points=1.5, category="leakage", hint="Compute all three means inside each fold.")
@settings(max_examples=2)
@given(
    st.tuples(*(with_folds(ratings(24, 30, scales=["continuous"], min_ids=9), 3, 3, shuffled=s) for s in (False, True)))
)
def test_blend_folds_sealed(subject, both):
    """A fold's validation rows have no effect on its predictions"""
    for X, y, cv in both:
        # Each fold gets a user and an item of its own, so that the fallback is used.
        X = X.copy()
        for number, (_, valid) in enumerate(cv, start=1):
            X[valid[0], 0], X[valid[-1], 1] = X[:, 0].max() + number, X[:, 1].max() + number
        assert_no_fold_leaks(subject, WEIGHTS[1], WEIGHTS[3], X, y, cv)


@check("scaled_ridge_cv_predict", points=1.5, category="leakage", hint="Fit the scaling inside each fold.")
@settings(max_examples=2)
@given(
    st.tuples(
        *(
            with_folds(regression_tables(24, 30, max_columns=3, integer_target=False), 3, 3, shuffled=s)
            for s in (False, True)
        )
    )
)
def test_ridge_folds_sealed(subject, both):
    """A fold's validation rows have no effect on its predictions"""
    for X, y, cv in both:
        assert_no_fold_leaks(subject, 10.0, 0.5, X, y, cv)
