"""The baselines with pandas and a shared base class."""

import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


class _Averages(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        log = pd.DataFrame({"who": X[:, 0], "what": X[:, 1], "stars": y})
        self.global_mean_ = log["stars"].mean()
        self.learn(log)
        return self

    def learn(self, log):
        pass

    def look_up(self, table, keys):
        return table.reindex(keys).fillna(self.global_mean_).to_numpy()


class GlobalMeanRS(_Averages):
    def predict(self, X):
        check_is_fitted(self)
        return [self.global_mean_] * len(X)


class UserMeanRS(_Averages):
    def learn(self, log):
        self.user_means_ = log.groupby("who")["stars"].mean()

    def predict(self, X):
        check_is_fitted(self)
        return self.look_up(self.user_means_, X[:, 0])


class ItemMeanRS(_Averages):
    def learn(self, log):
        self.item_means_ = log.groupby("what")["stars"].mean()

    def predict(self, X):
        check_is_fitted(self)
        return self.look_up(self.item_means_, X[:, 1])


class ThreeMeanRS(_Averages):
    def __init__(self, weights=(1 / 3, 1 / 3, 1 / 3)):
        self.weights = weights

    def learn(self, log):
        self.user_means_, self.item_means_ = (log.groupby(key)["stars"].mean() for key in ("who", "what"))

    def predict(self, X):
        check_is_fitted(self)
        a, b, c = self.weights
        mixed = a * self.look_up(self.user_means_, X[:, 0]) + b * self.look_up(self.item_means_, X[:, 1])
        return pd.Series(mixed + c * self.global_mean_, index=X[:, 0])


class MemorizingRS(_Averages):
    def learn(self, log):
        self._seen = log.groupby(["who", "what"])["stars"].mean()

    def predict(self, X):
        check_is_fitted(self)
        return self.look_up(self._seen, pd.MultiIndex.from_arrays(X.T))
