"""Examples to fit and predict on, and the ways to vary, compare and show them."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

# Results of the same computation may differ this much, relative to their size, without it meaning anything.
ROUNDING = 1e-6
_SHOWN_ROWS = 8
_SHOWN_COLUMNS = 30


@dataclass(frozen=True, eq=False)
class Case:
    """`X` and `query` are arrays or DataFrames."""

    X: Any
    y: np.ndarray
    query: Any
    settings: dict[str, Any] = field(default_factory=dict)
    # No valid example has fewer rows.
    min_rows: int = 1

    def with_rows(self, rows: Any) -> "Case":
        return replace(self, X=take(self.X, rows), y=self.y[rows])

    def on_seen_rows(self) -> "Case":
        """For judging a model that cannot cope with new ids on everything else."""
        return replace(self, query=take(self.X, np.arange(len(self.y))[::-1][:20]))

    def disturbed(self) -> "Case":
        """Other data of the very same shape and structure."""
        return replace(self, X=other_features(self.X), y=other_labels(self.y))


def take(X: Any, rows: Any) -> Any:
    return X.iloc[rows].reset_index(drop=True) if hasattr(X, "iloc") else X[rows]


def other_features(X: Any) -> Any:
    """Ids and categories trade places; measurements move and stretch."""
    if hasattr(X, "iloc"):
        return X.assign(**{name: _other_column(X[name].to_numpy()) for name in X}).astype(X.dtypes)
    return np.column_stack([_other_column(column) for column in X.T])


def _other_column(column: np.ndarray) -> np.ndarray:
    if column.dtype.kind == "f":
        return np.asarray(1.5 * column[::-1] + np.nanstd(column))
    values = list(dict.fromkeys(column.tolist()))
    successor = dict(zip(values, values[1:] + values[:1], strict=True))
    return np.array([successor.get(value, value) for value in column.tolist()], dtype=column.dtype)


def other_labels(y: np.ndarray) -> np.ndarray:
    """Numbers turn upside down and shift, so every summary of them changes; classes trade places."""
    if y.dtype.kind not in "iuf":
        return _other_column(y)
    return np.asarray(2 * (y.max() - y) + y.min() + 1, dtype=y.dtype)


def as_array(value: Any) -> np.ndarray:
    """Floats where the value holds only numbers; otherwise an array of objects, equal to no number."""
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return np.array(repr(value)[:200], dtype=object)
    return array.astype(float if array.dtype.kind in "biuf" else object)


def as_rows(value: Any) -> np.ndarray:
    """Forgives a column vector, which the check of shapes has already charged for."""
    array = as_array(value)
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else np.atleast_1d(array)


def size_of(array: np.ndarray) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0.0)) if array.dtype.kind in "iuf" else 0.0


def allowance_for(expected: np.ndarray, tolerance: float, floor: float = 0.0) -> Any:
    """How far a result may be off. Each column of a table has its own, so that a large one excuses no other."""
    size = size_of(expected)
    if expected.ndim != 2 or expected.dtype.kind != "f":
        return tolerance * max(size, floor)
    return tolerance * np.array([max(size_of(column), floor, 1e-6 * size) for column in expected.T])


def differing(got: np.ndarray, expected: np.ndarray, allowance: Any) -> np.ndarray:
    """Which rows of two arrays of one shape differ. NaN equals only NaN."""
    if got.dtype.kind == expected.dtype.kind == "f":
        with np.errstate(all="ignore"):
            wrong = ~(np.abs(got - expected) <= allowance)
        if wrong.any():
            wrong &= (got != expected) & ~(np.isnan(got) & np.isnan(expected))
    else:
        wrong = np.array([repr(a) != repr(b) for a, b in zip(got.flat, expected.flat, strict=True)], dtype=bool)
    return np.asarray(wrong.reshape(len(got), -1).any(axis=1)) if got.size else np.zeros(len(got), dtype=bool)


def first_difference(one: np.ndarray, other: np.ndarray, tolerance: float = ROUNDING) -> int | None:
    """The first row at which two results differ by more than `tolerance` times their size."""
    if one.shape != other.shape:
        return 0
    if one.dtype.kind == "f" and one.tobytes() == other.tobytes():
        return None
    rows = np.flatnonzero(differing(one, other, allowance_for(other, tolerance)))
    return int(rows[0]) if len(rows) else None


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
