"""Turn a tensor into plain data, and back. What is rebuilt may come from a student's process, so it is checked."""

import zlib
from typing import Any, NamedTuple

import numpy as np

from .library import as_numpy

_DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
_MAX_SPARSE_CELLS = 1 << 24

# The name of the type, whether it is sparse, and the values. A complex number is a pair along a further axis.
Packed = tuple[str, bool, np.ndarray]


class TensorState(NamedTuple):
    values: Packed
    grad: Packed | None
    requires_grad: bool
    is_parameter: bool

    @property
    def stamp(self) -> object:
        """It changes when the state does. Torch's own version counter misses changes made through `.data`."""
        parts = [(*part[:2], part[2].shape, zlib.crc32(part[2].tobytes())) for part in self[:2] if part]
        return parts, self.requires_grad


def state_of(tensor: Any) -> TensorState:
    import torch

    grad = tensor.grad if tensor.is_leaf else None
    is_parameter = isinstance(tensor, torch.nn.Parameter)
    return TensorState(_packed(tensor), None if grad is None else _packed(grad), tensor.requires_grad, is_parameter)


def new_tensor(state: TensorState) -> Any:
    import torch

    with torch.inference_mode(False):
        tensor = _unpacked(state.values)
        tensor = torch.nn.Parameter(tensor, False) if state.is_parameter else tensor
    _set_gradient(tensor, state)
    return tensor


def overwrite(tensor: Any, state: TensorState) -> None:
    values = _unpacked(state.values)
    if (values.shape, values.dtype) == (tensor.shape, tensor.dtype) and tensor.is_contiguous():
        tensor.data.copy_(values)  # In place, so that its views change too.
    else:
        tensor.data = values
    _set_gradient(tensor, state)


def _set_gradient(tensor: Any, state: TensorState) -> None:
    tensor.requires_grad_(bool(state.requires_grad))
    tensor.grad = None if state.grad is None else _unpacked(state.grad)


def _packed(tensor: Any) -> Packed:
    array = as_numpy(tensor)
    values = np.stack([array.real, array.imag], axis=-1) if array.dtype.kind == "c" else array
    return str(tensor.dtype).removeprefix("torch."), tensor.is_sparse, values


def _unpacked(packed: Packed) -> Any:
    import torch

    name, is_sparse, array = packed
    if type(array) is not np.ndarray or array.dtype.kind not in "biuf":
        raise ValueError("malformed tensor")
    dtype, tensor = named_dtype(name), torch.from_numpy(array.copy())
    tensor = torch.view_as_complex(tensor) if dtype.is_complex else tensor
    # A wider type would let a small reply grow.
    if dtype.itemsize > tensor.element_size():
        raise ValueError("malformed tensor")
    # The indices of a sparse tensor can take several times the room of its values.
    return tensor.to(dtype).to_sparse(1) if is_sparse and array.size <= _MAX_SPARSE_CELLS else tensor.to(dtype)


def named_dtype(name: str) -> Any:
    import torch

    if name not in _DTYPES.split():
        raise ValueError("unknown tensor type")
    return getattr(torch, name)


def graph_leaves(tensor: Any) -> list[Any]:
    """The tensors whose gradients `tensor.backward()` would set."""
    leaves, seen, nodes = [], set(), [tensor.grad_fn]
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen.add(node)
            leaves += [node.variable] if hasattr(node, "variable") else []
            nodes += [earlier for earlier, _ in node.next_functions]
    return leaves
