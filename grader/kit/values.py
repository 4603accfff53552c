"""Turn what a student's code returns into plain data, and back.

`decode` runs in the grader and trusts nothing it is given. It builds only numbers, text, containers and arrays:
it never unpickles, imports or calls anything.
"""

import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy import asarray, ascontiguousarray, generic, ndarray

# Longer containers travel as arrays, or stay behind as objects.
MOST_ITEMS = 50_000
MOST_DEPTH = 20
_MOST_TEXT = 100_000
_DTYPES = {np.dtype(code).str for code in "?bBhHiIlLqQefd"}
_CONTAINERS: dict[str, Callable[[Any], Any]] = {"list": list, "tuple": tuple, "set": set}


class Encoder:
    """Makes a tree of tagged lists, with the bytes of all arrays in `buffers`."""

    def __init__(self, keep: Callable[[object], int]) -> None:
        self.buffers: list[bytes] = []
        self._keep = keep

    def encode(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if value is None or kind is float or kind is bool:
            return value
        if kind is ndarray:
            return self._array(value, depth)
        if isinstance(value, generic):
            return self.encode(float(value) if value.dtype.kind == "f" else value.item(), depth + 1)  # type: ignore[arg-type]
        if isinstance(value, str):
            return str.encode(value[:_MOST_TEXT], errors="replace").decode()
        if isinstance(value, int):
            return int(value) if -(2**63) <= value < 2**63 else float(value)
        encoded = self._container(value, depth + 1) if depth < MOST_DEPTH and not isinstance(value, type) else None
        return ["object", self._keep(value), kind.__name__] if encoded is None else encoded

    def _container(self, value: Any, depth: int) -> Any:
        # A named tuple or a Bunch is a container and an object with attributes at once.
        is_record = hasattr(value, "_fields") if isinstance(value, tuple) else hasattr(type(value), "__getattr__")
        if isinstance(value, (Mapping, tuple)) and is_record:
            plain = dict(value) if isinstance(value, Mapping) else tuple(value)
            return ["record", self._keep(value), self.encode(plain, depth)]
        if isinstance(value, Mapping):
            pairs = itertools.chain.from_iterable(value.items())
            return ["dict", *(self.encode(part, depth) for part in pairs)] if len(value) <= MOST_ITEMS else None
        if isinstance(value, (Sequence, Set, Iterator)) and not isinstance(value, (bytes, bytearray)):
            tag = "tuple" if isinstance(value, tuple) else "set" if isinstance(value, Set) else "list"
            items = value if isinstance(value, (list, tuple)) else list(itertools.islice(value, 100 * MOST_ITEMS))
            if len(items) > 64 and isinstance(items[0], numbers.Real) and (bulk := _numbers(items)) is not None:
                return ["bulk", tag, self._array(bulk, depth)]
            return [tag, *(self.encode(item, depth) for item in items)]
        if isinstance(value, numbers.Number) and not isinstance(value, complex):
            return float(value)  # type: ignore[arg-type]
        if hasattr(type(value), "toarray"):
            return self._array(asarray(value.toarray()), depth)
        return self._array(asarray(value), depth) if hasattr(type(value), "__array__") else None

    def _array(self, array: np.ndarray, depth: int) -> Any:
        if array.dtype.kind == "f" and array.dtype.str not in _DTYPES:
            array = array.astype(float)
        if array.dtype.str in _DTYPES:
            self.buffers.append(ascontiguousarray(array).tobytes())
            return ["array", array.dtype.str, array.shape, len(self.buffers) - 1]
        items = array.ravel().tolist()
        if all(type(item) is str for item in items):
            codes: dict[str, int] = {}
            coded = asarray([codes.setdefault(item, len(codes)) for item in items], dtype=np.int64)
            return ["labels", self._array(coded.reshape(array.shape), depth), *map(self.encode, codes)]
        if (bulk := _numbers(items)) is not None:
            return self._array(bulk.reshape(array.shape), depth)
        return ["objects", array.shape, *(self.encode(item, depth + 1) for item in items)]


def _numbers(items: Sequence[object]) -> np.ndarray | None:
    if not all(issubclass(kind, numbers.Real) for kind in set(map(type, items))):
        return None
    array = asarray(items)
    return array if array.dtype.kind in "biuf" else array.astype(float)


class Decoder:
    """Rebuilds one reply. Each buffer may be used once, so a small reply cannot grow into a large value."""

    def __init__(self, buffers: Sequence[bytes | memoryview], stand_in: Callable[[int, str, Any], object]) -> None:
        self._buffers = dict(enumerate(buffers))
        self._stand_in = stand_in

    def decode(self, tree: object) -> Any:
        """Raises ValueError, and nothing else, for a tree that no Encoder made."""
        try:
            return self._node(tree, 0)
        except (TypeError, LookupError, OverflowError) as error:
            raise ValueError(f"malformed value: {error}") from None

    def _node(self, node: Any, depth: int) -> Any:
        if node is None or type(node) in (bool, int, float, str):
            return node
        if type(node) is not list or depth > MOST_DEPTH + 3:
            raise ValueError("malformed value")
        tag, *parts = node
        if tag == "array":
            return self._array(*parts)
        if tag == "object":
            number, type_name = parts
            return self._stand_in(int(number), str(type_name)[:100], None)
        if tag == "bulk":
            container, (_, *array) = parts
            numbers = self._array(*array).ravel()
            if len(numbers) > 100 * MOST_ITEMS:
                raise ValueError("a list is too long")
            return _CONTAINERS[container](numbers.tolist())
        if tag == "labels":
            (_, *array), *labels = parts
            codes = self._array(*array)
            if codes.dtype != np.int64:
                raise ValueError("malformed labels")
            return np.array([str(label) for label in labels], dtype=object)[codes.ravel()].reshape(codes.shape)
        if tag == "record":
            number, plain = parts
            return self._stand_in(int(number), "record", self._node(plain, depth + 1))
        items = [self._node(part, depth + 1) for part in (parts[1:] if tag == "objects" else parts)]
        if tag == "objects":
            return np.fromiter(items, dtype=object, count=len(items)).reshape(_shape(parts[0], len(items)))
        return dict(zip(items[::2], items[1::2], strict=True)) if tag == "dict" else _CONTAINERS[tag](items)

    def _array(self, dtype: str, shape: Sequence[int], buffer: int) -> np.ndarray:
        if dtype not in _DTYPES:
            raise ValueError("unknown array type")
        flat = np.frombuffer(self._buffers.pop(buffer), dtype)
        return flat.reshape(_shape(shape, len(flat))).copy()


def _shape(shape: Sequence[int], size: int) -> tuple[int, ...]:
    # An empty array of shape (10**12, 0) takes no bytes, but iterating over it would never end.
    if len(shape) > 8 or any(type(n) is not int or not 0 <= n <= max(size, MOST_ITEMS) for n in shape):
        raise ValueError("malformed array shape")
    if math.prod(shape) != size or math.prod(filter(None, shape)) > max(size, MOST_ITEMS):
        raise ValueError("malformed array shape")
    return tuple(shape)
