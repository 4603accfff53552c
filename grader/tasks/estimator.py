"""What all scikit-learn estimators are checked for: the contract, their values, leakage, and a sealed score.

This is also the task for an estimator that declares no kind, as scikit-learn's own KernelDensity does not.
"""

import inspect
import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import Any

from sklearn.utils import get_tags

from grader.checks import leakage
from grader.checks.check import Check, is_leakage
from grader.checks.context import CheckContext
from grader.checks.sealed_split import SealedSplit
from grader.checks.shells import estimator_does_something
from grader.checks.thresholds import REFERENCE, SPLITS, Thresholds, thresholds, with_seed
from grader.course.config import config_error
from grader.course.folder import Split
from grader.datasets.kinds.awkward import AWKWARD
from grader.datasets.kinds.kind import Examples
from grader.datasets.metric import Outputs
from grader.runtime.contract.first_pass import count_distinct_fits, essential_fits
from grader.runtime.contract.fitting import FITS_IF_RIGHT
from grader.runtime.contract.rules import RULES
from grader.runtime.subject import Method, Spec, Subject
from grader.tasks import hyperparameters
from grader.tasks.example_set import ExampleSet
from grader.tasks.interface import complete_interface, constructor_arguments, fitted_attributes
from grader.tasks.methods import options, uncalled_methods
from grader.tasks.task import Task

# A shell keeps the points of these two rules, which is always less than a fifth under the default weights.
_KEPT_BY_A_SHELL = ("fit_returns_self", "declares_kind")


