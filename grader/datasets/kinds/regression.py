"""Regression: a table of features, and a target of numbers."""

from typing import Any

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from grader.datasets import column_values
from grader.datasets.dataset import Rows
from grader.datasets.hypothesis_setup import generators
from grader.datasets.kinds.table import COLUMN_SCALES, TableKind, standardised
from grader.runtime.cases import Case
from grader.tabular.columns import Column

_MAX_RANKED_FEATURES = 500
_MAX_CONDITION = 30


class Regression(TableKind):
    def read_target(self, columns: list[Column]) -> NDArray[Any]:
        return column_values.read_numbers(columns)

    def linear_scores(self, standard: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
        # A penalty shrinks small columns first. With no signal in those, a moderate alpha helps.
        return standardised(standard @ np.where(COLUMN_SCALES[:, None] < 10, 0, weights))

    def noisy_target(self, rng: np.random.Generator, scores: NDArray[Any]) -> NDArray[Any]:
        return np.asarray((20 + 4 * scores[:, 0] + rng.normal(0, 4, len(scores))).round(3))

    def review(self, train: Rows, sealed: Rows, target: str) -> list[str]:
        super().review(train, sealed, target)
        if not self.data.frame and train.X.shape[1] <= _MAX_RANKED_FEATURES:
            X = train.X.to_numpy()
            spread = np.ptp(X, axis=0)
            if not spread.all() or np.linalg.matrix_rank((X - X.mean(axis=0)) / spread) < X.shape[1]:
                return [
                    "A feature is constant or a sum of others, so least squares has no single solution. See --drop."
                ]
        return []


@st.composite
def regression_tables(
    draw: st.DrawFn,
    min_rows: int = 1,
    max_rows: int = 60,
    *,
    min_columns: int = 1,
    max_columns: int = 6,
    integer_target: bool | None = None,
) -> Case:
    """Correlated columns on unlike scales, away from zero, and of full rank together with a column of ones."""
    width = draw(st.integers(min_columns, max_columns))
    count = draw(st.integers(max(min_rows, width + 2), max(max_rows, width + 2)))
    rng = draw(generators())
    while True:
        mixed = rng.normal(size=(count + 12, width)) + rng.uniform(0, 3) * rng.normal(size=(count + 12, 1))
        mixed /= mixed[:count].std(axis=0)
        if np.linalg.cond(mixed[:count] - mixed[:count].mean(axis=0)) < _MAX_CONDITION:
            break
    scales = 10 ** rng.permutation(np.linspace(-1, 2, width) if width > 1 else rng.uniform(-1, 2, 1))
    X = ((mixed + rng.uniform(-3, 3, width)) * scales).round(4)
    y = 4 * (mixed @ rng.normal(size=width) + rng.normal(size=len(X)) + rng.choice([-5, 3, 8]))[:count]
    whole = draw(st.booleans()) if integer_target is None else integer_target
    query = np.concatenate([X[:3], X[count:], np.zeros((1, width)), 20 * X[-1:]])
    return Case(X[:count], y.round().astype(np.int64) if whole else y.round(3), query, min_rows=width + 2)
