"""Make a data set from an instructor's files: read them as their kind of data, and split the rows."""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from grader.course.config import SplitKind
from grader.course.folder import Assignment
from grader.datasets.column_values import (
    read_ids,
)
from grader.datasets.dataset import Dataset, Rows
from grader.datasets.kinds import data_kind
from grader.datasets.kinds.kind import DataKind
from grader.datasets.overlap import repeated_rows
from grader.datasets.source import Options, Source
from grader.datasets.split import choose_sealed, make_dataset
from grader.datasets.store import data_settings
from grader.errors import UsageError

SEALED_FRACTION = 0.2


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
        notes += _check_test_file(train, sealed, path, options.test)
    else:
        chosen = choose_sealed(assignment, rows, by, options.sealed_fraction or SEALED_FRACTION, key)
        train, sealed = rows.take(~chosen), rows.take(chosen)
        unit = "row" if by == "pair" and not kind.id_columns else by
        notes.append(f"Sealed {chosen.mean():.0%} of the rows, {'' if by == 'stratified' else 'split by '}{unit}.")
        if not kind.id_columns:
            notes += _repeats_note(repeated_rows(train, sealed)[0])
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


def _check_test_file(train: Rows, sealed: Rows, path: Path, test: Path) -> list[str]:
    repeated, beyond_chance = repeated_rows(train, sealed)
    if beyond_chance:
        share = f"{repeated:,}" if repeated > len(sealed) / 10 else "Most"
        raise UsageError(
            f"{share} of the {len(sealed):,} rows of {test} are also in {path}, so students would be handed the "
            "sealed labels. Give a test file of other rows, or leave out --test to have one file split."
        )
    return _repeats_note(repeated)


def _repeats_note(repeated: int) -> list[str]:
    return [f"{repeated:,} of the sealed rows also occur among the training rows."] if repeated else []
