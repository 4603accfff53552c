"""Score predictions that were already made, with a scikit-learn scorer or a metric of the author's own.

Higher is always better here. `as_reported` gives the figure as people know it.
"""

import difflib
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.utils import ClassifierTags, RegressorTags, Tags

from grader.course.config import RMSE, config_error
from grader.course.folder import Assignment
from grader.datasets.kinds import data_kind
from grader.errors import UsageError

Outputs = dict[str, np.ndarray]
_PROBE_ROWS = 500


class MetricSetting:
    """What `metric` says under a subject, or else under [data]."""

    def __init__(self, assignment: Assignment, subject: str, default: str) -> None:
        own, data = assignment.config.subjects[subject].metric if subject else "", data_kind(assignment).data
        self._assignment, self._key = assignment, f"subjects.{subject}.metric" if own else "data.metric"
        self.text = own or data.metric or default

    def error(self, cause: str, remedy: str) -> UsageError:
        return config_error(self._assignment.config_path, self._key, cause, remedy)

    def own_function(self, name: str) -> Callable[..., Any]:
        """For `costs.late_fee`, that name in costs.py. Marks record the versions of both places where it may lie."""
        assignment, (stem, _, attribute) = self._assignment, name.rpartition(".")
        file = f"{stem}.py"
        places = [assignment.solution_dir, *[assignment.public_dir] * (file in assignment.config.release)]
        if not (path := next((folder / file for folder in places if (folder / file).is_file()), None)):
            raise self.error(f"{places[0] / file} is missing", "Put it there, or name it under `release`.")
        module = ModuleType(stem)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except Exception as error:
            raise self.error(f"{path} raised {error!r}", "Correct it. It may import only libraries.") from None
        if not callable(function := getattr(module, attribute, None)):
            raise self.error(f"{path} has no function {attribute}", "Check the spelling.")
        return function  # type: ignore[no-any-return]


def metric_label(name: str) -> str:
    return name.rpartition(".")[2].removeprefix("neg_").removesuffix("_score").replace("_", " ")


