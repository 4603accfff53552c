"""Find the reference's answers that hang on rounding, or on a tie that the handout leaves open. They judge nobody.

Such an answer moves when X is jittered, or when its rows or columns come in another order. A reference may also
depend on the order on purpose, as a perceptron does. So a kind of change counts only if the reference mostly
ignores it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from grader.checks.alignment import Results
from grader.runtime.cases import Case, joined, map_columns, take
from grader.runtime.compare import Difference, as_array

# About the rounding error of single precision.
_JITTER = 1e-7
_MAX_ROTATIONS = 64
_SAMPLED_EXAMPLES = 4
_LARGE_CELLS = 20_000

# A changed example, and how to put a result for it back into the original's order.
Change = tuple[Case, Callable[[np.ndarray], np.ndarray]]
# By result: which of its rows moved, or True for all of it.
Moves = dict[str, Any]


def jittered(case: Case) -> Iterator[Change]:
    """Equal values of a column stay equal, so a constant column stays constant, and a repeated row repeated."""
    rng = np.random.default_rng(0)

    def jitter(column: np.ndarray) -> np.ndarray:
        if column.dtype.kind != "f":
            return column
        values, places = np.unique(column, return_inverse=True)
        return np.asarray(column * (1 + _JITTER * rng.random(len(values)))[places])

    both, count = joined(case.X, case.query), len(case.y)
    for _ in range(4):
        changed = map_columns(jitter, both)
        X, query = take(changed, np.arange(count)), take(changed, np.arange(count, len(both)))
        if hasattr(X, "iloc"):
            X, query = X.set_axis(case.X.index), query.set_axis(case.query.index)
        yield replace(case, X=X, query=query), lambda result: result


def _rows_reordered(case: Case) -> Iterator[Change]:
    rng, count = np.random.default_rng(0), len(case.y)
    for order in (np.arange(count)[::-1], *(rng.permutation(count) for _ in range(5))):
        yield case.with_rows(order), _undoing(order, 0)


def _columns_reordered(case: Case) -> Iterator[Change]:
    """Each column comes first once, so that every one of several equally good columns gets its turn."""
    rng, width = np.random.default_rng(0), case.X.shape[1]
    starts = rng.permutation(np.arange(1, width))[:_MAX_ROTATIONS]
    for order in (
        (np.arange(width)[::-1], *(np.roll(np.arange(width), -start) for start in starts)) if width > 1 else ()
    ):
        X, query = (getattr(table, "iloc", table)[:, order] for table in (case.X, case.query))
        yield replace(case, X=X, query=query), _undoing(order, -1)


def _mirrored(case: Case) -> Iterator[Change]:
    """Of two equally good thresholds on one column, this makes the other come first."""
    if isinstance(case.X, np.ndarray) and case.X.dtype.kind == "f":
        yield (
            replace(case, X=-case.X, query=-case.query),
            lambda result: -result if result.dtype.kind == "f" else result,
        )


def _undoing(order: np.ndarray, preferred_axis: int) -> Callable[[np.ndarray], np.ndarray]:
    def undo(result: np.ndarray) -> np.ndarray:
        axes = [axis for axis, size in enumerate(result.shape) if size == len(order)]
        return result.take(np.argsort(order), axes[preferred_axis]) if axes else result

    return undo


_KINDS_OF_CHANGE = (jittered, _rows_reordered, _columns_reordered, _mirrored)


class Stability:
    """`run` gives the reference's results, or None if it fails. `differences` compares two sets of them."""

    def __init__(
        self,
        run: Callable[[Case], Results | None],
        differences: Callable[[Case, Results, Results], dict[str, Difference]],
        ordinary: Sequence[Case],
        *,
        has_ids: bool,
    ) -> None:
        # Users and items are not interchangeable, so their columns keep their places.
        self._kinds = (_rows_reordered,) if has_ids else _KINDS_OF_CHANGE
        self._run, self._differences, self._ordinary = run, differences, ordinary
        self._unstable: WeakKeyDictionary[Case, Moves] = WeakKeyDictionary()
        self._indifferent: dict[tuple[object, ...], set[str]] = {}

    def unstable(self, case: Case) -> Moves:
        """This takes dozens of fits, so it is asked only about an example on which a student disagrees."""
        if case not in self._unstable:
            found: Moves = {}
            original, most = self._run(case) or {}, 4 if np.prod(case.X.shape) > _LARGE_CELLS else None
            for kind in self._kinds:
                names = self.indifferent_to(kind, case)
                for change in islice(kind(case), most if names else 0):
                    moves = self.moves(case, original, change)
                    found |= {name: found.get(name, False) | moves[name] for name in names & moves.keys()}
            self._unstable[case] = found
        return self._unstable[case]

    def moves(self, case: Case, original: Results, change: Change) -> Moves:
        changed, undo = change
        if (results := self._run(changed)) is None:
            return dict.fromkeys(original, True)
        as_given = self._differences(case, results, original)
        undone = results | {
            name: undo(as_array(results[name])) for name in as_given if isinstance(results[name], np.ndarray)
        }
        after_undoing = self._differences(case, undone, original) if as_given else {}
        found = {
            name: (as_given[name].rows, after_undoing[name].rows) for name in as_given.keys() & after_undoing.keys()
        }
        return {
            name: True if one is None or two is None else min(one, two, key=np.sum)
            for name, (one, two) in found.items()
        }

    def indifferent_to(self, kind: Callable[[Case], Iterator[Change]], like: Case) -> set[str]:
        """The results that this kind of change mostly leaves as they are, under the settings of `like`."""
        key = kind, repr(like.settings), like.fitter
        if key not in self._indifferent:
            shares: dict[str, list[float]] = {}
            continuous = set()
            for example in self._ordinary[:_SAMPLED_EXAMPLES]:
                # Equally good splits differ on new rows alone. A real dependence shows on the training rows too.
                case = replace(example, settings=like.settings, fitter=like.fitter).on_seen_rows()
                original = self._run(case) or {}
                continuous |= {name for name in original if as_array(original[name]).dtype.kind == "f"}
                is_layout = kind is _columns_reordered and hasattr(case.X, "iloc") and "transform" in original
                changes = islice(kind(case), 0 if not original else None if is_layout else 2)
                all_moves = [self.moves(case, original, change) for change in changes]
                for name in original:
                    found = [float(np.mean(moves.get(name, False))) for moves in all_moves]
                    # A transformer lays out its result by the order of the columns, though some orders hide that.
                    shares.setdefault(name, []).extend([max(found, default=0.0)] if is_layout else found)
            shares = {name: found for name, found in shares.items() if found}
            # A tie moves a few results now and then. A real dependence moves all of some float result, nearly always.
            depends = any(np.mean(np.array(shares[name]) > 0.9) > 0.8 for name in continuous & shares.keys())
            self._indifferent[key] = set() if depends else {name for name in shares if np.mean(shares[name]) < 0.7}
        return self._indifferent[key]
