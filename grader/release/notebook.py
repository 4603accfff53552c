"""A module's release as one notebook, made by nbgrader's preprocessors. Importing this needs the `nbgrader` extra."""

import ast
import re
from collections.abc import Iterator
from typing import Any

import nbformat
from nbgrader import preprocessors

from grader.course.folder import Assignment
from grader.course.markers import MARKER, STUB, TOP_LEVEL_STUB, cut
from grader.course.starter import reference_source
from grader.release.homework_notebook import KERNEL, SETUP

_v4: Any = nbformat.v4

_START = """## Your work

Run the next cell first. On Colab it asks for `{name}.zip`, which holds the data and the public checks.
Then fill in the cells below it. You may add cells of your own anywhere: only your definitions, and the
statements that they need, are run for marks."""

_FINISH = """## Check your work

The next cell runs the public checks on the definitions that are in memory. Before you hand in this notebook,
restart it and run every cell, so that what is in memory is what is in the file."""
_EXPLORE = " To see your own code at work, run `%run explore.py` in a new cell."

_CHECK = """from selfcheck.public import check_in_memory

passed = check_in_memory(globals())"""


def release_notebook(assignment: Assignment, handout: str) -> bytes:
    """The same inputs always give the same bytes."""
    source = reference_source(assignment)
    cut(source, assignment.reference_path)  # nbgrader would let a misspelt marker through, and the solution with it.
    explores = "explore.py" in assignment.config.release
    cells = [
        _marked(_v4.new_markdown_cell(handout.strip()), "handout"),
        _marked(_v4.new_markdown_cell(_START.format(name=assignment.name)), "start"),
        _marked(_v4.new_code_cell(SETUP.format(name=assignment.name)), "setup"),
        *(_starter_cell(text, number) for number, text in enumerate(_pieces(source), start=1)),
        _marked(_v4.new_markdown_cell(_FINISH + _EXPLORE * explores), "finish"),
        _marked(_v4.new_code_cell(_CHECK), "public-checks"),
    ]
    for number, cell in enumerate(cells, start=1):
        cell.id = f"cell-{number}"
    notebook = _v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL, "language_info": {"name": "python"}})
    for step in (preprocessors.LockCells, preprocessors.ComputeChecksums, preprocessors.CheckCellMetadata):
        notebook, _ = step().preprocess(notebook, {})
    return f"{_v4.writes(notebook)}\n".encode()


def _marked(cell: Any, grade_id: str, *, solution: bool = False) -> Any:
    """An answer cell, or else a read-only one. None is a test cell, because nbgrader's scoring is not used."""
    kind = {"grade": False, "solution": solution, "locked": not solution, "task": False}
    cell.metadata["nbgrader"] = {"schema_version": 3, "grade_id": grade_id, **kind}
    return cell


def _starter_cell(text: str, number: int) -> Any:
    cell = _v4.new_code_cell(text)
    if not (marker := next(filter(None, map(MARKER.fullmatch, text.split("\n"))), None)):
        return cell
    name = re.search(r"^(?:class|def) ([A-Za-z0-9_]+)", text, re.MULTILINE) if marker[1] else None
    # A helper's name is part of the solution, so only a public definition names its cell.
    alone = _v4.new_notebook(cells=[_marked(cell, f"{name[1] if name else 'answer'}-{number}", solution=True)])
    alone.metadata["kernelspec"] = KERNEL
    clear = preprocessors.ClearSolutions(code_stub={"python": STUB if marker[1] else TOP_LEVEL_STUB})
    return clear.preprocess(alone, {})[0].cells[0]


def _pieces(source: str) -> Iterator[str]:
    """A cell for each definition, for each top-level solution, and for the code between them."""
    lines = source.split("\n")
    starts = set()
    for node in ast.parse(source).body:
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            start = min(part.lineno for part in (node, *node.decorator_list)) - 1
            while start and lines[start - 1].startswith("#") and not MARKER.fullmatch(lines[start - 1]):
                start -= 1
            starts.add(start)
    pieces: list[list[str]] = [[]]
    # The indentation of the solution that is open.
    margin: str | None = None
    for number, line in enumerate(lines):
        marker = MARKER.fullmatch(line)
        if margin is None and (number in starts or (marker and not marker[1])):
            pieces.append([])
        pieces[-1].append(line)
        if marker and margin == "":
            pieces.append([])
        if marker:
            margin = marker[1] if margin is None else None
    return filter(None, ("\n".join(piece).strip("\n") for piece in pieces))
