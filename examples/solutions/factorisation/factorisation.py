"""Matrix factorisation with biases, by alternating least squares."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


### BEGIN SOLUTION
def solve_side(own, others, residuals, penalties):
    """Fit a ridge regression for each id in `own`. In `others` and the result, column 0 is the bias."""
    design = np.column_stack([np.ones(len(own)), others[:, 1:]])
    width = design.shape[1]
    rows_of = csr_array((np.ones(len(own)), (own, np.arange(len(own)))))
    grams = rows_of @ (design[:, :, None] * design[:, None, :]).reshape(len(own), -1)
    moments = rows_of @ (design * (residuals - others[:, 0])[:, None])
    return np.linalg.solve(grams.reshape(-1, width, width) + np.diag(penalties), moments[:, :, None])[:, :, 0]


def look_up(table, known, ids):
    """Return each id's row of `table`, or zeros for an unknown id."""
    places = pd.Index(known).get_indexer(ids)
    return np.where(places[:, None] >= 0, table[places], 0.0)


### END SOLUTION
class Factorisation(RegressorMixin, BaseEstimator):
    """Predicts a rating from the mean, two biases and a product of factors."""

    def __init__(self, rank=8, penalty=15.0, bias_penalty=4.0, sweeps=10, random_state=0):
        ### BEGIN SOLUTION
        self.rank = rank
        self.penalty = penalty
        self.bias_penalty = bias_penalty
        self.sweeps = sweeps
        self.random_state = random_state
        ### END SOLUTION

    def fit(self, X, y):
        """Learn the mean, the biases and the factors."""
        ### BEGIN SOLUTION
        self.user_ids_, users = np.unique(X[:, 0], return_inverse=True)
        self.item_ids_, items = np.unique(X[:, 1], return_inverse=True)
        self.mean_ = np.mean(y)
        penalties = [self.bias_penalty] + [self.penalty] * self.rank
        self.items_ = np.random.default_rng(self.random_state).normal(0, 0.1, (len(self.item_ids_), self.rank + 1))
        for _ in range(self.sweeps):
            self.users_ = solve_side(users, self.items_[items], y - self.mean_, penalties)
            self.items_ = solve_side(items, self.users_[users], y - self.mean_, penalties)
        return self
        ### END SOLUTION

    def predict(self, X):
        """Return one rating for each row of X."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        users = look_up(self.users_, self.user_ids_, X[:, 0])
        items = look_up(self.items_, self.item_ids_, X[:, 1])
        return self.mean_ + users[:, 0] + items[:, 0] + (users[:, 1:] * items[:, 1:]).sum(axis=1)
        ### END SOLUTION
