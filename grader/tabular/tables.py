"""Read a table that a person or a platform saved, and write it back in the form it came in."""

import csv
import io
import json
import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, cached_property
from itertools import accumulate, chain, islice, repeat, zip_longest
from operator import itemgetter
from pathlib import Path
from typing import Final

from grader.errors import UsageError
from grader.tabular.cell_parsing import day_first, decimal_mark, is_number, name_key, parse_number, parse_time
from grader.tabular.in_memory import File

SEPARATORS = ",;\t|"
SAMPLE_ROWS = 200
TOTALS = frozenset({"total", "totals", "grandtotal"})
_SAMPLE_BYTES = 1 << 20
_BATCH_ROWS = 512  # Few enough to stay in the processor's cache.
_MAX_CELL_LENGTH = 10_000_000  # A platform may put a whole essay in one.

Expected = Sequence[Collection[str]]
# The line on which a row starts, and its cells.
NumberedRow = tuple[int, list[str]]
# The same for many rows, as two sequences.
Batch = tuple[Sequence[int], list[list[str]]]
MAX_TABLE_BYTES = 50_000_000
# A last row that starts with one of these is not a person. "Sum" and "Mean" are left out, since they are surnames.
_FOOTERS = TOTALS | {"average", "classaverage"}


class TableFile:
    """A CSV, TSV or .xlsx file, read as far as its header. `Table` and `columns.DataFile` get their rows from it."""

    def __init__(self, path: File, expect: Expected, separators: str = SEPARATORS) -> None:
        """Each item of `expect` holds alternative names of one column. They locate the header; none is required."""
        if not path.is_file():
            raise UsageError(f"{path} is not a file. Check the path.")
        with path.open("rb") as file:
            start = file.read(_SAMPLE_BYTES)
        # The format is judged by content, since platforms give text files the extension .xls.
        if start.startswith((b"\xd0\xcf\x11\xe0", b"%PDF", b"\x1f\x8b", b"PAR1")):
            raise UsageError(
                f"{path} is not in a format that can be read. Save it as CSV, or as .xlsx with no password."
            )
        self.path = path
        # A workbook has only a sheet, and a text file only an encoding and a separator.
        self.sheet = self.encoding = self.separator = ""
        if start.startswith(b"PK\x03\x04"):
            from grader.tabular.workbook import read_sheet

            self.sheet, records = read_sheet(path, expect)
        else:
            self.encoding = json.detect_encoding(start)
            self.separator, records = _split_sample(start.decode(self.encoding, "replace"), separators, expect, path)
        position = _find_header(records, expect, path)
        self.preamble = [[clean(cell) for cell in cells] for _, cells in records[:position]]
        self._records = records[position:]
        self.header_line = records[position][0]
        _, (cells,) = next(self.batches())  # Read again, since the sample may end within a very long header.
        self.header = [clean(cell) for cell in cells]

    def batches(self) -> Iterator[Batch]:
        """The header alone, and then the rows below it. Cells are as saved, and empty rows may be among them."""
        if self.sheet:
            for records in (self._records[:1], self._records[1:]):
                yield [line for line, _ in records], [cells for _, cells in records]
            return
        with io.TextIOWrapper(self.path.open("rb"), self.encoding, newline="") as file:
            yield from _read_batches(file, self.separator, self.path, self.header_line, strict=True)

    def position(self, *aliases: str) -> int | None:
        """The position of the first alias that the header has, ignoring case, spacing and punctuation."""
        for alias in aliases:
            key = name_key(alias)
            found = [
                place for place, name in enumerate(self.header) if name == alias or (key and name_key(name) == key)
            ]
            if len(found) > 1:
                names = " and ".join(repr(self.header[place]) for place in found)
                raise UsageError(f"{self.path} has more than one column for {alias!r}: {names}. Rename or remove one.")
            if found:
                return found[0]
        return None

    def cell_error(self, line: int, column: str, problem: str) -> UsageError:
        return UsageError(f"{self.path}, line {line}, column {column!r}: {problem}.")

    def fit(self, record: NumberedRow) -> list[str] | None:
        """A row's clean cells, as many as the header's. None for the header again, as in files joined end to end."""
        row, width = [clean(cell) for cell in record[1]], len(self.header)
        if any(row[width:]):
            raise self.uneven_row(record)
        row = (row + [""] * (width - len(row)))[:width]
        return None if row == self.header else row

    def uneven_row(self, record: NumberedRow) -> UsageError:
        return UsageError(
            f"{self.path}, line {record[0]} has {len(record[1])} cells, but the header "
            f"({', '.join(self.header)[:200]}) has {len(self.header)}. "
            "Give each column one cell, with quotation marks round any that holds the separator."
        )


