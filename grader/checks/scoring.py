"""The checks on the sealed split: reach the reference, or climb its tiers."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from grader.checks.sealed_score import GroupScore, SealedScore
from grader.checks.sealed_split import ALL, SealedSplit, rounded
from grader.checks.thresholds import REFERENCE, Thresholds, Tier, sampling_error, threshold
from grader.datasets.metric import Outputs
from grader.runtime.faults import CannotJudge, Mistake
from grader.runtime.subject import Subject

# Fits the student's model on the training rows, and returns its predictions for the sealed ones.
Ask = Callable[[Subject, SealedSplit], Outputs]
_HINT = (
    "Start with any other failed check of this definition. Then try your ideas by cross-validation on data/train.csv."
)
# Keys in `Subject.cache`.
SEALED_SCORE = "sealed figures"
_EXACT_SCORE = "exact score"
_FIRST_TIER = "first tier"


def reaches_reference(ask: Ask, half: SealedSplit, thresholds: Thresholds, tier: Tier, subject: Subject) -> None:
    steps, needed = thresholds.steps[half.split], tier.threshold[half.split]
    score = _record(half, ask(subject, half), steps, subject)
    try:
        _require(half, score, needed, steps.get(ALL), subject, tier.name, _HINT)
    except Mistake as mistake:
        mistake.credit = _credit(
            half, subject.cache[SEALED_SCORE].overall, score, thresholds.trivial[half.split], needed
        )
        mistake.message += f" That earns {mistake.credit:.0%} of these points." * bool(mistake.credit)
        raise


def _credit(half: SealedSplit, overall: GroupScore, score: float, trivial: float, needed: float) -> float:
    """It rises from a trivial model's score to the threshold. It reveals no more than the shown figure does."""
    if needed <= trivial:
        return 0.0
    if overall.shown is None or overall.exact is None or abs(overall.shown - overall.exact) > (overall.step or 0):
        return max(math.floor(4 * max((score - trivial) / (needed - trivial), 0.0)) / 4, 0.0)
    return min(max((half.metric.as_reported(overall.shown) - trivial) / (needed - trivial), 0.0), 0.95)


def reaches_tier(ask: Ask, half: SealedSplit, thresholds: Thresholds, tier: Tier, subject: Subject) -> None:
    """One run serves all tiers. It has a process to itself, so that no state left by other checks can affect it."""
    steps = thresholds.steps[half.split]
    if _EXACT_SCORE not in subject.cache:
        if first := subject.cache.get(_FIRST_TIER):
            raise CannotJudge(
                "it has no score on the sealed split, for the reason given under the first tier", blocked_by=first
            )
        subject.cache[_FIRST_TIER] = f"{subject.name}.{tier.label}"
        try:
            with nullcontext(subject) if subject.spec.is_result else subject.fresh() as fresh:
                subject.cache[_EXACT_SCORE] = _record(half, ask(fresh, half), steps, subject)
        except Mistake as mistake:
            mistake.confirmed = True
            raise
    hint = "Compare your ideas by cross-validation on data/train.csv. The handout says what each tier's model does."
    _require(half, subject.cache[_EXACT_SCORE], tier.threshold[half.split], steps.get(ALL), subject, tier.name, hint)


def _record(half: SealedSplit, outputs: Outputs, steps: dict[str, float], subject: Subject) -> float:
    if not math.isfinite(score := half.judged_score(outputs)):
        raise Mistake(
            f"The results on the sealed rows have no finite {half.metric.label}.",
            "Check that they are on the target's scale, and that probabilities have one column per class.",
        )
    (overall, *groups), metric = half.figures(outputs, steps), half.metric
    subject.cache[SEALED_SCORE] = SealedScore(
        subject=subject.name,
        metric=metric.label,
        lower_is_better=metric.lower_is_better,
        overall=overall,
        groups=groups,
    )
    return score


def _require(
    half: SealedSplit, score: float, needed: float, step: float | None, subject: Subject, name: str, hint: str
) -> None:
    if score >= needed:
        return
    metric = half.metric
    overall = subject.cache[SEALED_SCORE].overall
    rival = "the reference" if name == REFERENCE else name
    shown, exact = overall.shown, overall.exact
    if step is None or shown is None or exact is None:
        message = f"On the sealed split your {metric.label} is clearly worse than that of {rival}."
        message += " It has too few rows for a figure, which would give labels away."
    else:
        goal_score = rounded(metric.as_reported(needed), step)
        goal = f"To match {rival} it must be {goal_score:g} or {'less' if metric.lower_is_better else 'more'}."
        if goal_score == shown:
            goal = f"That misses what it takes to match {rival}, by less than the rounding."
        message = f"On the sealed split your {metric.label} is {shown:g}. {goal}"
        if abs(metric.as_reported(score) - shown) > 2 * step:
            kind = "far outside the targets' range" if metric.classes is None else "certain and wrong"
            message = (
                f"On the sealed split some predictions are {kind}, and with them your {metric.label} misses what it"
                f" takes to match {rival}. If they were milder, it would be {shown:g}."
            )
            hint = "Clip your predictions: numbers to the targets' range, and probabilities away from 0 and 1."
        message += f" Figures are rounded to {step:g}, so that they show no single label."
    detail = f"Exactly {exact!r}, against {metric.as_reported(needed)!r}."
    raise Mistake(message, hint, confirmed=name != REFERENCE, detail=detail)


class Sealed:
    """For hidden checks of category `rmse`. `X` and `y` are the training rows, under the sealed run's secret ids."""

    def __init__(self, half: SealedSplit) -> None:
        self.X, self.y = half.X, half.y
        self._half = half
        self._targets: dict[int, tuple[Any, float, dict[str, float]]] = {}

    def reaches(self, subject: Subject, model: Any, like: Any, margin: float = 0.002) -> None:
        """Fail unless the student's fitted `model` scores as well as the course's fitted model `like`."""
        half = self._half
        if id(like) not in self._targets:
            outputs = half.predictions_of(like)
            self._targets[id(like)] = (
                like,
                threshold([half.score(outputs)], sampling_error(half, outputs), margin),
                half.rounding_steps(outputs),
            )
        _, target, steps = self._targets[id(like)]
        score = _record(half, half.predictions_of(model), steps, subject)
        _require(half, score, target, steps.get(ALL), subject, REFERENCE, "")
