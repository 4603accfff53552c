"""Rules 2 to 5: what `fit` returns, creates and leaves alone."""

from dataclasses import replace

from ..cases import Case
from ..display import show
from ..faults import Crash, Mistake
from ..rpc import operations
from ..subject import Subject
from .fitting import cached_fit, request, usable
from .wording import example_code

_MAX_VARIED_SETTINGS = 4


def _varied_cases(subject: Subject) -> list[Case]:
    """The first two examples differ in dtype, which decides whether NumPy copies. Settings choose other branches.

    Examples on which fitting crashes are left out, if any remain, because another check charges for that.
    """
    spec = subject.spec
    with_settings = {
        repr(case.settings): case
        for case in reversed(spec.cases)
        if case.settings and case.fitter == spec.cases[0].fitter
    }
    cases = [*spec.cases[:2], *list(with_settings.values())[::-1][:_MAX_VARIED_SETTINGS]]
    return [case for case in cases if case.fitter not in cached_fit(subject, case).crashes] or cases[:1]


def fit_returns_self(subject: Subject) -> None:
    """Rule 2: fit takes the stated arguments, and returns self"""
    spec = subject.spec
    without_y, with_y = subject.ask(operations.fit_arities, subject())
    if not spec.supervised and (not without_y or (spec.accepts_y and not with_y)):
        raise Mistake(
            "fit(X, y) raises TypeError, so no Pipeline can use it."
            if without_y
            else "fit(X) without y raises TypeError.",
            "Write `def fit(self, X, y=None):`.",
            code=example_code(subject, spec.cases[0], "{new}.fit(X)", "{new}.fit(X, y)"),
        )
    for case in _varied_cases(subject):
        if returned := subject.ask(operations.fit, subject(**case.settings), spec.training(case), {}):
            raise Mistake(
                f"fit returned {returned}, so a call cannot be chained to it, as Pipeline does.",
                "End fit with `return self`.",
                code=example_code(
                    subject, replace(case, fitter="fit"), "print({new}.{fit})  # This should be the model."
                ),
            )
    for case in [case for case in spec.cases if case.fitter == "partial_fit"][:1]:
        if case.fitter in cached_fit(subject, case).crashes:
            continue
        if not subject.ask(operations.fit_in_two_parts, subject(), spec.training(case)):
            raise Mistake("partial_fit did not return the model.", "End partial_fit with `return self`.")


def refuses_before_fit(subject: Subject) -> None:
    """Rule 3: an unfitted model raises NotFittedError"""
    spec, faults = subject.spec, {}
    for method in spec.guarded_methods:
        if method in subject.mends.broken or not (what := before_fit(subject, subject(), method)):
            continue
        # A placeholder such as `self.coef_ = None` misleads check_is_fitted. Rule 4 charges for that.
        subject.ask(operations.drop_placeholders, model := subject())
        if before_fit(subject, model, method):
            faults[method] = what
    if not faults:
        return
    (method, what), *_ = faults.items()
    check = "`check_is_fitted(self)`"
    misleading = [name for name in subject.ask(operations.constructor, subject.handle)[0] if name.endswith("_")]
    if set(misleading) & {*spec.defaults, *spec.args}:
        check = f'`check_is_fitted(self, "{next(iter(spec.fitted), "NAME_")}")`, which names a fitted attribute'
    hint = f"Start {' and '.join(faults)} with {check}. Import it from sklearn.utils.validation."
    for name in set(misleading) - {*spec.defaults, *spec.args}:
        hint = (
            f"`{name}` is a hyperparameter, but it ends in _, so scikit-learn takes a new model for a fitted one."
            f" Rename `{name}` to `{name.rstrip('_')[:3]}` everywhere, `self.{name}` included. Then make sure that"
            f" {' and '.join(faults)} starts with {check}."
        )
    raise Mistake(
        f"We called {method} before fit, and expected scikit-learn's NotFittedError. It {what}",
        hint,
        code=example_code(subject, spec.cases[0], "{new}.{ask}  # This should raise NotFittedError.", method=method),
    )


def before_fit(subject: Subject, model: object, method: str) -> str:
    """What the method did, unless it raised NotFittedError."""
    asked = request(subject, subject.spec.cases[0], [method])._replace(fitter="")
    try:
        return f"returned {show(subject.ask(operations.fit_and_ask, model, asked)[0][method])}"
    except Crash as crash:
        return "" if "NotFittedError" in crash.kinds else f"raised {crash.error.text}"


