"""Score a model on one half of the sealed split, and round the figures so that no label shows."""

import builtins
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import issparse

from grader.checks.sealed_score import GroupScore
from grader.course.folder import Assignment, Split
from grader.datasets.dataset import MIN_HALF_ROWS, Dataset, Rows
from grader.datasets.kinds import data_kind
from grader.datasets.metric import Metric, Outputs
from grader.runtime.compare import as_array, flattened
from grader.runtime.faults import Crash, Mistake
from grader.runtime.rpc import operations
from grader.runtime.subject import Subject

ALL = "all"
_MAX_COLUMNS = 2_000_000
_RESAMPLES, _MAX_RESAMPLED_ROWS = 60, 5000
_REPRODUCE = "Fit on all of data/train.csv, and predict for rows that it does not hold, to see this yourself."


class SealedSplit:
    """`X` and `y` are the training rows, and `query` the sealed ones, all under secret ids. Labels stay private."""

    def __init__(self, assignment: Assignment, dataset: Dataset, split: Split, metric: Metric) -> None:
        train, half, kind = dataset.train, dataset.half(split), data_kind(assignment)
        disguise = self._disguiser(assignment, dataset)
        self.split, self._train, self._half, self._disguise = split, train, half, disguise
        self._features: Callable[[Rows], Any] = lambda rows: kind.given(disguise(rows))
        self.groups = {ALL: np.ones(len(half), dtype=bool), **kind.sealed_groups(train, half)}
        self.y, self.query = train.y, self._features(half)
        self._labels = half.y
        self.metric = metric

    def _disguiser(self, assignment: Assignment, dataset: Dataset) -> Callable[[Rows], Rows]:
        return data_kind(assignment).disguise(dataset, assignment.seed("relabel"))

    @cached_property
    def X(self) -> Any:
        return self._features(self._train)

    def disguised_rows(self, seed: int) -> tuple[Rows, Rows]:
        """The training rows and the sealed ones. The sealed rows' labels are drawn from the training labels."""
        made_up = np.random.default_rng(seed).choice(self.y, len(self))
        return self._disguise(self._train), self._disguise(Rows(self._half.X, made_up))

    def answer_of(self, subject: Subject, method: str, query: Any) -> Any:
        """Fit a new instance on the training rows, and call one method on `query`."""
        training = (self.X, self.y) if subject.spec.supervised else (self.X,)
        asked = operations.FitRequest("fit", training, None, query, {method: "query"}, {})
        return subject.ask(operations.build_and_fit, subject.handle, subject.settings({}), asked)[0][method]

    def predictions_of(self, model: Any) -> Outputs:
        """Ask a model that is already fitted: the course's own, or a student's through its stand-in."""
        method = next((name for name in self.metric.methods if hasattr(model, name)), self.metric.methods[0])
        return {method: self.checked(method, getattr(model, method)(self.query), len(self))}

    def __len__(self) -> int:
        return len(self._labels)

    def checked(self, method: str, answer: Any, count: int, *, any_labels: bool = False) -> Any:
        """The answer as an array, if it has the form that a score needs."""
        array = answer if issparse(answer) else as_array(flattened(answer) if method == "predict" else answer)
        classes, values = self.metric.classes, array.data if issparse(array) else array
        if array.ndim == 0 or not array.shape[0]:
            problem = "returned no values"
        elif array.shape[0] != count:
            problem = "returned the wrong number of values"
        elif method == "predict" and array.ndim != 1:
            problem = "returned a table instead of shape (n,)"
        elif method == "predict" and classes is not None and not any_labels:
            if all(map(classes.tolist().__contains__, array.tolist())):
                return array.astype(classes.dtype)
            problem = "returned a label that is not among the training labels"
        elif array.dtype.hasobject or array.ndim > 2 or array.shape[1:] > (_MAX_COLUMNS,):
            problem = "returned something other than numbers of the expected shape"
        elif not np.isfinite(values).all():
            problem = "returned NaN or infinite values"
        else:
            return array.astype(int if any_labels else float)
        raise Mistake(f"On the sealed rows, {method} {problem}, so there is no {self.metric.label}.", _REPRODUCE)

    def standard_error(self, outputs: Outputs, rival: Outputs | None = None) -> float:
        """Of the score over other samples of this many rows; with `rival`, of the difference between the two scores."""
        rng, size, scores = np.random.default_rng(0), min(len(self), _MAX_RESAMPLED_ROWS), []
        for rows in rng.integers(len(self), size=(_RESAMPLES, size)):
            with suppress(ValueError):  # A sample may lack a class that the scorer needs.
                scores.append(self.score(outputs, rows) - (self.score(rival, rows) if rival else 0.0))
        return float(np.nanstd(scores or [0.0]) * math.sqrt(size / len(self)))

    def trivial_score(self, like: Outputs) -> float:
        """That of a model which ignores X, and answers in the same form."""
        return self.score(self.metric.trivial(next(iter(like)), len(self)))

    def score(self, outputs: Outputs, rows: Any = slice(None)) -> float:
        return self.metric.score(self._labels[rows], {name: array[rows] for name, array in outputs.items()})

    def rounding_steps(self, outputs: Outputs) -> dict[str, float]:
        """For each group that may be shown, a round step wider than any one label can move its figure."""
        steps = {}
        for name, mask in self.groups.items():
            if mask.sum() >= MIN_HALF_ROWS:
                labels, tame = self._labels[mask], {method: array[mask] for method, array in outputs.items()}
                extremes = [self.y.min(), self.y.max()] if self.metric.classes is None else self.metric.classes[:20]
                scores = np.array(
                    [
                        [self.metric.score(np.concatenate([[label], labels[1:]]), worst) for label in extremes]
                        for worst in self._with_worst_first_row(tame)
                    ]
                )
                if not np.isfinite(scores).all():
                    continue
                step = round_step(max(float(np.ptp(scores, axis=1).max()), abs(scores[0, 0]) / 2000, 1e-9))
                # An error that would round to zero is not shown at all.
                if not self.metric.lower_is_better or step <= max(-self.score(outputs, mask), 1e-6):
                    steps[name] = step
        return steps

    def _with_worst_first_row(self, outputs: Outputs) -> list[Outputs]:
        """Clipped predictions whose first row is as far to one side as it can be."""
        ((method, values),) = outputs.items()
        if self.metric.classes is None:
            firsts: list[Any] = list(self.metric.bounds[::-1])
        elif method == "predict":
            return [outputs]
        else:
            is_first = np.arange(values[0].size).reshape(values[0].shape) == 0
            firsts = [is_first if method == "predict_proba" else np.where(is_first, 1e9, values[0])]
        return [self.clipped({method: np.concatenate([[first], values[1:]])}) for first in firsts]

    def clipped(self, outputs: Outputs) -> Outputs:
        """With wild predictions brought near the targets' range, and certain ones near certainty, or else `outputs`."""
        ((method, values),) = outputs.items()
        if self.metric.classes is None:
            tame = values.clip(*self.metric.bounds)
        elif method == "predict_proba" and self.metric.punishes_certainty:
            # This moves an honest score by less than one row can.
            tame = values.clip(1 / (len(self) * len(self.metric.classes)))
        else:
            return outputs
        return outputs if np.array_equal(tame, values) else {method: tame}

    def judged_score(self, outputs: Outputs) -> float:
        """The score that is held against the thresholds. It is NaN if the metric has no value."""
        return self._score_or_nan(outputs, slice(None))

    def _score_or_nan(self, outputs: Outputs, rows: Any) -> float:
        try:
            return self.score(outputs, rows)
        except ValueError:
            return math.nan

    def figures(self, outputs: Outputs, steps: dict[str, float]) -> list[GroupScore]:
        """The shown figures clip wild predictions. Otherwise one such prediction would reveal its row's label."""
        tame, found = self.clipped(outputs), []

        def reported(given: Outputs, rows: Any) -> float | None:
            score = self._score_or_nan(given, rows)
            return self.metric.as_reported(score) if math.isfinite(score) else None

        for name, mask in self.groups.items():
            rows, count = slice(None) if name == ALL else mask, int(np.count_nonzero(mask))
            shown = exact = reported(outputs, rows) if count else None
            if name in steps and tame is not outputs:
                shown = reported(tame, rows)
            shown = rounded(shown, steps[name]) if name in steps and shown is not None else None
            found.append(GroupScore(name=name, rows=count, shown=shown, exact=exact, step=steps.get(name)))
        return found


def rounded(value: float, step: float) -> float:
    return round(round(value / step) * step, 12)


def round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def redact_crash(crash: Crash) -> Mistake:
    """An error message could quote the sealed rows, so the student is told only the name of a built-in error."""
    kinds = [kind for kind in crash.kinds if isinstance(getattr(builtins, kind, None), type) and kind.endswith("Error")]
    return Mistake(
        f"Your code raised {kinds[0] if kinds else 'an exception'} during the run on the sealed split. Its message is"
        " withheld, because it could quote sealed rows.",
        _REPRODUCE,
        detail=f"{crash.message}\n{crash.detail}",
    )
