"""The operations that the grader runs in a student's process. They report what they saw and judge nothing."""

import dataclasses
import inspect
from ast import literal_eval
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from functools import partial
from typing import Any, Literal, NamedTuple

# Bound before any submission loads, so that patching these libraries does not reach these operations.
from joblib import hash as content_hash
from numpy import asarray, float64, int64, ndarray, unique
from sklearn.base import clone
from sklearn.utils import get_tags

from ..pytorch import skorch_nets
from ..pytorch.library import as_numpy, is_module_class, is_tensor, loaded_torch
from ..recording import RecordingRegressor

Settings = dict[str, Any]
StorageFault = Literal["starred", "missing", "changed", "extra", "hidden"]
_SCALARS = (type(None), bool, int, float, str)


class FitRequest(NamedTuple):
    """Fit a model and ask it some things, all in one request."""

    fitter: str
    training: tuple[Any, ...]
    y: Any
    query: Any
    # Each method to call, with what it takes.
    methods: dict[str, str]
    # Each attribute to read, with the keys to look up in it, or None for all of it.
    attributes: dict[str, list[int] | None]
    # How many items to recommend.
    k: int = 0


def call(function: Any, args: Sequence[Any], kwargs: Settings) -> Any:
    return function(*args, **kwargs)


def call_method(target: Any, name: str, args: Sequence[Any], kwargs: Settings) -> Any:
    with _fit_returning_self(target) if name.startswith("fit_") else nullcontext():
        return getattr(target, name)(*args, **kwargs)


@contextmanager
def _fit_returning_self(model: Any) -> Iterator[None]:
    """An inherited `fit_transform` relies on `return self`. Rule 2 charges for its absence, so here it is mended."""
    original = model.fit

    def fit(*args: Any, **kwargs: Any) -> Any:
        returned = original(*args, **kwargs)
        return model if returned is None else returned

    # scikit-learn inspects the signature of `fit`.
    fit.__wrapped__ = original  # type: ignore[attr-defined]
    own = getattr(model, "__dict__", {})
    own["fit"] = fit
    try:
        yield
    finally:
        own.pop("fit", None)


def get(target: Any, name: str) -> tuple[bool, Any]:
    return (True, getattr(target, name)) if _exists(target, name) else (False, None)


def call_watching_arguments(function: Any, args: Sequence[Any], kwargs: Settings) -> tuple[Any, list[int]]:
    """The result, and the positions of the arguments that the call changed. Keyword arguments come last."""
    given = [*args, *kwargs.values()]
    before = list(map(fingerprint, given))
    result = function(*args, **kwargs)
    return result, [place for place, value in enumerate(given) if fingerprint(value) != before[place]]


def fields(value: Any) -> Settings | None:
    """What an estimator or a dataclass holds. None for any other object."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if skorch_nets.is_net(value):
        return skorch_nets.configuration(value)
    if not hasattr(value, "get_params") or isinstance(value, type):
        return None
    fitted = {name: part for name, part in vars(value).items() if name[0] != "_" and name[-1] == "_"}
    return {"class": type(value).__name__, **value.get_params(deep=False), **fitted}


def fit(model: Any, args: Sequence[Any], kwargs: Settings) -> str | None:
    """None if fit returned the model. Otherwise what it returned, in words."""
    returned = model.fit(*args, *_unused_target(model.fit, args, kwargs), **kwargs)
    return None if returned is model else "None" if returned is None else f"a {type(returned).__name__} object"


def _unused_target(method: Any, args: Sequence[Any], kwargs: Settings) -> list[None]:
    """An unsupervised `fit` that insists on a y gets None. Rule 2 charges for that."""
    return [None] if len(args) == 1 and not kwargs and not accepts(method, 1) and accepts(method, 2) else []


def accepts(function: Any, count: int) -> bool:
    """Whether the function can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*range(count))
    except (TypeError, ValueError):
        return False
    return True


def fit_arities(model: Any) -> list[bool]:
    return [accepts(model.fit, count) for count in (1, 2)]


def build_and_fit(cls: Any, settings: Settings, request: FitRequest) -> tuple[Settings, Settings]:
    return fit_and_ask(cls(**settings), request)


