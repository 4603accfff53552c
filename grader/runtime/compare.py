"""Decide whether two results are the same, allowing for rounding."""

from typing import Any

import numpy as np

# Results of the same computation may differ this much, relative to their size, without it meaning anything.
ROUNDING = 1e-6


def as_array(value: Any) -> np.ndarray:
    """Floats where the value holds only numbers; otherwise an array of objects, equal to no number."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return np.array(repr(value)[:200], dtype=object)
    return array.astype(float if array.dtype.kind in "biuf" else object)


def as_rows(value: Any) -> np.ndarray:
    """Forgives a column vector, which the check of shapes has already charged for."""
    array = as_array(value)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else np.atleast_1d(array)


def size_of(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0.0)) if array.dtype.kind in "iuf" else 0.0


def allowance_for(expected: np.ndarray, tolerance: float, floor: float = 0.0) -> Any:
    """How far a result may be off. Each column of a table has its own, so that a large one excuses no other."""
    size = size_of(expected)
    if expected.ndim != 2 or expected.dtype.kind != "f":
        return tolerance * max(size, floor)
    return tolerance * np.array([max(size_of(column), floor, 1e-6 * size) for column in expected.T])


def differing(got: np.ndarray, expected: np.ndarray, allowance: Any) -> np.ndarray:
    """Which rows of two arrays of one shape differ. NaN equals only NaN."""
    if got.dtype.kind == expected.dtype.kind == "f":
        with np.errstate(all="ignore"):
            wrong = ~(np.abs(got - expected) <= allowance)
        if wrong.any():
            wrong &= (got != expected) & ~(np.isnan(got) & np.isnan(expected))
    else:
        wrong = np.array([repr(a) != repr(b) for a, b in zip(got.flat, expected.flat, strict=True)], dtype=bool)
    return np.asarray(wrong.reshape(len(got), -1).any(axis=1)) if got.size else np.zeros(len(got), dtype=bool)


def first_difference(one: np.ndarray, other: np.ndarray, tolerance: float = ROUNDING) -> int | None:
    """The first row at which two results differ by more than `tolerance` times their size."""
    if one.shape != other.shape:
        return 0
    if one.dtype.kind == "f" and one.tobytes() == other.tobytes():
        return None
    rows = np.flatnonzero(differing(one, other, allowance_for(other, tolerance)))
    return int(rows[0]) if len(rows) else None
