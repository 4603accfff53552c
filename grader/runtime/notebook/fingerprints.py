"""Reduce any value to hashes of its rows, so that two runs of a notebook can be compared statement by statement."""

import inspect
import math
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from ..pytorch.library import as_numpy, is_module_class
from ..pytorch.skorch_nets import is_net

# One array or number within a value: how many axes it has, and a hash for each of its rows.
Part = tuple[int, np.ndarray]

_MAX_PARTS, _MAX_DEPTH, _MAX_ROWS, _MAX_CELLS = 300, 20, 300_000, 10_000_000
# A longer container is taken as rows of data, and not as separate values.
_MAX_ITEMS = 50
_SCALARS = (type(None), bool, int, float, str, np.generic, date, timedelta)
_HOLDS_NOTHING_LEARNED = ("matplotlib.", "seaborn.", "pandas.", "numpy.random", "random", "tqdm.")


def fingerprint(value: Any) -> list[Part]:
    try:
        return list(islice(_parts(value, 0), _MAX_PARTS))
    except Exception:  # Such a value only cannot help to place a leak.
        return []


def _parts(value: Any, depth: int) -> Iterator[Part]:
    value = as_numpy(value)
    if isinstance(value, _SCALARS):
        yield 0, _hashes([value])
    elif issparse(value):
        yield 2, _row_hashes(value @ np.cos(np.arange(value.shape[1])))
    elif isinstance(value, (np.ndarray, pd.Series, pd.DataFrame, pd.Index)):
        if value.ndim == 0 or (len(value) <= _MAX_ROWS and value.size <= _MAX_CELLS):
            yield value.ndim, _row_hashes(value)
    elif depth < _MAX_DEPTH and isinstance(value, (list, tuple, set, frozenset, Mapping)):
        items = list(value.items() if isinstance(value, Mapping) else value)
        if len(items) > _MAX_ITEMS and isinstance(items[0], (*_SCALARS, tuple)):
            yield 1, _hashes(items[:_MAX_ROWS])
        else:
            yield from (part for item in items[:_MAX_PARTS] for part in _parts(item, depth + 1))
    elif depth < _MAX_DEPTH and not _is_code_or_tool(value):
        # A skorch net pickles its weights in `__getstate__`, and the bytes differ from run to run.
        parts = _parts(vars(value).get("module_") if is_net(value) else value.__getstate__(), depth + 1)
        if hasattr(value, "fit") or is_module_class(type(value)):
            # Even the rows that a model merely stores are what it has learned, so it gets no axes.
            yield 0, _hashes([[int(hashes.sum()) for _, hashes in islice(parts, 10 * _MAX_PARTS)]])
        else:
            yield from parts


def _is_code_or_tool(value: Any) -> bool:
    is_code = inspect.ismodule(value) or inspect.isclass(value) or inspect.isroutine(value)
    return is_code or type(value).__module__.startswith(_HOLDS_NOTHING_LEARNED)


def _hashes(items: list[Any]) -> np.ndarray:
    return np.array([hash(f"{item:.7g}" if isinstance(item, float) else repr(item)) for item in items], dtype=np.int64)


def _row_hashes(value: Any) -> np.ndarray:
    """Floats are first cut to single precision, since the order of a sum can change their last digits."""
    if not isinstance(value, pd.DataFrame):
        array = np.atleast_1d(np.asarray(value))
        rows = array if array.dtype.names else array.reshape(len(array), math.prod(array.shape[1:]))
        if rows.dtype.kind == "f":
            weights = np.asarray(np.random.PCG64(0).random_raw(rows.shape[1])).view(np.int64)
            return np.asarray(rows.astype(np.float32).view(np.int32).astype(np.int64) @ weights)
        value = pd.DataFrame(rows)
    table = value.astype(dict.fromkeys(value.select_dtypes("float64"), "float32"))
    return np.asarray(pd.util.hash_pandas_object(table, index=False)).view(np.int64)
