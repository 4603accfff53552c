"""Find sealed rows among rows that students are given."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grader.course import sealed
from grader.course.dataset import GENERATED, Dataset, Rows
from grader.course.folder import Assignment
from grader.course.spelling import name_key
from grader.errors import UsageError

Hashes = NDArray[np.uint64]

# Unrelated data sets share a few id pairs by chance, but neither this many nor with the same labels.
_SHARE_BEYOND_CHANCE = 0.1
_AGREEMENT_BEYOND_CHANCE = 0.9
_FEWEST_ROWS = 5


def _hashed(values: NDArray[Any]) -> Hashes:
    # In single precision, so that 4 matches 4.0, and a number still matches once a spreadsheet has cut its last digits.
    with np.errstate(over="ignore"):
        comparable = values.astype(np.float32) if values.dtype.kind in "iuf" else values.astype(object)
    return np.asarray(pd.util.hash_array(comparable))


def _joined(columns: list[Hashes]) -> Hashes:
    joined = np.zeros_like(columns[0])
    for column in columns:
        joined = np.asarray(pd.util.hash_array(joined + column))
    return joined


def _among(rows: Hashes, others: Hashes) -> NDArray[np.bool_]:
    ordered = np.sort(others)
    return np.asarray(ordered[np.searchsorted(ordered, rows).clip(max=len(ordered) - 1)] == rows)


def repeated_rows(train: Rows, test: Rows) -> tuple[int, bool]:
    """How many test rows are training rows, label and all, and whether that is too many to be chance."""
    ours, theirs = (
        _joined([*(_hashed(rows.X[name].to_numpy()) for name in rows.X), _hashed(rows.y)]) for rows in (train, test)
    )
    repeated = _among(theirs, ours)
    ours.sort()
    # Where columns take few values, rows repeat anyway: about as often as a training row has a twin.
    twins = ours[1:] == ours[:-1]
    chance = (np.r_[twins, False] | np.r_[False, twins]).mean()
    copy = np.array_equal(ours, np.sort(theirs))
    return int(repeated.sum()), bool(copy or repeated.mean() > chance + _SHARE_BEYOND_CHANCE)


def _column(dataset: Dataset, parts: list[Rows], name: str) -> Hashes:
    values = np.concatenate([rows.y if name == dataset.target else rows.X[name].to_numpy() for rows in parts])
    if name in dataset.original_ids:
        originals = dataset.original_ids[name]
        # An id that fits keeps its number in a file where all of them fit, and must match that too.
        numbers = np.array([int(id) if id.isdecimal() and len(id) < 8 else -1 for id in originals])
        return np.where(numbers >= 0, _hashed(numbers), _hashed(np.array(originals, object))).take(values)
    return _hashed(values)


def exposed_rows(released: Dataset, secret: Dataset) -> int:
    """How many of `secret`'s sealed rows can be looked up in `released`'s training rows. Chance matches count as 0."""
    theirs = {name_key(name): name for name in [*released.train.X.columns, released.target]}
    features = [name for name in secret.train.X.columns if name_key(name) in theirs]
    label = theirs.get(name_key(secret.target))
    if label is None and len(features) == len(theirs) - 1 and released.target not in features:
        label = released.target
    if label is None or not features:
        return 0
    halves = [secret.quiz, secret.test]
    hidden, own = (_joined([_column(secret, parts, name) for name in features]) for parts in (halves, [secret.train]))
    shown = _joined([_column(released, [released.train], theirs[name_key(name)]) for name in features])
    # What students could look up in the assignment's own training rows is no news to them.
    found = _among(hidden, shown) & ~_among(hidden, own)
    labelled = _joined([hidden, _column(secret, halves, secret.target)])[found]
    agreeing = _among(labelled, _joined([shown, _column(released, [released.train], label)])).sum()
    same_labels = agreeing >= max(_FEWEST_ROWS, _AGREEMENT_BEYOND_CHANCE * found.sum())
    return int(found.sum()) if same_labels or found.mean() >= _SHARE_BEYOND_CHANCE else 0


def find_leaks(assignment: Assignment, dataset: Dataset) -> list[str]:
    """A sentence for each way in which sealing `dataset` would hand students sealed labels."""
    leaks = []
    for name in assignment.course.assignment_names():
        # Another assignment's broken settings or lost data are reported when that one is used.
        with suppress(UsageError):
            other = assignment.course.assignment(name)
            pointer, own = sealed.read_pointer(other), name == assignment.name
            if not pointer or pointer.digest == dataset.digest or GENERATED in (pointer.source, dataset.source):
                continue
            if own and not sealed.is_released(other):
                continue
            existing = sealed.load(other, pointer.digest)
            if count := exposed_rows(existing, dataset):
                holder = f"The release already built for {name}" if own else f"The training data of {name}"
                leaks.append(f"{holder} ({existing.source}) holds {count:,} of the rows that would now be sealed.")
            if not own and (count := exposed_rows(dataset, existing)):
                leaks.append(f"The new training data holds {count:,} of the sealed rows of {name} ({existing.source}).")
    return leaks