class Table(TableFile):
    """Cells are text without padding, and every row is as long as the header. Change them freely before `to_bytes`."""

    def __init__(self, path: File, expect: Expected) -> None:
        super().__init__(path, expect)
        header, *records = filled_rows(self.batches())
        self._footer: list[NumberedRow] = []
        while len(records) > 1 and name_key(next(filter(clean, records[-1][1]))) in _FOOTERS:
            self._footer.insert(0, records.pop())
        fitted = [(record, row) for record in records if (row := self.fit(record))]
        self.rows = [row for _, row in fitted]
        self.lines = [line for (line, _), _ in fitted]
        # The header and the rows as they were saved, so that `to_bytes` can leave unchanged ones alone.
        self._saved = [header, *(record for record, _ in fitted)]
        # What a whole column says about how to read one of its cells.
        self._decimal_of = cache(lambda column: decimal_mark(row[column] for row in self.rows) or self._proven_decimal)
        self._day_first_of = cache(lambda column: day_first(row[column] for row in self.rows))

    column = TableFile.position

    @cached_property
    def _proven_decimal(self) -> str | None:
        return decimal_mark(clean(cell) for _, cells in self._saved[1:] for cell in cells)

    @property
    def decimal(self) -> str:
        """The decimal mark to write with: the file's own, else the usual one for its separator."""
        if self.sheet:
            return "."
        return self._proven_decimal or ("," if self.separator == ";" else ".")

    def number(self, row: int, column: int) -> float | None:
        """The number in `rows[row][column]`, or None for a cell that is empty or says "-" or "N/A"."""
        try:
            return parse_number(self.rows[row][column], self._decimal_of(column), self.separator)
        except ValueError as error:
            raise self.error(row, column, str(error)) from None

    def number_if_any(self, row: int, column: int) -> float | None:
        """As `number`, but other text, such as "(read only)", gives None and no error."""
        return self.number(row, column) if is_number(self.rows[row][column]) else None

    def time(self, row: int, column: int) -> datetime | None:
        """The time in `rows[row][column]`, or None for an empty cell. The rest of the column settles 01/02/2024."""
        text = self.rows[row][column]
        try:
            return None if text in ("", "-") else parse_time(text, self._day_first_of(column))
        except ValueError as error:
            raise self.error(row, column, str(error)) from None

    def error(self, row: int, column: int, problem: str) -> UsageError:
        return self.cell_error(self.lines[row], self.header[column], problem)

    def to_bytes(self) -> bytes:
        """The file with the present header and rows. Cells are written as given: escaping formulas is the caller's."""
        if self.sheet:
            return self._to_workbook()
        lines = io.StringIO(self.path.read_bytes().decode(self.encoding), newline="").readlines()
        first = lines[self.header_line - 1]
        ending = first[len(first.rstrip("\r\n")) :] or "\r\n"
        quoted = re.fullmatch(f'"[^"]*"(?:[{self.separator}]"[^"]*")*', first.strip().replace('""', '"x"'))
        quoting: Final = csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
        out = io.StringIO(newline="")
        out.writelines(lines[: self.header_line - 1])
        for row, (line, saved) in zip([self.header, *self.rows], chain(self._saved, repeat((0, []))), strict=False):
            if saved and [clean(cell) for cell in saved] == row:
                out.write("".join(lines[line - 1 : line - 1 + line_count(saved)]).rstrip("\r\n") + ending)
                continue
            row = [old if clean(old) == new else new for old, new in zip_longest(saved[: len(row)], row, fillvalue="")]
            # Written with CRLF so that either kind of line break inside a cell is quoted.
            record = io.StringIO(newline="")
            csv.writer(record, delimiter=self.separator, quoting=quoting).writerow(row)
            out.write(record.getvalue().removesuffix("\r\n") + ending)
        if self._footer:
            out.writelines(lines[self._footer[0][0] - 1 :])
        return out.getvalue().encode(self.encoding)

    def _to_workbook(self) -> bytes:
        from grader.tabular.workbook import write_cells

        last = (self._footer or self._saved)[-1][0]
        added: list[NumberedRow] = [(last + step, []) for step in range(1, len(self.rows) + 2 - len(self._saved))]
        changes = {}
        for position, (line, saved) in enumerate(self._saved + added):
            row = self.header if position == 0 else self.rows[position - 1] if position <= len(self.rows) else []
            for column, (old, new) in enumerate(zip_longest(saved, row, fillvalue=""), 1):
                if clean(old) != new:
                    changes[line, column] = new
        return write_cells(self.path, self.sheet, changes)


