"""Compute each threshold from reference models on the course's own split. None is ever typed in."""

import hashlib
from collections.abc import Callable
from itertools import pairwise

import msgspec
import numpy as np

from grader.checks.metric import Outputs
from grader.checks.reference import REFERENCE, Reference
from grader.checks.sealed_split import SealedSplit
from grader.checks.versions import versions
from grader.course.config import config_error
from grader.course.folder import Split, write_atomically
from grader.errors import UsageError
from grader.runtime.subject import Spec

SPLITS: tuple[Split, Split] = ("quiz", "test")
_BLOCKS = 10


class Tier(msgspec.Struct):
    name: str
    # By half; higher is better.
    score: dict[str, float]
    threshold: dict[str, float]
    # The tier below, when the data cannot tell the two apart or ranks them the other way.
    merged_with: str = ""


class Thresholds(msgspec.Struct):
    tiers: list[Tier]
    # By half and group.
    steps: dict[str, dict[str, float]]


def ladders(reference: Reference, specs: list[Spec], half: Callable[[Split], SealedSplit]) -> dict[str, Thresholds]:
    """By subject. Kept on disk for as long as the data, the course's code and the libraries stay the same."""
    assignment = reference.assignment
    key = hashlib.sha256(msgspec.json.encode(versions(assignment))).hexdigest()[:16]
    path = assignment.data_dir / f"thresholds-{key}.json"
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Thresholds])
    except (FileNotFoundError, msgspec.MsgspecError):
        halves = {split: half(split) for split in SPLITS}
    found = {}
    for spec in specs:
        try:
            found[spec.name] = _ladder(reference, spec, halves)
        except UsageError:
            raise
        except Exception as error:
            cause = f"a reference model cannot be scored on the sealed split ({getattr(error, 'message', error)})"
            remedy = "Correct that model, choose a `data.metric` that suits it, or set `sealed = false`."
            raise config_error(assignment.config_path, f"subjects.{spec.name}", cause, remedy) from None
    for outdated in set(assignment.data_dir.glob("thresholds-*.json")) - {path}:
        outdated.unlink(missing_ok=True)
    write_atomically(path, msgspec.json.encode(found))
    return found


def _ladder(reference: Reference, spec: Spec, halves: dict[Split, SealedSplit]) -> Thresholds:
    config = reference.assignment.config.subjects[spec.name]
    tiers: list[Tier] = []
    below: dict[Split, Outputs] = {}
    for name in config.tiers or [REFERENCE]:
        if spec.kind == "transformer" and not config.tiers:
            outputs = {split: half.outputs_of(reference.subject(spec)) for split, half in halves.items()}
        else:
            # One fit serves both halves. A stand-in would copy what may be millions of rows several times.
            model = reference.model(spec, name)
            X, y = halves["quiz"].X, halves["quiz"].y
            # The reference keeps rule 5. An anchor need not.
            model.fit(*((X.copy(), y.copy()) if config.tiers else (X, y)))
            outputs = {split: half.predictions_of(model) for split, half in halves.items()}
            del model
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
