"""Compare a subject's values with the reference's, within a tolerance that accepts every legal method."""

import numbers
import pickle
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from grader.checks.reference import Reference, diagnose
from grader.runtime.cases import Case, take
from grader.runtime.compare import allowance_for, as_array, as_rows, differing, first_difference, size_of
from grader.runtime.contract.fitting import FitResult, Judge, cached_fit, finished, fit_and_ask, judge_each, lookups
from grader.runtime.display import show, show_at, show_call, show_fit, show_in_full, show_row
from grader.runtime.faults import Crash, Mistake
from grader.runtime.subject import Spec, Subject

_Run = Callable[[Case], FitResult]
_HINT = "Work this example by hand from the handout's formula, and compare it with your code step by step."


class Agreement:
    """The reference's answers for one subject, computed once for the whole batch."""

    def __init__(self, reference: Reference, spec: Spec) -> None:
        self._reference, self._spec = reference, spec
        self.subject = reference.subject(spec)
        self._expected: WeakKeyDictionary[Case, FitResult] = WeakKeyDictionary()
        self._returned: dict[bytes, Any] = {}

    @cached_property
    def _known_mistakes(self) -> list[tuple[Subject, str]]:
        return self._reference.known_mistakes(self._spec)

    def expected(self, case: Case) -> FitResult:
        if case not in self._expected:
            self._expected[case] = fit_and_ask(self.subject, case)
        fit = self._expected[case]
        if fit.crash and case in self._spec.cases:
            raise RuntimeError(f"the reference fails on an example of {len(case.y)} rows: {fit.crash.error.text}")
        return fit

    def _show_fit(self, case: Case) -> str:
        return show_fit(self._spec.name, self._spec.args, case)

    def predictions(self, subject: Subject, rows: Callable[[Case], np.ndarray], hint: str = "") -> None:
        """Judge only the `rows` of each query, so that a fault in the fallback for new ids spares the other rows."""

        def judge(case: Case, run: _Run) -> None:
            if not (judged := rows(case)).any():
                return
            if (fit := run(case)).crash and not judged.all():
                case = replace(case, query=take(case.query, np.flatnonzero(judged)))
                judged, fit = rows(case), run(case)
            if not self.expected(case).crash:
                self._compare_outputs(case, finished(subject.spec, case, fit), judged, hint or _HINT)

        self._judge_and_diagnose(subject, judge)

    def _compare_outputs(self, case: Case, fit: FitResult, judged: np.ndarray | None, hint: str) -> None:
        for method, output in self.expected(case).outputs.items():
            got, wanted = as_rows(fit.outputs[method]), as_rows(output)
            if got.shape != wanted.shape:
                asked = f"Then {method} on {len(case.query)} rows should give shape {wanted.shape}."
                raise Mistake(f"{self._show_fit(case)}\n{asked} It gave {show(fit.outputs[method])}.", hint)
            floor = {"predict": size_of(case.y), "predict_proba": 1.0}.get(method, 0.0)
            wrong = differing(got, wanted, allowance_for(wanted, self._spec.tolerance, floor))
            if (wrong if judged is None else wrong & judged).any():
                row = int(np.argmax(wrong if judged is None else wrong & judged))
                among = f" (row {row} of {len(got)} in one call)" if len(got) > 1 else ""
                raise Mistake(
                    f"{self._show_fit(case)}\nFor {show_row(case.query, row)}{among}, {method} should give"
                    f" {show_at(wanted, row, got)}. It gave {show_at(got, row, wanted)}.",
                    hint,
                )

    def fit_transform(self, subject: Subject) -> None:
        """fit_transform gives the right values"""
        # It sees the targets of the very rows that it transforms, so it is where a transformer leaks them.
        for case in self._spec.cases[:2]:
            got, wanted = (as_rows(someone().fit_transform(case.X, case.y)) for someone in (subject, self.subject))
            row = first_difference(got, wanted, self._spec.tolerance)
            if row is not None:
                raise Mistake(
                    f"On {len(case.y)} rows, fit_transform should give {show_at(wanted, row, got)} for"
                    f" {show_row(case.X, row)}. It gave {show_at(got, row, wanted)}.",
                    "Unless the handout says otherwise, inherit it from TransformerMixin: it is fit, then transform.",
                    detail=show_in_full(case),
                )

    def fitted_values(self, subject: Subject) -> None:
        def judge(case: Case, run: _Run) -> None:
            if (fit := run(case)).crash:
                fit = run(case := case.on_seen_rows())
            if self.expected(case).crash:
                return
            if not finished(subject.spec, case, fit).attributes:
                # Rule 4 charges for the names. What was learned then shows in the predictions alone.
                self._compare_outputs(case, fit, None, _HINT)
            for name, wanted in self.expected(case).attributes.items():
                if name in fit.attributes:
                    self._compare_attribute(case, name, fit.attributes[name], wanted)

        self._judge_and_diagnose(subject, judge)

    def _compare_attribute(self, case: Case, name: str, got: Any, wanted: Any) -> None:
        # A mean or an intercept near zero is still only as exact as the targets that it came from.
        floor = size_of(case.y) * (1e-6 if isinstance(wanted, np.ndarray) else 1.0)
        if are_close(got, wanted, self._spec.tolerance, floor):
            return
        if keys := lookups(self._spec.fitted, case)[name]:
            pairs = zip(keys, got, wanted, strict=False)
            key, got, wanted = next(p for p in pairs if not are_close(p[1], p[2], self._spec.tolerance, floor))
            name = f"{name}[{key}]"
        came = f"Reading it raised {got}" if keys and isinstance(got, str) else f"It is {show(got)}"
        raise Mistake(
            f"{self._show_fit(case)}\nThen `{name}` should be {show(wanted)}. {came}.",
            "The handout says what each fitted attribute holds, and how it is indexed. Work this example by hand.",
        )

    def _judge_and_diagnose(self, subject: Subject, judge: Judge) -> None:
        def behaves_alike(variant: Subject) -> bool:
            fits = ((cached_fit(subject, case), cached_fit(variant, case)) for case in self._spec.cases)
            return all(
                bool(ours.crash) == bool(theirs.crash) and are_close(ours.outputs, theirs.outputs, self._spec.tolerance)
                for ours, theirs in fits
            )

        try:
            judge_each(subject, self._spec.cases, judge)
        except Mistake as mistake:
            mistake.hint = diagnose(self._known_mistakes, behaves_alike) or mistake.hint
            raise

    def returns(self, subject: Subject, *args: Any, view: Callable[[Any], Any] | None = None, **kwargs: Any) -> Any:
        """Call a function and the reference alike, and fail unless `view` of their results agree."""

        def seen_by(someone: Subject) -> Any:
            result = someone(*args, **kwargs)
            return view(result) if view else result

        key = pickle.dumps([getattr(view, "__qualname__", ""), [_identity(arg) for arg in args], kwargs])
        if key not in self._returned:
            try:
                self._returned[key] = seen_by(self.subject)
            except Mistake as mistake:
                raise RuntimeError(f"the reference fails: {mistake.message}") from None
        wanted, tolerance = self._returned[key], self._spec.tolerance
        try:
            got = seen_by(subject)
        except Crash as crash:
            raise Crash(crash.error, show_call(subject.name, args, kwargs)) from None
        if not are_close(got, wanted, tolerance):
            raise Mistake(
                f"{show_call(subject.name, args, kwargs)}\n{_first_gap(got, wanted, tolerance)}",
                diagnose(self._known_mistakes, lambda variant: are_close(got, seen_by(variant), tolerance)),
                detail=f"args = {args!r}\nkwargs = {kwargs!r}"[:40_000],
            )
        return got


