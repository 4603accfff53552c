"""Classification: a table of features, and a target of class labels, which may be integers or text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.datasets import column_values
from grader.datasets.dataset import Rows
from grader.datasets.kinds.table import TableKind, standardised
from grader.datasets.source import quoted
from grader.errors import UsageError
from grader.tabular.columns import Column

_LABELS = np.array(["alder", "birch", "cedar"])


class Classification(TableKind):
    default_scorer = "accuracy"
    target = "label"
    has_classes = True
    generated_scores = len(_LABELS)

    def read_target(self, columns: list[Column]) -> NDArray[Any]:
        return column_values.read_labels(columns)

    def linear_scores(self, standard: NDArray[Any], weights: NDArray[Any]) -> NDArray[Any]:
        # Uncorrelated scores keep the three classes about equally common and equally easy.
        return standardised(np.linalg.qr(standardised(standard @ weights))[0])

    def noisy_target(self, rng: np.random.Generator, scores: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(_LABELS[(scores + rng.normal(0, 0.35, scores.shape)).argmax(axis=1)])

    def review(self, train: Rows, sealed: Rows, target: str) -> list[str]:
        classes = np.unique(train.y)
        if not 2 <= len(classes) <= len(train) / 2:
            raise UsageError(
                f"Column {target!r} has {len(classes):,} different values in {len(train):,} training rows, "
                "so it cannot be the class labels. Name those with --target."
            )
        unseen = [str(label) for label in np.setdiff1d(sealed.y, classes)]
        return [f"No training row has the label {quoted(unseen)}, so no model can predict it."] if unseen else []
