"""Copy the reference's weights into a student's torch module, and compare results and gradients."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from grader.checks.module_causes import missing_weights_hint, values_hint
from grader.checks.module_trials import (
    GRADIENT_SLACK,
    WEIGHT_DRAWS,
    ModuleSetup,
    Trial,
    depends_on_chance,
    gradient_floor,
    largest,
)
from grader.checks.weight_pairing import Pairing, Partner, checked_slots, form, pairings
from grader.errors import listing
from grader.runtime.compare import difference
from grader.runtime.contract.modules import describe_call, explained, module_code, shape_fault, shapes_of
from grader.runtime.display import show, show_difference
from grader.runtime.faults import CannotJudge, Crash, Mistake
from grader.runtime.pytorch import module_operations as operations
from grader.runtime.pytorch.module_operations import Arrays, Observation, Recipe, Slot
from grader.runtime.subject import Subject

_SAMPLES, _STANDARD_ERRORS = 500, 6
_BACKWARD = ["result.sum().backward()"]
_CUT_HINT = (
    "The values are right, so something cuts the graph on the way. Look for `.detach()`, `.data`, `.item()`,"
    " `.numpy()`, `torch.tensor(...)` around a result, `torch.no_grad()` and `requires_grad=False`."
)
_TRAINING_HINT = (
    "It is right in eval mode. So look at what differs while training: each dropout's place and probability, and batch"
    " normalisation. Do not call `self.eval()` or fix `training=False` inside the module."
)


class ModuleAgreement:
    """One student's module beside the reference, for one choice of constructor arguments."""

    def __init__(self, subject: Subject, setup: ModuleSetup) -> None:
        self._subject, self._setup, self._tolerance = subject, setup, subject.spec.tolerance
        self._settings = subject.settings(setup.settings)
        self._passes: dict[object, bool] = {}

    @classmethod
    def of(cls, subject: Subject, setup: ModuleSetup) -> "ModuleAgreement":
        """The checks of one subject share the pairing."""
        found: ModuleAgreement = subject.cache.setdefault(setup, cls(subject, setup))
        return found

    def require_values(self) -> None:
        for trial in self._trials(is_training=False):
            self._compare_values(trial, self._pairing)

    def require_gradients(self) -> None:
        for trial in self._trials(is_training=False):
            if not trial.is_one_row:
                self._compare_gradients(trial, self._observe(trial, self._pairing, self._setup.differentiates))

    def require_training_mode(self) -> None:
        for number, trial in enumerate(self._trials(is_training=True)):
            observe = partial(self._observe, trial, self._pairing)
            # Dropout that is written by hand stays random.
            is_exact = not (trial.is_random or (trial.uses_chance and depends_on_chance(observe(), observe(seed=1))))
            if is_exact:
                self._compare_values(trial, self._pairing)
                self._compare_buffers(trial, observe())
            if trial.uses_chance and number < WEIGHT_DRAWS:
                self._compare_samples(trial, self._pairing)
            # A graph that is cut in both modes is charged once.
            if self.passes(ModuleAgreement.require_gradients):
                self._compare_gradients(trial, observe(self._setup.differentiates), is_exact=is_exact)

    def require_with(self, others: list[ModuleSetup]) -> None:
        """The same with other constructor arguments. A fault that shows with the usual ones too is charged there."""
        cls = type(self)
        for require in filter(self.passes, (cls.require_values, cls.require_gradients, cls.require_training_mode)):
            for setup in others:
                require(cls.of(self._subject, setup))

    def passes(self, require: Callable[["ModuleAgreement"], None]) -> bool:
        if require not in self._passes:
            self._passes[require] = False
            with suppress(Mistake, CannotJudge):
                require(self)
                self._passes[require] = True
        return self._passes[require]

    def _trials(self, *, is_training: bool) -> list[Trial]:
        return [trial for trial in self._setup.trials if trial.is_training == is_training]

    @cached_property
    def _slots(self) -> list[Slot]:
        return checked_slots(self._ask(operations.slots, self._setup.trials[0], None))

    @cached_property
    def _pairing(self) -> Pairing:
        """The first with which its values are right. Failing that, the one by name and order."""
        self._require_same_weights()
        tried = []
        with suppress(Crash):
            for pairing in pairings(self._setup.slots, self._slots, (self._setup.effects, self._effects)):
                tried.append(pairing)
                with suppress(Mistake, CannotJudge):
                    for trial in self._trials(is_training=False):
                        self._compare_values(trial, pairing, explains=False)
                    return pairing
        return tried[0]

    @property
    def has_misleading_names(self) -> bool:
        """Whether its values are right only under another pairing than that by name and order."""
        return self._pairing != next(pairings(self._setup.slots, self._slots, (self._setup.effects, self._effects)))

    def _effects(self, weights: Arrays, changes: list[tuple[str, np.ndarray]]) -> np.ndarray:
        recipe = self._mended(weights)
        return np.asarray(
            self._subject.ask(operations.effects, self._subject.handle, recipe, self._setup.args, changes)
        )

    def _require_same_weights(self) -> None:
        ours, theirs = self._setup.slots, self._slots
        missing = Counter(map(form, ours)) - Counter(map(form, theirs))
        extra = Counter(form(slot) for slot in theirs if slot.has_gradient) - Counter(map(form, ours))
        if not missing and not extra:
            return

        def listed(slots: list[Slot], counts: Counter[tuple[int, ...]]) -> str:
            shapes = {form(slot): slot.shape for slot in slots}
            return listing([str(shapes[one]) for one in counts.elements()])

        lacks = f"It lacks weights of shape {listed(ours, missing)}." * bool(missing)
        has = f"It has further weights, of shape {listed(theirs, extra)}." * bool(extra)
        call = describe_call(self._subject, self._setup.settings, self._setup.args)
        line = "print({name: tuple(weights.shape) for name, weights in model.state_dict().items()})"
        raise Mistake(
            f"{call}\n" + f"{lacks} {has}".strip(),
            missing_weights_hint(self._setup, [slot for slot in ours if form(slot) in missing], theirs, extra),
            code=module_code(self._subject, Recipe(self._settings, {}), self._setup.args, line),
        )

    def _recipe(self, trial: Trial, pairing: Pairing | None) -> Recipe:
        partners = (pairing or {}).items()
        return self._mended({one.slot.name: one.converted(trial.weights[name]) for name, one in partners})

    def _mended(self, weights: Arrays) -> Recipe:
        return Recipe(self._settings, weights, lists_layers=True, stops_dropout=self._subject.spec.is_steady)

    def _ask(
        self, operation: Callable[..., Any], trial: Trial, pairing: Pairing | None, *more: Any, seed: int = 0
    ) -> Any:
        recipe = self._recipe(trial, pairing)
        try:
            return self._subject.ask(operation, self._subject.handle, recipe, trial.args, *more, seed=seed)
        except Crash as crash:
            code = self._code(trial, pairing, "result = model(*args)", *_BACKWARD * (more[-1:] == ("weights",)))
            raise explained(crash, self._call(trial, pairing), code) from None

    def _observe(self, trial: Trial, pairing: Pairing, differentiates: str = "", seed: int = 0) -> Observation:
        return Observation(*self._ask(operations.observe, trial, pairing, trial.is_training, differentiates, seed=seed))

    def _call(self, trial: Trial, pairing: Pairing | None) -> str:
        how = f"in {'training' if trial.is_training else 'eval'} mode" + ", with our weights copied in" * bool(pairing)
        return describe_call(self._subject, self._setup.settings, trial.args, how)

    def _code(self, trial: Trial, pairing: Pairing | None, *lines: str) -> str:
        mode = "train" if trial.is_training else "eval"
        return module_code(self._subject, self._recipe(trial, pairing), trial.args, *lines, mode=mode)

    def _mistake(self, trial: Trial, pairing: Pairing, said: str, hint: str, *lines: str) -> Mistake:
        code = self._code(trial, pairing, *(lines or ["print(model(*args))"]), f"# {said}")
        return Mistake(f"{self._call(trial, pairing)}\n{said}", hint, code=code)

    def _compare_values(self, trial: Trial, pairing: Pairing, *, explains: bool = True) -> None:
        try:
            got = self._observe(trial, pairing)
        except Crash:
            if trial.is_one_row:  # The check of a single row charges for that.
                return None
            raise
        wanted = trial.wanted.outputs
        if fault := shape_fault(got.outputs, shapes_of(wanted), mends=True):
            if trial.is_one_row:
                return None
            if not (self._setup.settings or trial.is_training):
                raise CannotJudge("its result has the wrong shape", blocked_by=f"{self._subject.name}.output_shape")
            raise self._mistake(trial, pairing, *fault)
        if trial.is_random:
            return self._compare_samples(trial, pairing)
        floor = max(self._setup.result_floor, largest(wanted))
        outputs = {place: got.outputs[place].reshape(part.shape) for place, part in wanted.items()}
        for place, part in wanted.items():
            if not (found := difference(outputs[place], part, self._tolerance, floor)):
                continue
            if not explains:
                raise Mistake("")
            hint = values_hint(self._setup, trial, got._replace(outputs=outputs), self._unused(pairing))
            # With dropout on, these numbers are not ones that the student could reproduce.
            has_dropout = "dropout" in (*got.functions, *trial.wanted.functions)
            said = "Its dropout is not as stated." if has_dropout else show_difference(f"result{place}", found)
            raise self._mistake(trial, pairing, said, _TRAINING_HINT if trial.is_training else hint)
        return None

    def _unused(self, pairing: Pairing) -> list[str]:
        return [
            pairing[slot.name].slot.name
            for slot in self._setup.slots
            if slot.has_gradient and not pairing[slot.name].slot.has_gradient
        ]

    def _compare_samples(self, trial: Trial, pairing: Pairing) -> None:
        """Only the reference's spread sets the bounds, so wild results cannot widen them."""
        wanted = self._setup.samples(trial, _SAMPLES)
        got = np.asarray(self._ask(operations.samples, trial, pairing, trial.is_training, _SAMPLES, seed=1))
        hint = _TRAINING_HINT if trial.is_training else "Read again what the handout says is drawn at random."
        if got.shape != wanted.shape:
            raise self._mistake(trial, pairing, "The shape of its result is not as stated.", hint)
        spreads = [np.abs(one - wanted.mean(axis=0)).mean(axis=1, keepdims=True) for one in (got, wanted)]
        for what, (theirs, ours) in (("mean of a value", (got, wanted)), ("spread of the values", spreads)):
            errors = np.maximum(ours.std(axis=0), ours.std(axis=0).mean() / 2) * np.sqrt(2 / _SAMPLES)
            allowed = _STANDARD_ERRORS * errors + self._tolerance * self._setup.result_floor
            if (wrong := ~(np.abs(theirs.mean(axis=0) - ours.mean(axis=0)) <= allowed)).any():
                should, was = (show(one.mean(axis=0)[wrong.argmax()], 3) for one in (ours, theirs))
                said = f"Over {_SAMPLES} calls, the {what} in its result should be about {should}. It is {was}."
                raise self._mistake(trial, pairing, said, hint)

    def _compare_buffers(self, trial: Trial, got: Observation) -> None:
        for name, wanted in trial.wanted.buffers.items():
            partner = self._pairing[name]
            own, wanted = partner.slot.name, partner.converted(wanted)
            if found := difference(got.buffers.get(own), wanted, self._tolerance, largest(trial.wanted.buffers)):
                said = f"After that call, {show_difference(own, found)}"
                hint = "Check how the running statistics are updated: the momentum, and which variance is kept."
                said = "Its running statistics are not as stated." if trial.uses_chance else said
                raise self._mistake(trial, self._pairing, said, hint, "model(*args)", "print(model.state_dict())")

    def _compare_gradients(self, trial: Trial, got: Observation, *, is_exact: bool = True) -> None:
        of_weights, partners = self._setup.differentiates == "weights", self._pairing
        if not of_weights:
            partners = {
                name: Partner(Slot(name, one.shape, True, True)) for name, one in trial.wanted.gradients.items()
            }
        for name, partner in partners.items():
            own, zeros = partner.slot.name, np.zeros(partner.slot.shape, np.float32)
            wanted = partner.converted(trial.wanted.gradients[name]) if name in trial.wanted.gradients else zeros
            found = difference(
                got.gradients.get(own, zeros), wanted, GRADIENT_SLACK * self._tolerance, gradient_floor(trial.wanted)
            )
            if not found or (own in got.gradients and (trial.is_random or not is_exact)):
                continue
            said = show_difference(f"{own}.grad", found) if own in got.gradients else f"`{own}` gets no gradient."
            lines = [
                *([f"{own}.requires_grad_()"] if not of_weights else []),
                f"parts = [{', '.join(f'model(*args){place}' for place in trial.wanted.outputs)}]",
                "loss = sum((part.flatten() * torch.arange(part.numel()).cos()).sum() for part in parts)",
                "loss.backward()",
                f"print(model.state_dict(keep_vars=True)[{own!r}].grad)" if of_weights else f"print({own}.grad)",
            ]
            said = f"We then called backward on a weighted sum of the result. {said}"
            raise self._mistake(trial, self._pairing, said, _CUT_HINT, *lines)
