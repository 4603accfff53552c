import pandas as pd
from sklearn.dummy import DummyRegressor as GlobalMean  # noqa: F401


class ThreeMean:
    def fit(self, X, y):
        self.mean_, self.means_ = y.mean(), [pd.Series(y).groupby(ids).mean() for ids in X.T]
        return self

    def predict(self, X):
        own = [means.reindex(ids).fillna(self.mean_).to_numpy() for means, ids in zip(self.means_, X.T, strict=True)]
        return (sum(own) + self.mean_) / 3
