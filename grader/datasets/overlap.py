"""Find sealed rows among rows that students are given."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grader.course.folder import Assignment
from grader.datasets import store
from grader.datasets.archive import unpack
from grader.datasets.dataset import GENERATED, Dataset, Rows
from grader.tabular.cell_parsing import name_key

Hashes = NDArray[np.uint64]

# Unrelated data sets share a few id pairs by chance. A larger share of rows, or of equal labels, is a real overlap.
_SHARE_BEYOND_CHANCE = 0.1
_AGREEMENT_BEYOND_CHANCE = 0.9
_MIN_ROWS = 5


def _hashed(values: NDArray[Any]) -> Hashes:
    # In single precision, so that 4 matches 4.0, and a number still matches once a spreadsheet has cut its last digits.
    with np.errstate(over="ignore"):
        comparable = values.astype(np.float32) if values.dtype.kind in "iuf" else values.astype(object)
    return np.asarray(pd.util.hash_array(comparable))


def _joined(columns: Iterable[Hashes]) -> Hashes:
    return reduce(lambda joined, column: np.asarray(pd.util.hash_array(joined * np.uint64(31) + column)), columns)


def _among(rows: Hashes, others: Hashes) -> NDArray[np.bool_]:
    # Searching in order is several times quicker on millions of rows.
    order, others = np.argsort(rows), np.sort(others)
    found = np.empty(len(rows), bool)
    found[order] = others[np.searchsorted(others, rows[order]).clip(max=len(others) - 1)] == rows[order]
    return found


def repeated_rows(train: Rows, test: Rows) -> tuple[int, bool]:
    """How many test rows are training rows, label and all, and whether the two overlap beyond chance."""
    ours, theirs = (_joined([_hashed(rows.X[name].to_numpy()) for name in rows.X]) for rows in (train, test))
    # Compare the features alone first, to catch the same rows with recoded labels.
    recoded = _repeats(ours, theirs)[1] > 0.5
    ours, theirs = _joined([ours, _hashed(train.y)]), _joined([theirs, _hashed(test.y)])
    count, excess = _repeats(ours, theirs)
    return count, recoded or excess > _SHARE_BEYOND_CHANCE or np.array_equal(np.sort(ours), np.sort(theirs))


def _repeats(ours: Hashes, theirs: Hashes) -> tuple[int, float]:
    """How many rows of `theirs` are in `ours`, and their share minus the share of duplicates within `ours`."""
    twins = np.diff(np.sort(ours)) == 0
    repeated = _among(theirs, ours)
    return int(repeated.sum()), float(repeated.mean() - (np.r_[twins, False] | np.r_[False, twins]).mean())


def _fingerprints(dataset: Dataset, names: list[str]) -> tuple[Hashes, Hashes]:
    """A hash of these columns for each training row, and for each sealed row."""

    def column(name: str) -> Hashes:
        parts = dataset.train, dataset.quiz, dataset.test
        values = np.concatenate([rows.y if name == dataset.target else rows.X[name].to_numpy() for rows in parts])
        if (originals := dataset.original_ids.get(name)) is None:
            return _hashed(values)
        # Hash a small numeric id as a number, so that it matches a data set whose ids were not renumbered.
        numbers = np.array([int(word) if word.isdecimal() and len(word) < 8 else -1 for word in originals])
        hashes = _hashed(numbers)
        hashes[numbers < 0] = _hashed(np.array(originals, object)[numbers < 0])
        return hashes.take(values)

    joined = _joined(map(column, names))
    return joined[: len(dataset.train)], joined[len(dataset.train) :]


def exposed_rows(released: Dataset, secret: Dataset) -> int:
    """How many of `secret`'s sealed rows can be looked up in `released`'s training rows. Chance matches count as 0."""
    theirs = {name_key(name): name for name in [*released.train.X.columns, released.target]}
    features = [name for name in secret.train.X.columns if name_key(name) in theirs]
    shared = [theirs[name_key(name)] for name in features]
    # Under another name, the target of a table with the same features may be the same thing recoded.
    same_features = sorted(shared) == sorted(released.train.X.columns)
    label = theirs.get(name_key(secret.target), released.target if same_features else None)
    if label is None or not features:
        return 0
    own, hidden = _fingerprints(secret, features)
    shown = _fingerprints(released, shared)[0]
    found = _among(hidden, shown)
    # Ignore rows that are also in the assignment's own training data, since students have those anyway.
    found[found] = ~_among(hidden[found], own)
    if found.sum() < _MIN_ROWS:
        return 0
    labelled = _joined([hidden, _fingerprints(secret, [secret.target])[1]])[found]
    agreeing = _among(labelled, _joined([shown, _fingerprints(released, [label])[0]])).mean()
    return int(found.sum()) if agreeing >= _AGREEMENT_BEYOND_CHANCE or found.mean() >= _SHARE_BEYOND_CHANCE else 0


def find_leaks(assignment: Assignment, dataset: Dataset) -> list[str]:
    """A sentence for each way in which sealing `dataset` would hand students sealed labels."""
    leaks = []
    for name in assignment.course.assignment_names() if dataset.source != GENERATED else ():
        for existing, in_use in _comparable(assignment, name, dataset):
            holder = f"The training data of {name}" if in_use else f"Data that {name} may already have released"
            if count := exposed_rows(existing, dataset):
                leaks.append(f"{holder} ({existing.source}) holds {count:,} of the rows that would now be sealed.")
            if in_use and (count := exposed_rows(dataset, existing)):
                leaks.append(f"The new training data holds {count:,} of the sealed rows of {name} ({existing.source}).")
    return leaks


def _comparable(assignment: Assignment, name: str, dataset: Dataset) -> Iterator[tuple[Dataset, bool]]:
    """The data sets of `name` that students have or will have, and for each whether it stays in use."""
    other = replace(assignment, name=name)  # Only its folders matter, so its settings may be mid-edit.
    current, released_at = store.last_digest(other), store.released_at(other)
    for digest, source in store.stored(other).items():
        path = store.archive_path(other, digest)
        in_use = digest == current and name != assignment.name
        handed_out = released_at and (digest == current or path.stat().st_mtime <= released_at)
        wanted = source != GENERATED and digest != dataset.digest and (in_use or handed_out)
        if wanted and (existing := unpack(path, assignment.course.secret)):
            yield existing, in_use
