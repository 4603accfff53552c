"""Data to fit on before an example. Each kind shares something else with it, and so exposes another kind of cache."""

from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ..cases import Case, joined, map_columns, other_labels, take

_OF_CASE: WeakKeyDictionary[Case, "OtherData"] = WeakKeyDictionary()


def other_data(case: Case) -> "OtherData":
    """It is made once for all submissions."""
    if case not in _OF_CASE:
        _OF_CASE[case] = OtherData(replace(case))  # A copy, or the entry would keep its own key alive.
    return _OF_CASE[case]


class OtherData:
    def __init__(self, case: Case) -> None:
        self._case = case

    @cached_property
    def covering(self) -> Case:
        """It also has targets for the query's rows, its new ids included, bar any that would make tables huge."""
        case, query = self._case, self._case.query
        if np.asarray(case.X).dtype.kind == "i" and case.X.shape[1] == 2:
            # The handout may promise that no pair repeats.
            seen = set(map(tuple, np.asarray(case.X).tolist()))
            new = {tuple(pair): row for row, pair in enumerate(np.asarray(query).tolist()) if tuple(pair) not in seen}
            largest = 2 * np.asarray(case.X).max() + 2
            query = take(query, np.array([row for pair, row in new.items() if max(pair) <= largest], dtype=int))
        X = joined(case.X, query)
        return replace(case, X=X, y=other_labels(np.resize(case.y, len(X)), case.has_classes))

    @cached_property
    def same_shape(self) -> Case:
        return self._case.with_other_values()

    @cached_property
    def same_features(self) -> Case:
        """Its numbers reach lower than the example's, as those of the other data reach higher. They keep their sign."""
        case, y = self._case, self._case.y
        if case.has_classes or y.dtype.kind != "f" or not y.min():
            return replace(case, y=other_labels(y, case.has_classes))
        return replace(case, y=(y.max() + y.min() - y) * (0.5 if y.min() > 0 else 2))

    @cached_property
    def same_targets(self) -> Case:
        """Its rows are paired otherwise. So it has the same sums and the same ends, and any model can take it."""
        rows, kept = np.arange(len(self._case.y)), min(5, len(self._case.y) // 4)
        rows[kept : len(rows) - kept] = np.roll(rows[kept : len(rows) - kept], 1)
        return replace(self._case, X=take(self._case.X, rows))

    @cached_property
    def narrower(self) -> Case | None:
        """It lacks a class, and one value of each column of categories, and asks about the rows that had them.

        A table that is never emptied shows only here, because any other fit overwrites all of its entries.
        """
        case = self._case
        texts = [case.X[name] for name in case.X.select_dtypes(exclude="number")] if hasattr(case.X, "iloc") else []
        dropped = np.zeros(len(case.y), dtype=bool)
        for column in [case.y] * case.has_classes + texts:
            _, codes, counts = np.unique(np.asarray(column).astype(str), return_inverse=True, return_counts=True)
            more = dropped | (codes == np.argsort(counts)[(len(counts) - 1) // 2])
            if 2 < len(counts) < len(case.y) / 2 and (~more).sum() >= max(case.min_rows, len(case.y) / 3):
                dropped = more
        if not dropped.any():
            return None

        def with_more_gaps(column: np.ndarray) -> np.ndarray:
            has_gaps = column.dtype.kind == "f" and np.isnan(column).any()
            return np.where(np.arange(len(column)) % 2, np.nan, column) if has_gaps else column

        query = take(map_columns(with_more_gaps, case.X), np.flatnonzero(dropped))
        return replace(case.with_rows(np.flatnonzero(~dropped)), query=query)
