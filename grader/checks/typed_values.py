"""Rebuild a value from the steps that a student's process sent. Nothing in them is trusted."""

import builtins
import sys
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from grader.runtime.notebook.stand_in_operations import COLLECTIONS, COLUMN_TYPES, MAPPINGS, MAX_DEPTH, Step
from grader.runtime.pytorch.library import is_tensor, loaded_torch, named_class
from grader.runtime.pytorch.tensors import named_dtype
from grader.runtime.rpc.codec import MAX_UNPACKED, collect

Lineage = list[tuple[str, str]]

# A process may name a class of these packages, if it is loaded here already. Nothing is imported for it.
_KNOWN_PACKAGES = ("builtins", "collections", "json", "matplotlib", "numpy", "pandas", "scipy", "sklearn")
_UNNAMED_BUILT_INS = {"function": types.FunctionType, "generator": types.GeneratorType}
_TAKE_PARTS = ("container", "frame", "series", "index", "categories")
_ARRAY_TYPES: dict[str, Any] = {"U": str, "O": object, "M": "datetime64[us]", "m": "timedelta64[us]"}


def rebuild(steps: list[Step], stand_in: Callable[[int, Lineage], Any], error_class: Callable[[Lineage], Any]) -> Any:
    """Each object is used once, so a few steps cannot grow into a large value. Raises ValueError if malformed."""
    builders: dict[str, Callable[..., Any]] = {"object": stand_in, "exception class": error_class}
    made: list[tuple[Any, int]] = []
    try:
        for tag, *given in steps:
            count = given.pop(0) if tag in _TAKE_PARTS else 0
            parts = [made.pop() for _ in range(count)][::-1]
            if (depth := 1 + max((depth for _, depth in parts), default=0)) > MAX_DEPTH:
                raise ValueError("it is nested too deeply")
            build = builders.get(tag)
            made.append((build(*given) if build else _build(tag, given, [part for part, _ in parts]), depth))
        ((value, _),) = made
    except Exception as error:
        raise ValueError(f"malformed value: {error}") from None
    return value


def _build(tag: str, given: list[Any], parts: list[Any]) -> Any:
    match tag, given, parts:
        case "plain", [value], _:
            return value.copy() if isinstance(value, list) else value
        case "scalar", ["b" | "i" | "u" | "f" | "U" as kind, int(size), value], _:
            return np.str_(value) if kind == "U" else np.dtype(f"{kind}{size}").type(value)
        case "array", [str(kind), np.ndarray() as array], _:
            return array.astype(_ARRAY_TYPES.get(kind, array.dtype))
        case "tensor" | "weights", [_, tensor], _ if is_tensor(tensor):
            return tensor
        case "tensor", [str(kind), np.ndarray() as array], _ if torch := loaded_torch():
            return torch.tensor(array, dtype=named_dtype(kind))
        case "torch class", [str(module), str(name)], _ if found := named_class(module, name):
            return found
        case "container", [str(kind)], _:
            plain = collect("dict" if kind in MAPPINGS else "set" if "set" in kind else "list", parts)
            return (MAPPINGS | COLLECTIONS)[kind](plain)
        case "column", [str(kind), np.ndarray() as array], _ if COLUMN_TYPES.fullmatch(kind):
            return pd.Series(array, dtype=array.dtype).astype(kind)
        case "categories", [np.ndarray() as codes, bool(is_ordered)], [pd.Series() as names]:
            return pd.Series(pd.Categorical.from_codes(codes, pd.Index(names), is_ordered))
        case "numbering", [int(count)], _ if count <= 10 * MAX_UNPACKED:
            return pd.RangeIndex(count)
        case "index", _, [list(names), *levels] if all(isinstance(level, pd.Series) for level in levels):
            return (pd.MultiIndex.from_arrays(levels) if len(levels) > 1 else pd.Index(levels[0])).set_names(names)
        case "series", _, [pd.Index() as index, name, pd.Series() as values]:
            values.index, values.name = index, name
            return values
        case "frame", _, [pd.Index() as index, pd.Index() as names, *columns]:
            if all(isinstance(column, pd.Series) and len(column) == len(index) for column in columns):
                frame = pd.DataFrame(dict(enumerate(columns)), pd.RangeIndex(len(index)))
                return frame.set_axis(index).set_axis(names, axis=1)
    raise ValueError(tag)


def known_class(module: str, name: str) -> type | None:
    loaded = sys.modules.get(module) if module.partition(".")[0] in _KNOWN_PACKAGES else None
    found = vars(loaded).get(name) if loaded else None
    found = found or (loaded is builtins and _UNNAMED_BUILT_INS.get(name))
    return found if isinstance(found, type) else named_class(module, name)
