"""Vary a function's examples, so that the quiz and the final differ and a copied answer is of no use.

Only the author knows which arguments are legal. So a variation keeps every property, from a fixed list, that all of
the author's examples have.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from grader.runtime.cases import is_whole

Arguments = tuple[Any, ...]
_TRIES = 6


def variations(example: Arguments, given: Sequence[Arguments], rng: np.random.Generator) -> Iterator[Arguments]:
    """Legal-looking variations of one of the `given` examples, the most cautious first."""
    alike = [one for one in given if len(one) == len(example)]
    required = set.intersection(*map(_properties, alike))
    has_arrays = any(map(_is_array, example))
    for change in (_floats_moved, _rows_shuffled, _row_dropped, _row_repeated) if has_arrays else ():
        for _ in range(_TRIES):
            if required <= _properties(varied := change(example, rng)):
                yield varied
    for _ in range(0 if has_arrays else 4 * _TRIES):
        varied = tuple(_between([one[place] for one in alike], value, rng) for place, value in enumerate(example))
        if required <= _properties(varied):
            yield varied


def _is_array(value: Any) -> bool:
    return (isinstance(value, np.ndarray) or hasattr(value, "iloc")) and value.ndim > 0 and value.size > 0


def _floats_moved(example: Arguments, rng: np.random.Generator) -> Arguments:
    """Towards their mean, which keeps their order, their ties and their sum. Zeros stay."""
    share = rng.integers(12, 19) / 20

    def move(value: Any) -> Any:
        if hasattr(value, "columns"):
            value = value.copy()
            for place in range(value.shape[1]):
                value.isetitem(place, move(value.iloc[:, place]))
            return value
        if hasattr(value, "iloc"):
            is_float = isinstance(value.dtype, np.dtype) and value.dtype.kind == "f"
            return type(value)(move(value.to_numpy()), value.index, name=value.name) if is_float else value
        if (
            not isinstance(value, np.ndarray)
            or value.dtype.kind != "f"
            or not value.size
            or not np.isfinite(value).all()
        ):
            return value
        return np.where(value == 0, 0.0, (value.mean() + share * (value - value.mean())).round(10))

    return tuple(map(move, example))


def _with_rows(example: Arguments, rng: np.random.Generator, choose: Callable[[int], np.ndarray]) -> Arguments:
    """Arguments with as many rows as the longest belong together, and get the same rows."""
    count = max(len(value) for value in example if _is_array(value))
    rows = choose(count)
    return tuple(_taken(value, rows) if _is_array(value) and len(value) == count else value for value in example)


def _taken(value: Any, rows: np.ndarray) -> Any:
    if not hasattr(value, "iloc"):
        return value[rows]
    return value.iloc[rows].reset_index(drop=True) if list(value.index) == list(range(len(value))) else value.iloc[rows]


def _rows_shuffled(example: Arguments, rng: np.random.Generator) -> Arguments:
    return _with_rows(example, rng, rng.permutation)


def _row_dropped(example: Arguments, rng: np.random.Generator) -> Arguments:
    return _with_rows(example, rng, lambda count: np.delete(np.arange(count), rng.integers(count) if count > 2 else []))


def _row_repeated(example: Arguments, rng: np.random.Generator) -> Arguments:
    return _with_rows(example, rng, lambda count: np.sort(np.r_[:count, rng.integers(count)]))


def _between(seen: list[Any], value: Any, rng: np.random.Generator) -> Any:
    """A number in the range that the author's examples span. A text with its words in another order."""
    if isinstance(value, str):
        return " ".join(rng.permutation(value.split(" ")).tolist())
    if type(value) not in (int, float) or any(type(one) not in (int, float) or not np.isfinite(one) for one in seen):
        return value
    low, high = min(seen), max(seen)
    return int(rng.integers(low, high + 1)) if type(low) is type(high) is int else round(rng.uniform(low, high), 6)


def _properties(example: Arguments) -> set[tuple[Any, ...]]:
    found: set[tuple[Any, ...]] = set()
    sizes: dict[tuple[Any, ...], Any] = {}
    for place, value in enumerate(example):
        if _is_array(value):
            found |= {(place, name) for name, holds in _array_properties(np.asarray(value)).items() if holds}
            sizes |= {(place, "axis", axis): size for axis, size in enumerate(value.shape)}
            if np.asarray(value).dtype.kind in "iu":
                sizes[place, "past its largest"] = int(np.max(value)) + 1
        elif type(value) in (int, float):
            sizes[place,] = value
            found |= {(place, "parity", value % 2)} if type(value) is int else set()
    for (one, first), (other, second) in combinations(sizes.items(), 2):
        relations = {"<": first < second, "<=": first <= second, ">": first > second, ">=": first >= second}
        found |= {(one, name, other) for name, holds in relations.items() if holds}
        found |= {(one, "is a multiple of", other)} if second > 1 and first % second == 0 else set()
    arrays = {place: np.asarray(value) for place, value in enumerate(example) if _is_array(value)}
    for (left, lefts), (right, rights) in combinations(arrays.items(), 2):
        if lefts.shape == rights.shape and lefts.ndim == 1:
            pairs = list(zip(lefts.tolist(), rights.tolist(), strict=True))
            found |= {(left, "pairs distinct with", right)} if len(set(map(repr, pairs))) == len(pairs) > 4 else set()
    return found


def _array_properties(array: np.ndarray) -> dict[Any, bool]:
    rows = [repr(row) for row in array.tolist()]
    found: dict[Any, bool] = {"distinct": len(set(rows)) == len(rows), "varied": len(set(rows)) > 1}
    found["sorted"] = array.ndim == 1 and not array.dtype.hasobject and bool(np.all(array[:-1] <= array[1:]))
    if array.dtype.kind not in "iuf":
        return found
    is_square = array.ndim == 2 and array.shape == array.T.shape
    values = np.unique(array)
    return found | {
        "sorted downwards": array.ndim == 1 and bool(np.all(array[:-1] >= array[1:])),
        "whole": is_whole(array),
        "numbered from 0": bool(np.array_equal(values, np.arange(len(values)))),
        "positive": bool(array.min() > 0),
        "not negative": bool(array.min() >= 0),
        "sums to 1": bool(np.allclose(array.sum(axis=-1), 1)),
        "unit length": bool(np.allclose((array.astype(float) ** 2).sum(axis=-1), 1)),
        "symmetric": is_square and bool(np.allclose(array, array.T)),
        "triangular": is_square and bool(np.allclose(array, np.tril(array)) or np.allclose(array, np.triu(array))),
        "of full rank": array.ndim == 2
        and bool(np.isfinite(array).all())
        and np.linalg.matrix_rank(array) == array.shape[1],
    }
