"""Make a data set from an instructor's files: find each column's part, read it, and split the rows."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grader.course.config import Data, SplitKind
from grader.course.folder import Assignment
from grader.datasets.column_values import (
    read_feature,
    read_ids,
    read_labels,
    read_numbers,
    read_text,
    whole_if_possible,
)
from grader.datasets.dataset import ID_COLUMNS, ID_LIMIT, Dataset, Rows
from grader.datasets.overlap import repeated_rows
from grader.datasets.split import choose_sealed, make_dataset
from grader.datasets.store import data_settings
from grader.errors import UsageError, listing
from grader.tabular.cell_parsing import is_number, name_key
from grader.tabular.columns import Column, DataFile

SEALED_FRACTION = 0.2
_MAX_RANKED_FEATURES = 500

_USERS = ["user", "customer", "cust", "reviewer", "member", "visitor", "u"]
_ITEMS = ["item", "movie", "film", "product", "book", "song", "track", "business", "game", "anime", "joke", "i", "m"]
_USUAL_NAMES = {
    "user": {f"{name}id" for name in _USERS} | {name for name in _USERS if len(name) > 1},
    "item": {f"{name}id" for name in _ITEMS} | {name for name in _ITEMS if len(name) > 1} | {"asin", "isbn"},
    "rating": {"rating", "ratings", "stars", "score", "overall", "bookrating", "userrating"},
    "target": {"target", "label", "class", "outcome", "response", "y"},
    "group": {"group", "groupid"},
    "time": {"time", "timestamp", "date", "datetime"},
}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `grader data`. Columns that are not named are found by their usual names."""

    test: Path | None = None
    user: str | None = None
    item: str | None = None
    target: str | None = None
    group: str | None = None
    time: str | None = None
    by: SplitKind | None = None
    drop: tuple[str, ...] = ()
    text: tuple[str, ...] = ()
    sealed_fraction: float | None = None


def read_dataset(assignment: Assignment, path: Path, options: Options) -> tuple[Dataset, list[str]]:
    """The data set, not yet sealed, and sentences that tell how the files were read."""
    data = data_settings(assignment)
    by = _split_kind(assignment, data, options)
    source = _Source([path, options.test] if options.test else [path], data, options)
    key: NDArray[Any] | None = None
    if options.group or (by == "group" and not options.test):
        key = read_ids(source.take("group", options.group))[0]
    if options.time or (by == "time" and not options.test):
        times = source.take("time", options.time)
        key = times[0].times() if by == "time" and not options.test else key
    rows, target = source.ratings() if data.kind == "ratings" else source.table()
    notes, original_ids, first_size = source.notes, source.original_ids, source.files[0].size
    source.release()
    if options.test:
        train, sealed = rows.take(slice(first_size)), rows.take(slice(first_size, None))
        notes += _check_test_file(train, sealed, path, options.test)
    else:
        chosen = choose_sealed(assignment, rows, by, options.sealed_fraction or SEALED_FRACTION, key)
        train, sealed = rows.take(~chosen), rows.take(chosen)
        unit = "row" if by == "pair" and data.kind != "ratings" else by
        notes.append(f"Sealed {chosen.mean():.0%} of the rows, {'' if by == 'stratified' else 'split by '}{unit}.")
        if data.kind != "ratings":
            notes += _repeats_note(repeated_rows(train, sealed)[0])
    names = f"{path.name} and {options.test.name}" if options.test else path.name
    # No file can then pass for generated data, and a name that is not Unicode can still be stored.
    names = ("./" * (names == "generated") + names).encode(errors="replace").decode()
    dataset = make_dataset(assignment, train, sealed, target, names, original_ids)
    if data.kind == "classification":
        notes += _check_classes(train, sealed, target)
    else:
        notes += _check_numbers(train, target, data)
    return dataset, notes


