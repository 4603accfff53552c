"""Invent any number of distinct submissions to `baselines`, some of them with a known fault."""

from pathlib import Path

SUBJECTS = ("GlobalMeanRS", "UserMeanRS", "ItemMeanRS", "ThreeMeanRS")

_GROUPINGS = (
    """\
    keys, rows = np.unique(ids, return_inverse=True)
    means = np.bincount(rows, weights=y) / np.bincount(rows)""",
    """\
    order = np.argsort(ids)
    keys, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    means = np.add.reduceat(y[order].astype(float), starts) / counts""",
)
_SOURCE = """\
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted


def means_{number}(ids, y):
{grouping}
    return dict(zip(keys.tolist(), means.tolist())), keys, means


def look_up(table, ids, fallback):
    _, keys, means = table
    places = np.searchsorted(keys, ids).clip(max=len(keys) - 1)
    return np.where(keys[places] == ids, means[places], fallback)


class GlobalMeanRS(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.global_mean_ = float(np.mean(y))
        return self

    def predict(self, X):
        check_is_fitted(self)
        return np.full(len(X), self.global_mean_)


class UserMeanRS(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.global_mean_ = float(np.mean(y))
        self._users = means_{number}(X[:, 0], y)
        self.user_means_ = self._users[0]
        return self

    def predict(self, X):
        check_is_fitted(self)
        return look_up(self._users, X[:, 0], self.global_mean_)


class ItemMeanRS(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.global_mean_ = float(np.mean(y))
        self._items = means_{number}(X[:, 1], y)
        self.item_means_ = self._items[0]
        return self

    def predict(self, X):
        check_is_fitted(self)
        return look_up(self._items, X[:, 1], self.global_mean_)


class ThreeMeanRS(RegressorMixin, BaseEstimator):
    def __init__(self, weights=(1 / 3, 1 / 3, 1 / 3)):
        self.weights = weights

    def fit(self, X, y):
        self.global_mean_ = float(np.mean(y))
        self._users, self._items = means_{number}(X[:, 0], y), means_{number}(X[:, 1], y)
        self.user_means_, self.item_means_ = self._users[0], self._items[0]
        return self

    def predict(self, X):
        check_is_fitted(self)
        users = look_up(self._users, X[:, 0], self.global_mean_)
        items = look_up(self._items, X[:, 1], self.global_mean_)
        return self.weights[0] * users + self.weights[1] * items + self.weights[2] * self.global_mean_


class MemorizingRS(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.global_mean_ = float(np.mean(y))
        keys, rows = np.unique(X[:, 0] * 1_000_000 + X[:, 1], return_inverse=True)
        self._pairs = None, keys, np.bincount(rows, weights=y) / np.bincount(rows)
        return self

    def predict(self, X):
        check_is_fitted(self)
        return look_up(self._pairs, X[:, 0] * 1_000_000 + X[:, 1], self.global_mean_)
"""
# What to replace, its replacement, and the checks of the benchmark that must then fail.
_FAULTS = (
    (
        "return look_up(self._users, X[:, 0], self.global_mean_)",
        "return look_up(self._users, X[:, 0], 0.0)",
        {"UserMeanRS.unseen_ids", "UserMeanRS.refit", "UserMeanRS.values"},
    ),
    ("check_is_fitted(self)\n        return np.full", "return np.full", {"GlobalMeanRS.unfitted"}),
    (
        " + self.weights[2] * self.global_mean_",
        "",
        {"ThreeMeanRS.unseen_ids", "ThreeMeanRS.refit", "ThreeMeanRS.values", "ThreeMeanRS.rmse"},
    ),
)
FAULTY_EVERY = 8


def student(number: int) -> str:
    return f"s{number:05}"


def correct(number: int) -> str:
    return _SOURCE.format(number=number, grouping=_GROUPINGS[number % len(_GROUPINGS)])


def mixed(number: int) -> tuple[str, set[str]]:
    """A source, and the checks that it must fail."""
    if (number + 1) % FAULTY_EVERY:
        return correct(number), set()
    old, new, failing = _FAULTS[number // FAULTY_EVERY % len(_FAULTS)]
    return correct(number).replace(old, new), failing


def write_class(folder: Path, count: int, *, faults: bool = False, file: str = "baselines.py") -> Path:
    for number in range(count):
        (folder / student(number)).mkdir(parents=True)
        (folder / student(number) / file).write_text(mixed(number)[0] if faults else correct(number))
    return folder
