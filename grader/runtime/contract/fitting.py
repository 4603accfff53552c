"""Fit a subject on an example, and compare the results of different ways of doing so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..cases import Case
from ..compare import ROUNDING, Difference, NotComparable, difference, flattened
from ..faults import Crash, Stopped
from ..rpc import operations
from ..rpc.operations import FitRequest
from ..rpc.proxy import described
from ..subject import Subject
from .wording import describe_fit, fit_code

_MAX_KEYS = 24

# By method. Columns are flattened.
Outputs = dict[str, Any]
Experiment = Callable[[Subject], Outputs]


@dataclass(frozen=True)
class FitResult:
    """Everything that one fit showed."""

    # By method, just as they were returned.
    outputs: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    # By method. If fitting crashed, every method has that crash.
    crashes: dict[str, Crash] = field(default_factory=dict)


def lookups(fitted: dict[str, int | None], case: Case) -> dict[str, list[int] | None]:
    """For each fitted attribute, the ids at which to read it, or None to read all of it."""
    return {
        name: None if column is None else list(dict.fromkeys(np.asarray(case.X)[:100, column].tolist()))[:_MAX_KEYS]
        for name, column in fitted.items()
    }


def request(subject: Subject, case: Case, methods: Iterable[str], *, attributes: bool = False) -> FitRequest:
    spec = subject.spec
    takes: dict[str, str] = {name: spec.methods[name].takes for name in methods}
    read = lookups(spec.fitted, case) if attributes else {}
    return FitRequest(case.fitter, spec.training(case), case.y, spec.given(case.query), takes, read, case.k)


def fit_and_ask(subject: Subject, case: Case) -> FitResult:
    """Call every method. A crash in one of them leaves the others their results."""
    settings, asked = subject.settings(case.settings), request(subject, case, subject.spec.methods, attributes=True)
    try:
        try:
            result = FitResult(*described(subject.ask(operations.build_and_fit, subject.handle, settings, asked)))
        except Crash:
            result = _ask_one_by_one(subject, settings, asked)
    except Stopped as stopped:
        stopped.example, stopped.code = describe_fit(subject, case), fit_code(subject, case, *asked.methods)
        raise
    if subject.spec.allows_column and "predict" in result.outputs:
        result.outputs["predict"] = flattened(result.outputs["predict"])
    return result


def _ask_one_by_one(subject: Subject, settings: dict[str, Any], asked: FitRequest) -> FitResult:
    try:
        model = subject.ask(operations.call, subject.handle, (), settings)
        result = FitResult(*described(subject.ask(operations.fit_and_ask, model, asked._replace(methods={}))))
    except Crash as crash:
        return FitResult(crashes=dict.fromkeys([asked.fitter, *asked.methods], crash))
    for name, takes in asked.methods.items():
        try:
            one = asked._replace(fitter="", methods={name: takes}, attributes={})
            result.outputs.update(described(subject.ask(operations.fit_and_ask, model, one)[0]))
        except Crash as crash:
            result.crashes[name] = crash
    return result


def cached_fit(subject: Subject, case: Case) -> FitResult:
    """Fit on the case once, however many checks look at the result."""
    if case not in subject.cache:
        subject.cache[case] = fit_and_ask(subject, case)
    result: FitResult | Stopped = subject.cache[case]
    if isinstance(result, Stopped):
        raise result
    return result


def result_of(subject: Subject, case: Case, fit: FitResult, method: str) -> Any:
    """What the method returned. If it crashed, raise that with a description of the example."""
    if not (crash := fit.crashes.get(method)):
        return fit.outputs.get(method)  # `partial_fit` has no result.
    fitting = case.fitter in fit.crashes
    action = f"{describe_fit(subject, case)}\n" + (f"`{case.fitter}`" if fitting else f"Then `{method}`")
    raise Crash(crash.error, action, case.hint, fit_code(subject, case, *([] if fitting else [method])))


def usable(subject: Subject, case: Case) -> Case:
    """The case, without its new ids if the model crashes on them. Another check charges for that."""
    return case.on_seen_rows() if cached_fit(subject, case).crashes.keys() & subject.observed_methods else case


def results(subject: Subject, case: Case, seed: int = 0) -> Outputs:
    """What a new instance, fitted on the case, says about its query."""
    settings, asked = subject.settings(case.settings), request(subject, case, subject.observed_methods)
    return flat_outputs(subject.ask(operations.build_and_fit, subject.handle, settings, asked, seed=seed))


def results_of(subject: Subject, model: Any, case: Case, *, fit: bool = True) -> Outputs:
    """The same for an instance that exists already."""
    asked = request(subject, case if fit else replace(case, fitter=""), subject.observed_methods)
    return flat_outputs(
        subject.ask(operations.fit_and_ask, model, asked if fit else asked._replace(training=(None,), y=None))
    )


def flat_outputs(reply: tuple[dict[str, Any], Any]) -> Outputs:
    return {name: flattened(output) for name, output in reply[0].items()}


def moved(one: Any, other: Any, tolerance: float = ROUNDING) -> Difference | None:
    """How two results of the student's own code differ. Objects that cannot be compared show no difference."""
    try:
        return difference(one, other, tolerance)
    except NotComparable:
        return None


def alone(subject: Subject, experiment: Experiment) -> Outputs:
    """Run the experiment in a fresh process."""
    with subject.fresh() as fresh:
        return experiment(fresh)


def confirmed_difference(
    subject: Subject, one: Experiment, other: Experiment, tolerance: float = ROUNDING
) -> Difference | None:
    """How two experiments disagree, unless leftover state or chance explains it."""
    if not moved(one(subject), other(subject), tolerance):
        return None
    first, second = alone(subject, one), alone(subject, other)
    found = moved(first, second, tolerance)
    return found if found and not moved(second, alone(subject, other), tolerance) else None


def after_earlier_fit(earlier: Case, case: Case, same_object: bool, subject: Subject) -> Outputs:
    """Fit on `earlier` and use the model. Then fit it, or a new one, on `case`."""
    model = subject(**earlier.settings)
    try:
        results_of(subject, model, replace(earlier, query=case.query))
    except Crash:
        results_of(subject, model := subject(**earlier.settings), earlier.on_seen_rows())
    return results_of(subject, model if same_object else subject(**case.settings), case)