def _split_kind(assignment: Assignment, data: Data, options: Options) -> SplitKind:
    if options.test and (options.by or options.sealed_fraction is not None):
        raise UsageError("--by and --sealed-fraction split one file, and --test gives the split. Use one or the other.")
    if options.sealed_fraction is not None and not 0 < options.sealed_fraction < 1:
        raise UsageError(
            f"--sealed-fraction is {options.sealed_fraction:g}. Give a share between 0 and 1, such as 0.2."
        )
    if options.text and (not data.frame or data.kind == "ratings"):
        raise UsageError(f"--text needs a table with `frame = true` under [data] in {assignment.config_path}.")
    implied: SplitKind | None = "group" if options.group else "time" if options.time else None
    by = options.by or implied or data.split
    if not options.test and ((options.group and by != "group") or (options.time and by != "time")):
        raise UsageError(
            "--group goes with --by group, and --time with --by time. Leave other columns out with --drop."
        )
    if data.kind != "ratings" and (options.user or options.item or (by in ("user", "item") and not options.test)):
        raise UsageError(
            f"{assignment.name} takes a {data.kind} table, which has no users or items. "
            "To keep rows together, use --by group --group COLUMN."
        )
    return by


class _Source:
    """The training file and perhaps a test file, whose columns are matched by name."""

    def __init__(self, paths: list[Path], data: Data, options: Options) -> None:
        self.data, self.options = data, options
        parts = {"user": options.user, "item": options.item, "rating": options.target}
        expect = [{name} if name else _USUAL_NAMES[part] for part, name in parts.items()]
        if data.kind != "ratings":
            expect = [{name} for name in (options.target, options.group, options.time, *options.drop) if name]
        first = DataFile(paths[0], expect)
        expect = [{name} for name in first.header[:20] if not is_number(name)]
        self.files = [first, *(DataFile(path, expect) for path in paths[1:])]
        for file in self.files:
            _require_header(file, named=any(parts.values()))
        self.notes: list[str] = []
        self.original_ids: dict[str, list[str]] = {}
        dropped = [self._named(first, name) for name in options.drop]
        self.unused = [column for column in first.columns if column not in dropped]

    def release(self) -> None:
        """Free the text now. Files and columns refer to each other, so it would otherwise outlast the split."""
        for file in self.files:
            file.columns.clear()
        self.unused.clear()

    def _named(self, file: DataFile, name: str) -> Column:
        exact = [column for column in file.columns if column.name == name]
        if column := exact[0] if len(exact) == 1 else file.column(name):
            return column
        raise UsageError(f"{file.path} has no column {name!r}. Its columns are: {_listed(file.header)}.")

    def _across_files(self, column: Column, part: str = "") -> list[Column]:
        """A test file may call the same part by another of its usual names."""
        found = [column]
        for file in self.files[1:]:
            usual = [other for other in file.columns if name_key(other.name) in _USUAL_NAMES[part]] if part else []
            renamed = len(usual) == 1 and not file.column(column.name)
            found.append(usual[0] if renamed else self._named(file, column.name))
        return found

    def _usual(self, part: str) -> list[Column]:
        found = [column for column in self.unused if name_key(column.name) in _USUAL_NAMES[part]]
        # Beside `movie_id`, a column `movie` holds titles.
        ids = [column for column in found if name_key(column.name).endswith("id")]
        # Beside `x`, a column `y` may be a coordinate.
        coordinates = sum(name_key(column.name) in ("x", "y", "z") for column in self.unused) > 1
        return ids or [column for column in found if not (coordinates and name_key(column.name) == "y")]

    def take(self, part: str, name: str | None) -> list[Column]:
        """The column that plays this part, in each file."""
        file, flag = self.files[0], "--target" if part == "rating" else f"--{part}"
        found = [self._named(file, name)] if name else self._usual(part)
        if len(found) != 1:
            raise UsageError(
                f"It is not clear which column of {file.path} holds the {part}. Name it with {flag} COLUMN. "
                f"{'It could be' if found else 'The columns are'}: {_listed([c.name for c in found] or file.header)}."
            )
        # Ratings may be grouped by their own users or items, and have no features to keep a group or time out of.
        if self.data.kind != "ratings" or part not in ("group", "time"):
            if found[0] not in self.unused:
                raise UsageError(f"Column {found[0].name!r} is given two uses. Name another one with {flag}.")
            self.unused.remove(found[0])
        self.notes.append(f"The {part} is column {found[0].name!r}.")
        return self._across_files(found[0], "" if name else part)

    def ratings(self) -> tuple[Rows, str]:
        users, items = self.take("user", self.options.user), self.take("item", self.options.item)
        y = whole_if_possible(read_numbers(self.take("rating", self.options.target)))
        X = {}
        for name, columns in zip(ID_COLUMNS, (users, items), strict=True):
            X[name], originals = read_ids(columns)
            if originals is None:
                continue
            if len(originals) > ID_LIMIT:
                raise UsageError(
                    f"Column {columns[0].name!r} has {len(originals):,} different ids, and students are promised ids "
                    f"below {ID_LIMIT:,}. Use a part of the data."
                )
            self.original_ids[name] = originals
            self.notes.append(
                f"The ids in column {columns[0].name!r} are not all plain integers below {ID_LIMIT:,}, "
                f"so they were mapped to 0 to {len(originals) - 1:,}."
            )
        return Rows(pd.DataFrame(X, copy=False), y), "rating"

    def table(self) -> tuple[Rows, str]:
        self._leave_out_unnamed()
        targets = self.take("target", self.options.target)
        if not self.unused:
            raise UsageError(f"{self.files[0].path} has no column left for features. Check the file and --drop.")
        y = read_labels(targets) if self.data.kind == "classification" else read_numbers(targets)
        X, as_text = {}, [self._named(self.files[0], name) for name in self.options.text]
        for column in self.unused:
            same = self._across_files(self._named(self.files[0], column.name))
            feature = read_text(same) if column in as_text else read_feature(same, frame=self.data.frame)
            X[column.name] = feature
            if feature.dtype.kind != "O" and y.dtype.kind != "U" and np.array_equal(feature, y):
                raise UsageError(f"Column {column.name!r} is a copy of the target. Leave it out with --drop.")
        self.notes.append(f"The features are {_listed(list(X))}.")
        if text := [name for name, feature in X.items() if feature.dtype.kind == "O"]:
            self.notes.append(f"Read as text: {_listed(text)}.")
        return Rows(pd.DataFrame(X, copy=False), y), targets[0].name

    def _leave_out_unnamed(self) -> None:
        file = self.files[0]
        for place, column in enumerate(file.columns):
            if column not in self.unused or not re.fullmatch(r"|Unnamed: [\d.]+", column.name):
                continue
            self.unused.remove(column)
            if not any(map(str.strip, column.cells())):
                continue
            if not column.name and any(file.header[:place]):
                raise UsageError(f"{file.path}: column {place + 1} has values but no name. Name it or remove it.")
            self.notes.append(f"Column {place + 1} has no name, so it was left out as row numbers.")


