"""Tell what skorch itself does from what a student's net does, so that the contract charges only for the latter."""

import inspect
import sys
from functools import cache
from typing import Any

from .library import PACKAGES

_PLAIN = (type(None), bool, int, float, str)
# These change how a net runs, not what it learns.
_WITHOUT_EFFECT = ("verbose", "num_workers", "pin_memory", "foreach", "fused", "training")


def is_net_class(value: object) -> bool:
    skorch = sys.modules.get("skorch")
    return skorch is not None and isinstance(value, type) and issubclass(value, skorch.NeuralNet)


def is_net(value: object) -> bool:
    return is_net_class(type(value))


def _skorch_bases(cls: Any) -> list[Any]:
    return [base for base in cls.__mro__ if base.__module__.startswith("skorch.")] if is_net_class(cls) else []


def is_skorchs_setting(cls: Any, name: str) -> bool:
    """Whether skorch takes this hyperparameter for the class, as it takes `lr` and `module__size`."""
    bases = _skorch_bases(cls)
    return bool(bases) and ("__" in name or any(name in inspect.signature(base).parameters for base in bases))


def is_skorchs_member(cls: Any, name: str) -> bool:
    """Whether skorch gives every net of the class this method or attribute, also before it is fitted."""
    bases = _skorch_bases(cls)
    return bool(bases) and ("__" in name or name in _set_by_init() or any(name in vars(base) for base in bases))


@cache
def _set_by_init() -> frozenset[str]:
    from skorch import NeuralNet

    return frozenset(vars(NeuralNet(None, None)))


def configuration(net: Any) -> dict[str, Any]:
    """How a net trains, in a form that does not depend on how that was spelled, nor on its random start."""
    # Not every subclass can be cloned, and copying one pickles its module.
    ready = object.__new__(type(net))
    vars(ready).update(vars(net), history_=None, verbose=0)
    ready.initialize()
    options = {name: value for name, value in ready.optimizer_.param_groups[0].items() if name != "params"}
    loader = {"batch_size": net.batch_size, "shuffle": False, "drop_last": False} | net.get_params_for("iterator_train")
    callbacks = [one[1] if isinstance(one, tuple) else one for one in ready.callbacks or () if not isinstance(one, str)]
    return {
        "class": _skorch_bases(type(net))[0].__name__,
        "number of weights": sum(weights.numel() for weights in ready.module_.parameters()),
        "dropout": sorted({float(one.p) for one in ready.module_.modules() if "Dropout" in type(one).__name__} - {0}),
        "criterion": _described(ready.criterion_, vars(ready.criterion_)),
        "optimizer": _described(ready.optimizer_, options),
        "max_epochs": net.max_epochs,
        "iterator_train": _settings(loader),
        "train_split": (net.train_split and _described(net.train_split, vars(net.train_split))) or None,
        "callbacks": sorted((_described(one, vars(one)) for one in callbacks), key=repr),
        "warm_start": net.warm_start,
        "is fitted": bool(net.history),
    }


def _described(part: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """A student's own class may have any name and attributes."""
    is_own = type(part).__module__.partition(".")[0] not in PACKAGES
    return {"class": "your own"} if is_own else {"class": type(part).__name__, "settings": _settings(settings)}


def _settings(given: dict[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return list(map(plain, value))
        return value if isinstance(value, _PLAIN) else getattr(value, "__name__", type(value).__name__)

    public = {name: value for name, value in given.items() if name[0] != "_" and name[-1] != "_"}
    return {name: plain(value) for name, value in public.items() if name not in _WITHOUT_EFFECT}
