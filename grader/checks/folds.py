"""Find leaks between the two sides of a fold, by behaviour alone. For use in any assignment's hidden checks.

Each function raises Mistake only for a leak that it saw. Other faults are left to the checks of correctness.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader.datasets.hypothesis_setup import generators
from grader.runtime.cases import map_columns, may_be_classes, other_features
from grader.runtime.compare import as_array, difference, flattened, size_of
from grader.runtime.contract.fitting import moved
from grader.runtime.display import show
from grader.runtime.faults import CannotJudge, Mistake
from grader.runtime.rpc import operations
from grader.runtime.subject import Subject

Folds = list[tuple[np.ndarray, np.ndarray]]

# Far above single-precision rounding, and far below what a disturbed fold does to a leaking model.
_MOVED = 1e-4
_LEARN_INSIDE = "Compute everything that a fold learns, fallbacks and scaling included, from its fitting rows alone."


def folds_are_sealed(predict: Callable[[Any, np.ndarray], Any], X: Any, y: np.ndarray, folds: Folds) -> None:
    """`predict(X, y)` gives out-of-fold results. Neither a fold's labels nor its other rows may move them.

    X is an array or a DataFrame. If y may hold class labels, the experiment only swaps them for each other.
    """

    def ask(features: Any, labels: np.ndarray) -> np.ndarray:
        got = as_array(flattened(predict(features, labels)))
        if got.shape[:1] != y.shape:
            raise CannotJudge(f"it does not return one result per row: it returned {show(got)}")
        return got

    usual = ask(X, y)
    floor = max(size_of(usual), 0.0 if may_be_classes(y) else size_of(y))
    if not moved(usual, usual[[0] * len(y)], 0):
        raise CannotJudge(f"it returns the same for every row, {show(usual[0])}, so no leak could show")

    def changes(features: Any, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        found = difference(got := ask(features, labels), usual, _MOVED, floor)
        return got, np.full(len(y), bool(found)) if not found or found.rows is None else found.rows

    def accuse(message: str) -> None:
        if changes(X, y)[1].any():
            raise CannotJudge("the same call gives different results, so a leak cannot be told from chance")
        raise Mistake(f"We used {len(y)} rows in {len(folds)} folds. {message}", _LEARN_INSIDE)

    in_row_order = True
    for number, (_, valid) in enumerate(folds, start=1):
        for other in _other_targets(y, valid):
            got, changed = changes(X, other)
            in_row_order &= not changed[valid].any()
            # Results in the wrong order mimic a leak. But then a fold's worth of them still stays put, somewhere.
            if changed[valid].any() and (~changed).sum() < len(valid):
                row = int(valid[changed[valid]][0])
                one, one_changed = changes(X, np.where(np.arange(len(y)) == row, other, y))
                what = f"the target in validation row {row} moved its own prediction"
                if not one_changed[row]:
                    what = f"the targets in the validation rows of fold {number} moved the prediction for its row {row}"
                accuse(
                    f"Changing {what} from {show(usual[row], 5)} to {show((one if one_changed[row] else got)[row], 5)}."
                )
    for number, (_, valid) in enumerate(folds, start=1):
        kept, others = valid[::2], valid[1::2]
        got, changed = changes(_with_other_rows(X, others), y)
        # A value that only went to another row has not leaked. Labels repeat, so they cannot be traced in this way.
        is_traced = usual.ndim == 1 and usual.dtype.kind == "f" and not got.dtype.hasobject
        stays = ~changed
        if is_traced:
            stays |= np.isclose(usual[:, None], got, rtol=0, atol=_MOVED * floor / 100, equal_nan=True).any(axis=1)
        lost = stays[valid if in_row_order else slice(None)].sum() < len(kept) if is_traced else in_row_order
        if changed[kept].any() and lost:
            row = int(kept[changed[kept]][0])
            accuse(
                f"Changing X in other validation rows of fold {number} moved the prediction for row {row} from"
                f" {show(usual[row], 5)} to {show(got[row], 5)}."
            )


def _other_targets(y: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Copies of y in which these rows have other targets, as far from their own as is legal."""
    changed = y.copy()
    if not may_be_classes(y):
        changed[rows] += 10 * (np.ptp(y) or 1) * (1 + np.arange(len(rows)) % 3)
        yield changed
        return
    labels, codes = np.unique(y, return_inverse=True)
    changed[rows] = labels[(codes[rows] + 1) % len(labels)]
    yield changed
    # Swapping labels can leave their counts as they were. This does not, and the rows still have every class.
    spare = np.delete(rows, np.unique(codes[rows], return_index=True)[1])
    yield np.where(np.isin(np.arange(len(y)), spare), labels[np.bincount(codes).argmin()], y)


