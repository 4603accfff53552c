"""An instructor's data files, and which of their columns plays which part."""

import re
from dataclasses import dataclass
from pathlib import Path

from grader.course.config import SplitKind
from grader.errors import UsageError, listing
from grader.tabular.cell_parsing import is_number, name_key
from grader.tabular.columns import Column, DataFile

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


class Source:
    """The training file and perhaps a test file, whose columns are matched by name."""

    def __init__(self, paths: list[Path], options: Options, *, has_ids: bool) -> None:
        self.options, self._has_ids = options, has_ids
        parts = {"user": options.user, "item": options.item, "rating": options.target}
        expect = [{name} if name else _USUAL_NAMES[part] for part, name in parts.items()]
        if not has_ids:
            expect = [{name} for name in (options.target, options.group, options.time, *options.drop) if name]
        first = DataFile(paths[0], expect)
        expect = [{name} for name in first.header[:20] if not is_number(name)]
        self.files = [first, *(DataFile(path, expect) for path in paths[1:])]
        for file in self.files:
            _require_header(file, named=any(parts.values()))
        self.notes: list[str] = []
        self.original_ids: dict[str, list[str]] = {}
        dropped = [self.named(first, name) for name in options.drop]
        self.unused = [column for column in first.columns if column not in dropped]

    def release(self) -> None:
        """Free the text now. Files and columns refer to each other, so it would otherwise outlast the split."""
        for file in self.files:
            file.columns.clear()
        self.unused.clear()

    def named(self, file: DataFile, name: str) -> Column:
        exact = [column for column in file.columns if column.name == name]
        if column := exact[0] if len(exact) == 1 else file.column(name):
            return column
        raise UsageError(f"{file.path} has no column {name!r}. Its columns are: {quoted(file.header)}.")

    def across_files(self, column: Column, part: str = "") -> list[Column]:
        """A test file may call the same part by another of its usual names."""
        found = [column]
        for file in self.files[1:]:
            usual = [other for other in file.columns if name_key(other.name) in _USUAL_NAMES[part]] if part else []
            renamed = len(usual) == 1 and not file.column(column.name)
            found.append(usual[0] if renamed else self.named(file, column.name))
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
        found = [self.named(file, name)] if name else self._usual(part)
        if len(found) != 1:
            raise UsageError(
                f"It is not clear which column of {file.path} holds the {part}. Name it with {flag} COLUMN. "
                f"{'It could be' if found else 'The columns are'}: {quoted([c.name for c in found] or file.header)}."
            )
        # Ratings may be grouped by their own users or items, and have no features to keep a group or time out of.
        if not self._has_ids or part not in ("group", "time"):
            if found[0] not in self.unused:
                raise UsageError(f"Column {found[0].name!r} is given two uses. Name another one with {flag}.")
            self.unused.remove(found[0])
        self.notes.append(f"The {part} is column {found[0].name!r}.")
        return self.across_files(found[0], "" if name else part)

    def leave_out_unnamed(self) -> None:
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
            f"{file.path} seems to have no header row, as it starts with {quoted(names)}. "
            "Save it as CSV with a first row that names the columns."
        )


def quoted(names: list[str]) -> str:
    return listing([repr(name[:60]) for name in names], 20)
