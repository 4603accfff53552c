"""Smoothed target encoding of a DataFrame's text columns."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted


class MeanEncoder(TransformerMixin, BaseEstimator):
    """Replaces each text value by the smoothed mean of its training targets."""

    def __init__(self, smoothing=10.0):
        ### BEGIN SOLUTION
        self.smoothing = smoothing
        ### END SOLUTION

    def fit(self, X, y):
        """Learn `prior_` and a code for each text value."""
        ### BEGIN SOLUTION
        self.prior_ = float(np.mean(y))
        self.codes_ = {}
        for name in X.select_dtypes(exclude=["number", "bool"]):
            targets = pd.Series(y, index=X.index).groupby(X[name])
            self.codes_[name] = (targets.sum() + self.smoothing * self.prior_) / (targets.size() + self.smoothing)
        return self
        ### END SOLUTION

    def transform(self, X):
        """Return X as an array of floats."""
        ### BEGIN SOLUTION
        check_is_fitted(self)
        encoded = X.copy()
        for name, codes in self.codes_.items():
            encoded[name] = X[name].map(codes).fillna(self.prior_)
        return encoded.to_numpy(dtype=float)
        ### END SOLUTION
