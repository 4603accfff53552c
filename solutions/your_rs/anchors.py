"""The reference models on which the RMSE tiers are anchored, weakest first."""

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from your_rs import YourRS


def GlobalMean():
    return DummyRegressor()


class ThreeMean:
    def fit(self, X, y):
        self.overall_ = y.mean()
        self.by_column_ = [pd.Series(y).groupby(column).mean() for column in X.T]
        return self

    def predict(self, X):
        found = [means.reindex(ids, fill_value=self.overall_) for means, ids in zip(self.by_column_, X.T, strict=True)]
        return (np.sum(found, axis=0) + self.overall_) / 3


def RegularisedBiases():
    # Not tuned to the last digit, so that any sensible penalty reaches this tier.
    return YourRS(n_factors=0, offset_penalty=8.0)


def FactorModel():
    return YourRS()
