"""Read a table of millions of rows by column, in little more memory than the file takes."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain, compress, count, islice
from operator import countOf
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from grader.errors import UsageError
from grader.tabular import tables
from grader.tabular.cell_parsing import day_first, decimal_mark, is_number, name_key, parse_number, parse_time
from grader.tabular.in_memory import File
from grader.tabular.tables import Expected, TableFile, clean

_T = TypeVar("_T")


@dataclass(eq=False)
class Column:
    """One column's cells. Each batch is kept as one string, joined by NUL, which takes far less memory than a list."""

    name: str
    file: "DataFile" = field(repr=False)
    batches: list[str] = field(default_factory=list, repr=False)

    def cells(self) -> Iterator[str]:
        return chain.from_iterable(batch.split("\0") for batch in self.batches)

    @cached_property
    def coded(self) -> tuple[NDArray[np.int32], list[str]]:
        """Each row's index into the distinct cells, and a list of those, cleaned and in order of first use."""
        positions: defaultdict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(positions.__getitem__, self.cells()), np.int32, self.file.size)
        return codes, [clean(word) for word in positions]

    def parse(self, read: Callable[[str], _T]) -> list[_T]:
        """Apply `read` once to each distinct cell. A `ValueError` is reported with the first line that has it."""
        codes, words = self.coded
        values = []
        for position, word in enumerate(words):
            try:
                values.append(read(word))
            except ValueError as error:
                raise self.error(int((codes == position).argmax()), str(error)) from None
        return values

    def numbers(self, *, are_small: bool = False) -> NDArray[np.float64]:
        """The cells as numbers, with NaN where there is no value. Small ones have no mark between thousands."""
        separator = self.file.separator
        point, comma, underscore = (any(sign in batch for batch in self.batches) for sign in ".,_")
        # Python's own `float` is far quicker, and right if the column's only mark is the decimal one.
        only_mark = ("," if comma else ".") if are_small and not (point and comma) else None
        mark = only_mark or self.file.decimal or ("." if separator != ";" else None)
        if not (underscore or (point and mark != ".") or (comma and mark != ",")):
            cells = chain.from_iterable(batch.replace(",", ".").split("\0") for batch in self.batches)
            with suppress(ValueError):
                values = np.fromiter(map(float, cells), np.float64, self.file.size)
                if not np.isinf(values).any():
                    return values
        codes, words = self.coded
        decimal = only_mark or decimal_mark(words) or self.file.decimal
        return np.array(self.parse(lambda word: parse_number(word, decimal, separator)), np.float64)[codes]

    def times(self) -> NDArray[np.float64]:
        """Numbers that sort as the rows' times do. The column may hold dates, or numbers such as Unix times."""
        if is_number(next(self.cells())):
            return self.complete(self.numbers())
        with suppress(ValueError, TypeError):
            start = datetime.fromisoformat(next(self.cells()))
            seconds = ((moment - start).total_seconds() for moment in map(datetime.fromisoformat, self.cells()))
            return np.fromiter(seconds, np.float64, self.file.size)
        codes, words = self.coded
        order = day_first(words)
        moments = self.parse(lambda word: parse_time(word, order))
        if not (zoned := np.array([moment.tzinfo is not None for moment in moments])).all() and zoned.any():
            raise self.error(int(zoned[codes].argmin()), "this time has no zone, and others have. Give it one")
        return np.array([moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments])[codes]

    def complete(self, values: NDArray[np.float64], remedy: str = "") -> NDArray[np.float64]:
        """Return `values`, or raise an error that names the first row without one."""
        if (missing := np.isnan(values)).any():
            problem = f"there is no value (rows without one: {missing.sum():,}). Fill it in or remove the row"
            raise self.error(int(missing.argmax()), problem + remedy)
        return values

    def error(self, row: int, problem: str) -> UsageError:
        return self.file.cell_error(self.file.line(row), self.name, problem)


class DataFile(TableFile):
    def __init__(self, path: File, expect: Expected) -> None:
        super().__init__(path, expect, tables.SEPARATORS + " ")
        self.lines: list[Sequence[int]] = []
        self.size = 0
        self.columns = [Column(name, self) for name in self.header]
        self._last_named = max(place for place, name in enumerate(self.header) if name)
        for lines, rows in islice(self.batches(), 1, None):
            self._add_batch(lines, rows)
        if not self.size:
            raise UsageError(f"{path} has no rows below its header. Check that it is the right file.")
        for column in self.columns:
            last = column.batches[-1].rpartition("\0")[2]
            if name_key(last) in tables.TOTALS and countOf(column.cells(), last) == 1:
                raise column.error(self.size - 1, "this row holds totals, not data. Remove it")

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the first rows need, if they need one."""
        cells = chain.from_iterable(islice(column.cells(), tables.SAMPLE_ROWS) for column in self.columns)
        return decimal_mark(cells)

    def line(self, row: int) -> int:
        return next(islice(chain.from_iterable(self.lines), row, None))

    def column(self, *aliases: str) -> Column | None:
        place = self.position(*aliases)
        return None if place is None else self.columns[place]

    def _add_batch(self, lines: Sequence[int], rows: list[list[str]]) -> None:
        """Most batches are regular, and are added whole without a look at each row."""
        if not all(rows):
            lines, rows = list(compress(lines, rows)), list(filter(None, rows))
        width, named = len(self.header), self._last_named
        if len(set(map(len, rows))) == 1 and len(rows[0]) >= width:
            columns = list(zip(*rows, strict=True))
            no_empty_row = any(all(map(str.strip, cells)) for cells in columns)
            no_header = self.header[named] not in "".join(columns[named])
            if no_empty_row and no_header and not any(map(any, columns[width:])):
                self._add_columns(columns[:width], lines)
                return
        fitted = {}
        for record in tables.filled_rows([(lines, rows)]):
            # With a cell left out, the rest of the row would land in the wrong columns.
            if len(record[1]) <= self._last_named:
                raise self.uneven_row(record)
            if row := self.fit(record):
                fitted[record[0]] = row
        if fitted:
            self._add_columns(list(zip(*fitted.values(), strict=True)), list(fitted))

    def _add_columns(self, columns: list[tuple[Any, ...]], lines: Sequence[int]) -> None:
        for column, cells in zip(self.columns, columns, strict=True):
            column.batches.append("\0".join(cells))
            if column.batches[-1].count("\0") >= len(lines):
                raise tables.not_text(self.path)
        self.lines.append(lines if isinstance(lines, range) else array("q", lines))
        self.size += len(lines)
