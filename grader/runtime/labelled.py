"""A Series or DataFrame, as it arrives from a student's process."""

from functools import cached_property
from typing import Any

import numpy as np


class Labelled(np.ndarray[Any, Any]):
    """An array of the values that also has the labels. Attributes that an array lacks come from `to_pandas()`.

    A hidden check can therefore read it by position, as it would an array, or by label.
    """

    # Empty in a view or a copy, which is then an ordinary array.
    row_labels: np.ndarray | None = None
    column_labels: list[Any] | None = None
    # One array for each column, so that a column of integers keeps its type.
    parts: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, index: np.ndarray, columns: list[Any] | None, parts: list[np.ndarray]) -> "Labelled":
        """`columns` is None for a Series. Raises ValueError unless the sizes agree."""
        if index.ndim != 1 or any(part.shape != index.shape for part in parts) or len(parts) != len(columns or [0]):
            raise ValueError("malformed labels")
        labelled = (parts[0] if columns is None else np.column_stack(parts)).view(cls)
        labelled.row_labels, labelled.column_labels, labelled.parts = index, columns, tuple(parts)
        return labelled

    @cached_property
    def _pandas(self) -> Any:
        import pandas as pd

        index = pd.Index(np.asarray(self.row_labels).tolist())
        if self.column_labels is None:
            return pd.Series(self.parts[0], index)
        return pd.DataFrame(dict(enumerate(self.parts)), index).set_axis(pd.Index(self.column_labels), axis=1)

    def to_pandas(self) -> Any:
        return self._pandas

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not self.parts:
            raise AttributeError(name)
        return getattr(self._pandas, name)

    def __getitem__(self, key: Any) -> Any:
        is_label = isinstance(key[0] if isinstance(key, list) and key else key, str)
        return self._pandas[key] if is_label and self.parts else np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> Any:
        """Passed back to the student's code, it is a Series or DataFrame again."""
        return (self._pandas if self.parts else np.asarray(self)).__reduce_ex__(4)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.__reduce__()


def has_labels(value: Any) -> bool:
    return isinstance(value, Labelled) and bool(value.parts)
