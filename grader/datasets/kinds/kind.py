"""What the grader needs to know about one kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from hypothesis import strategies as st
from numpy.typing import NDArray

from grader.course.config import RMSE, Data, SplitKind
from grader.datasets.dataset import Dataset, Rows
from grader.datasets.hypothesis_setup import draw
from grader.datasets.source import Source
from grader.errors import UsageError
from grader.runtime.cases import Case

LEAK_EXPERIMENTS = 8
# More than the blocks in which students are likely to process rows.
MANY_ROWS = 5000
Strategies = list[st.SearchStrategy[Case]]


@dataclass(frozen=True)
class Examples:
    # The first two are ordinary: one with a float target and, where the data allows, one with an integer target.
    usual: list[Case]
    # Legal but extreme, so only for models whose values are prescribed. The last is just large, and suits any.
    edges: list[Case]
    # Each has its own size, so that a cache keyed by shape meets it for the first time.
    for_leaks: list[Case]
    # Shares its ids, or its columns, with the released training file.
    for_data_file: Case


class DataKind(ABC):
    default_scorer = RMSE
    # The name of the target in generated data.
    target = "target"
    has_classes = False
    # The columns of X that hold ids, by the word that `split` and `fitted` use for them.
    id_columns: ClassVar[dict[str, int]] = {}
    # The parts of a query whose values are marked separately: each check's label, its title and its hint.
    query_parts: ClassVar[dict[str, tuple[str, str]]] = {}

    def __init__(self, data: Data) -> None:
        self.data = data

    @abstractmethod
    def generate(self, rng: np.random.Generator, seal: Callable[[Rows, SplitKind, float], Any]) -> tuple[Rows, Any]:
        """Make default data. Returns the rows, and a mask of those to seal, for which it may call `seal`."""

    @abstractmethod
    def read(self, source: Source) -> tuple[Rows, str]:
        """Take the rows, and the target's name, from an instructor's files."""

    def review(self, train: Rows, sealed: Rows, target: str) -> list[str]:
        """Remarks on data that has just been read. Raises UsageError if it cannot be used."""
        if train.y.min() == train.y.max():
            raise UsageError(f"Every training row has the same {target}, so there is nothing to learn. Check --target.")
        return []

    def split_key(self, rows: Rows, by: SplitKind) -> NDArray[Any] | None:
        """A value for each row, such that rows with equal values must stay on one side of the split."""
        return None

    def sealed_groups(self, train: Rows, sealed: Rows) -> dict[str, NDArray[np.bool_]]:
        """Groups of sealed rows that each get a score of their own."""
        return {}

    def disguise(self, dataset: Dataset, seed: int) -> Callable[[Rows], Rows]:
        """A function that changes rows for the sealed run, so that their labels cannot be looked up."""
        return lambda rows: rows

    def query_rows(self, part: str, case: Case) -> NDArray[np.bool_]:
        """The rows of the query that belong to one of `query_parts`."""
        return np.ones(len(case.query), bool)

    def features(self, rows: Rows) -> Any:
        """X in the form that students are given it."""
        return rows.X if self.data.frame else np.ascontiguousarray(rows.X.to_numpy())

    @abstractmethod
    def strategies(self, train: Rows, low: int, sizes: list[int]) -> tuple[Strategies, Strategies, Strategies]:
        """For usual examples of about `low` rows, for edge cases, and for one example of each of the `sizes`."""

    def finished(self, case: Case) -> Case:
        """A drawn example in the form that students are given it."""
        return case

    def examples(self, train: Rows, seed: int) -> Examples:
        low = max(self.data.min_rows, 30)
        groups = self.strategies(train, low, [low + 31 + number for number in range(LEAK_EXPERIMENTS + 1)])
        usual, edges, for_leaks = (
            [self.finished(replace(case, min_rows=max(case.min_rows, self.data.min_rows))) for case in group]
            for group in draw(st.tuples(*(st.tuples(*group) for group in groups)), seed)
        )
        usual += [replace(usual[0], query=usual[0].query[:1]), replace(usual[1], query=usual[1].query[-2:])]
        return Examples(usual, edges, for_leaks[:-1], for_leaks[-1])


def asked_about_all(case: Case) -> Case:
    return replace(case, query=np.concatenate([case.X, case.query]))
