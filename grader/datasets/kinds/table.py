"""What regression and classification share: X is a table of features, as an array or a DataFrame."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grader.course.config import SplitKind
from grader.datasets import column_values
from grader.datasets.dataset import Rows
from grader.datasets.kinds.kind import DataKind, Examples
from grader.datasets.kinds.table_examples import TableSampler
from grader.datasets.source import Source, quoted
from grader.errors import UsageError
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

    def examples(self, train: Rows, seed: int, handout: str) -> Examples:
        X, rng = self.features(train), np.random.default_rng(seed)
        return TableSampler(X, train.y, rng, has_classes=self.has_classes, min_rows=self.data.min_rows).examples()


def standardised(columns: NDArray[Any]) -> NDArray[np.float64]:
    return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))
