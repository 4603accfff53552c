"""The operations that the grader runs in a student's process. They report what they saw and judge nothing."""

import inspect
from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Literal

# Bound before any submission loads, so that patching these libraries does not reach these operations.
from joblib import hash as content_hash
from numpy import float64, int64
from sklearn.base import clone
from sklearn.utils import get_tags

from ..recording import RecordingRegressor

Settings = dict[str, Any]
StorageFault = Literal["starred", "missing", "changed", "extra", "hidden"]
_SCALARS = (type(None), bool, int, float, str)


def call(function: Any, args: Sequence[Any], kwargs: Settings) -> Any:
    return function(*args, **kwargs)


def call_method(target: Any, name: str, args: Sequence[Any], kwargs: Settings) -> Any:
    return getattr(target, name)(*args, **kwargs)


def get(target: Any, name: str) -> tuple[bool, Any]:
    return (True, getattr(target, name)) if _exists(target, name) else (False, None)


def fit(model: Any, *args: Any) -> str | None:
    """None if fit returned the model. Otherwise what it returned, in words."""
    returned = model.fit(*args)
    return None if returned is model else "None" if returned is None else f"a {type(returned).__name__} object"


def fit_and_ask(
    cls: Any, settings: Settings, X: Any, y: Any, query: Any, methods: Sequence[str], read: Settings
) -> Any:
    """Build, fit and predict. `read` maps attributes to the keys to look up in them, or to None for the whole."""
    model = cls(**settings)
    model.fit(X, y)
    # Read first: a lookup table that predict fills in must already be right after fit.
    attributes = {name: _look_up(getattr(model, name), keys) for name, keys in read.items() if _exists(model, name)}
    return [getattr(model, method)(query) for method in methods], attributes


def _look_up(value: Any, keys: Sequence[int] | None) -> Any:
    if keys is None:
        return deepcopy(value)
    found = []
    for key in keys:
        try:
            found.append(value[key])
        except Exception as error:
            found.append(type(error).__name__)
    return found


def fit_reusing_arrays(first: Any, second: Any, earlier: Sequence[Any], later: Sequence[Any]) -> None:
    """Fit twice on the very same array objects, whose contents are replaced in between."""
    X, y = earlier
    first.fit(X, y)
    X[...], y[...] = later
    second.fit(X, y)


def arguments_after_use(cls: Any, settings: Settings, X: Any, y: Any, query: Any, methods: Sequence[str]) -> Any:
    """The settings that fit changed, the arrays after fit, and the arrays after predicting."""
    model = cls(**settings)
    before = {name: _fingerprint(getattr(model, name)) for name in _parameters(cls) if _exists(model, name)}
    model.fit(X, y)
    now = {name: getattr(model, name, None) for name in before}
    changed = [(name, repr(value)[:100]) for name, value in now.items() if _fingerprint(value) != before[name]]
    after_fit = deepcopy([X, y])
    for method in methods:
        getattr(model, method)(query)
    return changed, after_fit, [X, y, query]


def _fingerprint(value: Any) -> str:
    if isinstance(value, _SCALARS) or (type(value) is tuple and all(isinstance(part, _SCALARS) for part in value)):
        return repr(value)
    try:
        return str(content_hash(value))
    except Exception:
        return repr(value)


def _parameters(cls: Any) -> dict[str, inspect.Parameter]:
    if cls.__init__ is object.__init__:
        return {}
    return dict(list(inspect.signature(cls.__init__).parameters.items())[1:])


def plain_settings(cls: Any, settings: Settings) -> Settings:
    """The default settings that are plain values."""
    defaults = {name: parameter.default for name, parameter in _parameters(cls).items()} | settings
    return {
        name: value
        for name, value in defaults.items()
        if all(isinstance(part, _SCALARS) for part in (value if isinstance(value, (tuple, list)) else [value]))
    }


def storage_faults(cls: Any, settings: Settings) -> list[tuple[StorageFault, str, str, str]]:
    """How __init__ strays from storing its arguments, each as (fault, name, given, stored)."""
    parameters = _parameters(cls)
    if starred := [name for name, p in parameters.items() if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]:
        return [("starred", starred[0], "", "")]
    usual = {name: parameter.default for name, parameter in parameters.items()} | settings
    # Equal values of the types that a grid search hands over, which `int(k)` or `tuple(w)` would replace.
    other_types: dict[type, Any] = {int: int64, float: float64, tuple: list}
    unusual = {name: other_types.get(type(value), lambda same: same)(value) for name, value in usual.items()}
    faults: list[tuple[StorageFault, str, str, str]] = []
    for given in (usual, unusual):
        model = cls(**given)
        for name, value in given.items():
            if not _exists(model, name):
                faults.append(("missing", name, "", ""))
            elif getattr(model, name) is not value:
                faults.append(("changed", name, repr(value)[:100], repr(getattr(model, name))[:100]))
        public = [name for name in getattr(model, "__dict__", ()) if name[0] != "_" and name[-1] != "_"]
        faults += [("extra", name, "", "") for name in public if name not in given]
        if faults:
            return faults
    model = cls(**usual)
    copy = clone(model.set_params(**model.get_params(deep=False)))
    return [("hidden", name, "", "") for name in usual if name not in copy.get_params(deep=False)]


def public_attributes(model: Any) -> list[str]:
    return [
        name
        for name in dir(model)
        if name[0] != "_" and (name in getattr(model, "__dict__", ()) or (name[-1] == "_" and _exists(model, name)))
    ]


def drop_fitted_attributes(model: Any) -> None:
    for name in [name for name in getattr(model, "__dict__", ()) if name[0] != "_" and name[-1] == "_"]:
        delattr(model, name)


def _exists(target: Any, name: str) -> bool:
    try:
        return hasattr(target, name)
    except Exception:  # A property that cannot be computed yet.
        return False


def estimator_kind(model: Any) -> tuple[str | None, list[str]]:
    try:
        tags = get_tags(model)
        kind = tags.estimator_type or ("transformer" if tags.transformer_tags else None)
    except AttributeError:
        kind = None
    return kind, [base.__name__ for base in type(model).__mro__[1:-1]]


def call_recorded(function: Any, estimator: Any, args: Sequence[Any]) -> Any:
    """The result of function(estimator, *args), what the recording estimators saw, and `estimator` afterwards."""
    events = RecordingRegressor.start_recording()
    result = function(estimator, *args)
    return result, events, any(name[-1] == "_" and name[0] != "_" for name in vars(estimator))
