"""Turn what a student's code returns into plain data, and back.

`decode` runs in the grader and trusts nothing it is given. It builds only numbers, text, dates, containers and arrays:
it never unpickles, imports or calls anything.
"""

import datetime
import itertools
import numbers
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from math import isfinite, prod
from typing import Any

import numpy as np
from numpy import asarray, ascontiguousarray, generic, ndarray
from pandas import NA, DataFrame, NaT, Series
from scipy.sparse import csr_array, issparse

from ..labelled import Labelled
from ..pytorch.library import as_numpy, is_tensor

# Longer containers travel as arrays, or stay behind as objects.
MAX_ITEMS = 50_000
MAX_DEPTH = 20
_MAX_TEXT = 100_000
# In one reply, the Python objects that its arrays may turn into.
MAX_UNPACKED = 100 * MAX_ITEMS
_SHORT_TEXT, _MAX_PADDED_TEXT = 32, 32 << 20
_MAX_WITH_ONE_HASH = 64
# A sparse matrix with more cells than this stays sparse. A smaller one arrives as an ordinary array.
_MAX_DENSE_CELLS = 2_000_000
_MAX_INTEGER_BITS = 20_000
_DTYPES = {np.dtype(code).str for code in "?bBhHiIlLqQefd"}
_TIMES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date, "time": datetime.time}
_CONTAINERS: dict[str, Callable[[Any], Any]] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class Encoder:
    """Makes a tree of tagged lists, with the bytes of all arrays in `buffers`.

    `describe` may give plain data for a value of torch's. Without it, a tensor travels as an array.
    """

    def __init__(self, keep: Callable[[object], int], describe: Callable[[Any], Any] | None = None) -> None:
        self.buffers: list[bytes] = []
        self._keep, self._describe = keep, describe

    def encode(self, value: Any, depth: int = 0) -> Any:
        kind = type(value)
        if value is None or kind is bool:
            return value
        if kind is float:
            return value if isfinite(value) else ["float", repr(value)]  # JSON has no word for these.
        if kind is ndarray and (depth < MAX_DEPTH or not value.dtype.hasobject):
            return self._array(value, depth)
        if value is NA or value is NaT:
            return self.encode(float("nan") if value is NA else None)
        if isinstance(value, generic):
            return self.encode(float(value) if value.dtype.kind == "f" else _in_microseconds(value).item(), depth)
        if isinstance(value, str):
            return str.encode(value[:_MAX_TEXT], errors="replace").decode()
        if isinstance(value, int):
            return int(value) if -(2**63) <= value < 2**63 else ["int", hex(value)[: _MAX_INTEGER_BITS // 4]]
        if isinstance(value, (datetime.date, datetime.time)):
            tag = next(tag for tag, kind in _TIMES.items() if isinstance(value, kind))
            return [tag, _TIMES[tag].isoformat(value)]
        if isinstance(value, datetime.timedelta):
            return ["timedelta", value.days, value.seconds, value.microseconds]
        if isinstance(value, complex):
            return ["complex", self.encode(value.real), self.encode(value.imag)]
        if isinstance(value, bytes):
            return ["bytes", value[:_MAX_TEXT].hex()]
        if self._describe and depth < MAX_DEPTH - 6 and (description := self._describe(value)):
            return ["torch", self.encode(description, depth)]
        if is_tensor(value):
            return self._array(as_numpy(value), depth)
        encoded = self._container(value, depth + 1) if depth < MAX_DEPTH and not isinstance(value, type) else None
        return self._object(value) if encoded is None else encoded

    def _object(self, value: object) -> Any:
        return ["object", self._keep(value), type(value).__name__]

    def _key(self, value: Any, depth: int) -> Any:
        """A dictionary's key or a set's member must still be hashable when it arrives."""
        if isinstance(value, (tuple, frozenset)) and depth < MAX_DEPTH:
            tag = "tuple" if isinstance(value, tuple) else "frozenset"
            return [tag, *(self._key(part, depth + 1) for part in value)]
        is_scalar = value is None or isinstance(
            value, (str, bytes, numbers.Number, generic, datetime.date, datetime.timedelta)
        )
        # An optimiser's state has tensors as its keys.
        return self.encode(value, depth) if is_scalar or (self._describe and is_tensor(value)) else self._object(value)

    def _container(self, value: Any, depth: int) -> Any:
        # A named tuple or a Bunch is a container and an object with attributes at once.
        is_record = hasattr(value, "_fields") if isinstance(value, tuple) else hasattr(type(value), "__getattr__")
        if isinstance(value, (Mapping, tuple)) and is_record:
            plain = dict(value) if isinstance(value, Mapping) else tuple(value)
            return ["record", self._keep(value), self.encode(plain, depth)]
        if isinstance(value, Mapping):
            pairs = ((self._key(key, depth), self.encode(item, depth)) for key, item in value.items())
            return ["dict", *itertools.chain.from_iterable(pairs)] if len(value) <= MAX_ITEMS else None
        if isinstance(value, (Sequence, Set, Iterator)) and not isinstance(value, (bytes, bytearray)):
            tag = "tuple" if isinstance(value, tuple) else "set" if isinstance(value, Set) else "list"
            items = value if isinstance(value, (list, tuple)) else list(itertools.islice(value, MAX_UNPACKED))
            if len(items) > 64 and isinstance(items[0], numbers.Real) and (bulk := _numbers(items)) is not None:
                return ["bulk", tag, self._array(bulk, depth)]
            encode = self._key if tag == "set" else self.encode
            return [tag, *(encode(item, depth) for item in items)]
        if isinstance(value, numbers.Number) and not isinstance(value, complex):
            return self.encode(float(value))  # type: ignore[arg-type]
        if isinstance(value, (Series, DataFrame)) and value.size:
            is_table = isinstance(value, DataFrame)
            parts = [part for _, part in value.items()] if is_table else [value]
            columns = ["list", *(self._key(name, depth) for name in value.columns)] if is_table else None
            return ["labelled", columns, *(self._array(asarray(part), depth) for part in (value.index, *parts))]
        if issparse(value) and prod(value.shape) > _MAX_DENSE_CELLS:
            rows = csr_array(value)
            return ["sparse", rows.shape[1], *(self._array(a, depth) for a in (rows.data, rows.indices, rows.indptr))]
        if issparse(value):
            return self._array(asarray(value.toarray()), depth)
        return self._array(asarray(value), depth) if hasattr(type(value), "__array__") else None

    def _array(self, array: np.ndarray, depth: int) -> Any:
        if array.dtype.kind == "f" and array.dtype.str not in _DTYPES:
            array = array.astype(float)
        if array.dtype.str in _DTYPES:
            self.buffers.append(ascontiguousarray(array).tobytes())
            return ["array", array.dtype.str, list(array.shape), len(self.buffers) - 1]
        items = _in_microseconds(array).ravel().tolist()
        if all(type(item) is str for item in items):
            codes: dict[str, int] = {}
            coded = asarray([codes.setdefault(item, len(codes)) for item in items], dtype=np.int64)
            return ["labels", self._array(coded.reshape(array.shape), depth), *map(self.encode, codes)]
        if (bulk := _numbers(items)) is not None:
            return self._array(bulk.reshape(array.shape), depth)
        return ["objects", list(array.shape), *(self.encode(item, depth + 1) for item in items)]


def _in_microseconds(value: Any) -> Any:
    """NumPy turns a time in nanoseconds into a bare integer."""
    is_time = value.dtype.kind in "mM" and np.datetime_data(value.dtype)[0] == "ns"
    return value.astype(f"{value.dtype.kind}8[us]") if is_time else value


def _numbers(items: Sequence[object]) -> np.ndarray | None:
    if not all(issubclass(kind, numbers.Real) for kind in set(map(type, items))):
        return None
    array = asarray(items)
    if array.dtype.kind in "biuf":
        return array
    # Integers too large for NumPy travel one by one, so that they stay exact.
    return None if all(type(item) is int for item in items) else array.astype(float)


class Decoder:
    """Rebuilds one reply. Each buffer may be used once, so a small reply cannot grow into a large value."""

    def __init__(
        self,
        buffers: Sequence[bytes | memoryview],
        stand_in: Callable[[int, str, Any], object],
        rebuild: Callable[[Any], Any] | None = None,
    ) -> None:
        self._buffers = dict(enumerate(buffers))
        self._stand_in, self._rebuild = stand_in, rebuild
        self._unpacked = self._cells = self._longest_text = 0

    def decode(self, tree: object) -> Any:
        """Raises ValueError, and nothing else, for a tree that no Encoder made."""
        try:
            value = self._node(tree, 0)
        except (TypeError, LookupError, OverflowError, RuntimeError) as error:
            raise ValueError(f"malformed value: {error}") from None
        # A check may hand the value to NumPy, which pads every cell to the longest text.
        if self._longest_text > _SHORT_TEXT and self._longest_text * self._cells > _MAX_PADDED_TEXT:
            raise ValueError("the value is too large")
        return value

    def _node(self, node: Any, depth: int) -> Any:
        if node is None or type(node) in (bool, float) or (type(node) is int and -(2**63) <= node < 2**63):
            return node
        if type(node) is str:
            self._longest_text = max(self._longest_text, len(node))
            return node
        # A record takes two levels.
        if type(node) is not list or depth > 2 * MAX_DEPTH + 3:
            raise ValueError("malformed value")
        self._cells += len(node)
        match node:
            case ["array", *array]:
                return self._array(*array)
            case ["object", int(number), str(type_name)]:
                return self._stand_in(number, type_name[:100], None)
            case ["record", int(number), plain]:
                return self._stand_in(number, "record", self._node(plain, depth + 1))
            case ["torch", description] if self._rebuild:
                return self._rebuild(self._node(description, depth + 1))
            case ["float", "nan" | "inf" | "-inf" as word]:
                return float(word)
            case ["int", str(digits)] if len(digits) <= _MAX_INTEGER_BITS // 4:
                return int(digits, 16)
            case ["datetime" | "date" | "time" as tag, str(text)]:
                return _TIMES[tag].fromisoformat(text)
            case ["timedelta", int(days), int(seconds), int(microseconds)]:
                return datetime.timedelta(days, seconds, microseconds)
            case ["complex", real, imaginary]:
                return complex(float(self._node(real, depth + 1)), float(self._node(imaginary, depth + 1)))
            case ["bytes", str(digits)]:
                return bytes.fromhex(digits)
            case ["labelled", columns, index, *parts]:
                names, index, *parts = (self._node(part, depth + 1) for part in (columns, index, *parts))
                if any(type(part) is not ndarray for part in (index, *parts)) or not isinstance(names, list | None):
                    raise ValueError("malformed labels")
                if any(part.dtype.hasobject for part in parts):
                    self._count_unpacked(len(parts) * index.size)
                return Labelled.of(index, names, parts)
            case ["sparse", int(width), ["array", *data], ["array", *columns], ["array", *starts]]:
                arrays = tuple(self._array(*array) for array in (data, columns, starts))
                matrix = csr_array(arrays, shape=(len(arrays[2]) - 1, width))
                matrix.check_format()
                return matrix
            case ["bulk", tag, ["array", *array]]:
                numbers = self._array(*array).ravel()
                self._count_unpacked(len(numbers))
                return collect(tag, numbers.tolist())
            case ["labels", ["array", *array], *labels]:
                return _labelled(self._array(*array), [self._node(label, depth + 1) for label in labels])
            case ["objects", shape, *parts]:
                items = (self._node(part, depth + 1) for part in parts)
                return np.fromiter(items, dtype=object, count=len(parts)).reshape(self._shape(shape, len(parts)))
        return collect(node[0], [self._node(part, depth + 1) for part in node[1:]])

    def _array(self, dtype: str, shape: Sequence[int], buffer: int) -> np.ndarray:
        if dtype not in _DTYPES:
            raise ValueError("unknown array type")
        flat = np.frombuffer(self._buffers.pop(buffer), dtype)
        self._cells += len(flat)
        return flat.reshape(self._shape(shape, len(flat))).copy()

    def _shape(self, shape: Sequence[int], size: int) -> tuple[int, ...]:
        if len(shape) > 32 or any(type(n) is not int or not 0 <= n < 2**63 for n in shape) or prod(shape) != size:
            raise ValueError("malformed array shape")
        if not size:  # An array of shape (10**12, 0) takes no bytes, but iterating over it would never end.
            self._count_unpacked(prod(filter(None, shape)))
        return tuple(shape)

    def _count_unpacked(self, count: int) -> None:
        self._unpacked += count
        if self._unpacked > MAX_UNPACKED:
            raise ValueError("the value is too large")


def _labelled(codes: np.ndarray, labels: list[Any]) -> np.ndarray:
    if codes.dtype != np.int64 or any(type(label) is not str for label in labels):
        raise ValueError("malformed labels")
    return np.array(labels, dtype=object).take(codes.ravel()).reshape(codes.shape)


def collect(tag: str, items: list[Any]) -> Any:
    keys = items[::2] if tag == "dict" else items if tag in ("set", "frozenset") else []
    # Keys made to share a hash would take quadratic time to store.
    if len(keys) > _MAX_WITH_ONE_HASH and max(Counter(map(hash, keys)).values()) > _MAX_WITH_ONE_HASH:
        raise ValueError("too many keys share a hash")
    return dict(zip(keys, items[1::2], strict=True)) if tag == "dict" else _CONTAINERS[tag](items)
