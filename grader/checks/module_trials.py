"""Choose the settings, weights and arguments on which a torch module is checked, with the reference's answers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from grader.checks.module_inputs import Arguments, count_rows, drawn_arguments, drawn_weights, pooled
from grader.checks.reference import Reference
from grader.checks.weight_pairing import has_effect
from grader.runtime.compare import difference, size_of
from grader.runtime.contract.fitting import moved
from grader.runtime.contract.modules import shapes_of
from grader.runtime.faults import Crash
from grader.runtime.pytorch import module_operations as operations
from grader.runtime.pytorch.module_operations import Arrays, Observation, Recipe, Slot
from grader.runtime.subject import Forward, Spec

WEIGHT_DRAWS = 3
# Another order of sums moves a result about as far as this change to every weight does.
_ROUNDING = 5e-7
# A gradient adds up many terms of either sign, so it is allowed this many times the error of a result.
GRADIENT_SLACK = 10


@dataclass(frozen=True, eq=False)
class Trial:
    weights: Arrays
    args: Arguments
    is_training: bool
    is_one_row: bool
    wanted: Observation
    # Whether chance plays a part other than through torch's dropout, so that no single result can be compared.
    is_random: bool

    @property
    def uses_chance(self) -> bool:
        return self.is_random or "dropout" in self.wanted.functions


class ModuleSetup:
    """The reference with one choice of constructor arguments. `settings` are those that differ from the usual ones."""

    def __init__(self, reference: Reference, spec: Spec, settings: dict[str, Any], examples: list[Arguments]) -> None:
        self._reference, self._spec, self._examples = reference, spec, examples
        self.settings, self.subject = settings, reference.subject(spec)
        self._built_with = self.subject.settings(settings)
        self.forwards: list[Forward] = []
        self._seed = 0
        self.samples = cache(self._samples)

    def ask(self, operation: Callable[..., Any], weights: Arrays, *args: Any, seed: int = 0) -> Any:
        with self._reference.time_limit():
            return self.subject.ask(operation, self.subject.handle, Recipe(self._built_with, weights), *args, seed=seed)

    def shapes(self, args: Arguments) -> dict[str, Any] | None:
        """None unless the reference gives tensors for these arguments."""
        with suppress(Crash):
            shapes = shapes_of(self.ask(operations.outputs, {}, args))
            return None if None in shapes.values() else shapes
        return None

    def draw(self, seed: int) -> "ModuleSetup":
        """Find the calls. There are none if the examples cannot be made to suit these settings."""
        self._seed, rng, usual = seed, np.random.default_rng(seed), self._spec.defaults | self._spec.args
        resized = {usual[name]: new for name, new in self.settings.items() if type(usual.get(name)) is type(new) is int}
        # A number of rows that equals another size could hide a mix-up of axes.
        taken = {*(n for one in self._examples for arg in one for n in np.shape(arg)), *resized.values()}
        rows = next(n for n in range(7, 1000) if n not in taken and repr(n) not in map(repr, usual.values()))
        several, single = [], []
        for example in pooled(self._examples):
            for sizes in ({}, resized):
                drawn = (drawn_arguments(example, count, sizes, rng) for count in (rows, None))
                if found := next(filter(self.shapes, drawn), None):
                    several.append(found)
                    single.append(drawn_arguments(example, 1, sizes, rng))
                    break
        calls = [*several, *filter(self.shapes, self._examples)]
        several = [args for args in calls if count_rows(args) != 1] or calls
        self.forwards = [Forward(args, self.shapes(args) or {}, False) for args in several]
        ranks = [list(map(len, forward.shapes.values())) for forward in self.forwards]
        for args in single if any(count_rows(one) != 1 for one in several) else ():
            # A reference that itself loses an axis on one row judges nobody there.
            if count_rows(args) == 1 and (shapes := self.shapes(args)) and list(map(len, shapes.values())) in ranks:
                self.forwards.append(Forward(args, shapes, True))
        return self

    @property
    def args(self) -> Arguments:
        return self.forwards[0].args

    def effects(self, weights: Arrays, changes: list[tuple[str, np.ndarray]]) -> np.ndarray:
        return np.asarray(self.ask(operations.effects, weights, self.args, changes))

    @cached_property
    def _initial(self) -> Arrays:
        return dict(self.ask(operations.initial_weights, {}, self.args, seed=self._seed % 2**32))

    @cached_property
    def slots(self) -> list[Slot]:
        """Without those that play no part, which a student need not have."""
        slots = [Slot(*slot) for slot in self.ask(operations.slots, {}, self.args)]
        weights = drawn_weights(slots, self._initial, 0, np.random.default_rng(0))
        in_use = {slot.name.rpartition(".")[0] for slot in slots if slot.has_gradient and "." in slot.name}
        return [
            slot
            for slot in slots
            if slot.has_gradient or slot.name.rpartition(".")[0] in in_use or has_effect(slot, weights, self.effects)
        ]

    @property
    def modes(self) -> set[bool]:
        """For each mode in which the reference works, whether it is training mode."""
        return {trial.is_training for trial in self.trials}

    @property
    def differentiates(self) -> str:
        return "weights" if any(slot.is_trainable for slot in self.slots) else "arguments"

    @cached_property
    def trials(self) -> list[Trial]:
        return list(self._trials(np.random.default_rng([self._seed, 1])))

    def _trials(self, rng: np.random.Generator) -> Iterator[Trial]:
        draws = [drawn_weights(self.slots, self._initial, n, rng) for n in range(WEIGHT_DRAWS if self.slots else 1)]
        calls = [(weights, self.forwards[0]) for weights in draws]
        if not self.settings:
            calls += [(draws[n % len(draws)], forward) for n, forward in enumerate(self.forwards[1:])]
        for weights, forward in calls:
            for is_training in (False,) if forward.is_one_row else (False, True):
                with suppress(Crash):
                    observe = partial(self._observe, forward.args, is_training)
                    wanted = observe(weights)
                    is_random = depends_on_chance(wanted, observe(weights, seed=1))
                    shaken = {name: one * rng.normal(1, _ROUNDING, one.shape) for name, one in weights.items()}
                    if self._is_well_defined(wanted, observe(shaken)):
                        yield Trial(weights, forward.args, is_training, forward.is_one_row, wanted, is_random)

    def _samples(self, trial: Trial, count: int) -> np.ndarray:
        return np.asarray(self.ask(operations.samples, trial.weights, trial.args, trial.is_training, count))

    def _observe(self, args: Arguments, is_training: bool, weights: Arrays, seed: int = 0) -> Observation:
        return Observation(*self.ask(operations.observe, weights, args, is_training, self.differentiates, seed=seed))

    def _is_well_defined(self, wanted: Observation, shaken: Observation) -> bool:
        """Whether the results are finite, and do not hang on rounding."""
        tolerance = self._spec.tolerance / 2
        return (
            all(np.isfinite(part).all() for part in (*wanted.outputs.values(), *wanted.gradients.values()))
            and not difference(shaken.outputs, wanted.outputs, tolerance, largest(wanted.outputs))
            and not difference(shaken.gradients, wanted.gradients, GRADIENT_SLACK * tolerance, gradient_floor(wanted))
        )

    @cached_property
    def result_floor(self) -> float:
        """A result near zero is the difference of larger terms, and keeps their error."""
        return float(np.median([largest(trial.wanted.outputs) for trial in self.trials]))


def depends_on_chance(one: Observation, reseeded: Observation) -> bool:
    """Two results can be equal by luck, and NumPy's draws do not show in torch's generator. So both are looked at."""
    return "chance" in one.functions or bool(moved(reseeded.outputs, one.outputs))


def largest(arrays: Arrays) -> float:
    return max(map(size_of, arrays.values()), default=0.0)


def gradient_floor(wanted: Observation) -> float:
    """A gradient that should be zero, as that of a bias before batch normalisation, keeps the others' error."""
    return largest(wanted.gradients) / 20
