"""Get the code out of a module or a notebook, and find its definitions without parsing it."""

import json
import re
from typing import Any, NamedTuple

# The start of a top-level statement that binds a name. Group 1 is a class or function, and group 2 an assigned name.
DEFINITION = re.compile(r"^(?:(?:class|(?:async\s+)?def)\s+(\w+)|(\w+)\s*=(?!=))", re.MULTILINE)


class Cell(NamedTuple):
    # All cells are counted, from 1.
    number: int
    kind: str
    text: str
    # What nbgrader's toolbar stores with the cell.
    nbgrader: dict[str, Any]


def code_texts(content: bytes, *, is_notebook: bool) -> list[str]:
    """A notebook's code cells or a module's one text, for searching or showing. The loader decodes what it runs."""
    return code_cells(content) if is_notebook else [_normalised(content.decode(errors="replace"))]


def code_cells(content: bytes, kinds: tuple[str, ...] = ("code",)) -> list[str]:
    """The source of each cell of these kinds, in order. Raises ValueError for a file that is no notebook."""
    return [cell.text for cell in read_cells(content) if cell.kind in kinds]


def read_cells(content: bytes) -> list[Cell]:
    """Unlike nbformat, this takes a notebook that breaks the schema, as editors and merges leave them."""
    try:
        document = json.loads(content)
    except ValueError as error:
        raise ValueError(f"it is empty, cut short or not a notebook ({error}). Download it again") from None
    except RecursionError:
        raise ValueError("it is nested too deeply to be a notebook") from None
    cells = document.get("cells") if isinstance(document, dict) else None
    if not isinstance(cells, list):
        raise ValueError("it has no list of cells")
    return [_cell(number, cell) for number, cell in enumerate(cells, start=1) if isinstance(cell, dict)]


def _cell(number: int, cell: dict[str, Any]) -> Cell:
    source, metadata = cell.get("source"), cell.get("metadata")
    text = "".join(line for line in (source if isinstance(source, list) else [source]) if isinstance(line, str))
    nbgrader = metadata.get("nbgrader") if isinstance(metadata, dict) else None
    return Cell(number, str(cell.get("cell_type")), _normalised(text), nbgrader if isinstance(nbgrader, dict) else {})


def _normalised(text: str) -> str:
    """The text with plain newlines, and without a byte order mark or lone surrogates."""
    return text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff").encode(errors="replace").decode()
