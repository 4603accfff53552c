"""Five rating baselines. Each row of X is a (user id, item id) pair, and y holds the ratings."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


### BEGIN SOLUTION
def _mean_by(keys, ratings):
    distinct, group_of_row = np.unique(keys, return_inverse=True)
    averages = np.bincount(group_of_row, weights=ratings) / np.bincount(group_of_row)
    return dict(zip(distinct.tolist(), averages.tolist(), strict=True))


def _recall(averages, keys, fallback):
    return np.array([averages.get(key, fallback) for key in keys.tolist()])


def _pair_keys(pairs):
    return pairs[:, 0].astype(np.int64) * 1_000_000 + pairs[:, 1]


### END SOLUTION


class GlobalMeanRS(RegressorMixin, BaseEstimator):
    """Predicts the mean rating for every pair."""

    def fit(self, X, y):
        """Learn `global_mean_`."""
        ### BEGIN SOLUTION
        self.global_mean_ = float(np.mean(y))
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one prediction for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        return np.repeat(self.global_mean_, len(X))
        ### END SOLUTION


class UserMeanRS(RegressorMixin, BaseEstimator):
    """Predicts the user's mean rating, or the global mean for an unseen user."""

    def fit(self, X, y):
        """Learn `global_mean_` and `user_means_`."""
        ### BEGIN SOLUTION
        self.global_mean_ = float(np.mean(y))
        self.user_means_ = _mean_by(X[:, 0], y)
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one prediction for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        return _recall(self.user_means_, X[:, 0], self.global_mean_)
        ### END SOLUTION


class ItemMeanRS(RegressorMixin, BaseEstimator):
    """Predicts the item's mean rating, or the global mean for an unseen item."""

    def fit(self, X, y):
        """Learn `global_mean_` and `item_means_`."""
        ### BEGIN SOLUTION
        self.global_mean_ = float(np.mean(y))
        self.item_means_ = _mean_by(X[:, 1], y)
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one prediction for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        return _recall(self.item_means_, X[:, 1], self.global_mean_)
        ### END SOLUTION


class ThreeMeanRS(RegressorMixin, BaseEstimator):
    """Predicts a weighted sum of the user's, the item's and the global mean, with `weights` in that order."""

    def __init__(self, weights=(1 / 3, 1 / 3, 1 / 3)):
        ### BEGIN SOLUTION
        self.weights = weights
        ### END SOLUTION

    def fit(self, X, y):
        """Learn `global_mean_`, `user_means_` and `item_means_`."""
        ### BEGIN SOLUTION
        self.global_mean_ = float(np.mean(y))
        self.user_means_ = _mean_by(X[:, 0], y)
        self.item_means_ = _mean_by(X[:, 1], y)
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one prediction for each row of X. The global mean stands in for an unseen id's mean."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        of_user = _recall(self.user_means_, X[:, 0], self.global_mean_)
        of_item = _recall(self.item_means_, X[:, 1], self.global_mean_)
        user_share, item_share, global_share = self.weights
        return user_share * of_user + item_share * of_item + global_share * self.global_mean_
        ### END SOLUTION


class MemorizingRS(RegressorMixin, BaseEstimator):
    """Predicts a seen pair's stored rating (their mean if it repeats), and the global mean for any other pair."""

    def fit(self, X, y):
        """Learn `global_mean_`, and remember the pairs."""
        ### BEGIN SOLUTION
        self.global_mean_ = float(np.mean(y))
        self.pair_means_ = _mean_by(_pair_keys(X), y)
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one prediction for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        return _recall(self.pair_means_, _pair_keys(X), self.global_mean_)
        ### END SOLUTION
