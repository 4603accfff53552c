"""Put an assignment's thresholds into words."""

from grader.checks.sealed_split import ALL, rounded
from grader.checks.thresholds import REFERENCE
from grader.course.folder import Assignment
from grader.grading.suite import Suite


def describe(assignment: Assignment) -> list[str]:
    return threshold_lines(Suite(assignment, "quiz"))


def threshold_lines(suite: Suite) -> list[str]:
    """On the quiz half, and rounded, so that students may read them too."""
    lines = []
    for name, thresholds in suite.thresholds.items():
        metric, step = suite.sealed_split("quiz").metric, thresholds.steps["quiz"].get(ALL)
        for tier in thresholds.tiers:
            line = f"{name}: {'the reference' if tier.name == REFERENCE else f'tier {tier.name}'}"
            if step is None:
                line += f" sets the threshold. There are too few sealed rows to show its {metric.label}."
            else:
                score, needed = (rounded(metric.as_reported(of["quiz"]), step) for of in (tier.score, tier.threshold))
                line += f" has quiz {metric.label} {score:g}; it takes {needed:g} or"
                line += f" {'less' if metric.lower_is_better else 'more'} (both rounded to {step:g})."
            if tier.merged_with:
                line += f" Merged with {tier.merged_with}: on this data it is not clearly the better of the two."
            lines.append(line)
    return lines
