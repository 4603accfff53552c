"""Recognise a function's result that has its values in another form, such as a column for a flat array."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from grader.runtime.labelled import Labelled, has_labels

Path = tuple[Any, ...]


def form_slips(got: Any, wanted: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Each part of `got` that has such a slip, with its path and the part that was wanted."""
    for key in _shared_keys(got, wanted):
        yield from form_slips(got[key], wanted[key], (*path, key))
    if _is_slip(got, wanted):
        yield path, got, wanted


def in_form_of(got: Any, wanted: Any) -> Any:
    """`got` with its slips mended."""
    if keys := _shared_keys(got, wanted):
        parts = {key: in_form_of(got[key], wanted[key]) for key in keys}
        return parts if isinstance(got, dict) else tuple(parts.values())
    if not _is_slip(got, wanted):
        return got
    values = np.asarray(got).reshape(np.shape(wanted))
    if not has_labels(wanted):
        return values
    index = got.row_labels if has_labels(got) else wanted.row_labels
    return Labelled.of(index, wanted.column_labels, [values] if values.ndim == 1 else list(values.T))


def _shared_keys(got: Any, wanted: Any) -> list[Any]:
    if isinstance(wanted, dict) and isinstance(got, dict) and got.keys() == wanted.keys():
        return list(wanted)
    is_paired = isinstance(wanted, tuple) and isinstance(got, (tuple, list)) and len(got) == len(wanted)
    return list(range(len(wanted))) if is_paired else []


def _is_slip(got: Any, wanted: Any) -> bool:
    """Whether the two differ only by axes of length 1, or by `got` having no labels at all."""
    if not isinstance(got, np.ndarray) or not isinstance(wanted, (np.ndarray, float, int)) or not got.size:
        return False
    shape = np.shape(wanted)
    if [size for size in got.shape if size != 1] != [size for size in shape if size != 1]:
        return False
    if has_labels(got) and has_labels(wanted):
        return got.ndim != len(shape) and len(got) == shape[0]
    return got.shape != shape or has_labels(wanted)


def describe_form(value: Any) -> str:
    kind = ("a Series" if value.ndim == 1 else "a DataFrame") if has_labels(value) else "an array"
    return f"{kind} of shape {np.shape(value)}" if np.ndim(value) else "one number"


def form_hint(got: Any, wanted: Any) -> str:
    shape = np.shape(wanted)
    if has_labels(wanted) and not has_labels(got):
        kind = "pd.Series(np.ravel(...), index=...)" if len(shape) == 1 else "pd.DataFrame(..., index=..., columns=...)"
        return f"Wrap that result in `{kind}`, with the labels that the handout gives."
    if has_labels(wanted):
        return f"End that result with `{'.iloc[:, 0]' if len(shape) == 1 else '.to_frame()'}`."
    sizes = tuple(-1 if size == np.size(wanted) > 1 else size for size in shape)
    mend = "np.ravel(...)" if len(shape) == 1 else f"np.reshape(..., {sizes})" if shape else "np.ravel(...)[0]"
    return f"Wrap that result in `{mend}`."
