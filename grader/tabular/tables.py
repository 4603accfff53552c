"""Read a table that a person or a platform saved, and write it back in the form it came in."""

import csv
import io
import re
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from itertools import chain, repeat, zip_longest
from pathlib import Path

from grader.errors import UsageError
from grader.tabular.cell_parsing import day_first, decimal_mark, name_key, parse_number, parse_time
from grader.tabular.layout import (
    TOTALS,
    Expected,
    NumberedRow,
    cell_error,
    clean,
    find_column,
    find_header,
    find_layout,
    fit_row,
    is_workbook,
    line_count,
    not_text,
    split_records,
)

MAX_TABLE_BYTES = 50_000_000
# A last row that starts with one of these is no person. "Sum" and "Mean" are surnames.
_FOOTERS = TOTALS | {"average", "classaverage"}


@dataclass
class Table:
    """Cells are text without padding, and every row is as long as the header. Change them freely before `to_bytes`."""

    path: Path
    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    preamble: list[list[str]]
    encoding: str  # "xlsx" for a workbook, whose separator is empty
    separator: str
    _saved: list[NumberedRow] = field(default_factory=list, repr=False)
    _footer: list[NumberedRow] = field(default_factory=list, repr=False)
    _text: str = field(default="", repr=False)
    _sheet: str = field(default="", repr=False)
    _decimals: dict[int, str | None] = field(default_factory=dict, repr=False)
    _day_first: dict[int, bool | None] = field(default_factory=dict, repr=False)

    def column(self, *aliases: str) -> int | None:
        """The column of the first alias that the header has, ignoring case, spacing and punctuation."""
        return find_column(self.header, aliases, self.path)

    @cached_property
    def _proven_decimal(self) -> str | None:
        return decimal_mark(clean(cell) for _, cells in self._saved[1:] for cell in cells)

    @property
    def decimal(self) -> str:
        """The decimal mark to write with: the file's own, else the usual one for its separator."""
        if self._sheet:
            return "."
        return self._proven_decimal or ("," if self.separator == ";" else ".")

    def number(self, row: int, column: int) -> float | None:
        """The number in `rows[row][column]`, or None for a cell that is empty or says "-" or "N/A"."""
        text = self.rows[row][column]
        if column not in self._decimals:
            self._decimals[column] = decimal_mark(cells[column] for cells in self.rows) or self._proven_decimal
        try:
            return parse_number(text, self._decimals[column], self.separator)
        except ValueError as error:
            raise self.error(row, column, str(error)) from None

    def time(self, row: int, column: int) -> datetime | None:
        """The time in `rows[row][column]`, or None for an empty cell. The rest of the column settles 01/02/2024."""
        text = self.rows[row][column]
        if column not in self._day_first:
            self._day_first[column] = day_first(cells[column] for cells in self.rows)
        try:
            return None if text in ("", "-") else parse_time(text, self._day_first[column])
        except ValueError as error:
            raise self.error(row, column, str(error)) from None

    def error(self, row: int, column: int, problem: str) -> UsageError:
        return cell_error(self.path, self.lines[row], self.header[column], problem)

    def to_bytes(self) -> bytes:
        """The file with the present header and rows. Cells are written as given: escaping formulas is the caller's."""
        if self._sheet:
            return self._to_workbook()
        header_line = self._saved[0][0]
        lines = io.StringIO(self._text, newline="").readlines()
        first = lines[header_line - 1]
        ending = first[len(first.rstrip("\r\n")) :] or "\r\n"
        quoted = re.fullmatch(f'"[^"]*"(?:[{self.separator}]"[^"]*")*', first.strip().replace('""', '"x"'))
        out = io.StringIO(newline="")
        out.writelines(lines[: header_line - 1])
        for row, (line, saved) in zip([self.header, *self.rows], chain(self._saved, repeat((0, []))), strict=False):
            if saved and [clean(cell) for cell in saved] == row:
                out.write("".join(lines[line - 1 : line - 1 + line_count(saved)]).rstrip("\r\n") + ending)
                continue
            row = [old if clean(old) == new else new for old, new in zip_longest(saved[: len(row)], row, fillvalue="")]
            # Written with CRLF so that either kind of line break inside a cell is quoted.
            record = io.StringIO(newline="")
            csv.writer(
                record, delimiter=self.separator, quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL
            ).writerow(row)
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
        return write_cells(self.path, self._sheet, changes)


def read_table(path: Path | str, expect: Expected = ()) -> Table:
    """Each item of `expect` holds alternative names of one column. They locate the header; none is required."""
    path = Path(path)
    workbook = is_workbook(path)
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise UsageError(f"{path} is larger than 50 MB, far more than any class list. Check that it is the right file.")
    text = sheet = ""
    if workbook:
        from grader.tabular.workbook import read_sheet

        sheet, records = read_sheet(path, expect)
        encoding, separator, start = "xlsx", "", find_header(records, expect, path)
    else:
        layout = find_layout(path, expect)
        encoding, separator = layout.encoding, layout.separator
        try:
            text = path.read_bytes().decode(encoding)
        except UnicodeDecodeError:
            raise not_text(path) from None
        lines, above = io.StringIO(text, newline="").readlines(), layout.header_line - 1
        records = list(split_records(lines[:above], separator, path, strict=False))
        start = len(records)
        records += split_records(lines, separator, path, skipped=above)
    header = [clean(cell) for cell in records[start][1]]
    footer: list[NumberedRow] = []
    while len(records) > start + 2 and name_key(next(filter(clean, records[-1][1]))) in _FOOTERS:
        footer.insert(0, records.pop())
    saved, rows = [records[start]], []
    for record in records[start + 1 :]:
        if row := fit_row(record, header, path):
            saved.append(record)
            rows.append(row)
    return Table(
        path,
        header,
        rows,
        [line for line, _ in saved[1:]],
        [[clean(cell) for cell in cells] for _, cells in records[:start]],
        encoding,
        separator,
        saved,
        footer,
        text,
        sheet,
    )
