"""An example to fit and predict on, and ways to make other data of the same form."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

# Whole numbers with at most this many different values may be class labels, so they are only swapped for each other.
_MAX_CLASSES = 12


@dataclass(frozen=True, eq=False)
class Case:
    """An example: fit a model on `X` and `y`, then ask it about `query`. `X` and `query` are arrays or DataFrames."""

    X: Any
    y: np.ndarray
    query: Any
    settings: dict[str, Any] = field(default_factory=dict)
    # No valid example has fewer rows, or fewer columns. None means that no column may be left out.
    min_rows: int = 1
    min_columns: int | None = None
    has_classes: bool = False
    # The method that fits the model: `fit`, or for instance `fit_transform`.
    fitter: str = "fit"
    # If the example is awkward in some way: a hint for a student whose code fails on it.
    hint: str = ""
    # For a recommender: how many items to ask for. It is asked about the users of the query's rows.
    k: int = 0

    def with_rows(self, rows: Any) -> "Case":
        return replace(self, X=take(self.X, rows), y=self.y[rows])

    def on_seen_rows(self) -> "Case":
        """Ask only about training rows, so that a model which crashes on new ids can still be judged."""
        return replace(self, query=take(self.X, np.arange(len(self.y))[::-1][:20]))

    def with_other_values(self) -> "Case":
        """Other data of the very same shape and structure."""
        return replace(self, X=other_features(self.X), y=other_labels(self.y, self.has_classes))


def take(X: Any, rows: Any) -> Any:
    """Some rows of an array or a DataFrame. A DataFrame keeps an index that is not just 0, 1, 2 and so on."""
    if not hasattr(X, "iloc"):
        return X[rows]
    return X.iloc[rows].reset_index(drop=True) if type(X.index).__name__ == "RangeIndex" else X.iloc[rows]


def joined(first: Any, second: Any) -> Any:
    if not hasattr(first, "iloc"):
        return np.concatenate([first, second])
    import pandas as pd

    return pd.concat([first, second], ignore_index=True)


def map_columns(change: Any, X: Any) -> Any:
    """Apply `change` to each column of an array or a DataFrame, given as an array."""
    if not hasattr(X, "iloc"):
        return np.column_stack([change(column) for column in X.T])
    changed = X.copy()
    for name in X:
        changed[name] = change(X[name].to_numpy())
    return changed.astype(X.dtypes)


def other_features(X: Any) -> Any:
    """Ids, categories and counts trade places. Measurements move and stretch."""

    def change(column: np.ndarray) -> np.ndarray:
        if column.dtype.kind != "f" or (is_whole(column) and len(np.unique(column)) > 1):
            return _rotated(column)
        return np.asarray(1.5 * column[::-1] + np.nanstd(column))

    return map_columns(change, X)


def other_labels(y: np.ndarray, has_classes: bool) -> np.ndarray:
    """Classes trade places, so all of them remain. Numbers turn upside down and shift, so every summary changes."""
    if has_classes or y.dtype.kind not in "iuf":
        return _rotated(y)
    return np.asarray(2 * (y.max() - y) + y.min() + 1, dtype=y.dtype)


def may_be_classes(y: np.ndarray) -> bool:
    return y.dtype.kind not in "iuf" or (is_whole(y) and 1 < len(np.unique(y)) <= _MAX_CLASSES)


def is_whole(numbers: np.ndarray) -> bool:
    return bool(np.all((numbers == np.rint(numbers)) | np.isnan(numbers)))


def _rotated(column: np.ndarray) -> np.ndarray:
    values = [value for value in dict.fromkeys(column.tolist()) if value == value]
    successor = dict(zip(values, values[1:] + values[:1], strict=True))
    return np.array([successor.get(value, value) for value in column.tolist()], dtype=column.dtype)
