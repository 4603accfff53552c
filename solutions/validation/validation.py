"""Holdout, cross-validation and model selection.

`folds` is a list of (fit_idx, valid_idx) pairs of row-index arrays. `by` is "pair", "user" or "item".
"""

import numpy as np
from sklearn.base import clone

### BEGIN SOLUTION
# isort: split
from types import SimpleNamespace

from sklearn.model_selection import ParameterGrid


def _shuffled_units(X, by, seed):
    """Each row's unit, numbered in a random order, and the number of units."""
    unit_of_row = np.arange(len(X)) if by == "pair" else X[:, {"user": 0, "item": 1}[by]]
    distinct, position = np.unique(unit_of_row, return_inverse=True)
    return np.random.default_rng(seed).permutation(len(distinct))[position], len(distinct)


def _sides(validates):
    return np.flatnonzero(~validates), np.flatnonzero(validates)


def _error_of(model, X, y):
    return np.sqrt(np.mean((y - model.predict(X)) ** 2))


def _mean_of_id(fitting_ids, ratings, asked_ids):
    distinct, group_of_row = np.unique(fitting_ids, return_inverse=True)
    averages = np.bincount(group_of_row, weights=ratings) / np.bincount(group_of_row)
    table = dict(zip(distinct.tolist(), averages.tolist(), strict=True))
    fallback = ratings.mean()
    return np.array([table.get(asked, fallback) for asked in asked_ids.tolist()])


### END SOLUTION


def holdout_split(X, valid_fraction=0.2, by="pair", seed=0):
    """Return (fit_idx, valid_idx), holding out a random `valid_fraction` of the rows, users or items."""
    ### BEGIN SOLUTION
    unit_number, unit_count = _shuffled_units(X, by, seed)
    return _sides(unit_number < round(valid_fraction * unit_count))
    ### END SOLUTION


def kfold_split(X, n_splits=5, by="pair", seed=0):
    """Return random folds whose counts of rows, users or items differ by at most 1."""
    ### BEGIN SOLUTION
    unit_number, _ = _shuffled_units(X, by, seed)
    return [_sides(unit_number % n_splits == turn) for turn in range(n_splits)]
    ### END SOLUTION


def cross_val_rmse(estimator, X, y, folds):
    """Return (fit_rmse, valid_rmse), with one RMSE per fold in each. Every fold fits a fresh clone."""
    ### BEGIN SOLUTION
    on_fitting, on_validation = [], []
    for fitting, held_out in folds:
        fold_model = clone(estimator).fit(X[fitting], y[fitting])
        on_fitting.append(_error_of(fold_model, X[fitting], y[fitting]))
        on_validation.append(_error_of(fold_model, X[held_out], y[held_out]))
    return np.array(on_fitting), np.array(on_validation)
    ### END SOLUTION


def select_model(estimator, param_grid, X, y, folds):
    """Return an object with `best_params_`, `best_score_` and `best_estimator_`."""
    ### BEGIN SOLUTION
    contenders = list(ParameterGrid(param_grid))
    unfitted = [clone(estimator).set_params(**settings) for settings in contenders]
    cv_errors = [cross_val_rmse(model, X, y, folds)[1].mean() for model in unfitted]
    chosen = int(np.argmin(cv_errors))
    refitted = unfitted[chosen].fit(X, y)
    return SimpleNamespace(best_params_=contenders[chosen], best_score_=-cv_errors[chosen], best_estimator_=refitted)
    ### END SOLUTION


def cold_start_counts(X_fit, X_valid):
    """Count the validation rows under the keys "warm", "new_user", "new_item" and "both_new"."""
    ### BEGIN SOLUTION
    knows_user = np.isin(X_valid[:, 0], X_fit[:, 0])
    knows_item = np.isin(X_valid[:, 1], X_fit[:, 1])
    return {
        "warm": int(np.sum(knows_user & knows_item)),
        "new_user": int(np.sum(~knows_user & knows_item)),
        "new_item": int(np.sum(knows_user & ~knows_item)),
        "both_new": int(np.sum(~knows_user & ~knows_item)),
    }
    ### END SOLUTION


def three_mean_cv_predict(X, y, weights, folds):
    """Return each row's three-mean prediction, from the fold in which it validates."""
    ### BEGIN SOLUTION
    user_share, item_share, global_share = weights
    out_of_fold = np.empty(len(y))
    for fitting, held_out in folds:
        of_user = _mean_of_id(X[fitting, 0], y[fitting], X[held_out, 0])
        of_item = _mean_of_id(X[fitting, 1], y[fitting], X[held_out, 1])
        out_of_fold[held_out] = user_share * of_user + item_share * of_item + global_share * y[fitting].mean()
    return out_of_fold
    ### END SOLUTION


def scaled_ridge_cv_predict(X, y, alpha, folds):
    """Return each row's prediction by Ridge on standardised features, from the fold in which it validates."""
    ### BEGIN SOLUTION
    out_of_fold = np.empty(len(y))
    for fitting, held_out in folds:
        standardised = (X - X[fitting].mean(axis=0)) / X[fitting].std(axis=0)
        design, y_centre = standardised[fitting], y[fitting].mean()
        slopes = np.linalg.solve(design.T @ design + alpha * np.eye(X.shape[1]), design.T @ (y[fitting] - y_centre))
        out_of_fold[held_out] = y_centre + standardised[held_out] @ slopes
    return out_of_fold
    ### END SOLUTION
