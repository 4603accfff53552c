"""What all the checks of one assignment can draw on: its reference, its data, its examples and its seeds."""

from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from grader.checks.notebook_tests import NotebookTests
from grader.checks.reference import Reference
from grader.checks.sealed_split import SealedSplit
from grader.course.folder import Assignment, Split
from grader.course.notebook import TEST_CELL
from grader.datasets import store
from grader.datasets.dataset import Dataset, Rows
from grader.datasets.kinds import data_kind
from grader.datasets.kinds.kind import DataKind, Examples
from grader.datasets.metric import Metric
from grader.datasets.released import OtherRows, as_frame, other_rows, released_tables
from grader.runtime.notebook.tables import FOLD, Tables


class CheckContext:
    """`salt` gives another set of examples from the same secret, to see whether marks depend on them."""

    def __init__(self, assignment: Assignment, split: Split, salt: str = "") -> None:
        self.assignment, self.split, self._salt = assignment, split, salt
        self.other_rows, self.sealed_holdout = cache(self._other_rows), cache(self._sealed_holdout)
        self.holdout_split = cache(self._holdout_split)
        self.reference = Reference(assignment, lambda: self.tables)
        self._sealed_splits: dict[tuple[Split, str, str], SealedSplit] = {}

    def seed(self, purpose: str) -> int:
        return self.assignment.seed("examples", self.split, self._salt, purpose)

    @cached_property
    def dataset(self) -> Dataset:
        return store.load(self.assignment)

    def sealed_split(self, split: Split, subject: str = "", default_metric: str = "") -> SealedSplit:
        """Subjects with the same metric share one, since it holds a copy of the data."""
        key = split, self.assignment.config.subjects[subject].metric if subject else "", default_metric
        if key not in self._sealed_splits:
            metric = Metric(self.assignment, self.dataset.train.y, subject, default_metric)
            self._sealed_splits[key] = SealedSplit(self.assignment, self.dataset, split, metric)
        return self._sealed_splits[key]

    @cached_property
    def tables(self) -> Tables | None:
        """The released data files."""
        return released_tables(self.assignment, self.dataset) if self.assignment.config.data else None

    def _other_rows(self, draw: int) -> OtherRows:
        """The first two draws are harsh, and the later ones mild."""
        assert self.tables
        return other_rows(self.tables, self.seed(f"other rows {draw}"), is_harsh=draw < 2)

    def _holdout_split(self, split: Split, subject: str) -> SealedSplit:
        """For a whole run, which learns from the released training file alone."""
        tables, dataset = self.tables, self.dataset
        assert tables
        train = Rows(
            tables.train[dataset.train.X.columns], np.asarray(tables.train[dataset.target], dataset.train.y.dtype)
        )
        metric = Metric(self.assignment, train.y, subject)
        return SealedSplit(self.assignment, replace(dataset, train=train), split, metric)

    def _sealed_holdout(self, half: SealedSplit) -> Tables:
        """The files of such a run: the sealed rows are the holdout, with made-up labels."""
        tables, dataset = self.tables, self.dataset
        assert tables
        frames = [
            as_frame(rows, dataset.target) for rows in half.disguised_rows(self.assignment.seed("made-up labels"))
        ]
        folds = {FOLD: tables.train[FOLD]} if tables.columns.has_folds else {}
        return replace(tables, train=frames[0].assign(**folds), holdout=frames[1])

    @cached_property
    def notebook_tests(self) -> NotebookTests:
        assert self.assignment.notebook
        self.reference.write_data()
        names = [name for name, subject in self.assignment.config.subjects.items() if subject.kind == TEST_CELL]
        return NotebookTests(self.assignment.notebook, self.reference, names, self.seed("test cells"))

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
