"""What the grader needs to know about one kind of data."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix

from grader.course.config import RMSE, Data, SplitKind
from grader.datasets.dataset import Dataset, Rows
from grader.datasets.source import Source
from grader.errors import UsageError
from grader.runtime.cases import Case

# More than the blocks in which students are likely to process rows.
MANY_ROWS = 5000


class Edge(NamedTuple):
    """An example that is legal but unusual."""

    # A name in `awkward.AWKWARD`, or nothing if it needs no mention in the handout.
    name: str
    case: Case
    # Whether a model of the student's own design must cope with it too.
    for_any_design: bool = False
    # The same example without the oddity, if the reference must give the same results for both.
    plain: Case | None = None
    # Whether all that is odd about it is its query, which would suit any other example too.
    is_query: bool = False


@dataclass(frozen=True)
class Examples:
    """Candidates. Each subject uses those that its reference copes with."""

    # The last ones are spares, which are larger.
    usual: list[Case]
    edges: list[Edge]
    # The first that the reference copes with is for the experiments. It shares its ids with the released training file.
    for_leaks: list[Case]


class DataKind(ABC):
    default_scorer = RMSE
    # The name of the target in generated data.
    target = "target"
    has_classes = False
    # What a student should know about the data when sizing a table for it.
    size_hint = ""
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

    def given(self, rows: Rows) -> Any:
        """The same, as a sparse matrix if the assignment says so."""
        return csr_matrix(self.features(rows)) if self.data.sparse else self.features(rows)

    @abstractmethod
    def examples(self, train: Rows, seed: int, handout: str) -> Examples:
        """No example has more rows than `train`. The `handout` may promise cases that `train` lacks."""
