"""Fit and predict on examples; confirm what goes wrong in a fresh process, and cut it down to a small example."""

import pickle
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ..cases import Case, take
from ..compare import ROUNDING, as_rows, first_difference
from ..display import show_fit, show_in_full, show_row
from ..faults import Crash, Mistake, origin
from ..rpc import operations
from ..subject import Spec, Subject

_MAX_KEYS = 24
_MAX_SHRINK_FITS = 120

Experiment = Callable[[Subject], np.ndarray]


@dataclass(frozen=True)
class FitResult:
    outputs: dict[str, Any] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    crash: Crash | None = None


Judge = Callable[[Case, Callable[[Case], FitResult]], None]


def lookups(fitted: dict[str, int | None], case: Case) -> dict[str, list[int] | None]:
    """For each fitted attribute, the ids at which to read it, or None to read all of it."""
    return {
        name: None if column is None else list(dict.fromkeys(np.asarray(case.X)[:100, column].tolist()))[:_MAX_KEYS]
        for name, column in fitted.items()
    }


def fit_and_ask(subject: Subject, case: Case, seed: int = 0) -> FitResult:
    spec = subject.spec
    settings, read = spec.args | case.settings, lookups(spec.fitted, case)
    try:
        outputs, attributes = subject.ask(
            operations.fit_and_ask,
            subject.handle,
            settings,
            case.X,
            case.y,
            case.query,
            list(spec.methods),
            read,
            seed=seed,
        )
    except Crash as crash:
        return FitResult(crash=crash)
    return FitResult(dict(zip(spec.methods, outputs, strict=True)), attributes)


def results(subject: Subject, case: Case, seed: int = 0) -> np.ndarray:
    """What a new instance, fitted on the case, says about its query."""
    spec = subject.spec
    (output,), _ = subject.ask(
        operations.fit_and_ask,
        subject.handle,
        spec.args | case.settings,
        case.X,
        case.y,
        case.query,
        [spec.main_method],
        {},
        seed=seed,
    )
    return as_rows(output)


def output_of(subject: Subject, model: Any, query: Any) -> np.ndarray:
    return as_rows(getattr(model, subject.spec.main_method)(query))


def cached_fit(subject: Subject, case: Case) -> FitResult:
    """Fit on the case once, however many checks look at the result."""
    if case not in subject.cache:
        subject.cache[case] = fit_and_ask(subject, case)
    fit: FitResult = subject.cache[case]
    return fit


def usable(subject: Subject, case: Case) -> Case:
    """The case, without its new ids if the model crashes on them: that fault is charged elsewhere."""
    return case.on_seen_rows() if cached_fit(subject, case).crash else case


def alone(subject: Subject, experiment: Experiment) -> np.ndarray:
    """Run the experiment in a fresh process."""
    with subject.fresh() as fresh:
        return experiment(fresh)


def confirmed_difference(
    subject: Subject, one: Experiment, other: Experiment, tolerance: float = ROUNDING
) -> tuple[int, np.ndarray, np.ndarray] | None:
    """The row at which two experiments disagree, and their results, unless state or chance explains it."""
    if first_difference(one(subject), other(subject), tolerance) is None:
        return None
    first, second = alone(subject, one), alone(subject, other)
    row = first_difference(first, second, tolerance)
    if row is None or first_difference(second, alone(subject, other), tolerance) is not None:
        return None
    return row, first, second


def finished(spec: Spec, case: Case, fit: FitResult) -> FitResult:
    """Return the result, or raise its crash with a description of the example."""
    if not (crash := fit.crash):
        return fit
    asked = show_row(case.query, 0) if len(case.query) == 1 else f"{len(case.query)} rows"
    raise Crash(crash.error, f"{show_fit(spec.name, spec.args, case)}\nThen we asked about {asked}. Your code")


def judge_each(subject: Subject, cases: Iterable[Case], judge: Judge) -> None:
    """Raise the first Mistake that `judge` still finds when its example runs alone."""

    def isolated(case: Case) -> FitResult:
        # Cases cut from one example are equal by content only, and several checks cut the same ones.
        key = ("alone", pickle.dumps(case))
        if key not in subject.cache:
            with subject.fresh() as fresh:
                subject.cache[key] = fit_and_ask(fresh, case)
        fit: FitResult = subject.cache[key]
        return fit

    for case in cases:
        if not _verdict(judge, case, partial(cached_fit, subject)):
            continue
        if not (found := _verdict(judge, case, isolated)):
            subject.state_dependent_case = subject.state_dependent_case or case
            continue
        small = _shrink(case, partial(_fails_alike, subject, judge, found))
        if small is not case and (smaller := _verdict(judge, small, isolated)):
            found, case = smaller, small
        found.confirmed, found.detail = True, f"{show_in_full(case)}\n{found.detail}"
        raise found


def _verdict(judge: Judge, case: Case, run: Callable[[Case], FitResult]) -> Mistake | None:
    try:
        judge(case, run)
    except Mistake as mistake:
        return mistake
    return None


def _fails_alike(subject: Subject, judge: Judge, original: Mistake, case: Case) -> bool:
    mistake = _verdict(judge, case, partial(fit_and_ask, subject))
    return mistake is not None and origin(mistake) == origin(original)


def _shrink(case: Case, still_fails: Callable[[Case], bool]) -> Case:
    """Drop query rows, then training rows, in ever smaller blocks."""
    fits_left = _MAX_SHRINK_FITS
    for part, fewest in (("query", 1), ("y", case.min_rows)):
        block, start = len(getattr(case, part)) // 2, 0
        while block and fits_left and (count := len(getattr(case, part))) > fewest:
            kept = np.r_[:start, start + block : count]
            if len(kept) >= fewest:
                fits_left -= 1
                smaller = case.with_rows(kept) if part == "y" else replace(case, query=take(case.query, kept))
                if still_fails(smaller):
                    case, block = smaller, min(block, max(len(kept) // 2, 1))
                    start = start if start < len(kept) else 0
                    continue
            start += block
            if start >= count:
                block, start = block // 2, 0
    return case