def fitted_attributes(subject: Subject) -> None:
    """Rule 4: what fit learns ends in _, and exists only after fit"""
    spec, hyperparameters = subject.spec, subject.ask(operations.constructor, subject.handle)[0]
    for case in _varied_cases(subject)[-_MAX_VARIED_SETTINGS - 1 :]:
        model = subject(**case.settings)
        before = subject.ask(operations.public_attributes, model)
        after = subject.ask(operations.public_attributes, model.fit(*spec.training(case)))
        early = [name for name in before if name.endswith("_") and name not in hyperparameters]
        unmarked = [name for name in after if name not in before and not name.endswith("_")]
        missing = [name for name in spec.fitted if name not in after and not hasattr(model, name)]
        faults, hints = [], []
        if missing:
            faults.append(f"After fit there is no {_listed(missing, 'or')}.")
            hints.append(f"Set {_listed(missing, 'and', 'self.')} in fit, for every setting.")
        if unmarked:
            faults.append(f"fit creates {_listed(unmarked, 'and')}, but a public name that fit creates must end in _.")
            if len(unmarked) == len(missing) == 1:
                hints = [f"Rename `self.{unmarked[0]}` to `self.{missing[0]}` everywhere."]
            else:
                hints += [f"Rename `self.{name}` to `self.{name}_` everywhere." for name in unmarked[:6]]
        if early:
            faults.append(
                f"Before fit there is already {_listed(early, 'and')}, so scikit-learn takes the model for fitted."
            )
            hints.append(
                f"Remove {_listed(early, 'and')} from __init__ and the class body, and create it in fit only. To test"
                " whether the model is fitted, call `check_is_fitted(self)`."
            )
        if not faults and not spec.fitted and not any(name.endswith("_") and name not in before for name in after):
            faults, hints = (
                ["No fitted attribute exists after fit."],
                ["Store what fit learns under a name that ends in _."],
            )
        if faults:
            lines = [
                "model = {new}",
                "print('Before:', list(vars(model)))",
                "model.{fit}",
                "print('After:', list(vars(model)))",
            ]
            raise Mistake(" ".join(faults), " ".join(hints), code=example_code(subject, case, *lines))


def _listed(names: list[str], word: str, prefix: str = "") -> str:
    quoted = [f"`{prefix}{name}`" for name in names[:6]]
    return f"{', '.join(quoted[:-1])} {word} {quoted[-1]}" if len(quoted) > 1 else quoted[0]


def leaves_inputs_alone(subject: Subject) -> None:
    """Rule 5: the settings and the caller's arrays stay as they were"""
    spec = subject.spec
    by_fitter = {case.fitter: case for case in reversed(spec.cases) if case.fitter in spec.fitters}
    for case in dict.fromkeys([*_varied_cases(subject), *by_fitter.values()]):
        crashes = cached_fit(subject, case).crashes
        if case.fitter in crashes and case is not spec.cases[0]:
            continue
        methods = [name for name in spec.methods if name not in crashes or name in subject.working_methods]
        asked = request(subject, case := usable(subject, case), methods)
        changed, touched = subject.ask(operations.changes_made, subject.handle, subject.settings(case.settings), asked)
        for name, now in changed:
            is_estimator = hasattr(case.settings.get(name, spec.args.get(name)), "fit")
            raise Mistake(
                f"fit changed the hyperparameter `{name}`"
                + (", or fitted it." if is_estimator else f". It is now {now}."),
                f"Leave `self.{name}` alone. "
                + (
                    f"Fit `sklearn.base.clone(self.{name})` instead."
                    if is_estimator
                    else "Use a local variable instead."
                ),
                code=example_code(
                    subject,
                    case,
                    "model = {new}",
                    "model.{fit}",
                    f"print(getattr(model.{name}, '__dict__', model.{name}))",
                ),
            )
        if touched:
            method, argument = touched
            calls = ["model.{fit}", *(["model.{ask}"] if method != case.fitter else [])]
            if argument == "Z":
                calls = ["model.{fit}", "Z = model.transform(X_new)", f"model.{method}(Z)"]
            calls.insert(-1, f"before = {argument}.copy()")
            lines = ["model = {new}", *calls, f"print(before, {argument})  # These two should be equal."]
            raise Mistake(
                f"{method} changed the caller's {'y' if argument == 'y' else 'X'}.",
                f"Start {method} with `{'y = y' if argument == 'y' else 'X = X'}.copy()`. Slices and np.asarray share"
                " memory, and `-=`, `a[mask] = ...` and `inplace=True` write into it.",
                code=example_code(subject, case, *lines, method=method),
            )
