"""Find the hyperparameters that an assignment states, and a second value for those that its author gave none."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from grader.checks.reference import Reference
from grader.course.config import SubjectConfig

# These change how a model runs, not what it computes.
WITHOUT_EFFECT = re.compile(r"verbose|n_jobs|copy(_\w+)?|warm_start|memory")
TAKES_ESTIMATOR = re.compile(r".*(estimator|learner|model|classifier|regressor|^base$|^clf$).*(?<!s)")


def stated_hyperparameters(reference: Reference, cls: Any, config: SubjectConfig) -> dict[str, inspect.Parameter]:
    """Those in the configuration, the handout or the starter. The reference may have others, which are its own."""
    configured = {*config.args, *(name for settings in config.settings for name in settings)}
    # The starter of a model of the student's own design only makes suggestions.
    in_starter = config.match and reference.is_in_starter(cls.__init__)
    return {
        name: parameter
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        and (in_starter or name in configured or re.search(rf"[(,`]\s*{name}=", reference.handout))
    }


def is_plain(value: Any) -> bool:
    parts = value if isinstance(value, (tuple, list)) else [value]
    return all(part is None or type(part) in (bool, int, float, str) for part in parts)


def spelled(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={' '.join(repr(value).split())}" for name, value in settings.items())


def estimators_to_give(has_classes: bool) -> list[Any]:
    """The first has the most methods, so that it suits whatever the handout promises about it."""
    regressors = [Ridge(alpha=0.1), DecisionTreeRegressor(max_depth=2, random_state=0)]
    classifiers = [LogisticRegression(solver="newton-cholesky"), DecisionTreeClassifier(max_depth=2, random_state=0)]
    return [*classifiers, *regressors] if has_classes else regressors


def other_values(reference: Reference, name: str, value: Any, columns: int, has_classes: bool) -> Iterator[Any]:
    """Values to try in place of `value`. They stay close to it, so that they are likely to be legal."""
    if hasattr(value, "fit") or (value is None and TAKES_ESTIMATOR.fullmatch(name)):
        yield from (other for other in estimators_to_give(has_classes) if type(other) is not type(value))
    elif isinstance(value, bool):
        yield not value
    elif isinstance(value, int):
        # An odd number stays odd, as a number of votes or a window may have to. A count of columns stays within X.
        nearby = (
            [value - 2]
            if value > 4
            else [value + 2, value - 1]
            if value == 3
            else [value - 1]
            if value == 4
            else [value + 1]
        )
        yield from (number for number in nearby if not max(value, 2) <= columns < number)
    elif isinstance(value, float):
        yield from (value / 2, value * 1.5) if value else (0.1,)
    elif isinstance(value, (tuple, list)) and value and all(type(part) in (int, float) for part in value):
        if len(value) > 1 and min(value) > 0 and abs(sum(value) - 1) < 1e-9:
            yield type(value)([value[0] + value[-1] / 2, *value[1:-1], value[-1] / 2])
        else:
            yield type(value)([*value[:-1], value[-1] + 1])
    elif value is None or isinstance(value, str):
        quoted = re.findall(r"""["'](\w[\w -]{0,30})["']""", reference.handout)
        # A text in the handout may be meant for something else, so it must stand in the same sentence as the name.
        nearby_texts = (
            t for t in quoted if re.search(rf"""\b{name}\b[^.]*["']{re.escape(t)}["']""", reference.handout)
        )
        yield from (text for text in dict.fromkeys(nearby_texts) if text != value)
        yield from (3, 0.5) if value is None else ()
