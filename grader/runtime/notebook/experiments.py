"""The experiments on one set of held-out rows: pairs of data sets on which their predictions must be the same."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np

from . import changes
from .changes import Reach
from .tables import FOLD, HOLDOUT, TRAIN, Tables

_MIN_ROWS_TO_CHANGE = changes.EXTREME_ROWS + 1


@dataclass(frozen=True, eq=False)
class Experiment:
    held_out: "HeldOut"
    before: Tables
    after: Tables
    # The positions, in their file, of the rows whose predictions must not move.
    compared: np.ndarray
    # What differs between the two, in words.
    change: str

    @cached_property
    def changed(self) -> np.ndarray:
        """For each row of the file, whether it differs."""
        old, new = (tables.frames[self.held_out.file] for tables in (self.before, self.after))
        return np.asarray(((old != new) & (old.notna() | new.notna())).any(axis=1))


class HeldOut:
    """The holdout, or with `fold`, one fold of the training rows. Experiments are made when first asked for."""

    def __init__(self, tables: Tables, fold: int | None = None) -> None:
        self.tables, self.fold, self.file = tables, fold, HOLDOUT if fold is None else TRAIN
        self._frame = tables.frames[self.file]
        self.rows = np.arange(len(self._frame)) if fold is None else np.flatnonzero(self._frame[FOLD] == fold)
        self.name = "the holdout" if fold is None else f"fold {fold}"
        # Each fold has one variation, and between them the folds have all.
        self.variations = [fold] if fold is not None else list(range(3 if tables.columns.has_classes else 2))
        self._features = self._frame[tables.features].iloc[self.rows]
        self._has_features = bool(tables.features) and len(self.rows) >= 2 * _MIN_ROWS_TO_CHANGE
        self._labels = f"the values of `{tables.columns.target}` in {self.name}"
        self.screening, self.confirmations = cache(self._screening), cache(self._confirmations)

    def _screening(self, variation: int) -> Experiment:
        """Everything changes at once. If nothing moves there is no leak, but a move proves none."""
        after = self._with(variation, labels=True, reach=1 if self._has_features else None, many=True)
        return Experiment(self, self.tables, after, self._kept(variation), "")

    def _confirmations(self, variation: int) -> list[list[Experiment]]:
        """Each of these proves a leak. Within a list, each is a milder one for when the one before cannot run."""
        target = self.tables.columns.target
        shuffled = self._replaced({target: np.roll(self._frame[target].to_numpy()[self.rows], 1)})
        relabelled = (self._with(variation, labels=True), shuffled)
        found = [[Experiment(self, self.tables, after, self.rows, f"only {self._labels}") for after in relabelled]]
        if not self._has_features:
            return found
        kept, others = self._kept(variation), f"the features of other rows of {self.name}"
        # Each has a reach, and whether repeated rows are made distinct.
        attempts: tuple[tuple[Reach, bool], ...] = ((1, False), (0, False), (1, True))
        ordinary = [self._with(variation, reach=reach, distinct=distinct) for reach, distinct in attempts]

        def with_many(labels: bool, change: str) -> list[Experiment]:
            changed = (self._with(variation, labels=labels, reach=r, many=True, distinct=d) for r, d in attempts)
            return [Experiment(self, *pair, kept, change) for pair in zip(ordinary, changed, strict=True)]

        further = Experiment(self, ordinary[0], self._with(variation, reach=2), kept, f"only the extremes of {others}")
        features = with_many(False, f"only {others}")
        return [*found, features, [further, *features[1:]], with_many(True, f"{self._labels}, and {others}")]

    def _kept(self, variation: int) -> np.ndarray:
        if not self._has_features:
            return self.rows
        return np.delete(self.rows, changes.rows_to_change(self._features, variation))

    def _with(
        self,
        variation: int,
        *,
        labels: bool = False,
        reach: Reach | None = None,
        many: bool = False,
        distinct: bool = False,
    ) -> Tables:
        columns: dict[str, Any] = {}
        if reach is not None:
            rows = changes.rows_to_change(self._features, variation)
            features = changes.other_features(self.tables, self._features, rows, variation, reach, many=many)
            columns |= (changes.made_distinct(self.tables, features, rows) if distinct else features).items()
        if labels:
            target = self.tables.columns.target
            columns[target] = changes.other_labels(self.tables, self._frame[target].to_numpy()[self.rows], variation)
        return self._replaced(columns)

    def _replaced(self, columns: dict[str, Any]) -> Tables:
        frame = self._frame.copy()
        for name, values in columns.items():
            frame.loc[self.rows, name] = np.asarray(values)
        return self.tables.with_frame(self.file, frame)


@lru_cache(16)
def held_out_sets(tables: Tables, file: str) -> list[HeldOut]:
    """Those that predictions for the rows of this file must not have learned from."""
    if file == HOLDOUT:
        return [HeldOut(tables)]
    return [HeldOut(tables, int(fold)) for fold in sorted(tables.train[FOLD].unique())]
