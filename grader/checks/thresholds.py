"""Compute each threshold from reference models on the course's own split. None is ever typed in."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

import msgspec
import numpy as np

from grader.checks.context import CheckContext
from grader.checks.metric import Outputs
from grader.checks.sealed_split import SealedSplit
from grader.checks.versions import versions
from grader.course.config import SubjectConfig, config_error
from grader.course.folder import Split, write_atomically
from grader.errors import UsageError

SPLITS: tuple[Split, Split] = ("quiz", "test")
# The name of the one tier of a subject that has no anchors.
REFERENCE = "reference"
_BLOCKS = 10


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


def thresholds(context: CheckContext, subject: str, predict: Callable[[str], dict[Split, Outputs]]) -> Thresholds:
    """`predict(tier)` gives that tier's predictions for both halves.

    The result is kept on disk for as long as the data, the course's code and the libraries stay the same.
    """
    assignment = context.assignment
    key = hashlib.sha256(msgspec.json.encode(versions(assignment))).hexdigest()[:16]
    path = assignment.data_dir / f"thresholds-{key}-{list(assignment.config.subjects).index(subject)}.json"
    with suppress(FileNotFoundError, msgspec.MsgspecError):
        return msgspec.json.decode(path.read_bytes(), type=Thresholds)
    halves = {split: context.sealed_split(split) for split in SPLITS}
    try:
        found = _compute(assignment.config.subjects[subject], halves, predict)
    except UsageError:
        raise
    except Exception as error:
        cause = f"a reference model cannot be scored on the sealed split ({getattr(error, 'message', error)})"
        remedy = "Correct that model, choose a `data.metric` that suits it, or set `sealed = false`."
        raise config_error(assignment.config_path, f"subjects.{subject}", cause, remedy) from None
    for other in assignment.data_dir.glob("thresholds-*.json"):
        if key not in other.name:
            other.unlink(missing_ok=True)
    write_atomically(path, msgspec.json.encode(found))
    return found


def _compute(
    config: SubjectConfig, halves: dict[Split, SealedSplit], predict: Callable[[str], dict[Split, Outputs]]
) -> Thresholds:
    tiers: list[Tier] = []
    below: dict[Split, Outputs] = {}
    for name in config.tiers or [REFERENCE]:
        outputs = predict(name)
        score: dict[str, float] = {split: half.score(outputs[split]) for split, half in halves.items()}
        tier = Tier(name, score, {split: with_margin(value, config.margin) for split, value in score.items()})
        if tiers and not _clearly_better(halves, outputs, below, config.margin):
            tier.merged_with = tiers[-1].name
        tiers.append(tier)
        below = outputs
    _level(tiers)
    return Thresholds(tiers, {split: half.rounding_steps(below[split]) for split, half in halves.items()})


def with_margin(score: float, margin: float) -> float:
    return score - margin * abs(score) - 1e-12


def _clearly_better(
    halves: dict[Split, SealedSplit], upper: dict[Split, Outputs], lower: dict[Split, Outputs], margin: float
) -> bool:
    """On both halves, by more than the margin and by two standard errors of the paired difference."""
    for split, half in halves.items():
        blocks = [slice(start, None, _BLOCKS) for start in range(_BLOCKS)]
        gains = [half.score(upper[split], rows) - half.score(lower[split], rows) for rows in blocks]
        best, gain = half.score(upper[split]), half.score(upper[split]) - half.score(lower[split])
        if not gain > max(margin * abs(best), 2 * float(np.std(gains, ddof=1)) / _BLOCKS**0.5):
            return False
    return True


def _level(tiers: list[Tier]) -> None:
    """Merged tiers share their easiest threshold, and no tier is harder than one above it."""
    for split in SPLITS:
        for lower, upper in pairwise(tiers):
            if upper.merged_with:
                upper.threshold[split] = min(upper.threshold[split], lower.threshold[split])
        for lower, upper in reversed(list(pairwise(tiers))):
            lower.threshold[split] = min(upper.threshold[split], lower.threshold[split])
