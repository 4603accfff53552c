"""Everything that is the same for all submissions to one assignment: examples, answers, checks and points."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache, cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from grader.checks import leakage
from grader.checks.agreement import Agreement
from grader.checks.check import Check
from grader.checks.examples import choose_examples, features
from grader.checks.pytest_runner import HiddenChecks
from grader.checks.reference import REFERENCE, Reference
from grader.checks.scoring import Sealed, reaches_tier
from grader.checks.sealed_split import SealedSplit
from grader.checks.thresholds import Thresholds, ladders
from grader.course.config import Category, config_error
from grader.course.folder import Assignment, Split
from grader.datasets import store
from grader.datasets.dataset import Dataset, Rows
from grader.errors import UsageError
from grader.runtime.cases import other_features, other_labels
from grader.runtime.contract import rules
from grader.runtime.contract.loading import loads
from grader.runtime.subject import Spec, Subject

_MAX_SWAPPED_ROWS = 200_000


class Suite:
    """`salt` gives another set of examples from the same secret, to see whether marks depend on them."""

    def __init__(self, assignment: Assignment, split: Split, salt: str = "") -> None:
        self.assignment, self.split, self._salt = assignment, split, salt
        config = assignment.config
        for library in config.libraries:
            if not find_spec(library.partition(".")[0]):
                remedy = "Install it beside the grader, or correct its name."
                raise config_error(assignment.config_path, "libraries", f"{library} is not installed", remedy)
        self.reference = Reference(assignment)
        self.half = cache(lambda half: SealedSplit(assignment, self.dataset, half))
        self.examples = choose_examples(config.data, self.dataset.train, self.seed("")) if config.data else None
        self.specs = {name: self.reference.spec(name, self.examples) for name in config.subjects}
        self.agreements = {name: Agreement(self.reference, spec) for name, spec in self.specs.items()}

    def seed(self, purpose: str) -> int:
        return self.assignment.course.seed("examples", self.assignment.name, self.split, self._salt, purpose)

    @cached_property
    def dataset(self) -> Dataset:
        return store.load(self.assignment)

    @property
    def training_rows(self) -> tuple[Any, Any]:
        return features(store.data_settings(self.assignment), self.dataset.train), self.dataset.train.y

    @cached_property
    def sealed(self) -> Sealed:
        return Sealed(self.half(self.split))

    @cached_property
    def ladders(self) -> dict[str, Thresholds]:
        subjects = self.assignment.config.subjects
        scored = [
            self.specs[name] for name, s in subjects.items() if self.specs[name].methods and s.sealed and s.builtin
        ]
        return ladders(self.reference, scored, self.half) if scored else {}

    def training_files(self) -> tuple[bytes, bytes]:
        """The released file, and one of the same form in which every id and target has changed."""
        head = self.dataset.train.take(slice(_MAX_SWAPPED_ROWS))
        swapped = replace(self.dataset, train=Rows(other_features(head.X), other_labels(head.y)))
        return store.train_csv(self.dataset), store.train_csv(swapped)

    @cached_property
    def checks(self) -> list[Check]:
        """By subject, in the order in which they are reported."""
        custom = HiddenChecks(self).collect()
        checks = []
        for spec in self.specs.values():
            own = [*self._configured(spec), *(check for check in custom if check.subject == spec.name)]
            if not any(check.points for check in own):
                remedy = "Give it `points` (a function also needs `examples`), or write a hidden check for it."
                raise config_error(self.assignment.config_path, f"subjects.{spec.name}", "it earns no points", remedy)
            checks += own
        if repeated := [name for name, count in Counter(check.id for check in checks).items() if count > 1]:
            raise UsageError(f"Two checks have the id {repeated[0]}. Rename the one in {self.assignment.solution_dir}.")
        return checks

    def _configured(self, spec: Spec) -> list[Check]:
        config, agreement = self.assignment.config.subjects[spec.name], self.agreements[spec.name]
        # Each check, with its share of its category's points.
        shares: list[tuple[Check, float]] = []

        def add(
            label: str, category: Category, run: Callable[[Subject], None], title: str = "", share: float = 1
        ) -> None:
            title = title or str(getattr(run, "func", run).__doc__)
            shares.append(
                (Check(id=f"{spec.name}.{label}", subject=spec.name, category=category, title=title, run=run), share)
            )

        add("load", "load", loads)
        if self.assignment.config.forbidden:
            add("imports", "rules", lambda _: None, "It uses no forbidden import")  # Judged from the loader's reading.
        if spec.kind == "function" or not config.builtin:
            if config.examples:
                add(
                    "values",
                    "correctness",
                    partial(_on_examples, agreement, config.examples),
                    "It gives the right values",
                )
            return self._with_points(spec.name, shares)
        for rule in rules.RULES:
            add(rule.__name__, "contract", rule)
        if config.match and store.data_settings(self.assignment).kind == "ratings":
            for rows, title in (("seen", "known users and items"), ("unseen", "new users and items")):
                add(
                    f"{rows}_ids",
                    "correctness",
                    partial(agreement.predictions, rows=rows),
                    f"Right values for {title}",
                    2,
                )
        elif config.match:
            add("values", "correctness", agreement.predictions, f"{' and '.join(spec.methods)}: the right values", 3)
        if config.match and spec.kind == "transformer":
            add("fit_transform", "correctness", agreement.fit_transform)
        if config.match and spec.fitted:
            add("fitted_values", "correctness", agreement.fitted_values, "The fitted attributes hold the right values")
        assert self.examples
        told = leakage.stories(spec, self.examples.leak_probes)
        add("forgets_other_fits", "leakage", partial(leakage.forgets_other_fits, told=told), share=2)
        add("ignores_data_file", "leakage", partial(leakage.ignores_data_file, probe=self.examples.file_probe))
        if ladder := self.ladders.get(spec.name):
            half = self.half(self.split)
            for tier in ladder.tiers:
                label, rival = (
                    ("sealed", "the reference") if tier.name == REFERENCE else (f"tier_{tier.name}", tier.name)
                )
                title = f"Sealed split: {half.metric.label} as good as {rival}"
                add(label, "rmse", partial(reaches_tier, half, ladder, tier), title)
        return self._with_points(spec.name, shares)

    def _with_points(self, name: str, shares: list[tuple[Check, float]]) -> list[Check]:
        config = self.assignment.config
        totals: Counter[str] = Counter()
        for check, share in shares:
            totals[check.category] += share  # type: ignore[assignment]
        weights = [
            getattr(config.weights, check.category, 0) * share / totals[check.category] for check, share in shares
        ]
        points = config.subjects[name].points
        if points and not any(weights):
            remedy = "Give a function `examples`, or leave its points to hidden checks."
            raise config_error(self.assignment.config_path, f"subjects.{name}.points", "no check can earn them", remedy)
        return [
            replace(check, points=part) for (check, _), part in zip(shares, apportion(points, weights), strict=True)
        ]


def _on_examples(agreement: Agreement, examples: list[list[Any]], subject: Subject) -> None:
    for args in examples:
        agreement.returns(subject, *(np.array(arg) if isinstance(arg, list) else arg for arg in args))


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
