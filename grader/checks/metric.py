"""Score predictions that were already made with any scikit-learn scorer. Higher is always better here."""

import difflib
from contextlib import suppress
from functools import cached_property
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
    def __init__(self, assignment: Assignment, train_y: np.ndarray, scorer: str = "") -> None:
        kind = data_kind(assignment)
        self._name = scorer or kind.data.metric or kind.default_scorer
        if self._name not in get_scorer_names():
            (nearest,) = difflib.get_close_matches(self._name, get_scorer_names(), 1) or [RMSE]
            remedy = f"Use a name from sklearn.metrics.get_scorer_names(), such as {nearest}."
            raise config_error(assignment.config_path, "data.metric", f"{self._name!r} is no scorer", remedy)
        self.lower_is_better = self._name.startswith("neg_")
        self.label = (
            "RMSE" if self._name == RMSE else self._name.removeprefix("neg_").removesuffix("_score").replace("_", " ")
        )
        self.classes = np.unique(train_y) if kind.has_classes else None
        self._train_y = train_y

    @cached_property
    def methods(self) -> list[str]:
        """The methods of a model that the scorer can work from, the best first."""
        if self.classes is None:
            return ["predict"]
        found = []
        for method in ("predict", "predict_proba", "decision_function"):
            with suppress(AttributeError):
                with suppress(ValueError):
                    self.score(self.classes, self.trivial(method, len(self.classes)))
                found.append(method)
        return found

    def trivial(self, method: str, count: int) -> Outputs:
        """What a model that ignores X gives for this many rows."""
        if self.classes is None:
            return {method: np.full(count, self._train_y.mean())}
        shares = np.unique(self._train_y, return_counts=True)[1] / len(self._train_y)
        if method == "predict":
            return {method: np.full(count, self.classes[shares.argmax()])}
        is_flat = method == "decision_function" and len(shares) == 2
        return {method: np.zeros(count) if is_flat else np.tile(shares, (count, 1))}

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

    def __getattr__(self, method: str) -> Any:
        if method not in vars(self).get("outputs", ()):
            raise AttributeError(method)

        def answer(X: Any) -> np.ndarray:
            return self.outputs[method]

        answer.__name__ = method
        return answer
