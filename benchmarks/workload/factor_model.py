"""A submission for `your_rs` that is costly to fit: matrix factorisation by mini-batch gradient descent."""

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


class YourRS(RegressorMixin, BaseEstimator):
    def __init__(self, n_factors=8, steps=2000, batch_size=256, rate=0.01, penalty=0.1, random_state=0):
        self.n_factors, self.steps, self.batch_size = n_factors, steps, batch_size
        self.rate, self.penalty, self.random_state = rate, penalty, random_state

    def fit(self, X, y):
        """It takes a fixed number of steps, so that a small example costs about as much as all the rows."""
        rng = np.random.default_rng(self.random_state)
        self.ids_ = [np.unique(column) for column in X.T]
        self.mean_, self.spread_, self.bounds_ = y.mean(), y.std() or 1.0, (y.min(), y.max())
        # The first column holds the biases, and the last row is for an unknown id.
        self.tables_ = [rng.normal(0, 0.03, (len(ids) + 1, self.n_factors + 1)) for ids in self.ids_]
        places, targets = self._places(X), (y - self.mean_) / self.spread_
        for rows in rng.integers(len(y), size=(self.steps, min(self.batch_size, len(y)))):
            batch = [table[own[rows]] for table, own in zip(self.tables_, places, strict=True)]
            errors = (targets[rows] - _scores(*batch))[:, None]
            for table, own, values, other in zip(self.tables_, places, batch, batch[::-1], strict=True):
                slopes = np.column_stack([errors, errors * other[:, 1:]]) - self.penalty * values
                np.add.at(table, own[rows], self.rate * slopes.clip(-3, 3))
        for table in self.tables_:
            table[-1] = 0
        return self

    def _places(self, X):
        pairs = zip(self.ids_, X.T, strict=True)
        return [np.where(np.isin(column, ids), np.searchsorted(ids, column), -1) for ids, column in pairs]

    def predict(self, X):
        check_is_fitted(self)
        batch = [table[own] for table, own in zip(self.tables_, self._places(X), strict=True)]
        return (self.mean_ + self.spread_ * _scores(*batch)).clip(*self.bounds_)


def _scores(users, items):
    return users[:, 0] + items[:, 0] + (users[:, 1:] * items[:, 1:]).sum(axis=1)
