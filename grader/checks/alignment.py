"""Renumber or negate the reference's components to suit a student's, for `up_to`. One choice serves all results."""

from collections.abc import Container, Iterator
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from grader.runtime.compare import as_array, difference

# Results by name. The first ones are trusted most.
Results = dict[Any, Any]
_MAX_COMPONENTS = 300


def aligned(got: Results, wanted: Results, up_to: str | None, tolerance: float, by_row: Container[Any] = ()) -> Results:
    """`wanted` under the signs, or the numbering, that best fit `got`.

    The results named in `by_row` have a row for each row of X, so only their columns can be components.
    """
    if not up_to:
        return wanted
    pairs = {name: (as_array(got[name]), as_array(wanted[name])) for name in wanted if name in got}
    pairs = {name: (ours, theirs) for name, (ours, theirs) in pairs.items() if ours.shape == theirs.shape and ours.ndim}
    axes = {name: range(name in by_row, theirs.ndim) for name, (_, theirs) in pairs.items()}
    choices, versions = (_signs, _signed) if up_to == "sign" else (_orders, _renumbered)

    def agreement(name: Any, version: np.ndarray) -> float:
        found = difference(pairs[name][0], version, tolerance)
        return 1.0 if not found else 0.0 if found.rows is None else 0.5 * float(np.mean(~found.rows))

    best, best_score = wanted, -1.0
    for choice in choices(pairs, axes):
        changed = {
            name: max(versions(theirs, axes[name], choice), key=lambda version: agreement(name, version))
            for name, (_, theirs) in pairs.items()
        }
        scores = [agreement(name, version) for name, version in changed.items()]
        if (score := sum(value / (1 + place / 100) for place, value in enumerate(scores))) > best_score:
            best, best_score = wanted | changed, score
        if min(scores) == 1:
            break
    return best


_Pairs = dict[Any, tuple[np.ndarray, np.ndarray]]


def _by_component(pairs: _Pairs, axes: dict[Any, range], fewest_axes: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each pair of float arrays as two tables with one component in each row, for each axis that may number them."""
    for name, arrays in pairs.items():
        if arrays[1].dtype.kind == "f" and not arrays[0].dtype.hasobject and arrays[1].ndim >= fewest_axes:
            for axis in (axis for axis in axes[name] if 0 < arrays[1].shape[axis] <= _MAX_COMPONENTS):
                ours, theirs = (np.moveaxis(a, axis, 0).reshape(a.shape[axis], -1).astype(float) for a in arrays)
                yield np.nan_to_num(ours).clip(-1e100, 1e100), np.nan_to_num(theirs).clip(-1e100, 1e100)


def _signs(pairs: _Pairs, axes: dict[Any, range]) -> Iterator[np.ndarray]:
    for ours, theirs in _by_component(pairs, axes, 2):
        yield np.where((ours * theirs).sum(axis=1) < 0, -1, 1)
    # There may be just one component, whose results are flat.
    if pairs:
        yield from (np.array([1]), np.array([-1]))


def _signed(array: np.ndarray, axes: range, signs: np.ndarray) -> list[np.ndarray]:
    if array.dtype.kind != "f":
        return [array]
    if array.ndim == 1:
        return [array, array * signs] if len(signs) == 1 else [array]
    flipped = [
        np.moveaxis(np.moveaxis(array, axis, -1) * signs, -1, axis) for axis in axes if array.shape[axis] == len(signs)
    ]
    # A covariance matrix is about the features, even when there are as many components.
    is_symmetric = array.ndim == 2 and array.shape == array.T.shape and len(array) > 1 and np.allclose(array, array.T)
    return flipped + [array] * (is_symmetric or not flipped)


def _holds_labels(array: np.ndarray, count: int = _MAX_COMPONENTS) -> bool:
    """Whether these may be cluster numbers. -1 is for noise, and is never renumbered."""
    return array.ndim == 1 and array.dtype.kind in "iu" and array.size > 0 and -1 <= array.min() <= array.max() < count


def _orders(pairs: _Pairs, axes: dict[Any, range]) -> Iterator[np.ndarray]:
    """In an order, position j holds the reference's number for the student's component j."""
    for ours, theirs in _by_component(pairs, axes, 1):
        yield linear_sum_assignment([np.abs(theirs - row).sum(axis=1) for row in ours])[1]
    for ours, theirs in pairs.values():
        whole = ours.astype(int) if ours.dtype.kind in "biuf" and np.all(np.abs(ours) < _MAX_COMPONENTS) else ours
        if _holds_labels(theirs) and _holds_labels(whole) and (clustered := (whole >= 0) & (theirs >= 0)).any():
            together = np.zeros((count := max(whole.max(), theirs.max()) + 1, count))
            np.add.at(together, (whole[clustered], theirs[clustered]), 1)
            yield linear_sum_assignment(together, maximize=True)[1]


def _renumbered(array: np.ndarray, axes: range, order: np.ndarray) -> list[np.ndarray]:
    reordered = [array.take(order, axis) for axis in axes if array.shape[axis] == len(order)]
    if _holds_labels(array, len(order)):
        return [np.where(array < 0, array, np.argsort(order)[array]), *reordered]
    return reordered or [array]
