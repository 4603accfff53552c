"""Find how a saved table is laid out: its encoding, its separator and the row that holds its header."""

import csv
import io
import json
import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from grader.errors import UsageError
from grader.tabular.cell_parsing import name_key

SEPARATORS = ",;\t|"
SAMPLE_ROWS = 200
TOTALS = frozenset({"total", "totals", "grandtotal"})
_SAMPLE_BYTES = 1 << 20
_MAX_CELL = 10_000_000  # A platform may put a whole essay in one.

Expected = Sequence[Collection[str]]
# The line on which a row starts, and its cells.
NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True)
class Layout:
    encoding: str
    separator: str
    header_line: int


def is_workbook(path: Path) -> bool:
    """Judged by content, since platforms give text files the extension .xls."""
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Check the path.")
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith((b"\xd0\xcf\x11\xe0", b"%PDF", b"\x1f\x8b", b"PAR1")):
        raise UsageError(f"{path} is not in a format that can be read. Save it as CSV, or as .xlsx with no password.")
    return start.startswith(b"PK\x03\x04")


def not_text(path: Path) -> UsageError:
    return UsageError(f'{path} is not UTF-8 or UTF-16 text. Save it as "CSV UTF-8" or as .xlsx.')


def clean(cell: str) -> str:
    """Without padding, and without the ="007" that keeps a spreadsheet from dropping zeros."""
    cell = cell.strip().strip("\ufeff\u200b")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell


def split_records(
    lines: Iterable[str], separator: str, path: Path, *, skipped: int = 0, strict: bool = True
) -> Iterator[NumberedRow]:
    """The rows that hold anything, after the first `skipped` lines."""
    reader = csv_reader(islice(lines, skipped, None), separator, strict=strict)
    line = skipped + 1
    try:
        for cells in reader:
            if any(map(clean, cells)):
                yield line, cells
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"{path}, line {line}: the quotation marks do not pair up ({error}). Close or remove the stray one."
        ) from None


def csv_reader(lines: Iterable[str], separator: str, *, strict: bool = True) -> Any:
    csv.field_size_limit(_MAX_CELL)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def line_count(cells: list[str]) -> int:
    """How many lines of the file a row takes."""
    return 1 + len(re.findall(r"\r\n?|\n", "\0".join(cells)))


def fit_row(record: NumberedRow, header: list[str], path: Path) -> list[str] | None:
    """A row's clean cells, as many as the header's. None for the header again, as in files joined end to end."""
    row = [clean(cell) for cell in record[1]]
    if any(row[len(header) :]):
        raise uneven_row(record, header, path)
    row = (row + [""] * (len(header) - len(row)))[: len(header)]
    return None if row == header else row


def uneven_row(record: NumberedRow, header: list[str], path: Path) -> UsageError:
    return UsageError(
        f"{path}, line {record[0]} has {len(record[1])} cells, but the header ({', '.join(header)[:200]}) has "
        f"{len(header)}. Give each column one cell, with quotation marks round any that holds the separator."
    )


def cell_error(path: Path, line: int, column: str, problem: str) -> UsageError:
    return UsageError(f"{path}, line {line}, column {column!r}: {problem}.")


def find_layout(path: Path, expect: Expected, separators: str = SEPARATORS) -> Layout:
    with path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
    encoding = json.detect_encoding(start)
    sample = start.decode(encoding, "replace")
    if "\0" in sample:
        raise not_text(path)
    best: tuple[tuple[float, ...], Layout] | None = None
    for separator in separators:
        records: list[NumberedRow] = []
        with suppress(UsageError):
            lines = io.StringIO(sample, newline="")
            records.extend(islice(split_records(lines, separator, path, strict=False), SAMPLE_ROWS))
        if not records:
            continue
        position = find_header(records, expect, path)
        line, header = records[position]
        fitting = statistics.fmean(len(cells) == len(header) for _, cells in records[position:])
        # Decimal commas split the rows of a semicolon file evenly too, but leave no names in any of them.
        named = sum(bool(re.search(r"[^\W\d]", cell)) for cell in header) > 1
        rank = (count_matches(header, expect), named and separator != " ", fitting > 0.5, -line, fitting, len(header))
        if best is None or rank > best[0]:
            best = rank, Layout(encoding, separator, line)
    if best is None:
        raise UsageError(f"{path} holds no table. Give a file with a header row and rows below it.")
    return best[1]


def find_header(records: Sequence[NumberedRow], expect: Expected, path: Path) -> int:
    """The position of the row with most of the expected names, else of the first that is as wide as the table."""
    rows = [[clean(cell) for cell in cells] for _, cells in records[:SAMPLE_ROWS]]
    if not rows:
        raise UsageError(f"{path} holds no table. Give a file with a header row and rows below it.")
    filled = [[place for place, cell in enumerate(row) if cell] or [0] for row in rows]
    lower = filled[len(filled) // 2 :]
    usual_count = statistics.median_low(map(len, lower))
    usual_end = statistics.median_low(places[-1] for places in lower)

    def rank(position: int) -> tuple[int, bool]:
        row, places = rows[position], filled[position]
        # One cell above a wider table is a title, unless it lies beside the unnamed column of row numbers.
        if len(places) < min(usual_count, 2) and places != [usual_end]:
            return -1, False
        if matches := count_matches(row, expect):
            # "Student" in a column of roles is a value.
            others = [other for other in rows if other != row]
            once = [cell for n, cell in enumerate(row) if sum(other[n : n + 1] == [cell] for other in others) < 2]
            matches = count_matches(once, expect)
        return matches, places[-1] >= usual_end and 2 * (len(places) + (not row[0])) > usual_count and row[0][
            -1:
        ] != ":"

    return max(range(len(rows)), key=rank)


def count_matches(cells: list[str], expect: Expected) -> int:
    keys = {name_key(cell) for cell in cells} - {""}
    return sum(any(name_key(name) in keys for name in names) for names in expect)


def find_column(header: Sequence[str], aliases: Iterable[str], path: Path) -> int | None:
    """The column of the first alias that the header has."""
    for alias in aliases:
        key = name_key(alias)
        found = [place for place, name in enumerate(header) if name == alias or (key and name_key(name) == key)]
        if len(found) > 1:
            names = " and ".join(repr(header[place]) for place in found)
            raise UsageError(f"{path} has more than one column for {alias!r}: {names}. Rename or remove one.")
        if found:
            return found[0]
    return None
