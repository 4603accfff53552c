"""What all scikit-learn estimators are checked for: the contract, their values, leakage, and a sealed score."""

import inspect
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from sklearn.utils import get_tags

from grader.checks import leakage
from grader.checks.check import Check
from grader.checks.metric import Outputs
from grader.checks.scoring import reaches_reference, reaches_tier
from grader.checks.sealed_split import SealedSplit
from grader.checks.thresholds import REFERENCE, SPLITS, Thresholds, thresholds
from grader.course.config import config_error
from grader.course.folder import Split
from grader.datasets.kinds.kind import Examples
from grader.runtime.cases import Case
from grader.runtime.contract.rules import RULES
from grader.runtime.display import show_call
from grader.runtime.subject import Returns, Spec, Subject
from grader.tasks.task import Task


class EstimatorTask(Task):
    # scikit-learn's word for this kind of estimator, and the mixin that declares it.
    estimator_type: str
    mixin: str
    # Whether its data must have class labels. None if any data will do.
    needs_classes: bool | None = None

    @property
    def methods(self) -> dict[str, Returns]:
        """The methods that take X, with the most informative last."""
        raise NotImplementedError

    def recognises_reference(self) -> bool:
        return (
            hasattr(self.definition, "__sklearn_tags__")
            and get_tags(self.model()).estimator_type == self.estimator_type
        )

    def model(self, tier: str = REFERENCE) -> Any:
        """An unfitted instance of the reference, or of the model behind a tier."""
        return self.definition(**self._args) if tier == REFERENCE else self.context.reference.anchor(self.name, tier)

    @cached_property
    def _args(self) -> dict[str, Any]:
        return self._settings("args", self.config.args)

    def _settings(self, key: str, given: dict[str, Any]) -> dict[str, Any]:
        signature = inspect.signature(self.definition)
        try:
            signature.bind(**self.config.args | given)
        except TypeError as error:
            raise self.error(
                key, f"{self.name}: {error}", f"It takes {signature}; required ones go in `args`."
            ) from None
        # TOML has no tuples.
        tuples = {key for key, parameter in signature.parameters.items() if isinstance(parameter.default, tuple)}
        return {key: tuple(value) if key in tuples else value for key, value in given.items()}

    @cached_property
    def spec(self) -> Spec:
        if not self.context.assignment.config.data:
            raise self.error("", "an estimator needs data", 'Add a [data] table, such as kind = "regression".')
        if self.needs_classes not in (None, self.context.data_kind.has_classes):
            cause, remedy = f"{self.name} is a {self.estimator_type}", "Choose the kind of data that suits it."
            raise config_error(self.context.assignment.config_path, "data.kind", cause, remedy)
        self._require_fitted(self.context.examples.usual[0])
        return self._spec(self.context.examples)

    @property
    def public_spec(self) -> Spec:
        return self._spec(replace(self.context.data_kind.examples(self.context.dataset.train, 0), edges=[]))

    def _spec(self, examples: Examples) -> Spec:
        settings = tuple(self._settings("settings", one) for one in self.config.settings)
        plain = [*examples.usual, *(examples.edges if self.config.match else examples.edges[-1:])]
        # Every setting meets an ordinary example, and another one that differs from setting to setting.
        varied = [
            replace(case, settings=one)
            for number, one in enumerate(settings)
            for case in (plain[number % 2], plain[-2 - number % (len(plain) - 1)])
        ]
        return Spec(
            name=self.name,
            estimator_type=self.estimator_type,
            mixin=self.mixin,
            methods=self.methods,
            args=self._args,
            settings=settings,
            fitted=self._fitted,
            tolerance=self.config.tolerance,
            cases=(*plain, *varied),
        )

    @cached_property
    def _fitted(self) -> dict[str, int | None]:
        """`user_means_[user]` is the attribute `user_means_`, to be read at the ids in the users' column."""
        found, columns = {}, self.context.data_kind.id_columns
        for entry in self.config.fitted:
            name, _, column = entry.rstrip("]").partition("[")
            if column and column not in columns:
                raise self.error("fitted", f"{entry!r} is not understood", "Index by [user] or [item], for ratings.")
            found[name] = columns.get(column)
        return found

    def _require_fitted(self, case: Case) -> None:
        model = self.model()
        try:
            model.fit(case.X.copy(), case.y.copy())
        except Exception as error:
            cause = f"the reference cannot be fitted on an example of {len(case.y)} rows ({error!r})"
            raise self.error("", cause, "Correct it, or check `kind`, `frame` and `min_rows` in [data].") from None
        for attribute in self._fitted:
            if not hasattr(model, attribute):
                raise self.error("fitted", f"the reference has no {attribute} after fit", "Check the spelling.")

    def checks(self) -> Iterator[Check]:
        if not self.config.builtin:
            return
        yield from (self.check(rule.__name__, "contract", rule) for rule in RULES)
        if self.config.match:
            yield from self.value_checks()
        if self.config.match and self.spec.fitted:
            title = "The fitted attributes hold the right values"
            yield self.check("fitted_values", "correctness", self.agreement.fitted_values, title)
        examples = self.context.examples
        forgets = partial(
            leakage.forgets_other_fits, experiments=leakage.leak_experiments(self.spec, examples.for_leaks)
        )
        yield self.check("forgets_other_fits", "leakage", forgets, share=2, fails_on_crash=False)
        ignores = partial(leakage.ignores_data_file, example=examples.for_data_file)
        yield self.check("ignores_data_file", "leakage", ignores, fails_on_crash=False)
        yield from self._sealed_checks()

    def value_checks(self) -> Iterator[Check]:
        kind = self.context.data_kind
        parts = kind.query_parts or {"values": (f"{' and '.join(self.methods)}: the right values", "")}
        for label, (title, hint) in parts.items():
            run = partial(self.agreement.predictions, rows=partial(kind.query_rows, label), hint=hint)
            yield self.check(label, "correctness", run, title, share=2 if kind.query_parts else 3)

    @cached_property
    def thresholds(self) -> Thresholds | None:
        is_scored = self.config.sealed and self.config.builtin
        return thresholds(self.context, self.name, self.tier_predictions) if is_scored else None

    def sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        return half.outputs_of(subject, half.query)

    def tier_predictions(self, tier: str) -> dict[Split, Outputs]:
        # One fit serves both halves. A stand-in would copy what may be millions of rows several times.
        quiz, model = self.context.sealed_split("quiz"), self.model(tier)
        # The reference keeps rule 5, and leaves its arrays alone. An anchor need not.
        model.fit(*((quiz.X, quiz.y) if tier == REFERENCE else (quiz.X.copy(), quiz.y.copy())))
        return {split: self.context.sealed_split(split).predictions_of(model) for split in SPLITS}

    def _sealed_checks(self) -> Iterator[Check]:
        for tier in self.thresholds.tiers if self.thresholds else ():
            assert self.thresholds
            half = self.context.sealed_split(self.context.split)
            reaches, rival = (
                (reaches_reference, "the reference") if tier.name == REFERENCE else (reaches_tier, tier.name)
            )
            run = partial(reaches, self.sealed_predictions, half, self.thresholds.steps[half.split], tier)
            title = f"Sealed split: {half.metric.label} as good as {rival}"
            yield self.check(tier.label, "rmse", run, title, sees_sealed_rows=True, try_on_reference=False)

    def handout(self) -> str:
        fitted = ", ".join(f"`{name}`" for name in self.config.fitted) or "at least one attribute"
        methods = ", ".join(f"`{name}`" for name in ("fit", *self.methods))
        built = f"a {self.estimator_type}, built as `{show_call(self.name, kwargs=self._args)}`"
        return f"`{self.name}` is {built}. We call {methods}. After `fit` it has {fitted}."
