"""Find the methods that an estimator must have, and what each takes and returns, from the reference."""

import inspect
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from grader.checks.reference import Reference
from grader.runtime.compare import as_array
from grader.runtime.pytorch.skorch_nets import is_skorchs_member
from grader.runtime.subject import Method
from grader.tasks.hyperparameters import WITHOUT_EFFECT, is_plain, other_values

FITTERS = ("fit_transform", "fit_predict", "partial_fit")
# Whatever their argument is called, these take rows like those of X.
_TAKE_X = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform", "score_samples")
_BASE_METHODS = ("fit", "get_params", "set_params", *FITTERS)


def starter_methods(reference: Reference, cls: Any) -> list[str]:
    """The public methods that the starter shows, in its order. Those that skorch calls while it fits are left out."""
    names = [name for base in reversed(cls.__mro__) for name, value in vars(base).items() if inspect.isfunction(value)]
    names = [name for name in names if name in (*_BASE_METHODS, *_TAKE_X) or not is_skorchs_member(cls, name)]
    return [name for name in dict.fromkeys(names) if name[0] != "_" and reference.is_in_starter(getattr(cls, name))]


def uncalled_methods(reference: Reference, subject: str, cls: Any, called: set[str]) -> list[str]:
    """A sentence for each method that is left to be written, and that no check reaches."""
    return [
        f"No check calls {subject}.{name}. Write a hidden check that does."
        for name in starter_methods(reference, cls)
        if name not in (*called, *reference.assignment.config.by_hand)
        and reference.is_left_to_write(getattr(cls, name))
        and not re.search(rf"[.'\"]{name}\b", reference.hidden_source)
        and not re.search(rf"\.{name}\b", reference.source)
    ]


def callable_methods(model: Any, names: Iterable[str]) -> dict[str, Method]:
    """Those of `names` whose arguments the grader can supply."""
    found = {}
    for name in (name for name in names if name not in _BASE_METHODS and hasattr(model, name)):
        parameters = inspect.signature(getattr(model, name)).parameters.values()
        needed = [p.name.lower() for p in parameters if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD]
        if name == "inverse_transform" and hasattr(model, "transform"):
            found[name] = Method("transformed")
        elif name in _TAKE_X or (len(needed) == 1 and needed[0].partition("_")[0] == "x"):
            found[name] = Method("query")
        elif needed in ([], ["x", "y"]):
            found[name] = Method("training" if needed else "nothing")
    return found


def options(reference: Reference, cls: Any, methods: dict[str, Method]) -> list[tuple[str, inspect.Parameter]]:
    """The options that the starter gives these methods, if the reference uses them and no hidden check does."""
    return [
        (name, parameter)
        for name in methods
        if reference.is_in_starter(getattr(cls, name, None))
        for parameter in inspect.signature(getattr(cls, name)).parameters.values()
        if parameter.default is not parameter.empty
        and parameter.name.lower() not in ("x", "y", "input_features")
        and not WITHOUT_EFFECT.fullmatch(parameter.name)
        and len(re.findall(rf"\b{parameter.name}\b", reference.source)) > 1
        and not re.search(rf"\b{parameter.name}\b", reference.hidden_source)
    ]


def with_options(reference: Reference, cls: Any, methods: dict[str, Method]) -> dict[str, Method]:
    """Each method again, with a second value for each of its options."""
    found = {}
    for name, option in options(reference, cls, methods):
        is_simple = is_plain(option.default) and not isinstance(option.default, (tuple, list))
        values = other_values(reference, option.name, option.default, 0, False) if is_simple else ()
        for value in [one for one in values if is_plain(one) and one != np.inf][:1]:
            found[f"{name}({option.name}={value!r})"] = Method(methods[name].takes)
    return found


def with_form(method: Method, name: str, outputs: list[tuple[Any, int]], *, labels: bool) -> Method:
    """The method with what it returns, seen from its `outputs` for queries of different numbers of rows."""
    arrays = [as_array(output) for output, _ in outputs]
    if (
        "(" in name
        or method.takes not in ("query", "transformed")
        or any(a.shape[:1] != (count,) for a, (_, count) in zip(arrays, outputs, strict=True))
    ):
        return method
    if labels and name == "predict":
        return method._replace(returns="label")
    if all(not array.dtype.hasobject and np.isfinite(array).all() for array in arrays) and arrays[0].ndim <= 2:
        return method._replace(returns="number" if arrays[0].ndim == 1 else "numbers")
    return method._replace(returns="anything")
