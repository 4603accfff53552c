"""Five rating baselines. Each row of X is a (user id, item id) pair, and y holds the ratings."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


# Your own helpers can go here.


class GlobalMeanRS(RegressorMixin, BaseEstimator):
    """Predicts the mean rating for every pair."""

    def fit(self, X, y):
        """Learn `global_mean_`."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one prediction for each row of X."""
        # YOUR CODE HERE
        raise NotImplementedError


class UserMeanRS(RegressorMixin, BaseEstimator):
    """Predicts the user's mean rating, or the global mean for an unseen user."""

    def fit(self, X, y):
        """Learn `global_mean_` and `user_means_`."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one prediction for each row of X."""
        # YOUR CODE HERE
        raise NotImplementedError


class ItemMeanRS(RegressorMixin, BaseEstimator):
    """Predicts the item's mean rating, or the global mean for an unseen item."""

    def fit(self, X, y):
        """Learn `global_mean_` and `item_means_`."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one prediction for each row of X."""
        # YOUR CODE HERE
        raise NotImplementedError


class ThreeMeanRS(RegressorMixin, BaseEstimator):
    """Predicts a weighted sum of the user's, the item's and the global mean, with `weights` in that order."""

    def __init__(self, weights=(1 / 3, 1 / 3, 1 / 3)):
        # YOUR CODE HERE
        raise NotImplementedError

    def fit(self, X, y):
        """Learn `global_mean_`, `user_means_` and `item_means_`."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one prediction for each row of X. The global mean stands in for an unseen id's mean."""
        # YOUR CODE HERE
        raise NotImplementedError


class MemorizingRS(RegressorMixin, BaseEstimator):
    """Predicts a seen pair's stored rating (their mean if it repeats), and the global mean for any other pair."""

    def fit(self, X, y):
        """Learn `global_mean_`, and remember the pairs."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one prediction for each row of X."""
        # YOUR CODE HERE
        raise NotImplementedError
