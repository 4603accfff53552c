"""What every kind of task provides: its keys, its checks, and its paragraph of the handout."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import msgspec

from grader.checks.calls import CallAgreement
from grader.checks.check import Check
from grader.checks.context import CheckContext
from grader.checks.scoring import Ask, reaches_reference, reaches_tier
from grader.checks.sealed_split import SealedSplit
from grader.checks.thresholds import REFERENCE, Thresholds
from grader.course.config import Category, SubjectConfig, config_error, convert_table
from grader.course.files import Files
from grader.course.folder import Split
from grader.errors import UsageError
from grader.runtime.contract.loading import imports, loads
from grader.runtime.notebook.results import has_value
from grader.runtime.subject import Spec, Subject


class Task(ABC):
    """One subject of an assignment, and how it is marked."""

    # The keys that it takes under [subjects.NAME].
    Config: type[SubjectConfig] = SubjectConfig

    def __init__(self, context: CheckContext, name: str) -> None:
        self.context, self.name = context, name
        config, path = context.assignment.config, context.assignment.config_path
        keys = msgspec.structs.asdict(config.subjects[name]) | config.own_keys.get(name, {})
        self.config = convert_table(keys, self.Config, path, f"subjects.{name}")

    @property
    def definition(self) -> Any:
        return getattr(self.context.reference.module, self.name, None)

    def recognises_reference(self) -> bool:
        """Whether a subject that states no `kind` is of this kind."""
        return False

    @abstractmethod
    def checks(self) -> Iterator[Check]:
        """The checks that the configuration asks for, apart from `prerequisites`."""

    @abstractmethod
    def handout(self) -> str:
        """Markdown that tells students what the checks will do with this subject."""

    @cached_property
    def spec(self) -> Spec:
        return Spec(name=self.name, tolerance=self.config.tolerance)

    @property
    def public_spec(self) -> Spec:
        """The same for a release, so with nothing that is drawn from the secret."""
        return self.spec

    @cached_property
    def thresholds(self) -> Thresholds | None:
        """None unless it is scored on the sealed split."""
        return None

    def sealed_split(self, split: Split) -> SealedSplit:
        return self.context.sealed_split(split, self.name)

    @cached_property
    def calls(self) -> CallAgreement:
        """Compares its results with the reference's, for the `agrees` fixture."""
        return CallAgreement(
            self.context.reference, self.spec, self.config.up_to, watches_arguments=not self.config.examples
        )

    def known_files(self, anchor: str | None) -> Files:
        """What is handed in for it besides code: by that model, with "" by the best one, and with None by nobody."""
        return {}

    def unexercised(self) -> list[str]:
        """What the starter leaves to be written and no check reaches, each with a remedy."""
        return []

    def closing_checks(self) -> list[Check]:
        """Checks that earn no points, and judge what all the others have seen."""
        return []

    def prerequisites(self) -> list[Check]:
        """The checks that all others need, hidden ones included."""
        load = self.check("load", "load", has_value if self.spec.is_result else loads, if_reference_fails="ignore")
        if not self.context.assignment.config.forbidden:
            return [load]
        return [load, self.check("imports", "rules", imports, needs=(load.id,), if_reference_fails="ignore")]

    def check(
        self, label: str, category: Category, run: Callable[[Subject], None], title: str = "", **fields: Any
    ) -> Check:
        """A check of this subject. By default its title is the docstring of `run`."""
        title = title or str(getattr(run, "func", run).__doc__)
        return Check(id=f"{self.name}.{label}", subject=self.name, category=category, title=title, run=run, **fields)

    def sealed_checks(self, ask: Ask) -> Iterator[Check]:
        """One for each tier, if it is scored on the sealed split."""
        if not (found := self.thresholds):
            return
        half = self.sealed_split(self.context.split)
        for tier in found.tiers:
            reaches, rival = (
                (reaches_reference, "the reference") if tier.name == REFERENCE else (reaches_tier, tier.name)
            )
            run = partial(reaches, ask, half, found, tier)
            title = f"Sealed split: {half.metric.label} as good as {rival}"
            yield self.check(tier.label, "rmse", run, title, sees_sealed_rows=True, if_reference_fails="ignore")

    def error(self, key: str, cause: str, remedy: str) -> UsageError:
        """An authoring mistake under one of this subject's keys."""
        return config_error(
            self.context.assignment.config_path, f"subjects.{self.name}.{key}".rstrip("."), cause, remedy
        )