def _require_header(file: DataFile, *, named: bool) -> None:
    names = [name for name in file.header if name]
    # pandas numbers the columns of an array 0, 1, 2.
    counted = sum(name == str(place) for place, name in enumerate(names)) >= max(2, len(names) - 1)
    if not (counted or named) and (2 * sum(map(is_number, names)) > len(names) or "::" in names[0]):
        raise UsageError(
            f"{file.path} seems to have no header row, as it starts with {_listed(names)}. "
            "Save it as CSV with a first row that names the columns."
        )


def _listed(names: list[str]) -> str:
    return listing([repr(name[:60]) for name in names], 20)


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


def _check_numbers(train: Rows, target: str, data: Data) -> list[str]:
    if train.y.min() == train.y.max():
        raise UsageError(f"Every training row has the same {target}, so there is nothing to learn. Check --target.")
    if data.kind == "regression" and not data.frame and train.X.shape[1] <= _MAX_RANKED_FEATURES:
        X = train.X.to_numpy()
        spread = np.ptp(X, axis=0)
        if not spread.all() or np.linalg.matrix_rank((X - X.mean(axis=0)) / spread) < X.shape[1]:
            return ["A feature is constant or a sum of others, so least squares has no single solution. See --drop."]
    return []


def _check_classes(train: Rows, sealed: Rows, target: str) -> list[str]:
    classes = np.unique(train.y)
    if not 2 <= len(classes) <= len(train) / 2:
        raise UsageError(
            f"Column {target!r} has {len(classes):,} different values in {len(train):,} training rows, "
            "so it cannot be the class labels. Name those with --target."
        )
    unseen = [str(label) for label in np.setdiff1d(sealed.y, classes)]
    return [f"No training row has the label {_listed(unseen)}, so no model can predict it."] if unseen else []
