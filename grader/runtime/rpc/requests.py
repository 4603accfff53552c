"""Pickle a request for a student's process. Pickles travel in this direction only."""

import io
import pickle
from collections.abc import Callable
from types import GeneratorType
from typing import Any, ClassVar

import numpy as np

from ..pytorch.library import is_tensor, loaded_torch
from ..pytorch.tensors import new_tensor, state_of


def _reduce_array(array: np.ndarray) -> Any:
    """Quicker than NumPy's own way, and the copy is writable even if the original is not."""
    if array.dtype.kind not in "biuf":
        return array.__reduce__()
    return np.ndarray, (array.shape, array.dtype.str, bytearray(np.ascontiguousarray(array).data))


class _Pickler(pickle.Pickler):
    dispatch_table: ClassVar[Any] = {np.ndarray: _reduce_array}  # type: ignore[misc]


def serialise(request: object, link: Callable[[Any], Any] | None = None) -> bytes:
    """`link` gives what stands for a linked tensor, and None for any other value."""
    # A generator can be read only once, and the request may be pickled twice.
    generated: dict[int, list[Any]] = {}

    def dump(base: Any, protocol: int) -> bytes:
        buffer = io.BytesIO()
        (_with_tensors(base, generated, link) if loaded_torch() else base)(buffer, protocol).dump(request)
        return buffer.getvalue()

    try:
        return dump(_Pickler, 5)
    except (pickle.PicklingError, AttributeError, TypeError):
        import cloudpickle  # Classes and functions written in a check can only travel by value.

        return dump(cloudpickle.Pickler, 4)  # Protocol 5 would keep arrays read-only.


def _with_tensors(base: Any, generated: dict[int, list[Any]], link: Callable[[Any], Any] | None) -> Any:
    def reducer_override(pickler: Any, value: Any) -> Any:
        if is_tensor(value):  # Torch's own way would send a slice with all of the tensor that it was cut from.
            return new_tensor, (state_of(value),)
        if type(value) is GeneratorType:  # Such as `model.parameters()`.
            return iter, (generated.setdefault(id(value), list(value)),)
        return base.reducer_override(pickler, value) if hasattr(base, "reducer_override") else NotImplemented

    linking = {"persistent_id": staticmethod(link)} if link else {}
    return type("Pickler", (base,), {"reducer_override": reducer_override, **linking})
