"""Draw arguments that are like an author's examples, and weights that suit a module."""

from typing import Any

import numpy as np

from grader.runtime.pytorch.library import as_numpy
from grader.runtime.pytorch.module_operations import Arrays, Slot

Arguments = tuple[Any, ...]


def as_argument(value: Any) -> Any:
    """Numbers become an array of int64 or float32, and anything else stays. Raises ValueError for uneven rows."""
    if value is None or isinstance(value, (str, dict)):
        return value
    array = np.array(as_numpy(value))
    if array.dtype.kind not in "biuf":
        raise ValueError("it holds more than numbers")
    return array.astype({"b": bool, "f": np.float32}.get(array.dtype.kind, np.int64))


def count_rows(args: Arguments) -> int | None:
    """None unless all its arrays have the same number of rows."""
    counts = {len(arg) for arg in args if np.ndim(arg)}
    return counts.pop() if len(counts) == 1 else None


def pooled(examples: list[Arguments]) -> list[Arguments]:
    """Examples of one form as a single one, so that there is more to draw from."""
    by_form: dict[str, list[Arguments]] = {}
    for example in examples:
        form = [(arg.dtype, arg.shape[1:]) if count_rows(example) and np.ndim(arg) else id(example) for arg in example]
        by_form.setdefault(repr(form), []).append(example)
    return [
        tuple(map(np.concatenate, zip(*alike, strict=True))) if alike[1:] else alike[0] for alike in by_form.values()
    ]


def drawn_arguments(example: Arguments, rows: int | None, sizes: dict[int, int], rng: np.random.Generator) -> Arguments:
    """Other arguments, with this many rows, or as many as the example. `sizes` gives new lengths for other axes.

    Floats are drawn from the example's range. Whole numbers may mean anything, so they come from the example's rows.
    """
    count = count_rows(example)
    whole = [arg for arg in example if np.ndim(arg) and arg.dtype.kind != "f"]
    # Ids can be combined freely. A sequence belongs with its length and its mask.
    are_ids = all(arg.ndim == 1 for arg in whole) or [arg.shape[1:] for arg in whole] == [(2,)]

    def picks() -> Any:
        return rng.permutation(np.resize(rng.permutation(count), rows or count)) if count else slice(None)

    def other_ids(ids: Any) -> Any:
        is_single = ids.dtype.kind == "i" and 0 < ids.min() == ids.max()
        return rng.integers(ids.max() + 1, size=len(ids[picks()])) if is_single else ids[picks()]

    def drawn(arg: Any) -> Any:
        if are_ids and arg.dtype.kind != "f":
            return other_ids(arg) if arg.ndim == 1 else np.column_stack(list(map(other_ids, arg.T)))
        low, high, is_measure = arg.min(), arg.max(), arg.dtype.kind == "f" and not np.isin(arg, (0, 1)).all()
        arg = arg[together]
        for axis in range(1, arg.ndim):
            arg = arg.take(np.arange(sizes.get(arg.shape[axis], arg.shape[axis])), axis, mode="wrap")
        if not is_measure or not np.isfinite([low, high]).all():
            return arg
        return _short(high - rng.random(arg.shape) * (high - low or high / 2))

    together = picks()
    return tuple(drawn(arg) if np.ndim(arg) and arg.size else arg for arg in example)


def drawn_weights(slots: list[Slot], initial: Arrays, number: int, rng: np.random.Generator) -> Arrays:
    """Draw 0 is small, draw 1 is large, and draw 2 is near the module's own start.

    No one scale suits every model: a sigmoid or a clamp hides what is too large, and a ReLU what is never negative.
    """
    weights = {}
    for slot in slots:
        start = np.nan_to_num(initial[slot.name], nan=0, posinf=0, neginf=0)  # `torch.empty` may hold anything.
        noise = rng.normal(size=start.shape)
        spread = (np.prod(start.shape[1:]) or 1) ** -0.5 if start.squeeze().ndim > 1 else 0.5
        if not slot.is_trainable:  # A variance must stay positive.
            values = start + rng.uniform(0.1, 0.6, start.shape)
        else:
            values = (noise * spread, noise * spread * 2, start + noise * spread / 2)[number]
        # The row of a padding id stays zero, so that masking that id is right too.
        if start.ndim == 2 and start.shape[1] > 1 and start.any():
            values[~start.any(axis=1)] = 0
        weights[slot.name] = _short(values)
    return weights


def _short(values: Any) -> np.ndarray:
    """With few digits, since feedback shows them."""
    size = np.abs(values).max(initial=0) or 1
    return np.asarray(
        np.round(np.asarray(values, float), 2 - int(np.floor(np.log10(size))) + (np.size(values) > 50)), np.float32
    )
