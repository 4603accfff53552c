"""Choose the rows to seal, and deal them into quiz and test.

The draws depend on the course's secret and never on the assignment, so one file is cut the same way for all of them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.course.config import SplitKind
from grader.course.folder import Assignment, Course
from grader.datasets.archive import digest_of
from grader.datasets.dataset import MIN_HALF_ROWS, Dataset, Rows
from grader.datasets.kinds import data_kind
from grader.errors import UsageError

_MAX_STRATA = 20


def _shuffled(course: Course, purpose: str, count: int) -> NDArray[np.intp]:
    # NumPy promises that raw draws stay the same between versions, which it does not for `permutation`.
    return np.argsort(np.random.PCG64(course.seed("data", purpose)).random_raw(count))


def choose_sealed(
    assignment: Assignment, rows: Rows, by: SplitKind, fraction: float, key: NDArray[Any] | None = None
) -> NDArray[np.bool_]:
    """A mask of the rows to seal. `key` holds each row's group or time, for the splits that need one."""
    course, kind = assignment.course, data_kind(assignment)
    if by == "stratified":
        return _stratified(course, rows.y, fraction, labels=kind.has_classes)
    if key is None and (key := kind.split_key(rows, by)) is None:
        key = np.arange(len(rows))
    # Rows with one key stay together: a repeated pair, a user, a group, a moment.
    units = np.unique(key, return_inverse=True)[1]
    sizes = np.bincount(units)
    order = np.arange(len(sizes))[::-1] if by == "time" else _shuffled(course, f"split by {by}", len(sizes))
    count = np.abs(np.cumsum(sizes[order]) - fraction * len(rows)).argmin() + 1
    sealed = np.zeros(len(sizes), bool)
    sealed[order[:count]] = True
    return sealed[units]


def _stratified(course: Course, y: NDArray[Any], fraction: float, *, labels: bool) -> NDArray[np.bool_]:
    values, strata = np.unique(y, return_inverse=True)
    if not labels and len(values) > _MAX_STRATA:
        strata = np.searchsorted(np.quantile(y, np.linspace(0.1, 0.9, 9)), y)
    order = _shuffled(course, "split by stratified", len(y))
    order = order[np.argsort(strata[order], kind="stable")]
    sealed = np.zeros(len(y), bool)
    for members in np.split(order, np.cumsum(np.bincount(strata))[:-1]):
        sealed[members[: min(round(fraction * len(members)), len(members) - 1)]] = True
    return sealed


def make_dataset(
    assignment: Assignment,
    train: Rows,
    sealed: Rows,
    target: str,
    source: str,
    original_ids: dict[str, list[str]] | None = None,
) -> Dataset:
    """Shuffle and halve the sealed rows. Nothing is stored until `seal`."""
    course, data = assignment.course, assignment.config.data
    assert data is not None
    if len(sealed) < 2 * MIN_HALF_ROWS:
        raise UsageError(
            f"Only {len(sealed)} rows of {source} would be sealed. The quiz and test halves need {MIN_HALF_ROWS} each, "
            "as a score over fewer gives labels away. Use more data, or a larger --test file or --sealed-fraction."
        )
    if len(train) < (needed := max(data.min_rows, MIN_HALF_ROWS)):
        raise UsageError(
            f"Only {len(train)} rows of {source} would be left for training, and {assignment.name} needs {needed}. "
            "Use more data, a smaller --sealed-fraction or another --by."
        )
    quiz, test = np.array_split(_shuffled(course, "halves", len(sealed)), 2)
    dataset = Dataset(
        train, sealed.take(quiz), sealed.take(test), target, "", source, data.kind, data.frame, original_ids or {}
    )
    return replace(dataset, digest=digest_of(dataset, course.secret))
