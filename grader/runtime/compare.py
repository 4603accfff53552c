"""Compare two results as what they are. Every check that compares values uses `difference`.

Floats may differ by a tolerance, relative to their size. Integers, text, dates and labels must be equal. A Series or
DataFrame is compared by its labels. A list, a tuple and an array with the same items are the same result.
"""

import datetime
import math
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.sparse import issparse

from .labelled import has_labels
from .pytorch.library import as_numpy

# Results of the same computation may differ this much, relative to their size, without it meaning anything.
ROUNDING = 1e-6
# The tolerance of a table's column is relative to that column's size, but to at least this share of the table's.
_MIN_COLUMN_SHARE = 1e-3
# A count that was worked out in floats may be this far from the integer.
_COUNT_SLACK = 1e-6
_ZERO = 1e-12
_MAX_DENSE_CELLS = 50_000_000
_EXACT = (type(None), str, bytes, datetime.date, datetime.time, datetime.timedelta)
_SEQUENCES = (list, tuple, np.ndarray)


class NotComparable(Exception):
    """The expected value is of a type that has no meaningful comparison. That is the author's fault."""


class Position(int):
    """In a path, the position of a row in a Series or DataFrame, as opposed to its label."""


@dataclass(frozen=True)
class Difference:
    """The first place at which two results differ."""

    kind: Literal["value", "type", "shape", "keys", "row labels", "column labels"]
    got: Any
    wanted: Any
    # The keys, positions or labels that lead from the whole result to `got` and `wanted`.
    path: tuple[Any, ...] = ()
    # For an array: which of its rows differ.
    rows: np.ndarray | None = None

    def under(self, key: Any) -> "Difference":
        return replace(self, path=(key, *self.path))

    @property
    def row(self) -> int:
        return 0 if self.rows is None else int(self.rows.argmax())


def difference(got: Any, wanted: Any, tolerance: float = ROUNDING, floor: float = 0.0) -> Difference | None:
    """None if `got` is `wanted`. A float smaller than `floor` is allowed the error that `floor` would be."""
    got, wanted = _plain(got), _plain(wanted)
    if has_labels(wanted):
        return _in_labelled(got, wanted, tolerance, floor)
    if isinstance(wanted, _SEQUENCES):
        return _in_sequence(got, wanted, tolerance, floor)
    if isinstance(wanted, dict):
        if not isinstance(got, dict):
            return Difference("type", got, wanted)
        if got.keys() != wanted.keys():
            return Difference("keys", list(got), list(wanted))
        found = ((key, difference(got[key], wanted[key], tolerance, floor)) for key in wanted)
        return next((inner.under(key) for key, inner in found if inner), None)
    if isinstance(wanted, (set, frozenset)):
        is_same = isinstance(got, (set, frozenset)) and got == wanted
    elif isinstance(wanted, (int, float, complex)):
        is_same = isinstance(got, (int, float, complex)) and _is_near(got, wanted, tolerance, floor)
    elif isinstance(wanted, _EXACT):
        is_same = isinstance(got, _EXACT) and _moment(got) == _moment(wanted)
    else:
        raise NotComparable(repr(wanted)[:100])
    return None if is_same else Difference("shape" if isinstance(got, _SEQUENCES) else "value", got, wanted)


def _plain(value: Any) -> Any:
    value = as_numpy(value)
    if issparse(value) and math.prod(value.shape) <= _MAX_DENSE_CELLS:
        return value.toarray()
    return value.item() if isinstance(value, (np.generic, np.ndarray)) and not value.ndim else value


def _moment(value: Any) -> Any:
    """pandas has no dates, and holds one as its midnight."""
    return datetime.datetime.combine(value, datetime.time()) if type(value) is datetime.date else value


def _is_near(got: Any, wanted: Any, tolerance: float, floor: float) -> bool:
    if got == wanted or (got != got and wanted != wanted):
        return True
    try:
        if isinstance(wanted, int):
            return bool(abs(wanted) < 2**53 and abs(got - wanted) <= min(tolerance, _COUNT_SLACK))
        return bool(abs(got - wanted) <= tolerance * max(abs(wanted), floor) + _ZERO * bool(tolerance) < math.inf)
    except OverflowError:
        return False


def _in_labelled(got: Any, wanted: Any, tolerance: float, floor: float) -> Difference | None:
    if not has_labels(got) or got.ndim != wanted.ndim:
        return Difference("type", got, wanted)
    if difference(got.row_labels, wanted.row_labels):
        return Difference("row labels", got.row_labels, wanted.row_labels)
    if wanted.column_labels is None:
        return _by_position(difference(np.asarray(got), np.asarray(wanted), tolerance, floor))
    ours, theirs = (
        sorted(range(len(t.parts)), key=[repr(c) for c in t.column_labels].__getitem__) for t in (got, wanted)
    )
    if [got.column_labels[place] for place in ours] != [wanted.column_labels[place] for place in theirs]:
        return Difference("column labels", got.column_labels, wanted.column_labels)
    floor = max(floor, _MIN_COLUMN_SHARE * max(size_of(part) * (part.dtype.kind == "f") for part in wanted.parts))
    for our, their in zip(ours, theirs, strict=True):
        if found := _by_position(difference(got.parts[our], wanted.parts[their], tolerance, floor)):
            return found.under(wanted.column_labels[their])
    return None


