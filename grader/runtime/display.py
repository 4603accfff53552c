"""Write values, calls and examples into feedback, as a student would type them."""

import re
from typing import Any

import numpy as np

from .cases import Case, take

_SHOWN_ROWS = 8
_SHOWN_COLUMNS = 30


def show(value: Any, digits: int = 6) -> str:
    """A value as a student would write it, cut short."""
    if hasattr(type(value), "iloc"):  # Asking a stand-in itself would call into the student's process.
        value = value.to_numpy()
    if isinstance(value, np.ndarray) and value.ndim:
        value = value[: _SHOWN_ROWS + 1]
    if isinstance(value, (np.ndarray, np.generic)):
        value = value.tolist()
    if isinstance(value, float):
        return f"{value:.{digits}g}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{show(key)}: {show(part)}" for key, part in list(value.items())[:_SHOWN_ROWS]) + "}"
    if isinstance(value, (list, tuple)):
        parts = [show(part, digits) for part in value[:_SHOWN_ROWS]] + ["..."] * (len(value) > _SHOWN_ROWS)
        return ("[{}]" if isinstance(value, list) else "({})").format(", ".join(parts)[:600])
    return repr(value)[:200]


def show_at(results: np.ndarray, row: int, unlike: np.ndarray | None = None) -> str:
    """One row of a result. Of a wide row, just the value that differs most from `unlike`, or is not finite."""
    if row >= len(results):
        return "nothing"
    if results.ndim != 2 or results.shape[1] <= _SHOWN_ROWS:
        return show(results[row], 7)
    other = unlike[row] if unlike is not None and unlike.shape == results.shape else np.zeros_like(results[row])
    column = int(np.argmax([_gap(one, two) for one, two in zip(results[row], other, strict=True)]))
    return f"{show(results[row, column], 7)} in column {column}"


def _gap(one: Any, other: Any) -> float:
    if repr(one) == repr(other):
        return 0.0
    if not (isinstance(one, float) and isinstance(other, float) and np.isfinite([one, other]).all()):
        return np.inf
    return abs(one - other) / (max(abs(one), abs(other)) + 1e-9)


def show_row(X: Any, row: int) -> str:
    values = np.asarray(take(X, [min(row, len(X) - 1)]))[0].tolist()
    return f"[{', '.join(map(show, values[:_SHOWN_COLUMNS]))}{', ...' * (len(values) > _SHOWN_COLUMNS)}]"


def show_call(name: str, args: Any = (), kwargs: dict[str, Any] | None = None) -> str:
    return f"{name}({', '.join([*map(show, args), *(f'{key}={show(part)}' for key, part in (kwargs or {}).items())])})"


def show_fit(name: str, args: dict[str, Any], case: Case) -> str:
    """The sentence that opens most feedback."""
    count = len(case.y)
    labels = {"i": " (y has an integer dtype)"}.get(case.y.dtype.kind, "")
    rows = [f"    X = {show_row(case.X, row)}, y = {show(case.y[row])}" for row in range(min(count, _SHOWN_ROWS))]
    rows += [f"    ... and {count - _SHOWN_ROWS} more"] * (count > _SHOWN_ROWS)
    head = f"We fitted {show_call(name, kwargs=args | case.settings)} on {count} row{'s' * (count > 1)}{labels}:"
    return "\n".join([head, *rows])


def show_in_full(case: Case) -> str:
    arrays = {"X": case.X, "y": case.y, "query": case.query}
    listed = [f"{name} = {_as_code(value)}"[:20_000] for name, value in arrays.items()]
    return "\n".join([f"settings = {case.settings!r}", *listed])


def _as_code(table: Any) -> str:
    code = f"pd.DataFrame({table.to_dict('list')!r})" if hasattr(table, "iloc") else f"np.array({table.tolist()!r})"
    return re.sub(r"(?<=[\[ ])nan(?=[\],])", "np.nan", code)
