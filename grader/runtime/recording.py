"""An estimator to hand to a student's function, which notes the rows that each fit and predict saw."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError

# ("fit" or "predict", the number of the fit, whether the instance had been fitted before that fit, X)
Event = tuple[str, int, bool, np.ndarray]


class RecordingRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A kernel smoother plus an offset. A narrow `width` memorises, so fitting and validation error disagree.

    Clones are made out of our reach, so all instances write to one class-level list.
    """

    _events: ClassVar[list[Event]] = []

    def __init__(self, width: float = 1.0, offset: float = 0.0) -> None:
        self.width = width
        self.offset = offset

    @classmethod
    def start_recording(cls) -> list[Event]:
        RecordingRegressor._events = []
        return RecordingRegressor._events

    def fit(self, X: Any, y: Any) -> "RecordingRegressor":
        self.reused_ = hasattr(self, "rows_")
        self.rows_, self.labels_ = np.array(X, dtype=float), np.array(y, dtype=float)
        self.number_ = len(self._events)
        self._note("fit", self.rows_)
        return self

    def predict(self, X: Any) -> np.ndarray:
        if not hasattr(self, "rows_"):
            raise NotFittedError("This estimator is not fitted yet. Call fit before predict.")
        rows = np.array(X, dtype=float)
        self._note("predict", rows)
        distances = (((rows[:, None] - self.rows_) / (self.rows_.std(axis=0) + 1e-9)) ** 2).sum(axis=2)
        weights = np.exp((distances.min(axis=1, keepdims=True) - distances) / self.width**2)
        return np.asarray(weights @ self.labels_ / weights.sum(axis=1) + self.offset)

    def _note(self, method: str, rows: np.ndarray) -> None:
        if len(self._events) < 2000:
            self._events.append((method, self.number_, self.reused_, rows))
