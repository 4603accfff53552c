"""Compare an estimator's results with the reference's, accepting every legal method."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from grader.checks.alignment import Results, aligned
from grader.checks.reference import Reference, diagnose
from grader.checks.stability import Stability
from grader.runtime.cases import Case, take
from grader.runtime.compare import Difference, as_array, difference, flattened, size_of
from grader.runtime.contract.fitting import FitResult, cached_fit, fit_and_ask, lookups, moved, result_of
from grader.runtime.contract.shrinking import judge_each
from grader.runtime.contract.wording import describe_fit, describe_result, fit_code, method_call
from grader.runtime.display import show, show_call, show_difference, show_place
from grader.runtime.faults import Mistake
from grader.runtime.labelled import has_labels
from grader.runtime.subject import Spec, Subject

_Run = Callable[[Case], FitResult]
_MOSTLY = 0.4
_HINT = "Paste the code below, print each step of your work, and compare it with the handout's formula."
_ATTRIBUTE_HINT = "The handout says what each fitted attribute holds, and how it is indexed. Work this example by hand."


class Agreement:
    """The reference's answers for one estimator, computed once for the whole batch."""

    def __init__(
        self, reference: Reference, spec: Spec, up_to: str | None, ordinary: Sequence[Case], *, has_ids: bool
    ) -> None:
        self._reference, self.spec, self._up_to = reference, spec, up_to
        self._subject = reference.subject(spec)
        self._expected: WeakKeyDictionary[Case, FitResult] = WeakKeyDictionary()
        self._on_seen_rows: WeakKeyDictionary[Case, Case] = WeakKeyDictionary()
        self.stability = Stability(self.expected_results, self.differences, ordinary, has_ids=has_ids)

    def expected(self, case: Case) -> FitResult:
        if case not in self._expected:
            with self._reference.time_limit():
                self._expected[case] = fit_and_ask(self._subject, case)
        return self._expected[case]

    def expected_results(self, case: Case) -> Results | None:
        return None if (fit := self.expected(case)).crashes else self._results(fit)

    def _results(self, fit: FitResult) -> Results:
        """Outputs and attributes together. A flat result is read by position, even if it is a Series."""
        methods = self.spec.methods | self.spec.fitters
        by_position = {name for name in fit.outputs if methods[name].returns in ("number", "label")}
        return fit.outputs | {name: flattened(fit.outputs[name]) for name in by_position} | fit.attributes

    def differences(self, case: Case, got: Results, wanted: Results) -> dict[str, Difference]:
        """By method or attribute, for those that both have."""
        spec = self.spec
        methods = spec.methods | spec.fitters
        by_row = [name for name, method in methods.items() if method.returns != "whole"]
        got = {name: _in_form_of(wanted[name], got[name], name in by_row) for name in wanted if name in got}
        # What `inverse_transform` returns is about the features, so no sign or numbering shows in it.
        free = {name: wanted[name] for name in got if name not in methods or methods[name].takes != "transformed"}
        wanted = wanted | aligned(got, free, self._up_to, spec.tolerance, by_row)
        found = {}
        for name, value in got.items():
            # A prediction, a mean or an intercept near zero is only as exact as the targets that it came from.
            is_like_y = name == "predict" or (name in spec.fitted and not isinstance(wanted[name], np.ndarray))
            floor = size_of(case.y) if is_like_y and spec.supervised and not case.has_classes else 0.0
            expected = (
                np.asarray(wanted[name])
                if name in spec.fitted and has_labels(wanted[name]) and not has_labels(value)
                else wanted[name]
            )
            if inner := difference(value, expected, spec.tolerance, 1.0 if name == "predict_proba" else floor):
                found[name] = inner
        return found

    def _charged(
        self, case: Case, fit: FitResult, names: Sequence[str], rows: Any, screened: bool
    ) -> Iterator[Difference]:
        """The differences in these results that count. Each one's path starts with the result's name."""
        if (wanted := self.expected_results(case)) is None:
            return
        got = self._results(fit)
        # Outputs are aligned on their own. If the attributes do not fit that, it is they that are wrong.
        is_output = names[0] not in self.spec.fitted
        got = {name: value for name, value in got.items() if not is_output or name in names}
        for name, found in self.differences(case, got, wanted).items():
            if name not in names:
                continue
            wrong = found.rows if rows is None or found.rows is None else found.rows & rows
            if wrong is not None and not wrong.any():
                continue
            unstable = self.stability.unstable(case).get(name, False) if screened and found.kind == "value" else False
            if np.any(unstable) and (not is_output or wrong is None or np.ndim(unstable) == 0):
                continue
            if wrong is not None:
                wrong = wrong & ~np.asarray(unstable)
                # Where some rows hang on a tie, the student's way to break it may move a few more than ours did.
                if wrong.sum() <= (np.sum(unstable) + 1) // 2:
                    continue
                if wrong.argmax() != found.row:
                    found = _at_row(got[name], wanted[name], wrong, found)
            yield found.under(name)

    def methods(
        self, names: Sequence[str], subject: Subject, rows: Callable[[Case], Any] | None = None, hint: str = ""
    ) -> None:
        """Compare these methods' results. `rows` picks the rows of each query to judge."""
        fitter = names[0] if names[0] in self.spec.fitters else self.spec.cases[0].fitter

        def judge(case: Case, run: _Run, screened: bool = True) -> None:
            if (judged := rows(case) if rows else None) is not None and not judged.any():
                return
            # A crash on rows that another check judges must not cost this one.
            if (fit := run(case)).crashes and judged is not None and not judged.all():
                case, judged = replace(case, query=take(case.query, np.flatnonzero(judged))), None
                fit = run(case)
            if self.expected(case).crashes:
                return
            for name in names:
                if name != fitter and fit.crashes.get(name) and fitter in names and name not in subject.mends.broken:
                    self._raise_unfitted(subject, case, fit, name)
                if name == names[0] or fitter not in names:
                    result_of(subject, case, fit, name)
            disagrees = screened and judged is None and any(self._charged(case, fit, names, None, False))
            if disagrees and self._is_mostly_open(case):
                case = self._on_seen_rows.setdefault(case, case.on_seen_rows())
                fit = run(case)
            for group in (names, self._accumulated(case)):
                for found in self._charged(case, fit, group, judged, screened) if group else ():
                    if found.path[0] != fitter != (usual := self.spec.cases[0].fitter):
                        # What is wrong after a plain fit too is charged by its own check.
                        plain = replace(case, fitter=usual)
                        if any(self._charged(plain, run(plain), found.path[:1], judged, screened)):
                            continue
                    if group is names:
                        raise self._wrong_output(subject, case, fit, found, hint)
                    raise self._wrong_attribute(subject, case, fit, found)

        self.judge([case for case in self.spec.cases if case.fitter == fitter], subject, judge)

    def _accumulated(self, case: Case) -> list[str]:
        """The fitted attributes that partial_fit builds up. One with a value for each row of a batch is not."""
        learned = self.expected(case).attributes if case.fitter == "partial_fit" else {}
        batch = len(case.y) - len(case.y) // 2
        return [name for name, value in learned.items() if as_array(value).shape[:1] != (batch,)]

    def _is_mostly_open(self, case: Case) -> bool:
        """Whether ties decide so many of the query's results that only the training rows can judge anyone."""
        unstable = self.stability.unstable(case)
        return any(np.mean(unstable.get(name, False)) > _MOSTLY for name in self.spec.row_methods)

    def _raise_unfitted(self, subject: Subject, case: Case, fit: FitResult, name: str) -> None:
        if case.fitter not in fit.crashes and name not in fit_and_ask(subject, replace(case, fitter="fit")).crashes:
            raise Mistake(
                f"{describe_fit(subject, case)}\nThen `{name}` raised {fit.crashes[name].error.text}",
                f"{case.fitter} must leave the model fitted, as a Pipeline expects. Start it with `self.fit(X, y)`.",
                code=fit_code(subject, case, case.fitter, name),
            )

    def _wrong_output(self, subject: Subject, case: Case, fit: FitResult, found: Difference, hint: str) -> Mistake:
        name = found.path[0]
        said = show_difference(
            method_call(name, "transform(X_new)" if name == "inverse_transform" else "..."),
            replace(found, path=found.path[1:]),
        )
        expected = said
        if found.kind == "value" and found.rows is not None and name in (*self.spec.row_methods, case.fitter):
            what, got, wanted = describe_result(case, found)
            said = f"Then {what} should be {wanted}. It is {got}."
            expected = f"{show_place('The result', found.path[1:])} should be {wanted}."
        hint = self._diagnosis(subject, case, fit, name) or hint or _HINT
        return Mistake(
            f"{describe_fit(subject, case)}\n{said}", hint, code=fit_code(subject, case, name, expected=expected)
        )

    def _diagnosis(self, subject: Subject, case: Case, fit: FitResult, name: str) -> str:
        """A hint, if the wrong result is the reference's under other settings, or if the example is awkward."""
        spec = self.spec
        # On a tiny example the results may be equal by chance, so a whole one must agree as well.
        whole = next((one for one in spec.cases if repr(one.settings) == repr(case.settings)), case)
        fits = [(case, fit), (whole, cached_fit(subject, whole))]

        def gives_results_of(settings: dict[str, Any], one: Case, own: FitResult) -> bool:
            other, got = self.expected_results(replace(one, settings=settings)) or {}, self._results(own)
            is_telling = name in other and name in got and as_array(other[name]).dtype.kind == "f"
            return is_telling and not self.differences(one, {name: got[name]}, other)

        for settings in (one for one in ({}, *spec.settings) if repr(one) != repr(case.settings)):
            if all(gives_results_of(settings, *pair) for pair in fits):
                used = " and ".join(f"`self.{key}`" for key in {**settings, **case.settings})
                like = show_call(spec.name, kwargs=spec.defaults | settings)
                return f"Your results are those of {like}. Check that you use {used}, and just as the handout says."
        return case.hint and f"{case.hint} If that is not the cause, compare each step with the handout's formula."

    def fitted_values(self, subject: Subject) -> None:
        """The fitted attributes hold the right values"""

        def judge(case: Case, run: _Run, screened: bool = True) -> None:
            fit = run(case)
            if case.fitter in fit.crashes and not self.expected(case).crashes:
                result_of(subject, case, fit, case.fitter)
            # Rule 4 charges for missing names. What was learned then shows in the outputs alone.
            if not fit.attributes and (names := [name for name in subject.working_methods if name in fit.outputs]):
                for found in self._charged(case, fit, names, None, screened):
                    raise self._wrong_output(subject, case, fit, found, "")
            for found in self._charged(case, fit, list(self.spec.fitted), None, screened):
                raise self._wrong_attribute(subject, case, fit, found)

        self.judge([case for case in self.spec.cases if case.fitter == self.spec.cases[0].fitter], subject, judge)

    def _wrong_attribute(self, subject: Subject, case: Case, fit: FitResult, found: Difference) -> Mistake:
        name, *path = found.path
        hint = self._diagnosis(subject, case, fit, name) or _ATTRIBUTE_HINT
        if (keys := lookups(self.spec.fitted, case)[name]) and path:
            path[0] = keys[path[0]]
        said = show_difference(name, replace(found, path=tuple(path)))
        if keys and isinstance(found.got, str):
            said = f"`{show_place(name, tuple(path))}` should be {show(found.wanted)}. Reading it raised {found.got}."
        got, wanted = as_array(found.got), as_array(found.wanted)
        if found.kind == "shape" and not path and not difference(got.squeeze(), wanted.squeeze(), self.spec.tolerance):
            shape = tuple(-1 if size == wanted.size > 1 else size for size in wanted.shape)
            mend = f"np.reshape(self.{name}, {shape})" if shape else f"np.ravel(self.{name})[0]"
            hint = f"The values are right. End fit with `self.{name} = {mend}`, and adjust any code that reads it."
        shown = show_place(name, tuple(path[:1])) if keys else name
        return Mistake(
            f"{describe_fit(subject, case)}\nThen {said}", hint, code=fit_code(subject, case, shown, expected=said)
        )

    def judge(self, cases: list[Case], subject: Subject, judge: Callable[..., None]) -> None:
        """Raise what `judge` finds first, on a small example, and with the hint of any known mistake that it is."""

        def behaves_alike(variant: Subject) -> bool:
            fits = ((cached_fit(subject, case), cached_fit(variant, case)) for case in cases)
            return all(
                ours.crashes.keys() == theirs.crashes.keys()
                and not moved(ours.outputs, theirs.outputs, self.spec.tolerance)
                for ours, theirs in fits
            )

        try:
            judge_each(subject, cases, judge, partial(judge, screened=False))
        except Mistake as mistake:
            mistake.hint = diagnose(self._known_mistakes, behaves_alike) or mistake.hint
            raise

    @cached_property
    def _known_mistakes(self) -> list[tuple[Subject, str]]:
        return self._reference.known_mistakes(self.spec)


def _in_form_of(wanted: Any, got: Any, is_by_row: bool) -> Any:
    """`got` in the container that the reference uses, where the choice of container is free."""
    if is_by_row:
        is_one_column = isinstance(got, (list, np.ndarray)) and np.shape(wanted)[1:] == (1,) and as_array(got).ndim == 1
        return as_array(got)[:, None] if is_one_column and not has_labels(wanted) else got
    if isinstance(wanted, dict) and has_labels(got) and got.ndim == 1:
        return dict(zip(got.row_labels.tolist(), got.tolist(), strict=True))
    if (
        isinstance(got, dict)
        and has_labels(wanted)
        and wanted.ndim == 1
        and got.keys() == set(wanted.row_labels.tolist())
    ):
        return [got[label] for label in wanted.row_labels.tolist()]
    return got


def _at_row(got: Any, wanted: Any, wrong: np.ndarray, found: Difference) -> Difference:
    """The same difference, told by the first of the `wrong` rows."""
    row = int(wrong.argmax())
    inner = difference(as_array(got)[row], as_array(wanted)[row])
    return replace(inner.under(row), rows=wrong) if inner else found