def fit_and_ask(model: Any, request: FitRequest) -> tuple[Settings, Settings]:
    """The result of each method, and each attribute that exists."""
    training, outputs = request.training, {}
    if "training" in request.methods.values():
        training = deepcopy(training)
    if request.fitter == "fit":
        fit(model, training, {})
    elif request.fitter == "partial_fit":
        fit_in_two_parts(model, training)
    elif request.fitter:
        given = (*training, *_unused_target(getattr(model, request.fitter), training, {}))
        outputs[request.fitter] = call_method(model, request.fitter, given, {})
    # Read first, because a lookup table that predict fills in must already be right after fit.
    attributes = {
        name: _look_up(getattr(model, name), keys) for name, keys in request.attributes.items() if _exists(model, name)
    }
    for name, takes in request.methods.items():
        # Each method gets its own copy, so that one which changes its argument does not spoil the others.
        query = request.query.copy() if len(request.methods) > 1 else request.query
        args = {"query": (query,), "training": (request.training[0], request.y)}.get(takes, ())
        args = (asarray(query)[:, 0].copy(), request.k) if takes == "users" else args
        outputs[name] = _method(model, name)(*((model.transform(query),) if takes == "transformed" else args))
    return outputs, attributes


def _method(model: Any, name: str) -> Any:
    """A method with one of its options is named as in `predict(return_std=True)`."""
    method, _, option = name.partition("(")
    key, _, value = option.removesuffix(")").partition("=")
    return partial(getattr(model, method), **({key: literal_eval(value)} if key else {}))


def fit_in_two_parts(model: Any, training: Sequence[Any]) -> bool:
    """Returns whether partial_fit returned the model."""
    wants_classes = "classes" in inspect.signature(model.partial_fit).parameters and len(training) > 1
    middle = training[0].shape[0] // 2
    for rows in (slice(middle), slice(middle, None)):
        part = [getattr(table, "iloc", table)[rows] for table in training]
        returned = model.partial_fit(*part, **({"classes": unique(training[1])} if wants_classes else {}))
    return returned is model


def _look_up(value: Any, keys: Sequence[int] | None) -> Any:
    if keys is None:
        # Copying a skorch net pickles its module, and torch cannot copy a tensor that has a graph.
        stays = skorch_nets.is_net(value) or is_module_class(type(value))
        return value if stays else deepcopy(as_numpy(value))
    found = []
    for key in keys:
        try:
            found.append(value[key])
        except Exception as error:
            found.append(type(error).__name__)
    return found


def fingerprint(value: Any) -> str:
    if isinstance(value, _SCALARS) or (type(value) is tuple and all(isinstance(part, _SCALARS) for part in value)):
        return repr(value)
    if type(value) is ndarray and not value.dtype.hasobject:
        return f"{value.shape} {value.dtype} {hash(value.tobytes())}"
    if is_tensor(value):
        return fingerprint(as_numpy(value))
    if is_module_class(type(value)):
        return repr(list(map(fingerprint, value.state_dict().values())))
    # Libraries may rearrange these internally, without changing what they hold.
    if hasattr(value, "toarray"):
        return fingerprint(value.toarray())
    if hasattr(value, "iloc"):
        return repr([list(value.index), list(getattr(value, "columns", ())), value.to_numpy().tolist()])
    try:
        return str(content_hash(value))
    except Exception:
        return repr(value)


def _parameters(cls: Any) -> dict[str, inspect.Parameter]:
    if cls.__init__ is object.__init__:
        return {}
    return dict(list(inspect.signature(cls.__init__).parameters.items())[1:])


def stored(model: Any) -> Settings:
    found = {name: getattr(model, name) for name in _parameters(type(model)) if _exists(model, name)}
    # skorch itself changes the callbacks and other objects that it is given.
    return {
        name: value
        for name, value in found.items()
        if isinstance(value, _SCALARS) or not skorch_nets.is_skorchs_setting(type(model), name)
    }


