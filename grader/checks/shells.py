"""Recognise a shell: code that keeps the conventions and does nothing, and so would pass every check of them."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from types import GeneratorType
from typing import Any

import numpy as np

from grader.checks.agreement import Agreement
from grader.checks.calls import CallAgreement, call_code
from grader.checks.module_inputs import drawn_arguments, drawn_weights
from grader.checks.module_trials import ModuleSetup
from grader.checks.weight_pairing import checked_slots
from grader.runtime.cases import Case, map_columns
from grader.runtime.compare import as_array
from grader.runtime.contract.fitting import FitResult, cached_fit, moved
from grader.runtime.contract.modules import describe_call, module_code
from grader.runtime.contract.wording import fit_code
from grader.runtime.display import show
from grader.runtime.faults import Crash, Mistake
from grader.runtime.pytorch import module_operations
from grader.runtime.pytorch.library import loaded_torch
from grader.runtime.pytorch.module_operations import Recipe
from grader.runtime.rpc.proxy import Proxy
from grader.runtime.rpc.torch_proxy import TorchProxy
from grader.runtime.subject import Subject

_HINT = (
    "The points for conventions and for not leaking are for code that does the work. Compute the result from the data."
)


def estimator_does_something(agreement: Agreement, may_be_constant: bool, subject: Subject) -> None:
    """Its results depend on the data"""
    spec = subject.spec
    cases = [case for case in spec.cases if case.fitter == spec.cases[0].fitter]
    names = spec.row_methods or list(spec.fitters)

    def outputs(fit: FitResult) -> list[Any]:
        return [fit.outputs[name] for name in names if name in fit.outputs]

    def varies(case: Case, fit: FitResult) -> bool:
        given = [case.query, case.X]
        return any(_varies(one, given) and not _is_slice(one, given) for one in outputs(fit))

    def further_chances() -> Iterator[Case]:
        """A real model may be constant on every small or badly scaled example, or may select the first columns."""
        yield from (cases[0].on_seen_rows(), _standardised(max(cases, key=lambda case: len(case.y))))
        X, query = (getattr(table, "iloc", table)[:, ::-1] for table in (cases[0].X, cases[0].query))
        yield replace(cases[0], X=X, query=query)

    if any(varies(case, cached_fit(subject, case)) for case in cases):
        return
    if not (ran := [case for case in cases if outputs(cached_fit(subject, case))]):
        return
    if may_be_constant or not any(varies(case, agreement.expected(case)) for case in ran):
        # A model such as the global mean gives one value for all rows, but that value follows the data.
        ours, theirs = (
            [outputs(fit(case))[0] for case in ran] for fit in (lambda c: cached_fit(subject, c), agreement.expected)
        )
        if _differ(ours) or not _differ(theirs):
            return
    if any(varies(case, cached_fit(subject, case)) for case in further_chances()):
        return
    came = show(outputs(cached_fit(subject, ran[0]))[0])
    raise Mistake(
        f"On every example, {names[0]} gave one value for all rows, no values, or its input. Once it was {came}.",
        _HINT,
        code=fit_code(subject, ran[0], names[0], expected="The rows should have different results."),
        confirmed=True,
    )


def function_does_something(agreement: CallAgreement, subject: Subject) -> None:
    """Its results depend on its arguments"""
    calls = [call for call in subject.calls if len(call) == 3]
    # A module or an optimiser is no constant, and a call that took one, or a generator, cannot be made again.
    given = [value for args, kwargs, result in calls for value in (*args, *kwargs.values(), result)]
    if any(isinstance(value, TorchProxy) or (loaded_torch() and isinstance(value, GeneratorType)) for value in given):
        return

    def is_idle(results: list[Any]) -> bool:
        pairs = list(zip(calls, results, strict=True))
        echoes = all(any(_is_echo(result, arg) for arg in call[0]) for call, result in pairs)
        return echoes or not (any(_varies(result, []) for result in results) or _differ(results))

    if not calls or not is_idle([result for *_, result in calls]):
        return
    try:
        if is_idle([agreement.expected(args, kwargs)[0] for args, kwargs, _ in calls]):
            return
    except Crash:
        return
    args, kwargs, result = calls[-1]
    message = (
        f"Whatever we passed, it returned one value, or no values, or just an argument. Once it was {show(result)}."
    )
    raise Mistake(message, _HINT, code=call_code(subject.name, args, kwargs), confirmed=True)


def module_does_something(setup: ModuleSetup, subject: Subject) -> None:
    """Its result depends on its arguments and its weights"""
    try:
        # A dropout layer does nothing in eval mode, so a module has a second chance in training mode.
        what = _idleness(setup, subject, is_training=False)
    except Crash:
        return
    with suppress(Crash):
        what = what and _idleness(setup, subject, is_training=True) and what
    if what and not all(_idleness(setup, setup.subject, is_training=mode) for mode in setup.modes):
        raise Mistake(
            f"{describe_call(subject, {}, setup.args)}\nIts result {what}.",
            "The points for conventions are for a module that does the work. Compute the result as the handout says.",
            code=module_code(subject, Recipe(subject.settings({}), {}), setup.args, "print(model(*args))"),
            confirmed=True,
        )


def _idleness(setup: ModuleSetup, subject: Subject, *, is_training: bool) -> str:
    """How a module's result shows that it does nothing, if it does."""
    rng, args = np.random.default_rng(0), setup.args
    others = [one for one in (drawn_arguments(args, None, {}, rng) for _ in range(3)) if setup.shapes(one)]

    def ask(operation: Any, weights: dict[str, Any], *more: Any, seed: int = 0) -> Any:
        return subject.ask(
            operation, subject.handle, Recipe(subject.settings({}), weights, lists_layers=True), *more, seed=seed
        )

    slots = checked_slots(ask(module_operations.slots, {}, args))
    initial = ask(module_operations.initial_weights, {}, args)
    # Weights of its own shapes, since it may lack ours. A real model may well start with zeros.
    draws = [{}, *(drawn_weights(slots, initial, number, rng) for number in range(3))]

    def results(given: tuple[Any, ...]) -> list[dict[str, Any]]:
        return [ask(module_operations.outputs, one, given, is_training, seed=seed) for seed, one in enumerate(draws)]

    usual = results(args)
    if all(any(_is_echo(part, arg) for arg in args) for result in usual for part in result.values()):
        return "is just an argument"
    if others and not any(moved(results(other), usual) for other in others):
        return "is the same for other arguments"
    return "does not depend on any weight" if setup.slots and not any(moved(one, usual[0]) for one in usual) else ""


