"""The eight rules of the estimator contract. The hidden and the public checks are these same functions.

A check's docstring is its title. Each check overlooks the faults that another one reports, so that one mistake
costs points once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..cases import Case, take
from ..compare import as_array, first_difference
from ..display import show, show_at, show_call, show_fit, show_row
from ..faults import Crash, Mistake
from ..rpc import operations
from ..subject import Returns, Subject
from .fitting import (
    FitResult,
    alone,
    confirmed_difference,
    finished,
    judge_each,
    output_of,
    results,
    usable,
)

# Single precision gives slightly other sums in a batch than for one row.
_BATCH_ROUNDING = 2e-5
_LARGE = 1000
_STORAGE_FAULTS = {
    "starred": "__init__ takes *{name}, so get_params cannot list the hyperparameters.",
    "missing": "__init__ takes `{name}`, but the new object has no attribute of that name.",
    "changed": "We passed {name}={given}. __init__ stored another object, {stored}, so clone cannot be relied on.",
    "extra": "__init__ sets `{name}`, which is not one of its hyperparameters.",
    "hidden": "get_params() does not list the hyperparameter `{name}`.",
}


def stores_settings(subject: Subject) -> None:
    """Rule 1: __init__ only stores its settings; get_params, set_params and clone work"""
    spec = subject.spec
    hint = "Inherit from BaseEstimator, write only `self.name = name` in __init__, and do the rest in fit."
    for settings in ({}, *spec.settings[:2]):
        try:
            faults = subject.ask(operations.storage_faults, subject.handle, spec.args | settings)
        except Crash as crash:
            raise Mistake(f"Building, cloning and setting {spec.name} raised {crash.error.text}", hint) from None
        for fault, name, given, stored in faults:
            raise Mistake(_STORAGE_FAULTS[fault].format(name=name, given=given, stored=stored), hint)
    case = usable(subject, spec.cases[0])
    for settings in spec.settings[:2] or _other_settings(subject, case):
        _setting_takes_effect(subject, replace(case, settings=settings))


def _other_settings(subject: Subject, case: Case) -> list[dict[str, Any]]:
    """For a model of the student's own design: a nearby value for each numeric setting that allows one."""
    nearby: dict[type, Callable[[Any], Any]] = {bool: lambda v: not v, int: lambda v: v + 1, float: lambda v: v / 2}
    defaults = subject.ask(operations.plain_settings, subject.handle, subject.spec.args)
    changed = {name: nearby[type(value)](value) for name, value in defaults.items() if type(value) in nearby}

    def is_accepted(settings: dict[str, Any]) -> bool:
        try:
            results(subject, replace(case, settings=settings))
        except Crash:
            return False
        return True

    if not changed or is_accepted(changed):
        return [changed] if changed else []
    return list(filter(is_accepted, [{name: value} for name, value in changed.items()][:8]))


def _setting_takes_effect(subject: Subject, case: Case) -> None:
    def set_later(student: Subject, fit_first: bool = False) -> np.ndarray:
        model = student().fit(case.X, case.y) if fit_first else student()
        return output_of(student, model.set_params(**case.settings).fit(case.X, case.y), case.query)

    built = partial(results, case=case)
    difference = confirmed_difference(subject, set_later, built)
    if not difference and (difference := confirmed_difference(subject, partial(set_later, fit_first=True), built)):
        # Only the old setting's own result shows that the change was ignored; any other is a leak's doing.
        unchanged = alone(subject, partial(results, case=replace(case, settings={})))
        difference = difference if first_difference(difference[1], unchanged) is None else None
    if difference:
        row, later, direct = difference
        raise Mistake(
            f"After {show_call('set_params', kwargs=case.settings)} and fit, the result for {show_row(case.query, row)}"
            f" is {show_at(later, row, direct)}. Built with those settings from the start, it is"
            f" {show_at(direct, row, later)}.",
            "Read the hyperparameters from self inside fit, each time. Derive nothing from them in __init__.",
            confirmed=True,
        )


def fit_returns_self(subject: Subject) -> None:
    """Rule 2: fit returns self"""
    for case in _varied_cases(subject):
        if returned := subject.ask(operations.fit, subject(**case.settings), case.X, case.y):
            chain = f"{subject.name}().fit(X, y).{next(iter(subject.spec.methods))}(X)"
            raise Mistake(f"fit returned {returned}, so {chain} cannot work.", "End fit with `return self`.")


def _varied_cases(subject: Subject) -> list[Case]:
    """The first two examples differ in dtype, which decides whether NumPy copies; settings choose other branches."""
    first, second = subject.spec.cases[:2]
    return [first, second, *(replace(first, settings=settings) for settings in subject.spec.settings[:2])]


def refuses_before_fit(subject: Subject) -> None:
    """Rule 3: an unfitted model raises NotFittedError"""
    for method in subject.spec.methods:
        model = subject()
        subject.ask(operations.drop_fitted_attributes, model)  # Rule 4 charges for those.
        try:
            what = f"returned {show(getattr(model, method)(subject.spec.cases[0].query))}"
        except Crash as crash:
            if "NotFittedError" in crash.kinds:
                continue
            what = f"raised {crash.error.text}"
        raise Mistake(
            f"We called {method} before fit, and expected scikit-learn's NotFittedError. It {what}",
            f"Start {method} with `check_is_fitted(self)`, from sklearn.utils.validation.",
        )