def not_text(path: File) -> UsageError:
    return UsageError(f'{path} is not UTF-8 or UTF-16 text. Save it as "CSV UTF-8" or as .xlsx.')


def clean(cell: str) -> str:
    """The cell without padding, and without the wrapping in ="007" that keeps a spreadsheet from dropping zeros."""
    cell = cell.strip().strip("\ufeff\u200b")
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2 else cell


def _read_batches(text: Iterable[str], separator: str, path: File, start: int, *, strict: bool) -> Iterator[Batch]:
    """The row on line `start`, and then the others in batches."""
    csv.field_size_limit(_MAX_CELL_LENGTH)
    reader = csv.reader(islice(text, start - 1, None), delimiter=separator, skipinitialspace=True, strict=strict)
    for size in chain([1], repeat(_BATCH_ROWS)):
        first = start + reader.line_num
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, size))
        except UnicodeError:
            raise not_text(path) from None
        except csv.Error as error:
            line = first + sum(map(line_count, rows))
            raise UsageError(
                f"{path}, line {line}: the quotation marks do not pair up ({error}). Close or remove the stray one."
            ) from None
        if not rows:
            return
        lines = range(first, start + reader.line_num)
        yield (lines if len(lines) == len(rows) else [*accumulate(map(line_count, rows[:-1]), initial=first)]), rows


def filled_rows(batches: Iterable[Batch]) -> Iterator[NumberedRow]:
    return ((line, row) for batch in batches for line, row in zip(*batch, strict=True) if any(map(clean, row)))


def line_count(cells: list[str]) -> int:
    """How many lines of the file a row takes."""
    return 1 + len(re.findall(r"\r\n?|\n", "\0".join(cells)))


def _split_sample(sample: str, separators: str, expect: Expected, path: File) -> tuple[str, list[NumberedRow]]:
    """The separator that makes the most likely table of the start of a file, and the rows that it gives."""
    if "\0" in sample:
        raise not_text(path)
    splits = []
    for separator in separators:
        batches = _read_batches(io.StringIO(sample, newline=""), separator, path, 1, strict=False)
        if not (records := list(islice(filled_rows(batches), SAMPLE_ROWS))):
            continue
        position = _find_header(records, expect, path)
        line, header = records[position]
        fitting = statistics.fmean(len(cells) == len(header) for _, cells in records[position:])
        # Decimal commas split the rows of a semicolon file evenly too, but leave no names in any of them.
        named = sum(bool(re.search(r"[^\W\d]", cell)) for cell in header) > 1
        rank = (count_matches(header, expect), named and separator != " ", fitting > 0.5, -line, fitting, len(header))
        splits.append((rank, (separator, records)))
    return max(splits, key=itemgetter(0))[1] if splits else ("", [])


def _find_header(records: Sequence[NumberedRow], expect: Expected, path: File) -> int:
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
            # A word that recurs in its column is a value and no title, like "Student" in a column of roles.
            others = [other for other in rows if other != row]
            once = [cell for n, cell in enumerate(row) if sum(other[n : n + 1] == [cell] for other in others) < 2]
            matches = count_matches(once, expect)
        is_wide = places[-1] >= usual_end and 2 * (len(places) + (not row[0])) > usual_count
        return matches, is_wide and not row[0].endswith(":")

    return max(range(len(rows)), key=rank)


def count_matches(cells: list[str], expect: Expected) -> int:
    keys = {name_key(cell) for cell in cells} - {""}
    return sum(any(name_key(name) in keys for name in names) for names in expect)


def read_table(path: Path | str, expect: Expected = ()) -> Table:
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_TABLE_BYTES:
        raise UsageError(f"{path} is larger than 50 MB, far more than any class list. Check that it is the right file.")
    return Table(path, expect)
