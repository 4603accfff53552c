"""Compare each threshold's margin with how much its model's score moves from seed to seed."""

from collections.abc import Iterator
from typing import Any

from grader.grading.suite import Suite
from grader.tasks.estimator import EstimatorTask
from grader.verify.finding import Finding

_SEED_SETTINGS = ("random_state", "seed")
_SEEDS = range(1, 5)


def margins(suite: Suite) -> Iterator[Finding]:
    for name, task in suite.tasks.items():
        for tier in task.thresholds.tiers if task.thresholds else ():
            half, scores = suite.sealed_split(suite.split), [tier.score[suite.split]]
            for seed in _SEEDS if isinstance(task, EstimatorTask) else ():
                model = task.model(tier.name)  # type: ignore[attr-defined]
                if not (hasattr(model, "predict") and (settings := _seed_settings(model))):
                    break
                model.set_params(**dict.fromkeys(settings, seed)).fit(half.X, half.y)
                scores.append(half.score(half.predictions_of(model)))
            size = abs(scores[0]) or 1.0
            margin, noise = (scores[0] - tier.threshold[suite.split]) / size, (scores[0] - min(scores)) / size
            problem = ""
            if min(scores) < tier.threshold[suite.split]:
                problem = (
                    "With another seed the same model misses it. Raise the subject's `margin`, or steady the model."
                )
            title = f"the threshold of {name} ({tier.name}) clears seed noise"
            yield Finding(suite.assignment.name, title, problem, f"margin {margin:.2%}, worst seed {noise:.2%} short")


def _seed_settings(model: Any) -> list[str]:
    names = model.get_params() if hasattr(model, "get_params") else ()
    return [name for name in names if name.rpartition("__")[2] in _SEED_SETTINGS]
