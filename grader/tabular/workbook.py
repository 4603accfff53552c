"""Read an .xlsx sheet as text, and write changed cells back into the same workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from grader.errors import UsageError
from grader.tabular.in_memory import File, InMemory
from grader.tabular.tables import SAMPLE_ROWS, Expected, NumberedRow, clean, count_matches

_MAX_UNPACKED_BYTES = 500_000_000


def _max_size(path: File) -> int:
    return path.max_size if isinstance(path, InMemory) else _MAX_UNPACKED_BYTES


@contextmanager
def _opened(path: File, **options: bool) -> Iterator[Any]:
    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            if sum(entry.file_size for entry in zipfile.ZipFile(file).infolist()) > _max_size(path):
                raise UsageError(f"{path} unpacks to more than {_max_size(path) / 1e6:.0f} MB. Save it as CSV.")
            with closing(openpyxl.load_workbook(file, **options)) as book:
                yield book
    except UsageError:
        raise
    except Exception as error:  # A damaged workbook can make openpyxl raise almost anything.
        raise UsageError(f"{path} cannot be read as a workbook ({error}). Save it as .xlsx or CSV.") from None


def read_sheet(path: File, expect: Expected) -> tuple[str, list[NumberedRow]]:
    """The name and the rows of the one visible sheet that holds the table."""
    with _opened(path, read_only=True, data_only=True) as book:
        ranks = {}
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            if sheet.sheet_state == "visible" and (top := list(islice(_records(path, sheet), SAMPLE_ROWS))):
                widest = max(sum(map(bool, cells)) for _, cells in top)
                ranks[sheet.title] = max(count_matches(cells, expect) for _, cells in top), min(widest, len(top)) > 1
        names = [name for name, rank in ranks.items() if rank == max(ranks.values())]
        if len(names) > 1:
            raise UsageError(f"{path} has a table on several sheets: {', '.join(names)}. Save the one you mean alone.")
        name = names[0] if names else book.worksheets[0].title
        uncomputed: set[tuple[int, int]] = set()
        records = list(_records(path, book[name], uncomputed))
    if uncomputed:
        with _opened(path, read_only=True) as book:
            book[name].reset_dimensions()
            for cell in (cell for row in book[name].iter_rows() for cell in row):
                if cell.data_type == "f" and (cell.row, cell.column) in uncomputed:
                    raise UsageError(
                        f"{path}, cell {cell.coordinate}: its formula has never been computed. "
                        "Open the file in a spreadsheet and save it."
                    )
    width = max((len(cells) for _, cells in records), default=0)
    return name, [(line, cells + [""] * (width - len(cells))) for line, cells in records]


def _records(path: File, sheet: Any, uncomputed: set[tuple[int, int]] | None = None) -> Iterator[NumberedRow]:
    count = width = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        # One cell far to the right makes every row that wide. A cell takes at least ten bytes of an honest file.
        count, width = count + bool(row), max(width, len(row))
        if count * width > _max_size(path) / 10:
            raise UsageError(f"{path} spans {width:,} columns and over {count:,} rows. Save the table alone, as CSV.")
        if uncomputed is not None:
            empty = (cell for cell in row if cell.value is None and cell.data_type == "n" and hasattr(cell, "row"))
            uncomputed.update((cell.row, cell.column) for cell in empty)
        cells = [_text(cell) for cell in row]
        while cells and not clean(cells[-1]):
            cells.pop()
        if cells:
            yield line, cells


def _text(cell: Any) -> str:
    value = cell.value
    if type(value) not in (int, float):
        return "" if value is None else str(value)
    shape = cell.number_format or ""
    if shape.endswith("%"):
        return f"{value * 100:.15g}%"
    if value != int(value):
        return repr(value)
    # An id typed as 0042117 is stored as 42117 with the format 0000000.
    return str(int(value)).zfill(0 if shape.strip("0") else len(shape))


def write_cells(path: File, sheet_name: str, changes: Mapping[tuple[int, int], str]) -> bytes:
    """The workbook with new text at each (row, column), counted from 1. Text never becomes a formula."""
    with _opened(path) as book:
        for (row, column), text in changes.items():
            cell = book[sheet_name].cell(row, column)
            if re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", text):
                cell.value = float(text)
            elif text:
                cell.value = ILLEGAL_CHARACTERS_RE.sub(" ", text)
                cell.data_type = "s"
            else:
                cell.value = None
        book.save(content := io.BytesIO())
    return content.getvalue()