def _identity(arg: Any) -> Any:
    """An estimator written in a hidden check cannot be pickled by name."""
    return (type(arg).__qualname__, repr(sorted(arg.get_params().items()))) if hasattr(arg, "get_params") else arg


def _first_gap(got: Any, wanted: Any, tolerance: float) -> str:
    if isinstance(wanted, dict) and isinstance(got, dict) and got.keys() == wanted.keys():
        key = next(key for key in wanted if not are_close(got[key], wanted[key], tolerance))
        return f"{key} should be {show(wanted[key])}. It is {show(got[key])}."
    if isinstance(wanted, np.ndarray) and wanted.size > 8 and (array := as_array(got)).shape == wanted.shape:
        row = int(np.argmax(differing(array, expected := as_array(wanted), allowance_for(expected, tolerance))))
        return (
            f"should give {show_at(expected, row, array)} at position {row}. It gave {show_at(array, row, expected)}."
        )
    return f"should give {show(wanted)}. It gave {show(got)}."


def are_close(got: Any, wanted: Any, tolerance: float, floor: float = 0.0) -> bool:
    """Whether `got` is `wanted`, in any container, to within `tolerance` times its size. Counts must be exact."""
    if isinstance(wanted, dict):
        same_keys = isinstance(got, dict) and got.keys() == wanted.keys()
        return same_keys and all(are_close(got[key], wanted[key], tolerance, floor) for key in wanted)
    if wanted is None or isinstance(wanted, (str, set)):
        return type(got) is type(wanted) and bool(got == wanted)
    if isinstance(wanted, numbers.Real) and isinstance(got, (int, float)):
        allowance = 0 if isinstance(wanted, int) else tolerance * max(abs(float(wanted)), floor) + 1e-12
        return bool(abs(got - float(wanted)) <= allowance or got == wanted or (got != got and wanted != wanted))
    expected = as_array(wanted)
    if isinstance(wanted, tuple) or (isinstance(wanted, list) and expected.dtype.kind != "f"):
        is_sequence = isinstance(got, (list, tuple)) or np.ndim(got) > 0
        return (
            is_sequence
            and len(got) == len(wanted)
            and all(are_close(part, want, tolerance, floor) for part, want in zip(got, wanted, strict=True))
        )
    array = as_array(got)
    allowance = allowance_for(expected, tolerance, floor) + 1e-12
    return (
        array.shape == expected.shape and not differing(np.atleast_1d(array), np.atleast_1d(expected), allowance).any()
    )
