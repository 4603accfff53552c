"""Compute each threshold from reference models on the course's own split. None is ever typed in."""

import hashlib
import math
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise, product
from typing import Any

import msgspec
import numpy as np

from grader.checks.sealed_split import SealedSplit
from grader.checks.versions import versions
from grader.course.config import SubjectConfig, config_error
from grader.course.folder import Assignment, Split, write_atomically
from grader.datasets.metric import Outputs
from grader.errors import UsageError
from grader.progress import tracked
from grader.runtime.pytorch.library import seed_torch
from grader.runtime.pytorch.skorch_nets import is_net

SPLITS: tuple[Split, Split] = ("quiz", "test")
# The name of the one tier of a subject that has no anchors.
REFERENCE = "reference"
_OTHER_SEEDS = 4
# Standard errors to allow. The normal distribution's 99th percentile, 2.33, is too few, because a reference that is
# lucky on the sealed rows also seems less noisy. The second is that percentile of Student's t, for five seeds.
_SAMPLING_ERRORS, _SEED_ERRORS = 2.65, 3.75

# Given a tier's name and a seed: that tier's predictions for both halves. They are empty if it takes no seed.
Predict = Callable[[str, int | None], dict[Split, Outputs]]


class Tier(msgspec.Struct):
    name: str
    # By half; higher is better.
    score: dict[str, float]
    threshold: dict[str, float]
    # The tier below, when the data cannot tell the two apart or ranks them the other way.
    merged_with: str = ""

    @property
    def label(self) -> str:
        """The end of its check's id."""
        return "sealed" if self.name == REFERENCE else f"tier_{self.name}"


class Thresholds(msgspec.Struct):
    tiers: list[Tier]
    # By half and group.
    steps: dict[str, dict[str, float]]
    # By half: the score of a model that ignores X.
    trivial: dict[str, float]
    # Whether the model of some tier gives the same prediction for every row.
    has_constant_tier: bool


def thresholds(
    assignment: Assignment, subject: str, half: Callable[[Split], SealedSplit], predict: Predict
) -> Thresholds:
    """They are kept on disk for as long as the data, the course's code and the libraries stay the same."""
    key = hashlib.sha256(msgspec.json.encode(versions(assignment))).hexdigest()[:16]
    path = assignment.data_dir / f"thresholds-{key}-{list(assignment.config.subjects).index(subject)}.json"
    with suppress(FileNotFoundError, msgspec.MsgspecError):
        return msgspec.json.decode(path.read_bytes(), type=Thresholds)
    halves = {split: half(split) for split in SPLITS}
    try:
        found = _compute(subject, assignment.config.subjects[subject], halves, predict)
    except UsageError:
        raise
    except Exception as error:
        cause = f"a reference model cannot be scored on the sealed split ({getattr(error, 'message', error)})"
        remedy = "Correct that model, choose a `metric` that suits it, or set `sealed = false`."
        raise config_error(assignment.config_path, f"subjects.{subject}", cause, remedy) from None
    for other in assignment.data_dir.glob("thresholds-*.json"):
        if key not in other.name:
            other.unlink(missing_ok=True)
    write_atomically(path, msgspec.json.encode(found))
    return found


def with_seed(model: Any, seed: int | None) -> bool:
    """Give the model this seed, if there is one. Returns False if it takes none."""
    seed_torch(seed or 0)
    names = model.get_params() if seed is not None and hasattr(model, "get_params") else ()
    if seeded := [name for name in names if name.rpartition("__")[2] in ("random_state", "seed")]:
        model.set_params(**dict.fromkeys(seeded, seed))
    # A skorch net has no seed of its own, and starts from torch's generator.
    return seed is None or bool(seeded) or is_net(model)


def _compute(subject: str, config: SubjectConfig, halves: dict[Split, SealedSplit], predict: Predict) -> Thresholds:
    names = config.tiers or [REFERENCE]
    # Where values are prescribed, so is the seed.
    other_seeds = range(1, 1 if config.match and not config.tiers else 1 + _OTHER_SEEDS)
    fits = list(product(names, [None, *other_seeds]))
    predicted = {fit: predict(*fit) for fit in tracked(fits, len(fits), f"Thresholds of {subject}")}
    outputs = [predicted[name, None] for name in names]
    tiers: list[Tier] = []
    for place, name in enumerate(names):
        own, neighbours = outputs[place], [*outputs[max(place - 1, 0) : place], *outputs[place + 1 : place + 2]]
        seeds = [predicted[name, seed] for seed in other_seeds]
        errors = [
            [sampling_error(half, own[split], other[split]) for split, half in halves.items()] for other in neighbours
        ]
        errors = errors or [[sampling_error(half, own[split]) for split, half in halves.items()]]
        error = min(math.sqrt(np.mean(np.square(both))) for both in errors)
        scores = {split: [half.score(one[split]) for one in (own, *seeds) if one] for split, half in halves.items()}
        if not np.isfinite(np.concatenate(list(scores.values()))).all():
            raise ValueError(f"the {halves['quiz'].metric.label} of {name} is not finite")
        tier = Tier(
            name,
            {s: found[0] for s, found in scores.items()},
            {s: threshold(found, error, config.margin) for s, found in scores.items()},
        )
        if tiers and any(tiers[-1].score[split] >= tier.threshold[split] for split in halves):
            tier.merged_with = tiers[-1].name
        tiers.append(tier)
    _level(tiers)
    top = outputs[-1]
    return Thresholds(
        tiers,
        {split: half.rounding_steps(top[split]) for split, half in halves.items()},
        {split: half.trivial_score(top[split]) for split, half in halves.items()},
        any((array == array[0]).all() for one in outputs for array in one["quiz"].values()),
    )


def sampling_error(half: SealedSplit, outputs: Outputs, neighbour: Outputs | None = None) -> float:
    """The standard error of the gap between this model's score and that of another, equally good one.

    A neighbouring tier shows how far two models' errors go together. Without one, two regressors are taken to share
    half of their variance, and two classifiers none.
    """
    if half.metric.classes is None:
        return half.standard_error(outputs, neighbour)
    # A model that happens to make no mistake on these rows is not known to make none.
    return max(half.standard_error(outputs, neighbour) * (1 if neighbour else math.sqrt(2)), math.sqrt(2) / len(half))


def threshold(scores: list[float], sampling: float, margin: float) -> float:
    """The score that a model as good as this one reaches 99 times in 100. `scores` has one for each seed."""
    seed_spread = np.std(scores, ddof=1) * math.sqrt(1 + 1 / len(scores)) if len(scores) > 1 else 0.0
    allowance = math.hypot(_SAMPLING_ERRORS * sampling, _SEED_ERRORS * seed_spread)
    return float(min(np.mean(scores) - allowance, scores[0] - margin * abs(scores[0])) - 1e-12)


def _level(tiers: list[Tier]) -> None:
    """Merged tiers share their easiest threshold, and no tier is harder than one above it."""
    for split in SPLITS:
        for lower, upper in pairwise(tiers):
            if upper.merged_with:
                upper.threshold[split] = min(upper.threshold[split], lower.threshold[split])
        for lower, upper in reversed(list(pairwise(tiers))):
            lower.threshold[split] = min(upper.threshold[split], lower.threshold[split])
