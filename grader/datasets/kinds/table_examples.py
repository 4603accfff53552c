"""Examples for a table of features. They are rows of the training data, some of them made awkward."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from hypothesis import strategies as st

from grader.datasets.hypothesis_setup import generators
from grader.datasets.kinds.awkward import awkward, with_any_index
from grader.datasets.kinds.kind import MANY_ROWS, Edge, Examples
from grader.runtime.cases import Case, is_whole, map_columns, take

_USUAL_ROWS = 30
_QUERY_ROWS = 30
# Enough for five-fold cross-validation inside `fit`.
_ROWS_PER_CLASS = 5
_LARGE_ROWS = 1500
_FAR_DEVIATIONS = 40
_HUGE = 10_000


class TableSampler:
    def __init__(
        self, X: Any, y: np.ndarray, rng: np.random.Generator, *, has_classes: bool, min_rows: int = 1
    ) -> None:
        self._X, self._y, self._rng, self._has_classes, self._min_rows = X, y, rng, has_classes, min_rows
        self._members = [np.flatnonzero(y == label) for label in np.unique(y)] if has_classes else []

    def sample(self, size: int, asked: int = _QUERY_ROWS, per_class: int = _ROWS_PER_CLASS) -> Case:
        """About `size` rows, with `per_class` of every class. The query has three of them, and `asked` others."""
        rng, count = self._rng, len(self._y)
        needed = [rng.choice(members, min(per_class, len(members)), replace=False) for members in self._members]
        order = np.concatenate([*needed, rng.choice(count, min(count, size + asked), replace=False)])
        order = order[np.sort(np.unique(order, return_index=True)[1])]
        size = max(size, sum(map(len, needed)))
        rows, others = rng.permutation(order[:size]), order[size:][:asked]
        query = take(self._X, np.r_[rows[:3], others][:count])
        return Case(take(self._X, rows), self._y[rows], query, min_rows=self._min_rows, has_classes=self._has_classes)

    def examples(self) -> Examples:
        count = len(self._y)
        low = min(max(self._min_rows, _USUAL_ROWS, _ROWS_PER_CLASS * len(self._members)), count)
        sizes = [*(low + self._rng.integers(30, size=4)), 2 * low, 4 * low, 8 * low, 20 * low]
        usual = [self.sample(min(size, count)) for size in sizes]
        return Examples(usual, list(self._edges(low)), [self.sample(min(low + 43, count)), *usual[4:]])

    def _edges(self, low: int) -> Iterator[Edge]:
        count, is_frame = len(self._y), hasattr(self._X, "iloc")

        def ordinary() -> Case:
            return self.sample(min(low + int(self._rng.integers(10, 40)), count))

        if not is_frame:
            for width in range(1, min(3, self._X.shape[1])):
                case, columns = ordinary(), np.sort(self._rng.choice(self._X.shape[1], width, replace=False))
                yield awkward("few columns", replace(case, X=case.X[:, columns], query=case.query[:, columns]))
        if (fewest := self._fewest_rows()) < low:
            yield from (awkward("few rows", self.sample(fewest + more, per_class=2)) for more in (0, 3))
        yield from self._with_constant_column(ordinary())
        yield from self._with_other_targets(ordinary(), ordinary())
        if is_frame:
            yield with_any_index(ordinary(), self._rng)
            yield from self._with_other_text(ordinary())
        yield from self._with_far_rows(ordinary())
        if not is_frame:
            case = ordinary()
            yield awkward("huge values", replace(case, query=_HUGE * np.r_[case.query[:3], -case.query[:3]]))
        yield from (Edge("", self.sample(min(low + more, count), asked=60)) for more in (60, 120, 200))
        yield Edge("", self.sample(min(low + 30, count), asked=MANY_ROWS), for_any_design=True, is_query=True)
        yield Edge("", self.sample(min(max(_LARGE_ROWS, low), count)), for_any_design=True)

    def _fewest_rows(self) -> int:
        if self._min_rows > 1:
            return self._min_rows
        return _USUAL_ROWS if self._has_classes or hasattr(self._X, "iloc") else self._X.shape[1] + 2

    def _with_constant_column(self, case: Case) -> Iterator[Edge]:
        is_frame = hasattr(case.X, "iloc")
        numeric = (
            [n for n, kind in enumerate(case.X.dtypes) if kind.kind in "if"] if is_frame else range(case.X.shape[1])
        )
        if len(numeric) > 1:
            place, X, query = int(self._rng.choice(numeric)), case.X.copy(), case.query.copy()
            column = np.asarray(X)[:, place].astype(float)
            # A power of two has an exact mean, so the spread is exactly 0 however it is computed.
            middle = np.nanmedian(np.r_[column, 0.0])
            value = np.sign(middle) * 2.0 ** np.floor(np.log2(abs(middle) or 1.0))
            value = int(value) if is_whole(column) else value
            getattr(X, "iloc", X)[:, place] = getattr(query, "iloc", query)[:-3, place] = value
            yield awkward("constant column", replace(case, X=X, query=query))

    def _with_other_targets(self, *cases: Case) -> Iterator[Edge]:
        if not self._has_classes:
            yield awkward(
                "integer targets", replace(cases[0], y=np.rint(cases[0].y).astype(np.int64)), for_any_design=True
            )
            return
        # The new labels sort as the old ones do, so that ties between classes fall the same way.
        numbers = np.arange(len(self._members))
        for case, labels in zip(cases, (5 * numbers + 3, np.array([f"class {n:03}" for n in numbers])), strict=True):
            relabelled = replace(case, y=labels[np.unique(case.y, return_inverse=True)[1]])
            yield awkward("other labels", relabelled, for_any_design=True, plain=case)

    def _with_other_text(self, case: Case) -> Iterator[Edge]:
        if texts := list(case.query.select_dtypes(exclude=["number", "bool"])):
            query = case.query.copy()
            for row, name in enumerate(texts):
                query.loc[[row % len(query), len(query) - 1], name] = "unseen_value"
            yield awkward("new values", replace(case, query=query), for_any_design=True)._replace(is_query=True)

    def _with_far_rows(self, case: Case) -> Iterator[Edge]:
        def far(column: np.ndarray) -> np.ndarray:
            if column.dtype.kind == "f" and not is_whole(column):
                return np.asarray(column + _FAR_DEVIATIONS * np.nanstd(column))
            texts = [text for text in column.tolist() if isinstance(text, str)]
            if sum(text.count(" ") for text in texts) > 3 * len(column):
                return np.array([" ".join(texts * 3), *column[1:]], dtype=object)
            return column

        query = take(map_columns(far, case.query), np.arange(3))
        if repr(np.asarray(query).tolist()) != repr(np.asarray(case.query)[:3].tolist()):
            yield awkward("far rows", replace(case, query=query))


@st.composite
def samples(draw: st.DrawFn, X: Any, y: np.ndarray, min_rows: int, max_rows: int, *, labels: bool = False) -> Case:
    """Rows of a real table, for inputs of any schema. With `labels`, every class is among them."""
    count = min(draw(st.integers(min_rows, max_rows)), len(y) - 1)
    return TableSampler(X, y, draw(generators()), has_classes=labels).sample(count, asked=20, per_class=1)