def fitted_attributes(subject: Subject) -> None:
    """Rule 4: what fit learns ends in _, and exists only after fit"""
    for case in _varied_cases(subject)[1:]:
        model = subject(**case.settings)
        before = subject.ask(operations.public_attributes, model)
        if early := [name for name in before if name.endswith("_")]:
            raise Mistake(
                f"`{early[0]}` exists before fit, so scikit-learn takes a new {subject.name} for a fitted one.",
                "Create attributes that end in _ inside fit only, not in __init__ or the class body.",
            )
        after = subject.ask(operations.public_attributes, model.fit(case.X, case.y))
        if unmarked := [name for name in after if name not in before and not name.endswith("_")]:
            raise Mistake(
                f"fit creates the public attribute `{unmarked[0]}`, whose name does not end in _.",
                f"Call it `{unmarked[0]}_`, or `_{unmarked[0]}` if it is private.",
            )
        for name in subject.spec.fitted:
            if name not in after and not hasattr(model, name):
                raise Mistake(f"`{name}` does not exist after fit.", f"Set `self.{name}` in fit, for every setting.")
        if not subject.spec.fitted and not any(name.endswith("_") for name in after):
            raise Mistake("No fitted attribute exists after fit.", "Store what fit learns under a name that ends in _.")


def leaves_inputs_alone(subject: Subject) -> None:
    """Rule 5: the settings and the caller's arrays stay as they were"""
    spec = subject.spec
    for case in _varied_cases(subject):
        case = replace(usable(subject, case), settings=case.settings)
        changed, after_fit, after_use = subject.ask(
            operations.arguments_after_use,
            subject.handle,
            spec.args | case.settings,
            case.X,
            case.y,
            case.query,
            list(spec.methods),
        )
        for name, now in changed:
            raise Mistake(
                f"fit changed the hyperparameter `{name}`; it is now {now}.",
                f"Leave `self.{name}` alone. Keep the derived value in a local variable or in `self.{name}_`.",
            )
        given = {"X": case.X, "y": case.y, "the X it was asked about": case.query}
        for method, arrays in (("fit", after_fit), (next(iter(spec.methods)), after_use)):
            for (name, original), array in zip(given.items(), arrays, strict=False):
                was, now = as_array(original), np.atleast_1d(as_array(array))
                if (row := first_difference(now, was, 0.0)) is not None:
                    raise Mistake(
                        f"{method} changed the caller's array ({name}): row {row} was {show_at(was, row, now)},"
                        f" and is now {show_at(now, row, was)}.",
                        "Work on a copy. Slices and np.asarray share memory, and `-=`, `a[mask] = ...` write into it.",
                    )


def output_shape(subject: Subject) -> None:
    """Rule 6: one finite result for each row"""

    def judge(case: Case, run: Callable[[Case], FitResult]) -> None:
        for method, output in finished(subject.spec, case, run(case)).outputs.items():
            if problem := _output_problem(subject.spec.methods[method], method, output, case):
                raise Mistake(f"{show_fit(subject.name, subject.spec.args, case)}\n{problem[0]}", problem[1])

    judge_each(subject, subject.spec.cases, judge)


def _output_problem(returns: Returns, method: str, output: Any, case: Case) -> tuple[str, str] | None:
    """What is wrong with the form of a result, and a hint."""
    array, count = as_array(output), len(case.query)
    dimensions = 2 if returns == "numbers" else 1
    if array.ndim != dimensions or len(array) != count:
        came = f"shape {array.shape}" if array.ndim else show(output)
        wanted = f"({count},)" if dimensions == 1 else f"({count}, k)"
        hint = "Return one value per row of X, in a flat array." if dimensions == 1 else "Return one row per row of X."
        return f"For {count} row{'s' * (count > 1)}, {method} should return shape {wanted}. It returned {came}.", hint
    if returns == "label":
        if strangers := [label for label in array.tolist() if label not in case.y.tolist()]:
            return f"predict returned {show(strangers[0])}, which is not in y.", "Return labels, not their positions."
        return None
    if array.dtype.kind != "f":
        return f"{method} returned {show(output)}, not numbers.", "Return an array of numbers."
    if not (finite := np.isfinite(array)).all():
        row = int(np.nonzero(~finite)[0][0])
        return (
            f"For {show_row(case.query, row)}, {method} returned {show_at(array, row)}, which is not finite.",
            "Look for a division by zero, or for an id or value that fit never saw and that needs a fallback.",
        )
    return None