def constructor(cls: Any) -> tuple[Settings, list[str], bool]:
    """Its parameters' defaults, the parameters that have none, and whether it takes any other keyword too."""
    parameters = [p for p in _parameters(cls).values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    takes_any = any(p.kind == p.VAR_KEYWORD for p in _parameters(cls).values())
    defaults = {p.name: None if p.default is p.empty else p.default for p in parameters}
    return defaults, [p.name for p in parameters if p.default is p.empty], takes_any


def not_taken(cls: Any, names: list[str]) -> list[str]:
    """Those of these hyperparameters that the class has no use for."""
    named, _, takes_any = constructor(cls)
    # A skorch net accepts any keyword at first, and refuses an unknown one when it is fitted.
    if takes_any and skorch_nets.is_net_class(cls):
        inherited = {name for base in cls.__mro__ for name in _parameters(base)}
        return [name for name in names if name not in inherited and "__" not in name]
    return [name for name in names if name not in named and not takes_any]


def positional_parameters(function: Any) -> list[tuple[str, bool, Any]]:
    """The name of each, whether it has a default, and that default."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return [(p.name, p.default is not p.empty, None if p.default is p.empty else p.default) for p in parameters]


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
    parameters, is_net = _parameters(cls), skorch_nets.is_net_class(cls)
    starred = [name for name, p in parameters.items() if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    # skorch lists hyperparameters from the attributes, and needs **kwargs to take them all back.
    if starred and not is_net:
        return [("starred", starred[0], "", "")]
    usual = {name: parameter.default for name, parameter in parameters.items() if name not in starred} | settings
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
        faults += [("extra", name, "", "") for name in public if name not in given and not _is_inherited(cls, name)]
        if faults:
            return faults
    model = cls(**usual)
    copy = clone(model if is_net else model.set_params(**model.get_params(deep=False)))
    return [("hidden", name, "", "") for name in usual if name not in copy.get_params(deep=False)]


def _is_inherited(cls: Any, name: str) -> bool:
    """Whether a base class takes this hyperparameter, or one of scikit-learn's own sets this attribute."""
    if skorch_nets.is_skorchs_setting(cls, name):
        return True
    for base in cls.__mro__:
        if name in _parameters(base):
            return True
        code = getattr(base.__init__, "__code__", None)
        if _is_library(base) and code and name in code.co_names:
            return True
    return False


def _is_library(cls: Any) -> bool:
    return bool(cls.__module__.startswith("sklearn."))


def public_attributes(model: Any) -> list[str]:
    return [
        name
        for name in dir(model)
        if name[0] != "_" and (name in getattr(model, "__dict__", ()) or (name[-1] == "_" and _exists(model, name)))
        if not skorch_nets.is_skorchs_member(type(model), name)
    ]


def drop_placeholders(model: Any) -> None:
    for name in [name for name in getattr(model, "__dict__", ()) if name[0] != "_" and name[-1] == "_"]:
        if name not in _parameters(type(model)) and not skorch_nets.is_skorchs_member(type(model), name):
            delattr(model, name)


def _exists(target: Any, name: str) -> bool:
    try:
        return hasattr(target, name)
    except Exception:  # A property that cannot be computed yet.
        return False


def has_torch() -> bool:
    return loaded_torch() is not None


def is_skorch_net(cls: Any) -> bool:
    return skorch_nets.is_net_class(cls)


def is_of_kind(model: Any, kind: str) -> tuple[bool, list[str]]:
    """Whether scikit-learn takes it for this kind of estimator; and the names of its base classes."""
    bases = type(model).__mro__[:-1]
    try:
        tags = get_tags(model)
        is_declared = bool(tags.transformer_tags) if kind == "transformer" else tags.estimator_type == kind
    except AttributeError:
        is_declared = False
    # scikit-learn's own estimators do not all declare a kind, and they count as they are.
    is_declared |= any(_is_library(base) and "fit" in vars(base) for base in bases)
    return is_declared, [base.__name__ for base in bases[1:]]


def call_recorded(function: Any, estimator: Any, args: Sequence[Any]) -> Any:
    """The result of function(estimator, *args), what the recording estimators saw, and `estimator` afterwards."""
    events = RecordingRegressor.start_recording()
    result = function(estimator, *args)
    return result, events, any(name[-1] == "_" and name[0] != "_" for name in vars(estimator))
