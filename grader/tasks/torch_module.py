"""A torch.nn.Module, whose results and gradients must equal the reference's once it has the same weights."""

import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np

from grader.checks.check import Check
from grader.checks.module_agreement import ModuleAgreement
from grader.checks.module_inputs import Arguments, as_argument
from grader.checks.module_trials import ModuleSetup
from grader.checks.reference import diagnose
from grader.checks.shells import module_does_something
from grader.course.config import config_error
from grader.runtime.contract.construction import mend_constructor
from grader.runtime.contract.modules import module_rules, shapes_of
from grader.runtime.display import show_call
from grader.runtime.faults import CannotJudge, Crash, Mistake
from grader.runtime.pytorch import module_operations as operations
from grader.runtime.pytorch.library import is_module_class
from grader.runtime.subject import Spec, Subject
from grader.tasks.hyperparameters import is_plain, other_values, spelled, stated_hyperparameters
from grader.tasks.interface import constructor_arguments
from grader.tasks.methods import uncalled_methods
from grader.tasks.task import Task

# These change where a module runs or how it starts, not what it computes from given weights.
_WITHOUT_EFFECT = re.compile(r"verbose|device|dtype|seed|random_state")
# While one of these rules is broken, no copy of the weights can give the right values.
_NEEDED_FOR_VALUES = {
    "registers_weights": "we cannot copy weights into layers that it does not list",
    "eval_mode": "its result changes from call to call",
}


