"""Check that a run leaves a named result behind, and that predictions have the stated form."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..compare import as_array, flattened
from ..display import show, show_form
from ..faults import Mistake
from .runs import Run
from .tables import Tables

if TYPE_CHECKING:
    from ..subject import Spec, Subject


def has_value(subject: "Subject") -> None:
    """It has a value when the last cell has run"""
    value_in(subject.runs.released, subject.name)


def value_in(run: Run, name: str) -> Any:
    if name not in run.values:
        hint = f"Store the result in `{name}`. Then restart, run every cell from the top, and mend the first error."
        raise Mistake(run.problems[name], hint, confirmed=True)
    return run.values[name]


def one_for_each_row(subject: "Subject") -> None:
    """It has one valid prediction for each row"""
    assert subject.runs.tables
    try:
        predictions_in(subject.runs.released, subject.spec, subject.runs.tables)
    except Mistake as mistake:
        runs = subject.runs
        failed = sorted(runs.needed([subject.name]) & runs.released.failures.keys())
        mistake.message += f"\nA statement that it needs failed: {runs.released.failures[failed[0]]}" if failed else ""
        raise


def is_flat(subject: "Subject") -> None:
    """It is flat, and not a column"""
    shape = as_array(subject.value).shape
    if shape[1:] == (1,):
        message = f"`{subject.name}` should have shape ({shape[0]},). It has shape {shape}."
        raise Mistake(message, f"Write `{subject.name} = np.ravel({subject.name})`.", confirmed=True)


def predictions_in(run: Run, spec: "Spec", tables: Tables, rows: Any = slice(None)) -> np.ndarray:
    """The predictions for `rows`. Raises Mistake unless there is one for each row of the file, and these are valid."""
    assert spec.predicts
    (file, are_labels, width), name = spec.predicts, spec.name
    value = value_in(run, name)
    array, count = as_array(flattened(value)), len(tables.frames[file])
    if array.shape != ((count, width) if width else (count,)):
        each = f"{width} numbers" if width else "one value"
        message = f"`{name}` should have {each} for each of the {count:,} rows of {file}. It is {show_form(value)}."
        hint = "Predict for every row, also those with gaps or new ids. Dropping or merging rows changes their number."
        if not width and array.ndim == 2 and len(array) == count:
            hint = "Keep only the column that is asked for, as in `model.predict_proba(X)[:, 1]`."
        raise Mistake(message.replace("It is shape", "It has shape"), hint, confirmed=True)
    array = array[rows]
    if are_labels:
        classes = tables.classes
        is_valid = np.array([np.isscalar(label) and label in classes for label in array.tolist()], dtype=bool)
        wanted, hint = f"one of {show(sorted(set(classes.values())))}", "Give the classes as the file spells them."
    else:
        is_number = np.vectorize(lambda item: isinstance(item, (int, float)) and abs(item) < 1e300, otypes=[bool])
        is_valid = (is_number(array) if array.dtype.hasobject else np.isfinite(array)).reshape(len(array), -1).all(1)
        wanted, hint = "a finite number", "Look for gaps, ids that the model has not seen, and rows never filled in."
    if not is_valid.all():
        row = int(is_valid.argmin())
        message = f"The prediction for row {np.arange(count)[rows][row]} should be {wanted}. It is {show(array[row])}."
        raise Mistake(message, hint, confirmed=True)
    return np.array([classes[label] for label in array.tolist()], object) if are_labels else np.asarray(array, float)