class Metric:
    def __init__(self, assignment: Assignment, train_y: np.ndarray, subject: str = "", default: str = "") -> None:
        kind = data_kind(assignment)
        setting = MetricSetting(assignment, subject, default or kind.default_scorer)
        self._name, self._train_y = setting.text, train_y
        self._some_labels = train_y[:: max(len(train_y) // _PROBE_ROWS, 1)]
        self.label = "RMSE" if self._name == RMSE else metric_label(self._name)
        self.classes = np.unique(train_y) if kind.has_classes else None
        if "." in self._name:
            self._use_own(setting)
        elif self._name in get_scorer_names():
            self._scorer, self.lower_is_better = get_scorer(self._name), self._name.startswith("neg_")
        else:
            (nearest,) = difflib.get_close_matches(self._name, get_scorer_names(), 1) or [RMSE]
            remedy = f"Use a name from sklearn.metrics.get_scorer_names(), such as {nearest}, or FILE.FUNCTION."
            raise setting.error(f"{self._name!r} is no scorer", remedy)

    def _use_own(self, setting: MetricSetting) -> None:
        """Perfect predictions show which way is better, so that a loss is never taken for a score."""
        own = setting.own_function(self._name)
        is_scorer = isinstance(own, type(get_scorer(RMSE)))
        self._scorer = own if is_scorer else make_scorer(own)
        self.lower_is_better = "greater_is_better=False" in repr(self._scorer)
        y = self._some_labels if self.classes is None else np.concatenate([self.classes, self._some_labels])
        remedy = "It takes the true values and the predictions, and returns one number."
        try:
            method = self.methods[0]
            best, trivial = self.score(y, self._perfect(method, y)), self.score(y, self.trivial(method, len(y)))
        except ValueError as error:
            raise setting.error(f"{self._name} fails ({error})", remedy) from None
        if best == trivial or math.isnan(best - trivial):
            raise setting.error(f"{self._name} does not tell perfect predictions from constant ones", remedy)
        if best < trivial and is_scorer:
            raise setting.error(f"{self._name} prefers worse predictions", "Change its `greater_is_better`.")
        if best < trivial:
            self._scorer, self.lower_is_better = make_scorer(own, greater_is_better=False), True

    def _perfect(self, method: str, y: np.ndarray) -> Outputs:
        if method == "predict" or self.classes is None:
            return {method: y if self.classes is not None else y.astype(float)}
        sure = np.where(y[:, None] == self.classes, 0.99, 0.01 / (len(self.classes) - 1))
        return {method: sure[:, 1] - 0.5 if method == "decision_function" and len(self.classes) == 2 else sure}

    @cached_property
    def methods(self) -> list[str]:
        """The methods of a model that the scorer can work from, the best first."""
        if self.classes is None:
            return ["predict"]
        found = []
        for method in ("predict", "predict_proba", "decision_function"):
            model = _Answered(self.trivial(method, len(self.classes)), self.classes)
            with suppress(Exception):  # All that matters is whether it got as far as asking.
                self._scorer(model, np.zeros((len(self.classes), 1)), self.classes.copy())
            found += [method] * model.was_asked
        return found or ["predict"]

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
        try:
            if "predict_proba" in outputs:
                outputs = {"predict_proba": _adding_up_to_one(outputs["predict_proba"])}
            # Copies, because an author's function may write into its arguments.
            return float(self._scorer(_Answered(outputs, self.classes), np.zeros((len(y), 1)), y.copy()))
        except Exception as error:
            raise ValueError(f"the metric raised {error!r}") from error

    def takes(self, method: str, row: Any) -> bool:
        """Whether predictions still have a score when this is given for one row of each extreme label."""
        extremes = [self._train_y.min(), self._train_y.max()] if self.classes is None else self.classes
        y = np.concatenate([extremes, self._some_labels])
        outputs = self._perfect(method, y)
        outputs[method][: len(extremes)] = row
        try:
            with np.errstate(all="ignore"):
                return math.isfinite(self.score(y, outputs))
        except ValueError:
            return False

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range of predictions that count as tame. Under a logarithm, one near its pole is wild too."""
        y = self._train_y
        low, high = float(y.min()), float(y.max())
        least = low - (high - low) / 2
        if low >= 0 and not self.takes("predict", -2 - high):
            has_zero = self.takes("predict", 0)
            least = max(least, low / 2 if low or has_zero else float(y[y > 0].min()) / 1000)
        return least, high + (high - low) / 2

    @cached_property
    def punishes_certainty(self) -> bool:
        """Whether a probability of 0 for the true class costs far more than a small one, as under the log loss."""
        if self.classes is None or "predict_proba" not in self.methods:
            return False
        wrong = np.roll(np.eye(len(self.classes)), 1, axis=0)
        if not self.takes("predict_proba", wrong[0]):
            return True
        sure, nearly = (self.score(self.classes, {"predict_proba": wrong.clip(least)}) for least in (0, 1e-6))
        return not math.isclose(sure, nearly, rel_tol=0.1, abs_tol=1e-3)

    def as_reported(self, score: float) -> float:
        return -score if self.lower_is_better else score


def _adding_up_to_one(probabilities: np.ndarray) -> np.ndarray:
    """The log loss of a table of ones would otherwise be perfect."""
    if probabilities.ndim != 2:
        return probabilities
    sums = probabilities.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        return np.where(np.abs(sums - 1) > 1e-6, probabilities / sums, probabilities)


class _Answered(BaseEstimator):  # type: ignore[misc]
    def __init__(self, outputs: Outputs, classes: np.ndarray | None) -> None:
        self.outputs, self.classes_, self.was_asked = outputs, classes, False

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
            self.was_asked = True
            return self.outputs[method].copy()

        answer.__name__ = method
        return answer
