"""Rules 6 and 8: the form of an estimator's results, and what they must not depend on."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from ..cases import Case, take
from ..compare import Difference, as_array
from ..display import show, show_form, show_row
from ..faults import Mistake
from ..rpc import operations
from ..rpc.kept_models import Way
from ..subject import Method, Subject
from .first_pass import first_pass
from .fitting import FitResult, moved, result_of
from .histories import History, Step, trial
from .other_data import other_data
from .recommendations import list_problem
from .shrinking import judge_each
from .wording import arguments, describe_fit, describe_result, example_code, fit_code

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
    if not (screening := first_pass(subject)).history_matters:
        return
    case = screening.case
    with subject.fresh() as fresh:
        (history := History(fresh, fixed=screening.tuned)).take(Step(case, "new"))
        difference = screening.difference_in_calls(history, screening.clean(case))
    if not (difference and screening.is_repeatable(case)):
        return
    how, calls, found = difference
    method = found.path[0]
    what, got, before = describe_result(replace(case, query=take(case.query, np.concatenate(calls))), found)
    given = arguments(
        subject.spec.methods[method], case, "X_new.iloc[rows]" if hasattr(case.query, "iloc") else "X_new[rows]"
    )
    # What it was asked before may be the cause, so the code asks all that too.
    ways = [calls for _, calls in takewhile(lambda way: way[0] != how, screening.ways_to_ask)]
    code = example_code(
        subject,
        case,
        "first, second = {new}, {new}",
        "first.{fit}, second.{fit}",
        f"calls = {[np.asarray(call).tolist() for one in (*ways, calls) for call in one]}",
        "together = np.asarray(first.{ask})",
        "for rows in calls:",
        f"    print(together[rows], second.{method}({given}))  # These two should be equal.",
        method=method,
    )
    raise Mistake(
        f"In one call on {len(case.query)} rows, {what} is {before}. When we ask {how}, it is {got}.",
        "Compute each row from the fitted attributes alone: use no statistic of the batch, store nothing"
        " while predicting, and keep the rows in the order given.",
        code=code,
        confirmed=True,
    )


def reproducible(subject: Subject) -> None:
    """Rule 8: the same rows and settings give the same results"""
    screening = first_pass(subject)
    if found := screening.effect_of_seed:
        raise _unseeded(subject, screening.suspect, found)
    if not screening.history_matters:
        return
    case, fixed = screening.suspect, screening.tuned
    ways: list[Way] = ["refit"] if subject.spec.fit_limit and case is screening.case else ["refit", "new"]
    for way in ways:
        twice = trial(subject, Step(case), Step(case, way), fixed=fixed)
        if not (found := moved(twice, screening.clean(case))):
            continue
        # If it matters what the earlier fit saw, this is a leak, and is charged there.
        if moved(twice, trial(subject, Step(other_data(case).same_shape), Step(case, way), fixed=fixed)):
            return
        what, second, first = describe_result(case, found)
        again = ["model = {new}"] * (way == "new")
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


def _unseeded(subject: Subject, case: Case, found: Difference) -> Mistake:
    what, one, two = describe_result(case, found)
    lines = ["for _ in range(2):", "    model = {new}", "    model.{fit}", "    print(model.{ask})"]
    return Mistake(
        f"After two fits on the same {len(case.y)} rows, {what} is first {one} and then {two}.",
        "Seed all randomness inside fit, from a hyperparameter with a fixed default such as `random_state=0`:"
        " `rng = np.random.default_rng(self.random_state)`. Pass it on to any scikit-learn model that you use."
        + " For torch, call `torch.manual_seed(self.random_state)` before you build the module."
        * bool(subject.ask(operations.has_torch)),
        code=example_code(subject, case, *lines, "# These two should be equal.", method=found.path[0]),
        confirmed=True,
    )
