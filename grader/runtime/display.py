"""Describe values, calls, examples and differences in the words of feedback."""

from typing import Any

import numpy as np

from .cases import take
from .compare import Difference, Position, as_array
from .labelled import has_labels
from .pytorch.library import as_numpy, is_tensor

SHOWN_ROWS = 8
_SHOWN_COLUMNS = 12


def show(value: Any, digits: int = 6) -> str:
    """A value as a student would write it, cut short."""
    if is_tensor(value):
        return f"tensor({show(as_numpy(value), digits)})"
    if hasattr(type(value), "iloc"):  # Asking a stand-in itself would call into the student's process.
        value = value.to_numpy()
    if isinstance(value, np.ndarray) and value.ndim:
        value = value[: SHOWN_ROWS + 1]
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{show(key)}: {show(part)}" for key, part in list(value.items())[:SHOWN_ROWS]) + "}"
    if isinstance(value, (list, tuple)):
        parts = [show(part, digits) for part in value[:SHOWN_ROWS]] + ["..."] * (len(value) > SHOWN_ROWS)
        return ("[{}]" if isinstance(value, list) else "({},)" if len(value) == 1 else "({})").format(
            ", ".join(parts)[:600]
        )
    return " ".join(repr(value).split())[:200] if hasattr(type(value), "get_params") else repr(value)[:200]


def show_row(X: Any, row: int) -> str:
    values = np.asarray(take(X, [min(row, X.shape[0] - 1)]))[0].tolist()
    return f"[{', '.join(map(show, values[:_SHOWN_COLUMNS]))}{', ...' * (len(values) > _SHOWN_COLUMNS)}]"


def show_call(name: str, args: Any = (), kwargs: dict[str, Any] | None = None) -> str:
    return f"{name}({', '.join([*map(show, args), *(f'{key}={show(part)}' for key, part in (kwargs or {}).items())])})"


def show_form(value: Any) -> str:
    """What sort of thing a value is."""
    if has_labels(value):
        return f"a {'Series' if value.ndim == 1 else 'DataFrame'} of shape {value.shape}"
    if isinstance(value, (list, tuple)) and as_array(value).dtype.hasobject:
        return f"a {type(value).__name__} of {len(value)} items"
    return f"shape {as_array(value).shape}" if isinstance(value, (list, tuple, np.ndarray)) else show(value)


def show_place(name: str, path: tuple[Any, ...]) -> str:
    return name + "".join(f"{'.iloc' * isinstance(key, Position)}[{key!r}]" for key in path)


def show_difference(name: str, found: Difference) -> str:
    """A sentence or two on how the value called `name` differs from what it should be."""
    place = f"`{show_place(name, found.path)}`"
    if found.kind == "value":
        return f"{place} should be {show(found.wanted, 7)}. It is {show(found.got, 7)}."
    forms = [as_array(value) for value in (found.got, found.wanted)] if found.kind == "shape" else []
    if forms and all(array.ndim == 1 and len(array) <= SHOWN_ROWS for array in forms):
        return f"{place} should be {show(found.wanted)}. It is {show(found.got)}."
    if found.kind in ("type", "shape"):
        kind = "a dict" if isinstance(found.wanted, dict) else show_form(found.wanted)
        got = show_form(found.got) if found.kind == "shape" else _with_type(found.got)
        return f"{place} should be {kind}. It is {got}.".replace("be shape", "have shape").replace(
            "is shape", "has shape"
        )
    if found.kind == "keys":
        if missing := [key for key in found.wanted if key not in found.got]:
            return f"{place} lacks the key {show(missing[0])}."
        return f"{place} should not have the key {show(next(key for key in found.got if key not in found.wanted))}."
    return f"{place} should have the {found.kind} {show(found.wanted)}. It has {show(found.got)}."


def _with_type(value: Any) -> str:
    if has_labels(value):
        return show_form(value)
    return f"{'an array' if isinstance(value, np.ndarray) else f'of type {type(value).__name__}'}: {show(value)}"