def _by_position(found: Difference | None) -> Difference | None:
    return replace(found, path=(Position(found.path[0]), *found.path[1:])) if found and found.path else found


def _in_sequence(got: Any, wanted: Any, tolerance: float, floor: float) -> Difference | None:
    if not isinstance(got, _SEQUENCES):
        return Difference("shape", got, wanted)
    array, expected = _numeric(got), None if isinstance(wanted, tuple) else _numeric(wanted, uniform=True)
    if array is not None and expected is not None:
        if array.shape != expected.shape:
            return Difference("shape", got, wanted) if array.size or len(array) or len(expected) else None
        wrong = _wrong_cells(array, expected, tolerance, floor)
        if not wrong.any():
            return None
        place = np.unravel_index(wrong.argmax(), wrong.shape)
        rows = np.asarray(wrong.reshape(len(wrong), -1).any(axis=1))
        return Difference("value", array[place].item(), expected[place].item(), tuple(map(int, place)), rows)
    if len(got) != len(wanted):
        return Difference("shape", got, wanted)
    if isinstance(wanted, list):
        floor = max([floor, *(abs(item) for item in wanted if isinstance(item, float) and math.isfinite(item))])
    found = [
        None if _is_missing(one) and _is_missing(other) else difference(one, other, tolerance, floor)
        for one, other in zip(_items(got), _items(wanted), strict=True)
    ]
    rows = np.array([inner is not None for inner in found], dtype=bool)
    return next((replace(inner.under(row), rows=rows) for row, inner in enumerate(found) if inner), None)


def _items(sequence: Any) -> Any:
    return np.asarray(sequence) if isinstance(sequence, np.ndarray) else sequence


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and value != value)


def _numeric(value: Any, *, uniform: bool = False) -> np.ndarray | None:
    """The value as an array of numbers, if it is one. With `uniform`, a list must not mix integers with floats."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    must_be_floats = array.dtype.kind == "f" and uniform and isinstance(value, list)
    if must_be_floats and (
        any(map(has_labels, value)) or not all(isinstance(item, float) for item in np.array(value, object).flat)
    ):
        return None
    return array if array.dtype.kind in "biuf" else None


def _wrong_cells(got: np.ndarray, wanted: np.ndarray, tolerance: float, floor: float) -> np.ndarray:
    unequal = np.asarray(got != wanted)
    if not unequal.any() or "f" not in (got.dtype.kind, wanted.dtype.kind):
        return unequal
    allowed: Any = min(tolerance, _COUNT_SLACK)
    if wanted.dtype.kind == "f":
        size = size_of(wanted)
        if wanted.ndim == 2 and len(wanted) > 1:
            columns = np.where(np.isfinite(wanted), np.abs(wanted), 0).max(axis=0)
            allowed = tolerance * np.maximum(columns, max(floor, _MIN_COLUMN_SHARE * size))
        else:
            allowed = tolerance * max(size, floor)
        allowed += _ZERO * bool(tolerance)
    with np.errstate(all="ignore"):
        near = np.abs(got.astype(float) - wanted) <= allowed
        return np.asarray(unequal & ~near & ~(np.isnan(got) & np.isnan(wanted)))


def size_of(array: np.ndarray) -> float:
    """The largest finite magnitude in an array of numbers, and 0 for any other array."""
    return float(np.abs(array[np.isfinite(array)].astype(float)).max(initial=0.0)) if array.dtype.kind in "iuf" else 0.0


def as_array(value: Any) -> np.ndarray:
    """The value as an array of numbers if possible, and otherwise of objects."""
    if (numbers := _numeric(_plain(value))) is not None:
        return numbers
    return np.asarray(value).astype(object) if isinstance(value, np.ndarray) else _objects(value)


def _objects(value: Any) -> np.ndarray:
    if not isinstance(value, _SEQUENCES):
        return np.array(value if isinstance(value, _EXACT) else repr(value)[:200], dtype=object)
    try:
        return np.array(value, dtype=object)
    except ValueError:
        return np.fromiter(value, dtype=object)


def flattened(value: Any) -> Any:
    """A column of shape (n, 1) becomes flat. The check of shapes charges for it, and no other check should."""
    value = as_numpy(value)
    if not isinstance(value, _SEQUENCES):
        return value
    array = as_array(value)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
