"""Stand in for a module, an optimiser, a data set or a skorch net that stayed in the student's process."""

import copy
from collections.abc import Callable
from functools import lru_cache
from operator import methodcaller
from typing import Any

from ..pytorch.library import is_tensor, named_class
from .proxy import Process, Proxy
from .shared_tensors import SPECIAL_METHODS


class TorchProxy(Proxy):
    """It passes `isinstance` for torch's own classes, and can be indexed, copied and given attributes."""

    # The generators run on from call to call, so that dropout drops other values each time.
    _seed = None
    _known_class: type | None = None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._known_class or type(self)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return self.__reduce__()

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            vars(self)[name] = value
        else:
            self._process.ask(setattr, self, name, value, seed=None)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call_method("__call__", *args, **kwargs)

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name not in ("__call__", "forward"):
            return super()._call_method(name, *args, **kwargs)
        result = super().__call__(*args, **kwargs)
        is_column = "forward" in self._mends.columns and is_tensor(result) and result.shape[1:] == (1,)
        return result[:, 0] if is_column else result

    def __deepcopy__(self, memo: Any) -> Any:
        return self._process.ask(copy.deepcopy, self, seed=None)


def _forwarding(name: str) -> Callable[..., Any]:
    return lambda self, *args: self._process.ask(methodcaller(name, *args), self, seed=None)


def torch_proxy(process: Process, number: int, name: str, lineage: list[tuple[str, str]], special: list[str]) -> Proxy:
    known = _nearest_known(lineage)
    return _namesake(name[:100], known, tuple(one for one in SPECIAL_METHODS if one in special))(
        process, number, name[:100]
    )


def class_proxy(process: Process, number: int, name: str, lineage: list[tuple[str, str]]) -> Proxy:
    """For a student's own class, such as a net's `module`. `issubclass` reads `__bases__`."""
    proxy = TorchProxy(process, number, "type")
    vars(proxy).update(__name__=name[:100], __bases__=(_nearest_known(lineage) or object,))
    return proxy


def _nearest_known(lineage: list[tuple[str, str]]) -> type | None:
    return next(filter(None, (named_class(str(module), str(base)) for module, base in lineage[:20])), None)


@lru_cache(256)
def _namesake(name: str, known: type | None, special: tuple[str, ...]) -> type[TorchProxy]:
    """So that `type(layer).__name__` is the student's."""
    return type(name, (TorchProxy,), {"_known_class": known, **{one: _forwarding(one) for one in special}})
