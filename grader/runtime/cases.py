"""An example to fit and predict on, and ways to make other data of the same form."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Case:
    """An example: fit a model on `X` and `y`, then ask it about `query`. `X` and `query` are arrays or DataFrames."""

    X: Any
    y: np.ndarray
    query: Any
    settings: dict[str, Any] = field(default_factory=dict)
    # No valid example has fewer rows.
    min_rows: int = 1

    def with_rows(self, rows: Any) -> "Case":
        return replace(self, X=take(self.X, rows), y=self.y[rows])

    def on_seen_rows(self) -> "Case":
        """Ask only about training rows, so that a model which crashes on new ids can still be judged."""
        return replace(self, query=take(self.X, np.arange(len(self.y))[::-1][:20]))

    def with_other_values(self) -> "Case":
        """Other data of the very same shape and structure."""
        return replace(self, X=other_features(self.X), y=other_labels(self.y))


def take(X: Any, rows: Any) -> Any:
    return X.iloc[rows].reset_index(drop=True) if hasattr(X, "iloc") else X[rows]


def other_features(X: Any) -> Any:
    """Ids and categories trade places; measurements move and stretch."""
    if hasattr(X, "iloc"):
        return X.assign(**{name: _other_column(X[name].to_numpy()) for name in X}).astype(X.dtypes)
    return np.column_stack([_other_column(column) for column in X.T])


def _other_column(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.asarray(1.5 * column[::-1] + np.nanstd(column))
    values = list(dict.fromkeys(column.tolist()))
    successor = dict(zip(values, values[1:] + values[:1], strict=True))
    return np.array([successor.get(value, value) for value in column.tolist()], dtype=column.dtype)


def other_labels(y: np.ndarray) -> np.ndarray:
    """Numbers turn upside down and shift, so every summary of them changes; classes trade places."""
    if y.dtype.kind not in "iuf":
        return _other_column(y)
    return np.asarray(2 * (y.max() - y) + y.min() + 1, dtype=y.dtype)