def rows_independent(subject: Subject) -> None:
    """Rule 6: a row's result depends neither on other rows nor on earlier calls"""
    case = usable(subject, subject.spec.cases[0])
    count = len(case.query)
    backwards = np.arange(count)[::-1]
    # The last rows of a query are its new ids.
    singles = np.unique([0, count // 3, count // 2, *backwards[:7]])[::-1]

    def in_calls(calls: list[Any], student: Subject) -> np.ndarray:
        model = student().fit(case.X, case.y)
        parts = [output_of(student, model, take(case.query, rows)) for rows in calls]
        if [len(part) for part in parts] != [len(rows) for rows in calls] or len({p.shape[1:] for p in parts}) > 1:
            return np.zeros(0)
        return np.concatenate(parts)

    forwards = np.arange(count)
    # Ways to ask: what we did, the calls, and how many of the results to pass over.
    ways: list[tuple[str, list[Any], int]] = [
        ("with the rows in reverse order", [backwards], 0),
        ("for that row alone", [[row] for row in singles], 0),
        ("a second time", [forwards, forwards], count),
        ("with some rows repeated", [np.r_[singles, singles, 0]], 0),
    ]
    plain = in_calls([forwards], subject)
    for how, calls, skipped in ways if len(plain) else ():  # Without a result per row, `output_shape` has failed.
        rows = np.concatenate(calls)[skipped:]

        def varied(student: Subject, calls: list[Any] = calls, skipped: int = skipped) -> np.ndarray:
            return in_calls(calls, student)[skipped:]

        def expected(student: Subject, rows: np.ndarray = rows) -> np.ndarray:
            found = plain if student is subject else in_calls([forwards], student)
            return found[rows] if len(found) else found

        if (difference := confirmed_difference(subject, varied, expected, _BATCH_ROUNDING)) and len(difference[1]):
            row, got, before = difference
            raise Mistake(
                f"In one call on {count} rows, the result for {show_row(case.query, rows[row])} is"
                f" {show_at(before, row, got)}. When we ask {how}, it is {show_at(got, row, before)}.",
                "Compute each row from the fitted attributes alone: use no statistic of the batch, store nothing"
                " while predicting, and keep the rows in the order given.",
                confirmed=True,
            )


def declares_kind(subject: Subject) -> None:
    """Rule 7: scikit-learn recognises what kind of estimator it is"""
    kind, bases = subject.ask(operations.estimator_kind, subject())
    if kind != (wanted := subject.spec.estimator_type):
        raise Mistake(
            f"scikit-learn does not see a {wanted}. The base classes are: {', '.join(bases) or 'none'}.",
            f"Write `class {subject.name}({subject.spec.mixin}, BaseEstimator)`, with the mixin on the left.",
        )


def reproducible(subject: Subject) -> None:
    """Rule 8: the same rows and settings give the same results"""
    case, last = usable(subject, subject.spec.cases[1]), subject.spec.cases[-1]
    usual = _require_seeded(subject, case)
    if len(last.y) > _LARGE:  # On a small example, regularisation can shrink a random start away.
        _require_seeded(subject, usable(subject, last))
    for same_object in (True, False):
        repeated = partial(after_earlier_fit, case, case, same_object)
        if first_difference(repeated(subject), usual) is None:
            continue
        once, twice = alone(subject, partial(results, case=case)), alone(subject, repeated)
        # If it matters what the earlier fit saw, this is a leak, and is charged there.
        other_past = alone(subject, partial(after_earlier_fit, case.with_other_values(), case, same_object))
        if (row := first_difference(once, twice)) is not None and first_difference(twice, other_past) is None:
            raise Mistake(
                f"The first fit gave {show_at(once, row, twice)} for {show_row(case.query, row)}."
                f" A second fit on the same rows gave {show_at(twice, row, once)}.",
                "Create the random generator inside fit. One made earlier carries on where it left off.",
                confirmed=True,
            )


def _require_seeded(subject: Subject, case: Case) -> np.ndarray:
    first, reseeded = partial(results, case=case, seed=1), partial(results, case=case, seed=2)
    usual = first(subject)
    if first_difference(usual, reseeded(subject.control)) is None:
        return usual
    with subject.fresh(load_seed=1) as other:
        one, two = alone(subject, first), reseeded(other)
    if (row := first_difference(one, two)) is not None:
        raise Mistake(
            f"Two fits on the same {len(case.y)} rows gave {show_at(one, row, two)} and {show_at(two, row, one)}"
            f" for {show_row(case.query, row)}.",
            "Seed all randomness inside fit, from a hyperparameter with a fixed default:"
            " `rng = np.random.default_rng(self.random_state)`.",
            confirmed=True,
        )
    return usual


def after_earlier_fit(earlier: Case, case: Case, same_object: bool, subject: Subject) -> np.ndarray:
    """Fit on `earlier` and use the model; then fit it, or a new one, on `case`."""
    model = subject(**earlier.settings).fit(earlier.X, earlier.y)
    try:
        output_of(subject, model, case.query)
    except Crash:
        output_of(subject, model, earlier.on_seen_rows().query)
    model = model if same_object else subject(**case.settings)
    return output_of(subject, model.fit(case.X, case.y), case.query)


# `output_shape` comes first: it meets a crash on a small example, and later checks can point to it.
RULES: tuple[Callable[[Subject], None], ...] = (
    output_shape,
    stores_settings,
    fit_returns_self,
    refuses_before_fit,
    fitted_attributes,
    leaves_inputs_alone,
    rows_independent,
    declares_kind,
    reproducible,
)
