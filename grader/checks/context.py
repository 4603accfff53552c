"""What all the checks of one assignment can draw on: its reference, its data, its examples and its seeds."""

from functools import cache, cached_property
from typing import Any

from grader.checks.reference import Reference
from grader.checks.sealed_split import SealedSplit
from grader.course.folder import Assignment, Split
from grader.datasets import store
from grader.datasets.dataset import Dataset
from grader.datasets.kinds import data_kind
from grader.datasets.kinds.kind import DataKind, Examples


class CheckContext:
    """`salt` gives another set of examples from the same secret, to see whether marks depend on them."""

    def __init__(self, assignment: Assignment, split: Split, salt: str = "") -> None:
        self.assignment, self.split, self._salt = assignment, split, salt
        self.reference = Reference(assignment, lambda: store.train_csv(self.dataset))
        self.sealed_split = cache(lambda split, scorer="": SealedSplit(assignment, self.dataset, split, scorer))

    def seed(self, purpose: str) -> int:
        return self.assignment.seed("examples", self.split, self._salt, purpose)

    @cached_property
    def dataset(self) -> Dataset:
        return store.load(self.assignment)

    @cached_property
    def data_kind(self) -> DataKind:
        return data_kind(self.assignment)

    @cached_property
    def examples(self) -> Examples:
        return self.data_kind.examples(self.dataset.train, self.seed(""), self.reference.handout)

    @cached_property
    def public_examples(self) -> Examples:
        """For a release, so they come from a fixed seed and not from the secret."""
        return self.data_kind.examples(self.dataset.train, 0, self.reference.handout)

    @property
    def training_rows(self) -> tuple[Any, Any]:
        train = self.dataset.train
        return self.data_kind.given(train), train.y
