"""What regression and classification share: X is a table of features, as an array or a DataFrame."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from hypothesis import strategies as st
from numpy.typing import NDArray

from grader.course.config import SplitKind
from grader.datasets import column_values
from grader.datasets.dataset import Rows
from grader.datasets.hypothesis_setup import generators
from grader.datasets.kinds.kind import DataKind, Strategies
from grader.datasets.source import Source, quoted
from grader.errors import UsageError
from grader.runtime.cases import Case, take
from grader.tabular.columns import Column

_GENERATED_ROWS = 5_000
COLUMN_SCALES = np.array([1.0, 12.0, 0.05, 300.0, 2.5, 0.4, 1_500.0, 40.0])
_REGIONS = np.array(["north", "south", "east", "west", "centre", "coast", "hills", "islands"])


class TableKind(DataKind):
    # How many linear scores of the features a generated target is made from.
    generated_scores = 1

    @abstractmethod
    def read_target(self, columns: list[Column]) -> NDArray[Any]: ...

    @abstractmethod
    def linear_scores(self, standard: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
        """The main signal of generated data, from standardised features and random weights."""

    @abstractmethod
    def noisy_target(self, rng: np.random.Generator, scores: NDArray[Any]) -> NDArray[Any]: ...

    def generate(self, rng: np.random.Generator, seal: Callable[[Rows, SplitKind, float], Any]) -> tuple[Rows, Any]:
        count, width, outputs = _GENERATED_ROWS, len(COLUMN_SCALES), self.generated_scores
        causes = rng.normal(size=(count, 3)) @ rng.normal(size=(3, width))
        standard = standardised(0.7 * standardised(causes) + 0.7 * rng.normal(size=(count, width)))
        weights = rng.uniform(0.4, 1.2, (width, outputs)) * rng.choice([-1, 1], (width, outputs))
        scores = self.linear_scores(standard, weights) + 0.25 * standard[:, :outputs] * standard[:, -outputs:]
        values = (standard + rng.uniform(1, 5, width)) * COLUMN_SCALES
        X = pd.DataFrame({f"x{n + 1}": values[:, n].round(4 - int(np.log10(COLUMN_SCALES[n]))) for n in range(width)})
        if self.data.frame:
            shares = 1 / np.arange(1, len(_REGIONS) + 1)
            region = rng.choice(len(_REGIONS), count, p=shares / shares.sum())
            X["region"] = _REGIONS[region].astype(object)
            scores += 0.7 * standardised(rng.normal(size=(len(_REGIONS), outputs))[region])
        rows = Rows(X, self.noisy_target(rng, scores))
        # These rows are drawn in no order and no groups, so a split by time or group is one by rows.
        return rows, seal(rows, "stratified" if self.data.split == "stratified" else "pair", 0.4)

    def read(self, source: Source) -> tuple[Rows, str]:
        source.leave_out_unnamed()
        targets = source.take("target", source.options.target)
        if not source.unused:
            raise UsageError(f"{source.files[0].path} has no column left for features. Check the file and --drop.")
        y = self.read_target(targets)
        X, as_text = {}, [source.named(source.files[0], name) for name in source.options.text]
        for column in source.unused:
            same = source.across_files(source.named(source.files[0], column.name))
            feature = (
                column_values.read_text(same)
                if column in as_text
                else column_values.read_feature(same, frame=self.data.frame)
            )
            X[column.name] = feature
            if feature.dtype.kind != "O" and y.dtype.kind != "U" and np.array_equal(feature, y):
                raise UsageError(f"Column {column.name!r} is a copy of the target. Leave it out with --drop.")
        source.notes.append(f"The features are {quoted(list(X))}.")
        if text := [name for name, feature in X.items() if feature.dtype.kind == "O"]:
            source.notes.append(f"Read as text: {quoted(text)}.")
        return Rows(pd.DataFrame(X, copy=False), y), targets[0].name

    def strategies(self, train: Rows, low: int, sizes: list[int]) -> tuple[Strategies, Strategies, Strategies]:
        sample = partial(samples, self.features(train), train.y, labels=self.has_classes)
        edges = [sample(low + 50, low + 200) for _ in range(5)] + [sample(low + 1000, low + 2000)]
        return [sample(low, low + 30) for _ in range(4)], edges, [sample(size, size) for size in sizes]

    def finished(self, case: Case) -> Case:
        if not self.data.frame:
            return case
        query = case.query.reset_index(drop=True)
        for name in query.select_dtypes(exclude=["number", "bool"]):
            query.loc[len(query) - 1, name] = "never seen"
        return replace(case, query=query)


def standardised(columns: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))


@st.composite
def samples(draw: st.DrawFn, X: Any, y: np.ndarray, min_rows: int, max_rows: int, *, labels: bool = False) -> Case:
    """Rows of a real table, for inputs of any schema. With `labels`, every class is among them."""
    count, rng = min(draw(st.integers(min_rows, max_rows)), len(y) - 1), draw(generators())
    order = rng.choice(len(y), min(len(y), count + 20), replace=False)
    rows, asked = order[:count], np.r_[order[:3], order[count:]]
    if labels:
        examples = np.unique(y, return_index=True)[1]
        absent = examples[~np.isin(y[examples], y[rows])][: count // 2]
        rows = np.r_[rows[len(absent) :], absent]
    return Case(take(X, rows), y[rows], take(X, asked))
