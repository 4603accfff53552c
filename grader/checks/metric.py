"""Score predictions that were already made with any scikit-learn scorer. Higher is always better here."""

import difflib
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from grader.course.config import RMSE, config_error
from grader.course.folder import Assignment
from grader.datasets.kinds import data_kind

Outputs = dict[str, np.ndarray]


class Metric:
    def __init__(self, assignment: Assignment, train_y: np.ndarray) -> None:
        kind = data_kind(assignment)
        self._name = kind.data.metric or kind.default_scorer
        if self._name not in get_scorer_names():
            (nearest,) = difflib.get_close_matches(self._name, get_scorer_names(), 1) or [RMSE]
            remedy = f"Use a name from sklearn.metrics.get_scorer_names(), such as {nearest}."
            raise config_error(assignment.config_path, "data.metric", f"{self._name!r} is no scorer", remedy)
        self.lower_is_better = self._name.startswith("neg_")
        self.label = "RMSE" if self._name == RMSE else self._name.removeprefix("neg_").replace("_", " ")
        self.classes = np.unique(train_y) if kind.has_classes else None

    def score(self, y: np.ndarray, outputs: Outputs) -> float:
        if self._name == RMSE:  # The scorer's input validation takes far longer than the sum.
            with np.errstate(over="ignore"):
                return -float(np.sqrt(np.mean((y - outputs["predict"]) ** 2)))
        return float(get_scorer(self._name)(_Answered(outputs, self.classes), np.zeros((len(y), 1)), y))

    def as_reported(self, score: float) -> float:
        return -score if self.lower_is_better else score


class _Answered(BaseEstimator):  # type: ignore[misc]
    def __init__(self, outputs: Outputs, classes: np.ndarray | None) -> None:
        self.outputs, self.classes_ = outputs, classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if self.classes_ is None:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def predict(self, X: Any) -> np.ndarray:
        return self.outputs["predict"]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.outputs["predict_proba"]
