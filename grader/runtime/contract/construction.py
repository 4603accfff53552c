"""Rules 1 and 7: how an estimator is declared and built."""

import difflib
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import Any

from ..cases import Case
from ..display import show, show_call
from ..faults import Crash, Mistake
from ..rpc import operations
from ..rpc.proxy import described
from ..snippets import snippet
from ..subject import Subject
from .first_pass import FirstPass, first_pass
from .fitting import Outputs, cached_fit, moved, result_of, usable, watched_cases
from .histories import Step, trial
from .other_data import other_data
from .wording import describe_result, example_code

_STORAGE_FAULTS: dict[operations.StorageFault, tuple[str, str]] = {
    "starred": (
        "__init__ takes *{name}, so get_params cannot list the hyperparameters.",
        "Replace *{name} with the hyperparameters' own names.",
    ),
    "missing": (
        "__init__ takes `{name}`, but the new object has no attribute of that name.",
        "Write `self.{name} = {name}` in __init__, and read it from there.",
    ),
    "changed": (
        "We passed {name}={given}. __init__ stored another object, {stored}, so clone cannot be relied on.",
        "Write just `self.{name} = {name}` in __init__. Convert or check the value inside fit.",
    ),
    "extra": (
        "__init__ sets `{name}`, which is not one of its hyperparameters.",
        "Move that line to the start of fit, and rename `self.{name}` to `self.{name}_` everywhere.",
    ),
    "hidden": (
        "get_params() does not list the hyperparameter `{name}`.",
        "Inherit get_params from BaseEstimator, and delete your own.",
    ),
}
_SKORCH_HINT = (
    "clone passes all of skorch's own settings to __init__. So end its signature with `**kwargs`, and hand those to"
    " `super().__init__`. Make whatever else you pass there an argument with a default, as in `module=MyModule`."
)


def mend_constructor(subject: Subject) -> None:
    """Match the handout's hyperparameters with the class's own, and note those that differ."""
    spec, mends = subject.spec, subject.mends
    theirs, required, takes_any = subject.ask(operations.constructor, subject.handle)
    theirs = described(theirs)
    wanted = [*dict.fromkeys([*spec.argument_order, *spec.defaults, *spec.args, *chain(*spec.settings)])]
    lacking = [name for name in wanted if name not in theirs]
    spare = [name for name in theirs if name not in wanted]
    if lacking and takes_any and not (spec.argument_order and set(spare) & set(required)):
        lacking = subject.ask(operations.not_taken, subject.handle, lacking)
    by_position = _by_position(spec.argument_order, lacking, list(theirs), required)
    for name in lacking:
        same_default = [
            other for other in spare if other not in required and not moved(theirs[other], spec.defaults.get(name))
        ]
        same_place = [other for other in list(theirs)[wanted.index(name) :][:1] if other in spare]
        # With more to choose from than is lacking, a name counts only on evidence.
        guesses = [
            *(other for other in spare if other == by_position.get(name)),
            *difflib.get_close_matches(name, spare, 1, 0.75),
            *(same_default if len(same_default) == 1 else []),
            *(other for other in same_place if other in same_default or len(spare) <= len(lacking)),
            *(spare if len(spare) == 1 == len(lacking) else []),
        ]
        if guesses:
            mends.names[name] = guesses[0]
            spare.remove(guesses[0])
        else:
            mends.missing.add(name)
    for name, default in spec.defaults.items():
        own = mends.names.get(name, name)
        if own in required or (own in theirs and not spec.defaults_are_free and moved(theirs[own], default, 1e-12)):
            mends.defaults[name] = default


def _by_position(order: tuple[str, ...], lacking: list[str], theirs: list[str], required: list[str]) -> dict[str, str]:
    """A module's sizes go by many names. Where no name is similar, the same place in the signature counts."""
    similar = {name: difflib.get_close_matches(name, set(theirs) - set(order), 1, 0.75) for name in lacking}
    taken = {*order, *chain(*similar.values())}
    return {
        name: own
        for name, own in zip(order, theirs, strict=False)
        if name in lacking and not similar[name] and own not in taken and (own in required or len(theirs) == len(order))
    }


def required_arguments_hint(subject: Subject) -> str:
    _, required, _ = subject.ask(operations.constructor, subject.handle)
    if not (unknown := [name for name in required if name not in subject.settings({})]):
        return ""
    spec, names = subject.spec, " and ".join(f"`{name}`" for name in unknown)
    hint = f"We build it as `{show_call(spec.name, kwargs=spec.args)}`, and it must not need {names}."
    if spec.forwards:
        return f"{hint} Take every size from those arguments, and give any other a default."
    hint += " Work out anything that depends on the data, such as the size of a table, inside fit, from X."
    hint += f" {spec.size_hint}" * bool(spec.size_hint)
    return f"{hint} Give any other hyperparameter a default."


def stores_settings(subject: Subject) -> None:
    """Rule 1: __init__ takes the stated hyperparameters and only stores them"""
    spec = subject.spec
    require_signature(subject)
    for settings in ({}, *spec.settings[:2]):
        code = snippet(
            {"settings": subject.settings(settings)},
            "from sklearn.base import clone",
            f"model = {spec.name}(**settings)",
            "print(vars(model), clone(model).get_params())  # These two should hold the same.",
        )
        try:
            faults = subject.ask(operations.storage_faults, subject.handle, subject.settings(settings))
        except Crash as crash:
            hint = "Inherit from BaseEstimator, write only `self.name = name` in __init__, and do the rest in fit."
            hint = _SKORCH_HINT if subject.ask(operations.is_skorch_net, subject.handle) else hint
            raise Mistake(
                f"Building, cloning and setting {spec.name} raised {crash.error.text}", hint, code=code
            ) from None
        if faults:
            texts = [
                [text.format(name=n, given=g, stored=s) for text in _STORAGE_FAULTS[f]] for f, n, g, s in faults[:6]
            ]
            raise Mistake(*(" ".join(parts) for parts in zip(*texts, strict=True)), code=code)
    screening = first_pass(subject)
    for settings in screening.settings if screening.history_matters else ():
        _require_set_params(subject, screening, settings)
    for settings in spec.effective_settings:
        _require_effect(subject, settings)


