"""Least squares and ridge regression from scratch. Do not import sklearn.linear_model or sklearn.metrics."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


def rmse(y_true, y_pred):
    """The root mean squared error of two 1-D arrays."""
    # YOUR CODE HERE
    raise NotImplementedError


class LinearRegressor(RegressorMixin, BaseEstimator):
    """Least squares. Without an intercept, `intercept_` is 0."""

    def __init__(self, fit_intercept=True):
        # YOUR CODE HERE
        raise NotImplementedError

    def fit(self, X, y):
        """Learn `coef_`, `intercept_` and `n_features_in_`."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one prediction for each row of X."""
        # YOUR CODE HERE
        raise NotImplementedError


class RidgeRegressor(RegressorMixin, BaseEstimator):
    """Minimises the sum of squared residuals plus alpha * ||w||^2. The intercept is not penalised."""

    def __init__(self, alpha=1.0):
        # YOUR CODE HERE
        raise NotImplementedError

    def fit(self, X, y):
        """Learn `coef_`, `intercept_` and `n_features_in_`. The features are not rescaled."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one prediction for each row of X."""
        # YOUR CODE HERE
        raise NotImplementedError
