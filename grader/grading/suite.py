"""All the checks of one assignment, with their points. They are the same for every submission."""

import inspect
import re
from collections import Counter, defaultdict
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from importlib.util import find_spec

import numpy as np

from grader.checks.check import Check
from grader.checks.context import CheckContext
from grader.checks.pytest_runner import HiddenChecks
from grader.checks.thresholds import Thresholds
from grader.course.config import config_error
from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.runtime.cases import other_features, other_labels
from grader.runtime.notebook.tables import Tables
from grader.tasks import make_task
from grader.tasks.task import Task

_MAX_SWAPPED_ROWS = 200_000


class Suite(CheckContext):
    def __init__(self, assignment: Assignment, split: Split, salt: str = "") -> None:
        for library in assignment.config.libraries:
            if not find_spec(library.partition(".")[0]):
                remedy = "Install it beside the grader, or correct its name."
                raise config_error(assignment.config_path, "libraries", f"{library} is not installed", remedy)
        super().__init__(assignment, split, salt)
        with self.reference.running():
            self.tasks = {name: make_task(self, name) for name in assignment.config.subjects}
            self.specs = {name: task.spec for name, task in self.tasks.items()}

    @property
    def thresholds(self) -> dict[str, Thresholds]:
        with self.reference.running():
            return {name: task.thresholds for name, task in self.tasks.items() if task.thresholds}

    def unexercised(self) -> list[str]:
        """What the starter leaves to be written and no check reaches, each with a remedy."""
        reference, config = self.reference, self.assignment.config
        sources = reference.source + reference.hidden_source
        if notebook := self.assignment.notebook:
            # Staff read an answer's code, and hidden tests call what they name.
            sources += "\n".join(cell.text for cell in notebook.having("test", "answer"))
        has_definitions = not all(spec.is_result for spec in self.specs.values())
        names = vars(reference.module) if has_definitions else {}
        found = [
            f"No check calls {name}. Make it a subject, or name it under [by_hand]."
            for name, value in names.items()
            if inspect.isfunction(value)
            and name not in (*config.subjects, *config.by_hand)
            and reference.is_left_to_write(value)
            and len(re.findall(rf"\b{name}\b", sources)) == 1
        ]
        found += [
            f"{name} is marked by hand, but the starter would hold its solution. Put solution markers in it."
            for name in config.by_hand
            if inspect.isfunction(value := names.get(name)) and not reference.is_left_to_write(value)
        ]
        with reference.running():
            return found + [problem for task in self.tasks.values() for problem in task.unexercised()]

    def swapped_tables(self) -> Tables:
        """Files of the same form as the released ones, in which every id and target has changed."""
        assert self.tables
        swapped, target, columns = self.tables, self.dataset.target, self.dataset.train.X.columns
        for file, frame in self.tables.frames.items():
            head = frame.iloc[:_MAX_SWAPPED_ROWS].copy()
            head[columns] = other_features(head[columns])
            head[target] = other_labels(
                np.asarray(head[target], self.dataset.train.y.dtype), self.data_kind.has_classes
            )
            swapped = swapped.with_frame(file, head)
        return swapped

    @cached_property
    def checks(self) -> list[Check]:
        """By subject, in the order in which they are reported."""
        with self.reference.running():
            return self._all_checks()

    def _all_checks(self) -> list[Check]:
        custom = HiddenChecks(
            self, {name: task.calls for name, task in self.tasks.items() if not task.spec.file}
        ).collect()
        checks = []
        for name, task in self.tasks.items():
            first, own = task.prerequisites(), [*self._with_points(task), *(c for c in custom if c.subject == name)]
            if not any(check.points for check in own):
                remedy = "Give it `points` (a function also needs `examples`), or write a hidden check for it."
                raise task.error("", "it earns no points", remedy)
            own += task.closing_checks()
            checks += [*first, *(replace(check, needs=(*(c.id for c in first), *check.needs)) for check in own)]
        if repeated := [name for name, count in Counter(check.id for check in checks).items() if count > 1]:
            raise UsageError(f"Two checks have the id {repeated[0]}. Rename the one in {self.assignment.solution_dir}.")
        return checks

    def _with_points(self, task: Task) -> list[Check]:
        checks, totals = list(task.checks()), defaultdict[str, float](float)
        for check in checks:
            totals[check.category] += check.share
        weights = [getattr(self.assignment.config.weights, c.category) * c.share / totals[c.category] for c in checks]
        if task.config.points and not any(weights):
            remedy = "Give a function `examples`, or leave its points to hidden checks."
            raise task.error("points", "no check can earn them", remedy)
        parts = apportion(task.config.points, weights)
        return [replace(check, points=part) for check, part in zip(checks, parts, strict=True)]


def apportion(points: float, weights: list[float]) -> list[float]:
    """Share out points in whole hundredths, by largest remainder, so that the parts add up exactly."""
    # Fractions, because with floats a tie would fall differently from one version of Python to the next.
    shares = [Fraction(weight).limit_denominator(10**6) for weight in weights]
    exact = [round(points * 100) * share / (sum(shares) or 1) for share in shares]
    parts = [int(amount) for amount in exact]
    by_remainder = sorted(range(len(parts)), key=lambda index: (not weights[index], parts[index] - exact[index]))
    for index in by_remainder[: round(sum(exact)) - sum(parts)]:
        parts[index] += 1
    return [part / 100 for part in parts]
