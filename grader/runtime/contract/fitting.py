"""Fit a subject on an example, and compare the results of different ways of doing so."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..cases import Case
from ..compare import ROUNDING, Difference, NotComparable, difference, flattened
from ..faults import Crash, Stopped
from ..rpc import operations
from ..rpc.kept_models import Conduct, KeptModels
from ..rpc.operations import FitRequest
from ..rpc.proxy import described
from ..subject import Spec, Subject
from .wording import describe_fit, fit_code

_MAX_KEYS, _MAX_WATCHED_SETTINGS = 24, 4
# A model that may be costly is fitted this often if nothing looks wrong, and at most this much more to explain a fault.
FITS_IF_RIGHT, FITS_FOR_FAULTS = 12, 18
# The model of the first example stays, while each other one takes the place of the last.
FIRST, _LATEST = "first", "latest"
_WATCHED = "watched examples"
_ON_SEEN_ROWS: WeakKeyDictionary[Case, Case] = WeakKeyDictionary()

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
    # Only for the examples on which it is watched.
    conduct: Conduct | None = None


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


def kept_models(subject: Subject) -> Any:
    """Those in the subject's present process. One that has ended took its models with it."""
    if subject.kept.get("process") is not (process := subject.process):
        subject.kept = {"process": process, "models": subject.ask(KeptModels, subject.handle)}
    return subject.kept["models"]


def training_key(case: Case) -> tuple[Any, ...]:
    """Equal for examples that differ only in their query. It holds for as long as the example exists."""
    return id(case.X), id(case.y), case.fitter, *((name, id(value)) for name, value in case.settings.items())


def fit_and_ask(subject: Subject, case: Case, *, watches: bool = False) -> FitResult:
    """Call every method. A crash in one of them leaves the others their results."""
    spec, asked = subject.spec, request(subject, case, subject.spec.methods, attributes=True)
    slot = FIRST if spec.cases and training_key(case) == training_key(spec.cases[0]) else _LATEST
    try:
        models, (earlier, fit) = kept_models(subject), subject.kept.get(slot, (None, None))
        if earlier and training_key(earlier) == training_key(case) and (fit.conduct or not watches):
            result = _asked_again(subject, slot, asked, fit, watches)
        else:
            subject.kept.pop(slot, None)
            subject.count_fit()
            result = _fitted(subject, models, slot, subject.settings(case.settings), asked, watches)
            if case.fitter not in result.crashes:
                subject.kept[slot] = case, result
    except Stopped as stopped:
        stopped.example, stopped.code = describe_fit(subject, case), fit_code(subject, case, *asked.methods)
        raise
    if spec.allows_column and "predict" in result.outputs:
        result.outputs["predict"] = flattened(result.outputs["predict"])
    return result


def _fitted(subject: Subject, models: Any, slot: str, settings: Any, asked: FitRequest, watches: bool) -> FitResult:
    def as_result(reply: Any) -> FitResult:
        outputs, attributes, conduct = reply
        return FitResult(described(outputs), described(attributes), {}, Conduct(*conduct) if conduct else None)

    try:
        return as_result(subject.ask(KeptModels.fit, models, slot, "new", settings, asked, watches))
    except Crash as crash:
        if not (reply := subject.ask(KeptModels.after_crash, models)):
            return FitResult(crashes=dict.fromkeys([asked.fitter, *asked.methods], crash))
        return _asked_again(subject, slot, asked, as_result(reply), watches)


def _asked_again(subject: Subject, slot: str, asked: FitRequest, fit: FitResult, watches: bool) -> FitResult:
    outputs, crashes, conduct = (
        {name: one for name, one in fit.outputs.items() if name == asked.fitter},
        {},
        fit.conduct,
    )
    for name, takes in asked.methods.items():
        try:
            one = asked._replace(methods={name: takes})
            output, changed = subject.ask(KeptModels.ask, kept_models(subject), slot, one, watches)
        except Crash as crash:
            crashes[name] = crash
            continue
        outputs |= described(output)
        if conduct and changed and not conduct.changed_argument:
            conduct = conduct._replace(changed_argument=changed)
    return FitResult(outputs, fit.attributes, crashes, conduct)


def watched_cases(spec: Spec) -> list[Case]:
    """The first two examples differ in dtype, which decides whether NumPy copies. Settings choose other branches."""
    plain = [case for case in spec.cases if case.fitter == spec.cases[0].fitter]
    by_training = {training_key(case): case for case in reversed(plain)}
    usual = [case for case in by_training.values() if not case.settings][::-1][:2]
    with_settings = {tuple(map(id, case.settings.values())): case for case in reversed(plain) if case.settings}
    by_fitter = {case.fitter: case for case in reversed(spec.cases) if case.fitter != spec.cases[0].fitter}
    return [*usual, *list(with_settings.values())[::-1][:_MAX_WATCHED_SETTINGS], *by_fitter.values()]


def cached_fit(subject: Subject, case: Case) -> FitResult:
    """Fit on the case once, however many checks look at the result."""
    if _WATCHED not in subject.cache:
        subject.cache[_WATCHED] = set(map(training_key, watched_cases(subject.spec)))
    if (key := (training_key(case), id(case.query), case.k)) not in subject.cache:
        try:
            subject.cache[key] = case, fit_and_ask(subject, case, watches=key[0] in subject.cache[_WATCHED])
        except Stopped as stopped:
            if not stopped.over_limit:
                raise
            subject.cache[key] = case, stopped
    result: FitResult | Stopped = subject.cache[key][1]
    if isinstance(result, Stopped):
        raise result
    return result


def can_afford(subject: Subject, fits: int) -> bool:
    """Whether there is room for these further fits, which would only improve the feedback."""
    return not subject.spec.fit_limit or subject.fits + fits <= subject.spec.fit_limit + FITS_FOR_FAULTS


def result_of(subject: Subject, case: Case, fit: FitResult, method: str) -> Any:
    """What the method returned. If it crashed, raise that with a description of the example."""
    if not (crash := fit.crashes.get(method)):
        return fit.outputs.get(method)  # `partial_fit` has no result.
    fitting = case.fitter in fit.crashes
    action = f"{describe_fit(subject, case)}\n" + (f"`{case.fitter}`" if fitting else f"Then `{method}`")
    raise Crash(crash.error, action, case.hint, fit_code(subject, case, *([] if fitting else [method])))


def usable(subject: Subject, case: Case) -> Case:
    """The case, without its new ids if the model crashes on them. Another check charges for that."""
    if not cached_fit(subject, case).crashes.keys() & subject.observed_methods:
        return case
    return _ON_SEEN_ROWS.setdefault(case, case.on_seen_rows())


def results(subject: Subject, case: Case, seed: int = 0) -> Outputs:
    """What a new instance, fitted on the case, says about its query."""
    settings, asked = subject.settings(case.settings), request(subject, case, subject.observed_methods)
    subject.count_fit()
    return flat_outputs(subject.ask(operations.build_and_fit, subject.handle, settings, asked, seed=seed)[0])


def flat_outputs(outputs: dict[str, Any]) -> Outputs:
    return {name: flattened(output) for name, output in outputs.items()}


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