def _values(result: Any) -> list[Any]:
    """The real values in a result, without gaps and placeholders."""
    if isinstance(result, (dict, tuple, set)):
        return [value for part in (result.values() if isinstance(result, dict) else result) for value in _values(part)]
    if isinstance(result, Proxy):
        return [] if "ellipsis" in repr(result) else [id(result)]
    return [value for value in as_array(result).ravel()[:1000].tolist() if value is not None and value == value]


def _varies(result: Any, inputs: Iterable[Any]) -> bool:
    """Whether its rows differ from each other, and it is not just one of the inputs."""
    if isinstance(result, (dict, tuple, set)):
        return len(set(map(repr, _values(result)))) > 1
    array = np.atleast_1d(as_array(result))
    return bool(len(array) and moved(array, array[[0] * len(array)], 1e-12)) and not any(
        _is_echo(result, x) for x in inputs
    )


def _is_echo(result: Any, given: Any) -> bool:
    given = given.to_numpy() if hasattr(type(given), "iloc") else given
    return isinstance(given, (np.ndarray, list)) and not moved(as_array(result), as_array(given), 0)


def _is_slice(result: Any, inputs: Iterable[Any]) -> bool:
    shape = np.shape(result) if isinstance(result, np.ndarray) else ()
    return len(shape) == 2 and any(_is_echo(result, np.asarray(given)[:, : shape[1]]) for given in inputs)


def _differ(results: list[Any]) -> bool:
    return len({repr(value) for result in results for value in _values(result)[:1]}) > 1


def _standardised(case: Case) -> Case:
    def scale(column: np.ndarray) -> np.ndarray:
        return (column - np.nanmean(column)) / (np.nanstd(column) or 1) if column.dtype.kind == "f" else column

    return replace(case, X=map_columns(scale, case.X)).on_seen_rows()
