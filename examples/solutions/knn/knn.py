"""A k-nearest-neighbours classifier."""

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted


class NearestNeighbours(ClassifierMixin, BaseEstimator):
    """Lets the k nearest training rows vote."""

    def __init__(self, k):
        ### BEGIN SOLUTION
        self.k = k
        ### END SOLUTION

    def fit(self, X, y):
        """Learn `classes_` and each column's scale, and remember the rows."""
        ### BEGIN SOLUTION
        self.classes_, self.codes_ = np.unique(y, return_inverse=True)
        self.scale_ = np.where(np.ptp(X, axis=0) > 0, np.std(X, axis=0), 1.0)
        self.rows_ = X / self.scale_  # Centring would not change any distance.
        return self
        ### END SOLUTION

    def predict_proba(self, X):
        """Return each class's share of the votes, for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        distances = cdist(X / self.scale_, self.rows_)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, : self.k]
        return np.eye(len(self.classes_))[self.codes_[nearest]].mean(axis=1)
        ### END SOLUTION

    def predict(self, X):
        """Return one label for each row of X."""
        ### BEGIN SOLUTION
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]
        ### END SOLUTION
