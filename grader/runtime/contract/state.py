"""Rules 2 to 5: what `fit` returns, creates and leaves alone."""

from collections.abc import Callable
from dataclasses import replace

from ..cases import Case
from ..display import show
from ..faults import Crash, Mistake
from ..rpc import operations
from ..rpc.kept_models import Conduct
from ..subject import Subject
from .fitting import FitResult, cached_fit, fit_and_ask, request, result_of, usable, watched_cases
from .shrinking import judge_each
from .wording import example_code


def _judge_conduct(subject: Subject, judge: Callable[[Case, Conduct], None], *, any_fitter: bool = False) -> None:
    """Examples on which fitting crashes are left out, if any remain, because another check charges for that."""
    cases = [case for case in watched_cases(subject.spec) if any_fitter or case.fitter == subject.spec.cases[0].fitter]
    cases = cases if any_fitter else [case if case.fitter == "fit" else replace(case, fitter="fit") for case in cases]

    def judge_fit(case: Case, run: Callable[[Case], FitResult]) -> None:
        result_of(subject, case, fit := run(case), case.fitter)
        judge(case, fit.conduct or fit_and_ask(subject, case, watches=True).conduct)  # type: ignore[arg-type]

    working = [case for case in cases if case.fitter not in cached_fit(subject, case).crashes] or cases[:1]
    judge_each(subject, [usable(subject, case) for case in working], judge_fit, shrinks=False)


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

    def judge(case: Case, conduct: Conduct) -> None:
        if conduct.returned and case.fitter == "partial_fit":
            raise Mistake("partial_fit did not return the model.", "End partial_fit with `return self`.")
        if conduct.returned:
            raise Mistake(
                f"fit returned {conduct.returned}, so a call cannot be chained to it, as Pipeline does.",
                "End fit with `return self`.",
                code=example_code(subject, case, "print({new}.{fit})  # This should be the model."),
            )

    _judge_conduct(subject, judge)
    if "partial_fit" in spec.fitters:
        _judge_conduct(subject, judge, any_fitter=True)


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

    def judge(case: Case, conduct: Conduct) -> None:
        before, after = conduct.attributes_before, conduct.attributes_after
        early = [name for name in before if name.endswith("_") and name not in hyperparameters]
        unmarked = [name for name in after if name not in before and not name.endswith("_")]
        missing = [name for name in spec.fitted if name not in (*after, *cached_fit(subject, case).attributes)]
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

    _judge_conduct(subject, judge)


def _listed(names: list[str], word: str, prefix: str = "") -> str:
    quoted = [f"`{prefix}{name}`" for name in names[:6]]
    return f"{', '.join(quoted[:-1])} {word} {quoted[-1]}" if len(quoted) > 1 else quoted[0]


def leaves_inputs_alone(subject: Subject) -> None:
    """Rule 5: the settings and the caller's arrays stay as they were"""
    spec = subject.spec

    def judge(case: Case, conduct: Conduct) -> None:
        for name, now in conduct.changed_settings:
            is_estimator = hasattr(case.settings.get(name, spec.args.get(name)), "fit")
            raise Mistake(
                f"Fitting or using it changed the hyperparameter `{name}`"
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
                    "model.{ask}",
                    f"print(getattr(model.{name}, '__dict__', model.{name}))",
                ),
            )
        if conduct.changed_argument:
            method, argument = conduct.changed_argument
            method = case.fitter if method == "fit" else method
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

    _judge_conduct(subject, judge, any_fitter=True)
