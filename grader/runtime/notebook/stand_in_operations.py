"""What a test cell asks of the student's process. Values keep their exact types, and other objects stay behind.

A value travels as a list of steps, each of which makes one object from the objects made just before it.
"""

import collections
import datetime
import io
import pickle
import random
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout, suppress
from typing import Any

import numpy as np
import pandas as pd

from ..pytorch.library import is_named_class, is_tensor
from ..rpc.submission import LoadedFile

Step = tuple[Any, ...]

MAX_DEPTH = 100
COLUMN_TYPES = re.compile(r"(u?int|float)\d\d?|bool(ean)?|object|str(ing)?|(datetime|timedelta)64\[[\w, /]+\]", re.I)
COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set, frozenset, collections.deque)}
MAPPINGS: dict[str, Any] = {kind.__name__: kind for kind in (dict, collections.Counter, collections.OrderedDict)}
CHANGEABLE = (list, dict, set, np.ndarray, pd.DataFrame, pd.Series)
_SCALARS = (type(None), bool, int, float, complex, str, bytes, datetime.date, datetime.datetime, datetime.timedelta)
_MAX_PRINTED = 100_000

_kept: dict[int, object] = {}


def kept(number: int) -> object:
    return _kept[number]


def same(value: Any) -> Any:
    return value


def forget_all() -> None:
    _kept.clear()


def close_figures(*_: Any, **__: Any) -> None:
    """Jupyter does this after each cell, and on `plt.show()`."""
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def steps(value: Any, within: tuple[int, ...] = ()) -> Iterator[Step]:
    kind, inner = type(value), (*within, id(value))
    may_open = len(within) < MAX_DEPTH - 3 and id(value) not in within
    if kind in _SCALARS:
        yield "plain", value
    elif isinstance(value, np.generic) and value.dtype.kind in "biufU":
        yield "scalar", value.dtype.kind, value.dtype.itemsize, value.item()
    elif kind is np.ndarray and value.dtype.kind in "biufUOMm":
        yield "array", value.dtype.kind, value
    elif kind in (list, tuple) and len(kinds := set(map(type, value))) == 1 and kinds <= {int, float, str}:
        yield "plain", value
    elif may_open and (kind in COLLECTIONS.values() or kind in MAPPINGS.values()):
        parts = [part for pair in value.items() for part in pair] if isinstance(value, dict) else list(value)
        yield from (step for part in parts for step in steps(part, inner))
        yield "container", len(parts), kind.__name__
    elif may_open and (table := _table_steps(value, inner)):
        yield from table
    elif is_tensor(value):
        yield "weights" if value.requires_grad else "tensor", str(value.dtype).removeprefix("torch."), value
    elif is_named_class(value):
        yield "torch class", value.__module__, value.__name__
    elif isinstance(value, type) and issubclass(value, Exception):
        yield "exception class", _lineage(value)
    else:
        _kept[id(value)] = value
        yield "object", id(value), _lineage(kind)


def _table_steps(value: Any, within: tuple[int, ...]) -> list[Step]:
    """Empty unless it is a DataFrame, Series or Index whose columns can all travel."""
    with suppress(TypeError):
        if type(value) is pd.DataFrame:
            columns = [step for _, part in value.items() for step in _column(part)]
            return [
                *_index(value.index, within),
                *_index(value.columns, within),
                *columns,
                ("frame", 2 + value.shape[1]),
            ]
        if type(value) is pd.Series:
            return [*_index(value.index, within), *steps(value.name, within), *_column(value), ("series", 3)]
        if isinstance(value, pd.Index):
            return _index(value, within)
    return []


def _index(index: Any, within: tuple[int, ...]) -> list[Step]:
    if isinstance(index, pd.RangeIndex) and index.equals(pd.RangeIndex(len(index))) and index.name is None:
        return [("numbering", len(index))]
    levels = [step for level in range(index.nlevels) for step in _column(index.get_level_values(level))]
    return [*steps(list(index.names), within), *levels, ("index", 1 + index.nlevels)]


def _column(column: Any) -> list[Step]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return [*_column(column.dtype.categories), ("categories", 1, column.array.codes, column.dtype.ordered)]
    if not COLUMN_TYPES.fullmatch(str(column.dtype)):
        raise TypeError
    return [("column", str(column.dtype), np.asarray(column))]


def _lineage(kind: type) -> list[tuple[str, str]]:
    return [(str(base.__module__), base.__name__) for base in kind.__mro__]


def read_name(file: LoadedFile, name: str) -> tuple[str, list[Step]]:
    """Why it has no value, or else its value."""
    if name in vars(file.module):
        return "", list(steps(vars(file.module)[name]))
    return file.loader.failures.get(name) or "no cell above this test has set it", []


def set_name(file: LoadedFile, name: str, value: list[Any]) -> None:
    """An empty list deletes it."""
    vars(file.module).pop(name, None)
    if value:
        vars(file.module)[name] = value[0]


def perform(
    file: LoadedFile, function: Callable[..., Any], args: list[Any], kwargs: dict[str, Any], generators: Any
) -> tuple[list[Step], int | None, dict[int, list[Step]], str, Any]:
    """The result, which argument it is if any, the arguments that changed, what was printed, and any exception."""
    given = [*args, *kwargs.values()]
    before = list(map(_contents, given))
    if generators:
        np.random.set_state(generators[0])
        random.setstate(generators[1])
    result = raised = None
    with redirect_stdout(printed := io.StringIO()):
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            raised = _lineage(type(error)), str(error), file.loader.explain(error)
    changed = {place: list(steps(value)) for place, value in enumerate(given) if _contents(value) != before[place]}
    same = next((place for place, value in enumerate(given) if value is result and before[place]), None)
    return list(steps(result)) if same is None else [], same, changed, printed.getvalue()[:_MAX_PRINTED], raised


def _contents(value: Any) -> bytes:
    return pickle.dumps(list(steps(value))) if type(value) in CHANGEABLE else b""


def as_plain(value: Any) -> Any:
    """The built-in value that a subclass, a view or a number of another kind stands for."""
    kinds: list[Any] = [float, int, str, list, tuple, set, dict]
    if kind := next((kind for kind in kinds if isinstance(value, kind)), None):
        return kind(value)
    if isinstance(value, (collections.abc.KeysView, collections.abc.ItemsView)):
        return set(value)
    return float(value) if hasattr(type(value), "as_integer_ratio") else value
