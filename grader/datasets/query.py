"""The sealed rows as a contest releases them: both halves mixed, each row with an id and without its label."""

from typing import Any

import numpy as np
import pandas as pd

from grader.course.folder import Assignment, Split
from grader.datasets.dataset import Dataset
from grader.errors import UsageError

ID = "id"


class Query:
    def __init__(self, assignment: Assignment, dataset: Dataset) -> None:
        if ID in dataset.quiz.X:
            raise UsageError(
                f"The data of {assignment.name} has a column `{ID}`, and the query file needs that name for its own"
                f" ids. Rename the column, or run `grader data` again with `--drop {ID}`."
            )
        self._dataset, count = dataset, len(dataset.quiz) + len(dataset.test)
        # NumPy promises that raw draws stay the same between versions, which it does not for `permutation`.
        places = np.argsort(np.random.PCG64(assignment.seed("query order", dataset.digest)).random_raw(count))
        # By half: where each of its rows stands in the query.
        self.places: dict[Split, np.ndarray] = {
            "quiz": places[: len(dataset.quiz)],
            "test": places[len(dataset.quiz) :],
        }
        # Other data gets other ids, so that predictions for it are refused, and not scored against the wrong rows.
        first = 100_000 + assignment.seed("query ids", dataset.digest) % 800_000
        self.ids = range(first, first + count)

    def mixed(self, quiz: np.ndarray, test: np.ndarray) -> np.ndarray:
        """Values for the rows of both halves, in the query's order."""
        return np.concatenate([quiz, test])[np.argsort(np.concatenate(list(self.places.values())))]

    def frame(self) -> Any:
        features = pd.concat([self._dataset.quiz.X, self._dataset.test.X], ignore_index=True)
        features.index = pd.Index(np.concatenate(list(self.places.values())) + self.ids[0], name=ID)
        return features.sort_index().reset_index()
