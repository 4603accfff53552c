"""Least squares and ridge regression from scratch. Do not import sklearn.linear_model or sklearn.metrics."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


def rmse(y_true, y_pred):
    """The root mean squared error of two 1-D arrays."""
    ### BEGIN SOLUTION
    misses = np.asarray(y_true, dtype=float) - y_pred
    return float(np.sqrt(np.mean(misses**2)))
    ### END SOLUTION


class LinearRegressor(RegressorMixin, BaseEstimator):
    """Least squares. Without an intercept, `intercept_` is 0."""

    def __init__(self, fit_intercept=True):
        ### BEGIN SOLUTION
        self.fit_intercept = fit_intercept
        ### END SOLUTION

    def fit(self, X, y):
        """Learn `coef_`, `intercept_` and `n_features_in_`."""
        ### BEGIN SOLUTION
        self.n_features_in_ = X.shape[1]
        x_origin = X.mean(axis=0) if self.fit_intercept else np.zeros(self.n_features_in_)
        y_origin = y.mean() if self.fit_intercept else 0.0
        self.coef_ = np.linalg.lstsq(X - x_origin, y - y_origin)[0]
        self.intercept_ = float(y_origin - x_origin @ self.coef_)
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one prediction for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        return self.intercept_ + X @ self.coef_
        ### END SOLUTION


class RidgeRegressor(RegressorMixin, BaseEstimator):
    """Minimises the sum of squared residuals plus alpha * ||w||^2. The intercept is not penalised."""

    def __init__(self, alpha=1.0):
        ### BEGIN SOLUTION
        self.alpha = alpha
        ### END SOLUTION

    def fit(self, X, y):
        """Learn `coef_`, `intercept_` and `n_features_in_`. The features are not rescaled."""
        ### BEGIN SOLUTION
        self.n_features_in_ = X.shape[1]
        x_centre, y_centre = X.mean(axis=0), y.mean()
        deviations = X - x_centre
        penalty_matrix = self.alpha * np.eye(self.n_features_in_)
        self.coef_ = np.linalg.solve(deviations.T @ deviations + penalty_matrix, deviations.T @ (y - y_centre))
        self.intercept_ = float(y_centre - x_centre @ self.coef_)
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one prediction for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        return self.intercept_ + X @ self.coef_
        ### END SOLUTION
