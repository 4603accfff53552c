"""Rules 6 and 8: the form of an estimator's results, and what they must not depend on."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..cases import Case, take
from ..compare import as_array
from ..display import show, show_form, show_row
from ..faults import Mistake
from ..rpc import operations
from ..subject import Method, Subject
from .fitting import (
    FitResult,
    Outputs,
    after_earlier_fit,
    alone,
    confirmed_difference,
    moved,
    request,
    result_of,
    results,
    results_of,
    usable,
)
from .recommendations import list_problem
from .shrinking import judge_each
from .wording import arguments, describe_fit, describe_result, example_code, fit_code

# Single precision gives slightly other sums in a batch than for one row.
_BATCH_ROUNDING = 2e-5
_LARGE = 1000
_SKORCH_HINT = " On a fitted net, `set_params` builds a new module and so draws numbers. Seed torch after that call."


def output_shape(subject: Subject) -> None:
    """Rule 6: one finite result for each row"""
    spec = subject.spec

    def judge(case: Case, run: Callable[[Case], FitResult]) -> None:
        fit = run(case)
        fitter = {case.fitter: spec.fitters[case.fitter]} if case.fitter in spec.fitters else {}
        for name, method in (fitter | spec.methods).items():
            if problem := form_problem(name, method, result_of(subject, case, fit, name), case):
                message, hint = problem
                raise Mistake(
                    f"{describe_fit(subject, case)}\n{message}",
                    hint,
                    code=fit_code(subject, case, name, expected=message),
                )

    judge_each(subject, spec.cases, judge)


def form_problem(name: str, method: Method, output: Any, case: Case) -> tuple[str, str] | None:
    """What is wrong with the form of a result, and a hint."""
    if method.returns == "whole":
        return None
    if method.takes == "users":
        return list_problem(output, case)
    rows = case.X if name == case.fitter else case.query
    array, count = as_array(output), len(rows)
    dimensions = {"numbers": 2, "anything": max(array.ndim, 1)}.get(method.returns, 1)
    if array.ndim != dimensions or len(array) != count:
        wanted = f"({count},)" if dimensions == 1 else f"({count}, k)"
        hint = (
            f"Make {name} return one {'value' if dimensions == 1 else 'row'} for each row of X, also for a single row."
        )
        if array.shape in ((count, 1), (1, count)) and dimensions == 1:
            hint = f"Wrap what {name} returns in `np.ravel(...)`."
        elif array.shape == (count,):
            hint = f"Wrap what {name} returns in `np.reshape(..., (-1, 1))`." if count > 1 else hint
        return (
            f"For {count} row{'s' * (count > 1)}, {name} should return shape {wanted}."
            f" It returned {show_form(output)}.",
            hint,
        )
    if method.returns == "label":
        if strangers := [label for label in array.tolist() if label not in case.y.tolist()]:
            hint = "Return labels, not their positions. If `best` holds positions, return `self.classes_[best]`."
            return f"{name} returned {show(strangers[0])}, which is not in y.", hint
    elif method.returns != "anything":
        if array.dtype.hasobject:
            return f"{name} returned {show(output)}, not numbers.", "Return an array of numbers."
        if not (finite := np.isfinite(array)).all():
            row = int(np.nonzero(~finite)[0][0])
            return (
                f"For {show_row(rows, row)}, {name} returned {show(array[~finite][0])}, which is not finite.",
                case.hint
                or "Look for a division by zero, an overflow, or a value that fit never saw and that needs a fallback.",
            )
    return None


def rows_independent(subject: Subject) -> None:
    """Rule 6: a row's result depends neither on other rows nor on earlier calls"""
    case = usable(subject, subject.spec.cases[0])
    count = len(case.query)
    forwards, backwards = np.arange(count), np.arange(count)[::-1]
    # The last rows of a query are its new ids.
    singles = np.unique([0, count // 3, count // 2, *backwards[:7]])[::-1]

    def in_calls(calls: list[Any], skipped: int, student: Subject) -> Outputs:
        student.ask(operations.fit_and_ask, model := student(), request(student, case, []))
        asked = [replace(case, query=take(case.query, rows)) for rows in calls]
        parts = [results_of(student, model, one, fit=False) for one in asked]
        joined = {}
        for name in student.working_methods:
            arrays = [np.atleast_1d(as_array(part[name])) for part in parts]
            # Without a result for each row, the check of shapes has failed.
            if list(map(len, arrays)) == list(map(len, calls)) and len({array.shape[1:] for array in arrays}) == 1:
                joined[name] = np.concatenate(arrays)[skipped:]
        return joined

    # Ways to ask: what we did, the calls, and how many of the results to pass over.
    ways: list[tuple[str, list[Any], int]] = [
        ("with the rows in reverse order", [backwards], 0),
        ("about that row alone", [[row] for row in singles], 0),
        ("a second time", [forwards, forwards], count),
        ("with some rows repeated", [np.r_[singles, singles, 0]], 0),
    ]
    plain = in_calls([forwards], 0, subject)
    for how, calls, skipped in ways:
        rows, varied = np.concatenate(calls)[skipped:], partial(in_calls, calls, skipped)

        def expected(student: Subject, rows: np.ndarray = rows) -> Outputs:
            found = plain if student is subject else in_calls([forwards], 0, student)
            return {name: result[rows] for name, result in found.items()}

        found = confirmed_difference(subject, varied, expected, _BATCH_ROUNDING)
        if found and found.path:
            what, got, before = describe_result(replace(case, query=take(case.query, rows)), found)
            pick = "X_new.iloc[rows]" if hasattr(case.query, "iloc") else "X_new[rows]"
            given = arguments(subject.spec.methods[found.path[0]], case, pick)
            code = example_code(
                subject,
                case,
                "first, second = {new}, {new}",
                "first.{fit}, second.{fit}",
                f"calls = {[np.asarray(call).tolist() for call in calls]}",
                "together = np.asarray(first.{ask})",
                "for rows in calls:",
                f"    print(together[rows], second.{found.path[0]}({given}))  # These two should be equal.",
                method=found.path[0],
            )
            raise Mistake(
                f"In one call on {count} rows, {what} is {before}. When we ask {how}, it is {got}.",
                "Compute each row from the fitted attributes alone: use no statistic of the batch, store nothing"
                " while predicting, and keep the rows in the order given.",
                code=code,
                confirmed=True,
            )


def reproducible(subject: Subject) -> None:
    """Rule 8: the same rows and settings give the same results"""
    case = usable(subject, subject.spec.cases[1])
    usual = _require_seeded(subject, case)
    # On a small example, regularisation can shrink a random start away.
    if len((large := max(subject.spec.cases, key=lambda one: len(one.y))).y) > _LARGE:
        _require_seeded(subject, usable(subject, large))
    for same_object in (True, False):
        repeated = partial(after_earlier_fit, case, case, same_object)
        if not moved(repeated(subject), usual):
            continue
        once, twice = alone(subject, partial(results, case=case)), alone(subject, repeated)
        # If it matters what the earlier fit saw, this is a leak, and is charged there.
        other_past = alone(subject, partial(after_earlier_fit, case.with_other_values(), case, same_object))
        if (found := moved(twice, once)) and not moved(twice, other_past):
            what, second, first = describe_result(case, found)
            again = [] if same_object else ["model = {new}"]
            lines = ["model = {new}", "model.{fit}", "print(model.{ask})", *again, "model.{fit}", "print(model.{ask})"]
            raise Mistake(
                f"After the first fit, {what} is {first}. After a second fit on the same rows, it is {second}.",
                "Make fit start from scratch. Create any random generator, list or count inside fit: one made earlier"
                " carries on where it left off."
                + _SKORCH_HINT
                * bool(subject.ask(operations.is_skorch_net, subject.handle)),
                code=example_code(subject, case, *lines, "# These two should be equal.", method=found.path[0]),
                confirmed=True,
            )


def _require_seeded(subject: Subject, case: Case) -> Outputs:
    first, reseeded = partial(results, case=case, seed=1), partial(results, case=case, seed=2)
    usual = first(subject)
    if not moved(usual, reseeded(subject.control)):
        return usual
    with subject.fresh(load_seed=1) as other:
        found = moved(alone(subject, first), reseeded(other))
    if found:
        what, one, two = describe_result(case, found)
        lines = ["for _ in range(2):", "    model = {new}", "    model.{fit}", "    print(model.{ask})"]
        raise Mistake(
            f"After two fits on the same {len(case.y)} rows, {what} is first {one} and then {two}.",
            "Seed all randomness inside fit, from a hyperparameter with a fixed default such as `random_state=0`:"
            " `rng = np.random.default_rng(self.random_state)`. Pass it on to any scikit-learn model that you use."
            + " For torch, call `torch.manual_seed(self.random_state)` before you build the module."
            * bool(subject.ask(operations.has_torch)),
            code=example_code(subject, case, *lines, "# These two should be equal.", method=found.path[0]),
            confirmed=True,
        )
    return usual