def require_signature(subject: Subject) -> None:
    spec, mends = subject.spec, subject.mends
    theirs, required, _ = subject.ask(operations.constructor, subject.handle)
    faults, hints = [], []
    for name, own in mends.names.items():
        faults.append(f"The {'argument' if spec.forwards else 'hyperparameter'} `{name}` is called `{own}`.")
        hints.append(f"Rename `{own}` to `{name}` everywhere, `self.{own}` included.")
        if name.endswith("_"):
            hints.append(_name_the_attribute(subject))
    for name, default in mends.defaults.items():
        own = mends.names.get(name, name)
        has = "has no default" if own in required else f"defaults to {show(theirs[own])}"
        faults.append(f"`{own}` {has}, and should default to {show(default)}.")
        hints.append(f"Write `{name}={default!r}` in the signature of __init__.")
    for name in sorted(mends.missing):
        faults.append(f"__init__ does not take `{name}`.")
        written = f"{name}={spec.defaults[name]!r}" if name in spec.defaults else name
        storing = "" if spec.forwards else f" store it as `self.{name}`,"
        hints.append(f"Add `{written}` to __init__,{storing} and use it as the handout says.")
    if faults:
        message = f"{' '.join(faults)} We worked around this to mark the rest."
        raise Mistake(
            message, " ".join(hints), code=f"import inspect\n\nprint(inspect.signature({spec.name}))", confirmed=True
        )


def _name_the_attribute(subject: Subject) -> str:
    attribute = next(iter(subject.spec.fitted), "NAME_")
    return f'That name looks fitted to scikit-learn, so write `check_is_fitted(self, "{attribute}")`.'


def _require_set_params(subject: Subject, screening: FirstPass, settings: dict[str, Any]) -> None:
    usual, fixed = screening.case, screening.tuned
    case = replace(usual, settings=settings)
    try:
        built = screening.clean(case)
    except Crash:  # A crash that the setting causes however it is given is charged by the checks of shapes and values.
        return
    found = moved(trial(subject, Step(usual, "build"), Step(case), fixed=fixed), built)
    # After a fit, only the old setting's own result shows that the change was ignored. Any other is caused by a leak.
    if not found and not _keeps_earlier_fit(subject, screening):
        refitted = trial(subject, Step(usual), Step(case), fixed=fixed)
        found = None if moved(refitted, screening.clean(usual)) else moved(refitted, built)
        found = None if found and screening.is_moved_by_alike_data else found
    if found and screening.is_repeatable(usual):
        what, later, direct = describe_result(case, found)
        raise Mistake(
            f"After {show_call('set_params', kwargs=settings)} and fit, {what} is {later}. Built with those"
            f" settings from the start, it is {direct}.",
            "Read the hyperparameters from self inside fit, each time. Derive nothing from them in __init__.",
            code=_settings_code(
                subject, case, "These two should be equal.", "second.{fit}", "second.set_params(**settings)"
            ),
            confirmed=True,
        )


def _keeps_earlier_fit(subject: Subject, screening: FirstPass) -> bool:
    case = screening.case
    with suppress(Crash):
        refitted = trial(subject, Step(other_data(case).same_shape), Step(case), fixed=screening.tuned)
        return bool(moved(refitted, screening.clean(case)))
    return True


def _require_effect(subject: Subject, settings: dict[str, Any]) -> None:
    def outputs(case: Case) -> Outputs:
        fit = cached_fit(subject, case := usable(subject, case))
        return {name: result_of(subject, case, fit, name) for name in subject.observed_methods}

    cases = [case for case in watched_cases(subject.spec)[:2] if not case.settings]
    if subject.mends.renamed(settings) and not any(
        moved(outputs(replace(case, settings=settings)), outputs(case)) for case in cases
    ):
        names = " and ".join(f"`self.{name}`" for name in settings)
        raise Mistake(
            f"{show_call(subject.name, kwargs=settings)} gives just the results that {subject.name}() gives.",
            f"Use {names} as the handout says. If you do already, look for a later step that undoes its effect.",
            code=_settings_code(subject, replace(cases[0], settings=settings), "These two should differ."),
            confirmed=bool(subject.spec.fit_limit),
        )


def _settings_code(subject: Subject, case: Case, remark: str, *more: str) -> str:
    return example_code(
        subject,
        case,
        "first, second = {new}, {usual}",
        *more,
        "first.{fit}, second.{fit}",
        f"print(first.{{ask}}, second.{{ask}})  # {remark}",
    )


def declares_kind(subject: Subject) -> None:
    """Rule 7: scikit-learn recognises what kind of estimator it is"""
    spec = subject.spec
    is_declared, bases = subject.ask(operations.is_of_kind, subject(), spec.estimator_type)
    if not is_declared:
        kind = spec.estimator_type.replace("_", " ")
        raise Mistake(
            f"scikit-learn does not take it for this kind: {kind}. The base classes are: {', '.join(bases) or 'none'}.",
            f"Write `class {spec.name}({spec.mixin}, BaseEstimator)`, with the mixin on the left.",
            code=snippet({"settings": subject.settings({})}, f"print({spec.name}(**settings).__sklearn_tags__())"),
        )
