"""Your own rating model. Each row of X is a (user id, item id) pair, and y holds the ratings."""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


### BEGIN SOLUTION
def _row_of(known_ids, ids):
    """Each id's row in a table whose last row, all zeros, serves the unseen ones."""
    nearest = np.searchsorted(known_ids, ids).clip(max=len(known_ids) - 1)
    return np.where(known_ids[nearest] == ids, nearest, len(known_ids))


def _solve_side(counts, totals, others, penalties):
    """One half-step of alternating least squares. A table's row is an offset followed by the factors."""
    inputs = np.column_stack([np.ones(len(others)), others[:, 1:]])
    width = inputs.shape[1]
    upper, lower = np.triu_indices(width)
    grams = np.empty((counts.shape[0], width, width))
    grams[:, upper, lower] = grams[:, lower, upper] = counts @ (inputs[:, upper] * inputs[:, lower])
    moments = totals @ inputs - counts @ (inputs * others[:, :1])
    return np.linalg.solve(grams + np.diag(penalties), moments[..., None])[..., 0]


### END SOLUTION


class YourRS(RegressorMixin, BaseEstimator):
    """Any rating model. If it has hyperparameters, add an __init__ in which each has a default."""

    def fit(self, X, y):
        """Learn from X and y alone, into attributes whose names end in _."""
        ### BEGIN SOLUTION
        self.level_, self.spread_ = float(np.mean(y)), float(np.std(y)) or 1.0
        self.bounds_ = (np.min(y), np.max(y))
        self.user_ids_, self.item_ids_ = np.unique(X[:, 0]), np.unique(X[:, 1])
        cells = (_row_of(self.user_ids_, X[:, 0]).astype(np.int32), _row_of(self.item_ids_, X[:, 1]).astype(np.int32))
        extent = (len(self.user_ids_) + 1, len(self.item_ids_) + 1)
        counts = sparse.csr_array((np.ones(len(y)), cells), shape=extent)
        totals = sparse.csr_array(((y - self.level_) / self.spread_, cells), shape=extent)
        penalties = [self.offset_penalty] + [self.factor_penalty] * self.n_factors
        self.item_table_ = np.random.default_rng(self.random_state).normal(0, 0.1, (extent[1], len(penalties)))
        for _ in range(self.n_sweeps):
            self.user_table_ = _solve_side(counts, totals, self.item_table_, penalties)
            self.item_table_ = _solve_side(counts.T, totals.T, self.user_table_, penalties)
        return self

    def __init__(self, n_factors=4, offset_penalty=4.0, factor_penalty=12.0, n_sweeps=15, random_state=0):
        self.n_factors = n_factors
        self.offset_penalty = offset_penalty
        self.factor_penalty = factor_penalty
        self.n_sweeps = n_sweeps
        self.random_state = random_state
        ### END SOLUTION

    def predict(self, X):
        """Return one finite prediction for each row of X, also for users and items that fit never saw."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        user_rows = self.user_table_[_row_of(self.user_ids_, X[:, 0])]
        item_rows = self.item_table_[_row_of(self.item_ids_, X[:, 1])]
        affinity = user_rows[:, 0] + item_rows[:, 0] + (user_rows[:, 1:] * item_rows[:, 1:]).sum(axis=1)
        return np.clip(self.level_ + self.spread_ * affinity, *self.bounds_)
        ### END SOLUTION
