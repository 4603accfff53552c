"""Read the code out of a Jupyter notebook, whatever state its metadata is in."""

import json


def code_cells(content: bytes) -> list[str]:
    """The source of each code cell, in order. Raises ValueError for a file that is no notebook."""
    try:
        document = json.loads(content)
    except ValueError as error:
        raise ValueError(f"it is empty, cut short or not a notebook ({error}). Download it again") from None
    except RecursionError:
        raise ValueError("it is nested too deeply to be a notebook") from None
    cells = document.get("cells") if isinstance(document, dict) else None
    if not isinstance(cells, list):
        raise ValueError("it has no list of cells")
    sources = [cell.get("source") for cell in cells if isinstance(cell, dict) and cell.get("cell_type") == "code"]
    return [_joined(source) for source in sources]


def _joined(source: object) -> str:
    lines = source if isinstance(source, list) else [source]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\ufeff").encode(errors="replace").decode()