class TorchModuleTask(Task):
    def recognises_reference(self) -> bool:
        return is_module_class(self.definition)

    @cached_property
    def _stated(self) -> dict[str, inspect.Parameter]:
        return stated_hyperparameters(self.context.reference, self.definition, self.config)

    @cached_property
    def _bare_spec(self) -> Spec:
        if not self.context.reference.torch:
            path, cause = self.context.assignment.config_path, f"{self.name} is a torch module"
            raise config_error(path, "libraries", cause, 'Write `libraries = ["torch"]` above the first table.')
        if not is_module_class(self.definition):
            raise self.error("kind", f"{self.name} is no torch.nn.Module", "Remove `kind`, or correct the reference.")
        return Spec(
            name=self.name,
            is_class=True,
            args=constructor_arguments(self, "args", self.config.args, {}),
            tolerance=self.config.tolerance,
            defaults={name: p.default for name, p in self._stated.items() if is_plain(p.default)},
            defaults_are_free=not self.config.match,
            argument_order=tuple(self._stated),
        )

    @cached_property
    def _examples(self) -> list[Arguments]:
        if not self.config.examples:
            remedy = "Give lists of arguments for `forward`, or set `builtin = false` and write hidden checks."
            raise self.error("examples", "a torch module needs them", remedy)
        given = self.context.reference.evaluate(self.config.examples, f"subjects.{self.name}.examples")
        try:
            examples = [tuple(map(as_argument, one)) for one in given]
        except ValueError:
            remedy = "Give each argument as a number, or as lists of numbers whose rows are equally long."
            raise self.error("examples", "an argument cannot be made a tensor", remedy) from None
        setup = ModuleSetup(self.context.reference, self._bare_spec, {}, examples)
        for args in examples:
            call = show_call("forward", operations.as_tensors(args))
            try:
                shapes = shapes_of(setup.ask(operations.outputs, {}, args))
            except Crash as crash:
                remedy = "Each example is a list of arguments. Write 1.0, and not 1, where a float is meant."
                raise self.error("examples", f"{call} raised {crash.error.text}", remedy) from None
            if None in shapes.values():
                raise self.error("examples", f"{call} returns more than tensors", "Check it in a hidden check.")
        return examples

    def _setup(self, settings: dict[str, Any], seed: int) -> ModuleSetup:
        return ModuleSetup(self.context.reference, self._bare_spec, settings, self._examples).draw(seed)

    @cached_property
    def _settings(self) -> list[dict[str, Any]]:
        """The author's, and a second value for each argument that those leave alone. The handout lists them."""
        found = [constructor_arguments(self, "settings", one, self._bare_spec.args) for one in self.config.settings]
        for one in found:
            if not self._setup(one, 0).forwards:
                raise self.error("settings", f"the reference fails on the examples with {one}", "Correct that.")
        usual = self._bare_spec.defaults | self._bare_spec.args
        for name in self._stated:
            if name in usual and not _WITHOUT_EFFECT.fullmatch(name) and not any(name in one for one in found):
                others = ({name: other} for other in self._other_values(name, usual))
                found += filter(None, [next((one for one in others if self._setup(one, 0).forwards), None)])
        return found

    def _other_values(self, name: str, usual: dict[str, Any]) -> Iterator[Any]:
        """A size grows, so that the examples' ids stay valid. It becomes unlike the others, so that swaps show."""
        if type(value := usual[name]) is int:
            yield from (next(n for n in count(value + 1) if repr(n) not in map(repr, usual.values())), 2 * value)
        elif value is not None:
            if isinstance(value, (list, tuple)) and value and type(value[-1]) is int:
                yield type(value)([*value, value[-1] + 1])
            yield from other_values(self.context.reference, name, value, 0, False)

    @cached_property
    def _setups(self) -> list[ModuleSetup]:
        """The usual one comes first."""
        usual, *others = (self._setup(one, self.context.seed(f"{self.name} {one}")) for one in ({}, *self._settings))
        if False not in usual.modes:
            cause = "with random weights, the reference's results or gradients are not finite, or hang on rounding"
            raise self.error("examples", cause, "Correct the reference, use smaller numbers, or raise `tolerance`.")
        return [usual, *(setup for setup in others if setup.forwards and setup.trials)]

    def _spec_with(self, setup: ModuleSetup) -> Spec:
        is_steady = not any(trial.uses_chance for trial in self._setups[0].trials if not trial.is_training)
        forwards, settings = tuple(setup.forwards), tuple(self._settings)
        return replace(self._bare_spec, forwards=forwards, settings=settings, is_steady=is_steady)

    @cached_property
    def spec(self) -> Spec:
        return self._spec_with(self._setups[0]) if self.config.builtin else self._bare_spec

    @property
    def public_spec(self) -> Spec:
        return self._spec_with(self._setup({}, 0)) if self.config.builtin else self.spec

    def checks(self) -> Iterator[Check]:
        if not self.config.builtin:
            return
        rules = {rule.__name__: rule for rule in module_rules(self.spec)}
        for label, rule in rules.items():
            yield self.check(label, "contract", self._diagnosing(rule), str(rule.__doc__), if_reference_fails="pass")
        if not self.config.match:
            return
        usual, *others = self._setups
        # While two sizes are equal, swapped ids look just like tables with swapped names.
        sizes = {name: size for name, size in (self.spec.defaults | self.spec.args).items() if type(size) is int}
        tied = [name for name, size in sizes.items() if list(sizes.values()).count(size) > 1]
        untied = [setup for setup in others if not setup.settings.keys().isdisjoint(tied)]
        right_values = partial(_right_values, [rules[one] for one in _NEEDED_FOR_VALUES if one in rules], usual, untied)
        title = "With our weights, it gives the right values"
        yield (values := self.check("values", "correctness", self._diagnosing(right_values), title, share=3))

        def later(label: str, title: str, require: Callable[[ModuleAgreement], None], share: float = 1) -> Check:
            def run(subject: Subject) -> None:
                if not (agreement := ModuleAgreement.of(subject, usual)).passes(ModuleAgreement.require_values):
                    right_values(subject)  # Whatever blocked that check blocks this one.
                require(agreement)

            return self.check(label, "correctness", self._diagnosing(run), title, share=share, needs=(values.id,))

        if any(trial.wanted.gradients for trial in usual.trials):
            yield later("gradients", "Its gradients are right", ModuleAgreement.require_gradients, 2)
        if True in usual.modes:
            yield later("training_mode", "It is right in training mode", ModuleAgreement.require_training_mode)
        if others:
            yield later("other_settings", "It is right with other arguments", lambda one: one.require_with(others))

    def _diagnosing(self, run: Callable[[Subject], None]) -> Callable[[Subject], None]:
        """A known-wrong variant that fails the check in the same way lends its hint."""

        def fault_of(subject: Subject) -> str:
            try:
                run(subject)
            except Mistake as mistake:
                return _without_names(mistake)
            except CannotJudge:
                pass
            return ""

        def diagnosed(subject: Subject) -> None:
            try:
                run(subject)
            except Mistake as mistake:
                fault = _without_names(mistake)
                mistake.hint = diagnose(self._known_mistakes, lambda one: fault_of(one) == fault) or mistake.hint
                raise

        return diagnosed

    @cached_property
    def _known_mistakes(self) -> list[tuple[Subject, str]]:
        known = self.context.reference.known_mistakes(self.spec)
        for variant, _ in known:
            mend_constructor(variant)
        return known

    def closing_checks(self) -> list[Check]:
        if not self.config.builtin:
            return []
        run, title = partial(module_does_something, self._setups[0]), str(module_does_something.__doc__)
        fields = {"if_reference_fails": "ignore", "forfeits": lambda _: True}
        return [self.check("does_something", "correctness", run, title, **fields)]

    def unexercised(self) -> list[str]:
        if not self.config.builtin:
            return []
        reference, usual = self.context.reference, self.spec.defaults | self.spec.args
        return uncalled_methods(reference, self.name, self.definition, {"forward"}) + [
            f"No check tries another value of `{name}` for {self.name}. Give one under `settings`."
            for name in self._stated
            if not isinstance(usual.get(name, ""), (str, int))
            and not any(name in one for one in self._settings)
            and not _WITHOUT_EFFECT.fullmatch(name)
            and not re.search(rf"\b{name}\b", reference.hidden_source)
        ]

    def handout(self) -> str:
        if not self.config.builtin:
            return ""
        spec, example = self.spec, self._examples[0]
        given = spec.defaults | spec.args
        usual = {name: given[name] for name in spec.argument_order if name in given}
        kinds = [f"{arg.dtype} of shape {arg.shape}" if isinstance(arg, np.ndarray) else repr(arg) for arg in example]
        shapes = ModuleSetup(self.context.reference, spec, {}, []).shapes(example) or {}
        results = " and ".join(f"{f'`result{place}` of ' * bool(place)}shape {one}" for place, one in shapes.items())
        source = "the weights" if self._setups[0].differentiates == "weights" else "the arguments"
        has_weights = bool(self._setups[0].slots)
        keeps_defaults = bool(spec.defaults) and not spec.defaults_are_free
        sentences = [
            f"`{self.name}` is a `torch.nn.Module`. We build `{self.name}({spelled(usual)})`.",
            f"Keep these names{f', and the defaults `{spelled(spec.defaults)}`' * keeps_defaults}." * bool(usual),
            f"We call it on tensors such as {' and '.join(kinds)}, for which it returns {results}.",
            "The values and the number of rows vary, down to a single row."
            * any(forward.is_one_row for forward in spec.forwards),
            "`parameters()` lists every weight that `forward` uses." * has_weights,
            "In eval mode, the same call gives the same result." * spec.is_steady,
        ]
        compared = [
            "We copy in random weights and running statistics, so your initialisation plays no part in that comparison."
            * has_weights,
            "Your layers may have any names and order, but each tensor of weights must have the size that the model"
            " above gives it. Axes of length 1 do not count, and a matrix may be transposed." * has_weights,
            f"We compare the results, and the gradients of {source}, in eval mode and in training mode.",
            "That covers any dropout and running statistics." * has_weights,
            f"We also try {', '.join(f'`{spelled(one)}`' for one in spec.settings)}, with inputs to suit."
            * bool(spec.settings),
        ]
        return " ".join(filter(None, sentences + compared * self.config.match))


def _right_values(
    rules: list[Callable[[Subject], None]], usual: ModuleSetup, untied: list[ModuleSetup], subject: Subject
) -> None:
    try:
        (agreement := ModuleAgreement.of(subject, usual)).require_values()
        for setup in untied if agreement.has_misleading_names else ():
            ModuleAgreement.of(subject, setup).require_values()
    except Mistake:
        for rule in rules:
            try:
                rule(subject)
            except Crash:
                break
            except Mistake:
                raise CannotJudge(
                    _NEEDED_FOR_VALUES[rule.__name__], blocked_by=f"{subject.name}.{rule.__name__}"
                ) from None
        raise


def _without_names(mistake: Mistake) -> str:
    """What was called and what came of it, without the student's own names and lines."""
    message = mistake.message.partition(", at ")[0] if isinstance(mistake, Crash) else mistake.message
    return re.sub(r"`[^`]*`", "", message)