class EstimatorTask(Task):
    # scikit-learn's word for this kind of estimator, and the mixin that declares it.
    estimator_type = mixin = ""
    # The methods that a student's class must have if the reference does. The starter may add others.
    standard_methods: tuple[str, ...] = ("predict", "transform", "score_samples")
    # Those of them that are called in a way of this kind's own.
    own_methods: tuple[tuple[str, Method], ...] = ()
    # How many fits the checks that only this kind has take.
    own_fits = 0
    # Whether its data must have class labels. None if any data will do.
    needs_classes: bool | None = None
    # The awkward examples that do not suit this kind.
    unsuitable: tuple[str, ...] = ("integer targets",)

    def recognises_reference(self) -> bool:
        if not self.estimator_type:
            return inspect.isclass(self.definition)
        return (
            hasattr(self.definition, "__sklearn_tags__")
            and get_tags(self.model()).estimator_type == self.estimator_type
        )

    def model(self, tier: str = REFERENCE) -> Any:
        """An unfitted instance of the reference, or of the model behind a tier."""
        if tier != REFERENCE:
            return self.context.reference.anchor(self.name, tier)
        return self.definition(**deepcopy(self._args))

    @cached_property
    def _args(self) -> dict[str, Any]:
        """An `estimator` that the reference requires and the configuration leaves out gets a simple one."""
        parameters = inspect.signature(self.definition).parameters.items()
        needed = [
            name for name, p in parameters if p.default is p.empty and hyperparameters.TAKES_ESTIMATOR.fullmatch(name)
        ]
        has_classes = bool(self.context.assignment.config.data) and self.context.data_kind.has_classes
        supplied = {name: hyperparameters.estimators_to_give(has_classes)[0] for name in needed}
        return supplied | constructor_arguments(self, "args", self.config.args, supplied)

    @cached_property
    def spec(self) -> Spec:
        if not self.config.builtin:
            return Spec(name=self.name, is_class=True, args=self._args, tolerance=self.config.tolerance)
        return self.examples.spec

    @property
    def public_spec(self) -> Spec:
        return self._example_set(replace(self.candidates(None), edges=[])).spec if self.config.builtin else self.spec

    @cached_property
    def examples(self) -> ExampleSet:
        if not hasattr(self.definition, "fit"):
            raise self.error(
                "", f"{self.name} has no fit method", "Set `builtin = false`, and write hidden checks for it."
            )
        if not self.context.assignment.config.data:
            raise self.error("", "an estimator needs data", 'Add a [data] table, such as kind = "regression".')
        if self.needs_classes not in (None, self.context.data_kind.has_classes):
            cause, remedy = f"{self.name} is a {self.estimator_type}", "Choose the kind of data that suits it."
            raise config_error(self.context.assignment.config_path, "data.kind", cause, remedy)
        if unknown := set(self.config.avoid) - AWKWARD.keys():
            raise self.error("avoid", f"unknown value {min(unknown)!r}", f"Use some of: {', '.join(AWKWARD)}.")
        return self._example_set(self.candidates(self.context))

    def candidates(self, context: CheckContext | None) -> Examples:
        """The examples to choose from for that context's half, or with None for the release."""
        return context.examples if context else self.context.public_examples

    def _example_set(self, examples: Examples) -> ExampleSet:
        kind = self.context.data_kind
        stated = hyperparameters.stated_hyperparameters(self.context.reference, self.definition, self.config)
        spec = Spec(
            name=self.name,
            is_class=True,
            args=self._args,
            tolerance=self.config.tolerance,
            estimator_type=self.estimator_type,
            mixin=self.mixin,
            methods=dict(self.own_methods),
            sparse=kind.data.sparse,
            defaults={
                name: p.default
                for name, p in stated.items()
                if name not in self._args and hyperparameters.is_plain(p.default)
            },
            defaults_are_free=not self.config.match,
            fitted=fitted_attributes(self),
            size_hint=kind.size_hint,
            fit_limit=0 if self.config.match else FITS_IF_RIGHT - self.config.sealed - self.own_fits,
        )
        spec, first = complete_interface(self, spec, self.model(), self.standard_methods, examples.usual)
        avoided = {*self.config.avoid, *self.unsuitable, *([] if spec.supervised else ["other labels"])}
        avoided |= set() if spec.methods.keys() & {"predict_proba", "score_samples"} else {"far rows", "huge values"}
        avoided |= set() if "overflow" in self.context.reference.handout.lower() else {"huge values"}
        return ExampleSet(self, spec, first, examples, avoided)

    def checks(self) -> Iterator[Check]:
        if not self.config.builtin:
            return
        # Students are not held to a rule that the reference breaks. `verify` reports it.
        yield from (self.check(name, "contract", RULES[name], if_reference_fails="pass") for name in self.spec.rules)
        if self.config.match:
            yield from self.value_checks()
        yield from (replace(check, fails_on_crash=False, forfeits=is_leakage) for check in self.leak_checks())
        yield from self.sealed_checks(self.sealed_predictions)

    def value_checks(self) -> Iterator[Check]:
        spec, kind, agreement = self.spec, self.context.data_kind, self.examples.agreement
        fitter = spec.cases[0].fitter
        main = (
            [name for name in self.standard_methods[:2] if name in spec.row_methods] or spec.row_methods[:1] or [fitter]
        )
        needs: tuple[str, ...] = ()
        for label, (title, hint) in kind.query_parts.items() if spec.row_methods else ():
            run = partial(agreement.methods, main, rows=lru_cache(128)(partial(kind.query_rows, label)), hint=hint)
            # A later part builds on the first, so its hint would mislead while the first is wrong.
            yield (check := self.check(label, "correctness", run, title, share=2, needs=needs))
            needs = needs or (check.id,)
        if not needs:
            yield self.check(
                "values",
                "correctness",
                partial(agreement.methods, main),
                f"{' and '.join(main)}: the right values",
                share=3,
            )
        for name in (name for name in spec.methods if name not in main):
            label = name.replace("(", "_").partition("=")[0]
            yield self.check(label, "correctness", partial(agreement.methods, [name]), f"{name}: the right values")
        for name in (name for name in spec.fitters if name != fitter):
            yield self.check(
                name, "correctness", partial(agreement.methods, [name, *main]), f"{name}: the right values"
            )
        if spec.fitted:
            yield self.check("fitted_values", "correctness", agreement.fitted_values)

    def leak_checks(self) -> Iterator[Check]:
        yield self.check("forgets_other_fits", "leakage", leakage.forgets_other_fits, share=2)
        yield self.check("ignores_data_file", "leakage", leakage.ignores_data_file)

    def closing_checks(self) -> list[Check]:
        if not self.config.builtin:
            return []
        kept = [f"{self.name}.{label}" for label in _KEPT_BY_A_SHELL]
        kept += [f"{self.name}.tier_{name}" for name in self.config.tiers]
        may_be_constant = bool(self.thresholds and self.config.tiers and self.thresholds.has_constant_tier)
        run = partial(estimator_does_something, self.examples.agreement, may_be_constant)
        return [
            self.check(
                "does_something",
                "correctness",
                run,
                if_reference_fails="ignore",
                forfeits=lambda other: other.id not in kept,
            )
        ]

    def can_be_scored(self) -> bool:
        """Whether it has a score on the sealed split."""
        return self.needs_classes is not None

    @cached_property
    def thresholds(self) -> Thresholds | None:
        if self.config.sealed and self.config.builtin and self.can_be_scored():
            return thresholds(self.context.assignment, self.name, self.sealed_split, self.tier_predictions)
        if self.config.tiers and self.config.sealed and self.config.builtin:
            raise self.error(
                "tiers", f"{self.name} has no score on the sealed split", "Remove them, and write a hidden check."
            )
        return None

    def sealed_predictions(self, subject: Subject, half: SealedSplit) -> Outputs:
        method = next((name for name in half.metric.methods if name in self.spec.methods), half.metric.methods[0])
        return {method: half.checked(method, half.answer_of(subject, method, half.query), len(half))}

    def model_predictions(self, model: Any, half: SealedSplit) -> Outputs:
        return half.predictions_of(model)

    def tier_predictions(self, tier: str, seed: int | None) -> dict[Split, Outputs]:
        # One fit serves both halves. A stand-in would copy what may be millions of rows several times.
        quiz, model = self.sealed_split("quiz"), self.model(tier)
        if not with_seed(model, seed):
            return {}
        training = (quiz.X, quiz.y)[: 1 + (self.spec.supervised or tier != REFERENCE)]
        # The reference is expected to leave its arrays alone. An anchor need not.
        model.fit(*(training if tier == REFERENCE and not self.config.skip_rules else deepcopy(training)))
        return {split: self.model_predictions(model, self.sealed_split(split)) for split in SPLITS}

    def unexercised(self) -> list[str]:
        if not self.config.builtin:
            return []
        reference = self.context.reference
        called = {"fit", "get_params", "set_params", *self.spec.methods, *self.spec.fitters}
        found = uncalled_methods(reference, self.name, self.definition, called)
        # An option that the reference's own code passes is exercised through its caller.
        for name, option in options(reference, self.definition, self.spec.methods) if self.config.match else ():
            is_passed = re.search(rf"\.{name}\([^)]*,", reference.source)
            if not is_passed and not any(one.startswith(f"{name}({option.name}=") for one in self.spec.methods):
                found.append(f"No check passes `{option.name}` to {self.name}.{name}. Write a hidden check that does.")
        for name in self.examples.unvaried:
            found.append(f"No check tries another value of `{name}` for {self.name}. Give one under `settings`.")
        return found

    def _keeps_fit_limit(self, halves: Iterable[ExampleSet]) -> bool:
        """Many settings or awkward examples, hidden checks and some kinds' own experiments take more fits."""
        specs = [half.spec for half in halves]
        fit_in = all(count_distinct_fits(spec.cases) + essential_fits(spec) <= spec.fit_limit for spec in specs)
        is_hidden = bool(re.search(rf"\b{self.name}\b", self.context.reference.hidden_source))
        return fit_in and not is_hidden and not any("own_target" in check.id for check in self.checks())

    def handout(self) -> str:
        if not self.config.builtin:
            return ""
        spec, count = self.spec, len(self.context.dataset.train)
        fit = "fit(X, y)" if spec.supervised else "fit(X, y=None)" if spec.accepts_y else "fit(X)"
        methods = ", ".join(f"`{name}`" for name in (fit, *spec.methods, *spec.fitters))
        # The final run has examples of its own, and the handout must cover those too.
        both = self.examples, self._example_set(self.candidates(CheckContext(self.context.assignment, "test")))
        tried = dict.fromkeys(f"`{hyperparameters.spelled(one)}`" for half in both for one in half.spec.settings)
        are_several = len({name for one in spec.settings for name in one}) > 1
        awkward = {edge.name for half in both for edge in half.edges}
        data = self.context.data_kind.data
        sentences = [
            f"We build `{self.name}({hyperparameters.spelled(spec.defaults | spec.args)})`, and call {methods}.",
            "You may choose other defaults." * bool(spec.defaults and spec.defaults_are_free),
            f"We also try {', '.join(tried)}{', alone and together' * are_several}." * bool(tried),
            "After `fit` it has "
            + (", ".join(f"`{name}`" for name in self.config.fitted) or "at least one fitted attribute")
            + ".",
            f"`partial_fit` gets the two halves of the rows in turn{', with `classes`' * bool(self.needs_classes)}."
            * ("partial_fit" in spec.fitters),
            "`predict` may return shape `(n,)` or `(n, 1)`." * spec.allows_column,
            "It is fitted without `y`." * (not spec.supervised),
            f"`X` is a {'SciPy `csr_matrix`' if spec.sparse else 'DataFrame' if data.frame else 'NumPy array'}.",
            f"`fit` gets {data.min_rows:,} to {count:,} rows.",
            f"A right model is fitted at most {FITS_IF_RIGHT} times, and a faulty one more often."
            * self._keeps_fit_limit(both),
            "Ratings may be on any scale, and ids may have gaps." * bool(self.context.data_kind.id_columns),
            *(AWKWARD[name].promise for name in AWKWARD if name in awkward),
            {
                "sign": "Each component may have either sign, the same everywhere.",
                "relabelling": "Clusters or components may be numbered in any order, the same everywhere.",
            }.get(self.config.up_to or "", ""),
        ]
        return " ".join(filter(None, sentences))
