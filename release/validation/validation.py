"""Holdout, cross-validation and model selection.

`folds` is a list of (fit_idx, valid_idx) pairs of row-index arrays. `by` is "pair", "user" or "item".
"""

import numpy as np
from sklearn.base import clone

# Your own helpers can go here.


def holdout_split(X, valid_fraction=0.2, by="pair", seed=0):
    """Return (fit_idx, valid_idx), holding out a random `valid_fraction` of the rows, users or items."""
    # YOUR CODE HERE
    raise NotImplementedError


def kfold_split(X, n_splits=5, by="pair", seed=0):
    """Return random folds whose counts of rows, users or items differ by at most 1."""
    # YOUR CODE HERE
    raise NotImplementedError


def cross_val_rmse(estimator, X, y, folds):
    """Return (fit_rmse, valid_rmse), with one RMSE per fold in each. Every fold fits a fresh clone."""
    # YOUR CODE HERE
    raise NotImplementedError


def select_model(estimator, param_grid, X, y, folds):
    """Return an object with `best_params_`, `best_score_` and `best_estimator_`."""
    # YOUR CODE HERE
    raise NotImplementedError


def cold_start_counts(X_fit, X_valid):
    """Count the validation rows under the keys "warm", "new_user", "new_item" and "both_new"."""
    # YOUR CODE HERE
    raise NotImplementedError


def three_mean_cv_predict(X, y, weights, folds):
    """Return each row's three-mean prediction, from the fold in which it validates."""
    # YOUR CODE HERE
    raise NotImplementedError


def scaled_ridge_cv_predict(X, y, alpha, folds):
    """Return each row's prediction by Ridge on standardised features, from the fold in which it validates."""
    # YOUR CODE HERE
    raise NotImplementedError
