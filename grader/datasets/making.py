"""Make a data set: generate its rows or read an instructor's, choose those to seal, and deal them into quiz and test.

The split depends on the course's secret and never on the assignment, so one file is cut the same way for all of them.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grader.course.config import SplitKind
from grader.course.folder import Assignment, Course
from grader.datasets.archive import digest_of
from grader.datasets.column_values import read_ids
from grader.datasets.dataset import GENERATED, MIN_HALF_ROWS, Dataset, Rows
from grader.datasets.kinds import data_kind
from grader.datasets.kinds.kind import DataKind
from grader.datasets.overlap import repeated_rows
from grader.datasets.source import Options, Source
from grader.datasets.store import data_settings
from grader.errors import UsageError

SEALED_FRACTION = 0.2
_MAX_STRATA = 20


def generate(assignment: Assignment) -> Dataset:
    """Default data, drawn from the course's secret, so that its sealed labels exist nowhere else."""
    kind, rng = data_kind(assignment), np.random.default_rng(assignment.course.seed("generated data", assignment.name))
    rows, sealed = kind.generate(rng, partial(choose_sealed, assignment))
    return make_dataset(assignment, rows.take(~sealed), rows.take(sealed), kind.target, GENERATED)


def read_dataset(assignment: Assignment, path: Path, options: Options) -> tuple[Dataset, list[str]]:
    """The data set, not yet sealed, and sentences that tell how the files were read."""
    data_settings(assignment)
    kind = data_kind(assignment)
    by = _split_kind(assignment, kind, options)
    source = Source([path, options.test] if options.test else [path], options, has_ids=bool(kind.id_columns))
    key: NDArray[Any] | None = None
    if options.group or (by == "group" and not options.test):
        key = read_ids(source.take("group", options.group))[0]
    if options.time or (by == "time" and not options.test):
        times = source.take("time", options.time)
        key = times[0].times() if by == "time" and not options.test else key
    rows, target = kind.read(source)
    notes, original_ids, first_size = source.notes, source.original_ids, source.files[0].size
    source.release()
    if options.test:
        train, sealed = rows.take(slice(first_size)), rows.take(slice(first_size, None))
    else:
        chosen = choose_sealed(assignment, rows, by, options.sealed_fraction or SEALED_FRACTION, key)
        train, sealed = rows.take(~chosen), rows.take(chosen)
        unit = "row" if by == "pair" and not kind.id_columns else by
        notes.append(f"Sealed {chosen.mean():.0%} of the rows, {'' if by == 'stratified' else 'split by '}{unit}.")
    if (options.test or not kind.id_columns) and (repeated := _count_repeats(train, sealed, path, options.test)):
        notes.append(f"{repeated:,} of the sealed rows also occur among the training rows.")
    names = f"{path.name} and {options.test.name}" if options.test else path.name
    # No file can then pass for generated data, and a name that is not Unicode can still be stored.
    names = ("./" * (names == "generated") + names).encode(errors="replace").decode()
    dataset = make_dataset(assignment, train, sealed, target, names, original_ids)
    return dataset, notes + kind.review(train, sealed, target)


def _split_kind(assignment: Assignment, kind: DataKind, options: Options) -> SplitKind:
    data = kind.data
    if options.test and (options.by or options.sealed_fraction is not None):
        raise UsageError("--by and --sealed-fraction split one file, and --test gives the split. Use one or the other.")
    if options.sealed_fraction is not None and not 0 < options.sealed_fraction < 1:
        raise UsageError(
            f"--sealed-fraction is {options.sealed_fraction:g}. Give a share between 0 and 1, such as 0.2."
        )
    if options.text and (not data.frame or kind.id_columns):
        raise UsageError(f"--text needs a table with `frame = true` under [data] in {assignment.config_path}.")
    implied: SplitKind | None = "group" if options.group else "time" if options.time else None
    by = options.by or implied or data.split
    if not options.test and ((options.group and by != "group") or (options.time and by != "time")):
        raise UsageError(
            "--group goes with --by group, and --time with --by time. Leave other columns out with --drop."
        )
    if not kind.id_columns and (options.user or options.item or (by in ("user", "item") and not options.test)):
        raise UsageError(
            f"{assignment.name} takes a {data.kind} table, which has no users or items. "
            "To keep rows together, use --by group --group COLUMN."
        )
    return by


def _count_repeats(train: Rows, sealed: Rows, path: Path, test: Path | None) -> int:
    """How many sealed rows are training rows too. A test file with too many is refused."""
    repeated, beyond_chance = repeated_rows(train, sealed)
    if test and beyond_chance:
        share = f"{repeated:,}" if repeated > len(sealed) / 10 else "Most"
        raise UsageError(
            f"{share} of the {len(sealed):,} rows of {test} are also in {path}, so students would be handed the "
            "sealed labels. Give a test file of other rows, or leave out --test to have one file split."
        )
    return repeated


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
    course, data = assignment.course, data_settings(assignment)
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
