"""A reference that is a notebook in nbgrader's format: what each cell is for, and what students get of it."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from grader.course.config import Config, SubjectConfig
from grader.course.markers import MARKER, cut
from grader.errors import UsageError
from grader.runtime.loader.parsing import as_python
from grader.runtime.loader.source import Cell, read_cells

# An answer is marked by hand. So is a task, whose answer goes in cells that the student adds below it.
Role = Literal["given", "solution", "test", "answer", "task"]

TEST_CELL = "test_cell"
CODE_STUB, TEXT_STUB = "# YOUR CODE HERE", "YOUR ANSWER HERE"
_HEADING = re.compile(r"^# %% cell (\d+)\n", re.MULTILINE)
_SOLUTION = re.compile(r"^([ \t]*)[^\w\n]*(BEGIN|END) SOLUTION[^\w\n]*$", re.MULTILINE)
_STAFF_ONLY = re.compile(r"\W*(BEGIN|END) (HIDDEN TESTS|MARK SCHEME)\W*")
# One that is not exact would leave its secret in the release.
_NEAR_STAFF_ONLY = re.compile(r"(?i)\W*(beg\w*|start|end)[\W_]*(of\W*)?(hid+e?n[\W_]*te\w*|mark\w*[\W_]*sch\w*)\W*")


def role(cell: Cell) -> Role:
    flags = cell.nbgrader
    if flags.get("task"):
        return "task"
    if flags.get("grade"):
        return "answer" if flags.get("solution") or cell.kind != "code" else "test"
    return "solution" if flags.get("solution") or _SOLUTION.search(cell.text) else "given"


def grade_id(cell: Cell) -> str:
    return str(cell.nbgrader.get("grade_id") or "")


def as_text(cells: Iterable[Cell]) -> str:
    """The code cells as one Python text, so that it can be edited, searched and run as a module can."""
    return "".join(f"# %% cell {cell.number}\n{as_python(cell.text)}\n" for cell in cells if cell.kind == "code")


def place_in_text(text: str, line: int) -> str:
    """Where a line of such a text, or of a module, lies."""
    before = "\n".join(text.split("\n")[:line]) + "\n"
    return f"cell {numbers[-1]}" if (numbers := _HEADING.findall(before)) else f"line {line}"


class ReferenceNotebook:
    def __init__(self, path: Path, content: bytes) -> None:
        self.path, self.content = path, content
        try:
            self.cells = read_cells(content)
        except ValueError as error:
            raise UsageError(f"{path} cannot be read: {error}.") from None

    def having(self, *roles: Role) -> list[Cell]:
        return [cell for cell in self.cells if role(cell) in roles]

    @cached_property
    def points(self) -> dict[str, float]:
        """Of each test, answer and task, by its id."""
        graded = self.having("test", "answer", "task")
        counts = Counter(map(grade_id, graded))
        for cell in graded:
            if not re.fullmatch(r"[\w-]+", grade_id(cell)) or counts[grade_id(cell)] > 1:
                raise self._error(cell, "its id is missing, malformed or used twice. Give it one of letters and digits")
            if not isinstance(points := cell.nbgrader.get("points"), (int, float)) or not 0 <= points <= 1e6:
                raise self._error(cell, "it is graded, but has no points. Give it a number of points, 0 or more")
        return {grade_id(cell): round(float(cell.nbgrader["points"]), 2) for cell in graded}

    def staff_only_lines(self, cell: Cell) -> set[int]:
        """The numbers, from 1, of its hidden tests and mark scheme, with their markers."""
        found, is_open = set(), False
        for number, line in enumerate(cell.text.split("\n"), start=1):
            marker = _STAFF_ONLY.fullmatch(line)
            if (not marker and _NEAR_STAFF_ONLY.fullmatch(line)) or (marker and is_open == (marker[1] == "BEGIN")):
                raise self._error(cell, f"`{line.strip()}` is misspelt or out of place. {_MARKER_REMEDY}")
            found |= {number} if marker or is_open else set()
            is_open ^= bool(marker)
        if is_open:
            raise self._error(cell, f"a hidden part is never ended. {_MARKER_REMEDY}")
        return found

    @cached_property
    def solved(self) -> list[Cell]:
        """As a student with full marks would hand them in, but with every solution between exact markers."""
        return [cell._replace(text=self._solved_text(cell)) for cell in self.cells]

    def _solved_text(self, cell: Cell) -> str:
        hidden = self.staff_only_lines(cell)
        text = "\n".join(line for number, line in enumerate(cell.text.split("\n"), start=1) if number not in hidden)
        text = _SOLUTION.sub(r"\1### \2 SOLUTION", text)
        if role(cell) in ("solution", "answer") and not any(map(MARKER.fullmatch, text.split("\n"))):
            return f"### BEGIN SOLUTION\n{text}\n### END SOLUTION"
        return text

    @cached_property
    def starter(self) -> list[Cell]:
        return [cell._replace(text=self._starter_text(cell)) for cell in self.solved]

    def _starter_text(self, cell: Cell) -> str:
        if cell.kind != "code" and role(cell) in ("given", "task") and not re.search("BEGIN|END", cell.text):
            return cell.text  # A heading such as "### Solution" is no attempt at a marker.
        stub = CODE_STUB if cell.kind == "code" else TEXT_STUB
        return cut(cell.text, f"{self.path}, cell {cell.number}", stub, may_lack_markers=True).starter.rstrip()

    def with_text(self, text: str) -> bytes:
        """The notebook with its code replaced by that of `text`. Empty if the text has no cells."""
        _, *parts = _HEADING.split(text)
        if not (code := dict(zip(map(int, parts[::2]), parts[1::2], strict=True))):
            return b""
        own, cells = {cell.number: cell for cell in self.solved}, list[object]()
        for number in range(1, max(*code, *own) + 1):
            cell = own.get(number, Cell(number, "markdown", "", {}))
            if number in code and (cell.kind != "code" or code[number] != f"{as_python(cell.text)}\n"):
                cell = cell._replace(kind="code", text=code[number].rstrip("\n"))
            elif number not in code and cell.kind == "code":
                cell = Cell(number, "markdown", "", {})
            outputs: dict[str, object] = {"outputs": [], "execution_count": None} if cell.kind == "code" else {}
            source = re.sub(r"(?m)^[ \t]*### (BEGIN|END) SOLUTION$\n?", "", cell.text)
            cells.append({"cell_type": cell.kind, "source": source, "metadata": {}, **outputs})
        return json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1).encode()

    def _error(self, cell: Cell, problem: str) -> UsageError:
        return UsageError(f"{self.path}, cell {cell.number}: {problem}.")


_MARKER_REMEDY = (
    "Wrap hidden tests in `### BEGIN HIDDEN TESTS` and `### END HIDDEN TESTS`, and a mark scheme in"
    " `=== BEGIN MARK SCHEME ===` and `=== END MARK SCHEME ===`"
)
_parsed = lru_cache(32)(ReferenceNotebook)


def read_notebook(path: Path) -> ReferenceNotebook:
    return _parsed(path, path.read_bytes())


def with_declared_parts(config: Config, notebook: ReferenceNotebook) -> Config:
    """Answers and tasks are marked by hand, and each test cell is a subject, unless [by_hand] names it."""
    tests = {grade_id(cell) for cell in notebook.having("test")} - config.by_hand.keys()
    if clashes := sorted(notebook.points.keys() & config.subjects.keys()):
        raise UsageError(f"{notebook.path} has a graded cell {clashes[0]}, which is also a subject. Rename the cell.")
    worth = {name: points for name, points in notebook.points.items() if points}
    subjects = {name: SubjectConfig(kind=TEST_CELL, points=points) for name, points in worth.items() if name in tests}
    by_hand = {name: points for name, points in worth.items() if name not in tests} | config.by_hand
    if not (config.subjects or subjects or by_hand):
        raise UsageError(f"Nothing in {notebook.path} earns points. Grade a cell, or add a [subjects.NAME] table.")
    completed = replace(config, subjects=config.subjects | subjects, by_hand=by_hand)
    completed.own_keys.update(config.own_keys)
    return completed
