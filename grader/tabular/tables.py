"""Read a table that a person or a platform saved, and write it back in the form it came in."""

import csv
import io
import re
from datetime import datetime
from functools import cache, cached_property
from itertools import chain, repeat, zip_longest
from pathlib import Path
from typing import Final

from grader.errors import UsageError
from grader.tabular.cell_parsing import day_first, decimal_mark, is_number, name_key, parse_number, parse_time
from grader.tabular.layout import TOTALS, Expected, NumberedRow, TableFile, clean, filled_rows, line_count

MAX_TABLE_BYTES = 50_000_000
# A last row that starts with one of these is not a person. "Sum" and "Mean" are left out, since they are surnames.
_FOOTERS = TOTALS | {"average", "classaverage"}


class Table(TableFile):
    """Cells are text without padding, and every row is as long as the header. Change them freely before `to_bytes`."""

    def __init__(self, path: Path, expect: Expected) -> None:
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


def read_table(path: Path | str, expect: Expected = ()) -> Table:
    path = Path(path)
    if path.is_file() and path.stat().st_size > MAX_TABLE_BYTES:
        raise UsageError(f"{path} is larger than 50 MB, far more than any class list. Check that it is the right file.")
    return Table(path, expect)