def _with_other_rows(X: Any, rows: np.ndarray) -> Any:
    chosen = np.isin(np.arange(len(X)), rows)

    def change(column: np.ndarray) -> np.ndarray:
        is_measured = column.dtype.kind == "f"
        return np.where(
            chosen, column + 5 * np.nanstd(column) if is_measured else other_features(column[:, None])[:, 0], column
        )

    return map_columns(change, X)


def sides_are_apart(fit: np.ndarray, valid: np.ndarray, groups: np.ndarray | None = None, kind: str = "group") -> None:
    """No row, and no group, may be on both sides of a split."""
    if len(both := np.intersect1d(fit, valid)):
        raise Mistake(
            f"Row {both[0]} is among both the fitting and the validation rows ({len(both)} such rows in all).",
            "Choose the validation rows once, and take all the others for fitting.",
        )
    if groups is not None and len(both := np.intersect1d(groups[fit], groups[valid])):
        one, other = (side[groups[side] == both[0]][0] for side in (fit, valid))
        raise Mistake(
            f"The {kind} {show(both[0])} is on both sides: in fitting row {one} and in validation row {other}.",
            f"Split the distinct {kind}s, then send every row to the side of its {kind}.",
        )


class Recording:
    """What a RecordingRegressor and its clones saw during `subject(estimator, *args)`. Rows of X must be distinct.

    It is reported from the student's process, so it may fail a check but never earns a pass on its own.
    """

    def __init__(self, subject: Subject, estimator: Any, args: Sequence[Any], X: np.ndarray) -> None:
        self.result, events, self.original_was_fitted = subject.ask(
            operations.call_recorded, subject.handle, estimator, list(args)
        )
        number_of = {row.tobytes(): number for number, row in enumerate(X.astype(float))}
        self.fits: dict[int, frozenset[int]] = {}
        self.predictions: list[tuple[frozenset[int], frozenset[int]]] = []
        self.refitted = False
        for method, fit, reused, seen in events:
            rows = frozenset(number_of.get(row.tobytes(), -1) for row in seen)
            if method == "fit":
                self.fits[fit] = rows
                self.refitted |= reused
            else:
                self.predictions.append((self.fits.get(fit, frozenset()), rows))

    def validates_unseen(self, folds: Folds) -> None:
        """Each fold must be scored by a model that never saw it. Use three folds or more."""
        if not self.predictions:
            raise CannotJudge("it never asked the estimator for a prediction")
        for number, (fit_rows, valid_rows) in enumerate(folds, start=1):
            fit, valid = frozenset(fit_rows.tolist()), frozenset(valid_rows.tolist())
            scorers = [(fitted, asked) for fitted, asked in self.predictions if asked >= valid]
            honest = sum(not fitted & valid for fitted, _ in scorers)
            # Another fold's model rightly predicts these rows for its fitting error, but lacks some of `fit`.
            tainted = [f for f, asked in scorers if f & valid and (asked == valid or (f > fit and not honest))]
            if len(tainted) > (1 if honest else 0):
                seen = sorted(tainted[0] & valid)
                raise Mistake(
                    f"Fold {number} has {len(fit)} fitting rows. The model that predicted its validation rows had been"
                    f" fitted on {len(tainted[0])} rows, with {len(seen)} of those very rows, such as row {seen[0]}.",
                    "Inside the loop over folds, fit on X[fit_idx] and y[fit_idx] only.",
                )

    def uses_fresh_clones(self) -> None:
        hint = "Call sklearn.base.clone(estimator) for each fit, and leave the estimator you were given alone."
        if self.original_was_fitted:
            raise Mistake("The estimator that we passed in came back fitted.", hint)
        if self.refitted:
            raise Mistake("One estimator was fitted more than once. One that warm-starts would carry rows over.", hint)


@st.composite
def folds(draw: st.DrawFn, rows: int, min_folds: int = 2, max_folds: int = 5, *, shuffled: bool | None = None) -> Folds:
    """Folds of unequal size that validate every row once. None holds much over half of the rows."""
    count, rng = draw(st.integers(min(min_folds, rows), min(max_folds, rows))), draw(generators())
    shares = rng.permutation(np.linspace(1, 1.5 if count == 2 else 2.5, count))
    sizes = 1 + (shares / shares.sum() * (rows - count)).astype(int)
    sizes[sizes.argmax()] += rows - sizes.sum()
    mixed = draw(st.booleans()) if shuffled is None else shuffled
    order = rng.permutation(rows) if mixed else np.arange(rows)
    parts = np.split(order, np.cumsum(sizes)[:-1])
    return [(np.concatenate(parts[:turn] + parts[turn + 1 :]), part) for turn, part in enumerate(parts)]
