"""Your own rating model. Each row of X is a (user id, item id) pair, and y holds the ratings."""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


# Your own helpers can go here.


class YourRS(RegressorMixin, BaseEstimator):
    """Any rating model. If it has hyperparameters, add an __init__ in which each has a default."""

    def fit(self, X, y):
        """Learn from X and y alone, into attributes whose names end in _."""
        # YOUR CODE HERE
        raise NotImplementedError

    def predict(self, X):
        """Return one finite prediction for each row of X, also for users and items that fit never saw."""
        # YOUR CODE HERE
        raise NotImplementedError
