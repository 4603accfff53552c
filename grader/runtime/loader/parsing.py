"""Split a module or notebook into top-level statements, so that a broken one costs only itself."""

import ast
import codecs
import io
import re
import sys
import tokenize
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from .source import DEFINITION, read_cells

# Colab allows comments, such as a form's title, above a cell magic.
_CELL_MAGIC = re.compile(r"(?:[ \t]*+(?:#.*+)?\n)*+[ \t]*%%(\w+)(.*)")
_RUNS_PYTHON = {"time", "timeit", "capture", "prun", "memit", "debug"}
_MODULE_FILE = re.compile(r"(\w+)\.py\b")
_TIMED_CODE = re.compile(r"(\s*(?:[\w, ]+=\s*)?)%time\s+(.*)")
_RUN_FILE = re.compile(r"(\s*)%run\s+(?:-i\s+)?['\"]?(?:\./)?([^\W\d]\w*)\.py\b.*")
_SHELL_OR_MAGIC = re.compile(
    r"(\s*)([%!?]|[\w, ]+=\s*[%!]|[\w.]+\?+\s*$|(pip3?|conda|cd|ls|cat|mkdir|rm|cp|mv) +[^=( ])"
)
# What Colab's "Download .py" makes of a cell that starts with a magic.
_COMMENTED_CELL = re.compile(
    r"^(# Commented out IPython magic.*\n)(# %%(?:time|capture)\b.*\n(?:#.*\n?)*)", re.MULTILINE
)
_FIRST_MARGIN = re.compile(r"^([ \t]*+)[^#\n]", re.MULTILINE)
_STARTS_STATEMENT = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_UNFINISHED = re.compile(r"never closed|unterminated triple|EOF")
# Each magic costs one more parse. A text with more than this is parsed piece by piece, which is then quicker.
_MAX_MAGICS = 50
# How many pieces may be joined in search of the end of a string or bracket.
_MAX_JOINS = 100


@dataclass(frozen=True)
class Unit:
    """A module's text, or one cell's."""

    filename: str
    label: str
    text: str
    # Its number among all the cells, or 0 for a module.
    cell: int = 0

    @property
    def writes(self) -> str:
        """The module that a `%%writefile` cell makes; else ""."""
        magic = _CELL_MAGIC.match(self.text)
        file = _MODULE_FILE.search(magic[2]) if magic and magic[1] in ("writefile", "file") else None
        return file[1] if file else ""

    def place(self, line: int) -> str:
        return f"{self.label}, line {line}"

    def quote(self, line: int) -> str:
        """A line's place, with the line itself below."""
        source = "".join(self.text.split("\n")[line - 1 : line]).strip()
        return f"{self.place(line)}:\n    {source[:200]}"


@dataclass(frozen=True)
class Broken:
    """Text that does not parse, and the names it was meant to define."""

    lineno: int
    reason: str
    names: frozenset[str]


@contextmanager
def extra_recursion(frames: int) -> Iterator[None]:
    """Raise the recursion limit for a while. Each `elif`, and each term of a sum, nests a syntax tree one deeper."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(min(limit + frames, 2**31 - 1))
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def parse_text(text: str) -> ast.Module:
    """`ast.parse`, allowed as much depth as when Python runs a script, though our own calls are on the stack."""
    with extra_recursion(300):  # No more, since it is this limit that keeps the C stack from overflowing.
        return ast.parse(text)


def read_units(path: Path) -> list[Unit]:
    """A module as one unit, or a notebook as one for each cell. Raises ValueError or SyntaxError if unreadable."""
    content = path.read_bytes()
    if path.suffix.lower() == ".ipynb":
        return [cell_unit(path, cell.number, cell.text) for cell in read_cells(content) if cell.kind == "code"]
    # A coding line is honoured. `importlib.util.decode_source` would refuse the file for a stray byte in a comment.
    head = io.BytesIO(content[:500].decode("ascii", "replace").encode())
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else tokenize.detect_encoding(head.readline)[0]
    text = io.TextIOWrapper(io.BytesIO(content), encoding, "replace").read()
    text = _COMMENTED_CELL.sub(lambda cell: cell[1] + re.sub(r"(?m)^# ?", "", cell[2]), text)
    return [Unit(str(path), path.name, text)]


def cell_unit(path: Path, number: int, text: str) -> Unit:
    return Unit(f"{path}, cell {number}", f"{path.name}, cell {number}", _without_margin(text), number)


def cell_units(path: Path, cells: list[str]) -> list[Unit]:
    return [cell_unit(path, number, text) for number, text in enumerate(cells, start=1)]


def as_python(text: str) -> str:
    """A cell with its magics replaced, line for line. It is empty if the cell is in another language."""
    if _is_other_language(unit := Unit("", "", _without_margin(text))):
        return ""
    _parse_lines(lines := unit.text.split("\n"), 0, len(lines), set())
    return "\n".join(lines)


def _is_other_language(unit: Unit) -> bool:
    magic = _CELL_MAGIC.match(unit.text)
    return bool(magic and magic[1] not in _RUNS_PYTHON and not unit.writes and not unit.filename.endswith(".py"))


def _without_margin(text: str) -> str:
    """Remove the first line's indentation from every line, as Jupyter does before it runs a cell."""
    first = _FIRST_MARGIN.search(text)
    return re.sub(f"(?m)^{first[1]}", "", text) if first and first[1] else text


def parse(unit: Unit, skipped: list[str]) -> list[ast.stmt | Broken]:
    """The unit's statements. The places of shell and magic lines are added to `skipped`."""
    if _is_other_language(unit):
        skipped.append(unit.label)
        return []
    # The notebook's progress bar fails without a browser to draw it.
    lines = unit.text.replace("tqdm.notebook", "tqdm.auto").split("\n")
    magics: set[int] = set()
    whole = _parse_lines(lines, 0, len(lines), magics)
    statements: list[ast.stmt | Broken] = [*_parse_pieces(lines, magics)] if isinstance(whole, Broken) else [*whole]
    skipped.extend(unit.place(line) for line in sorted(magics))
    return [inner for node in statements for inner in _unwrapped(node)] if "_magic(" in unit.text else statements


def _unwrapped(node: ast.stmt | Broken) -> list[ast.stmt | Broken]:
    """The statements inside a `%%time` cell, which Jupyter's export to a script turns into a call with a string."""
    match node:
        case ast.Expr(
            ast.Call(
                ast.Attribute(attr="run_cell_magic" | "run_line_magic"),
                [ast.Constant("time" | "capture"), *_, ast.Constant(str(code))],
            )
        ):
            inner = parse(Unit("", "", code), [])
            for part in (
                part for statement in inner if isinstance(statement, ast.stmt) for part in ast.walk(statement)
            ):
                ast.copy_location(part, node)
            return [replace(one, lineno=node.lineno) if isinstance(one, Broken) else one for one in inner]
    return [node]


def _parse_pieces(lines: list[str], magics: set[int]) -> Iterator[ast.stmt | Broken]:
    starts, decorated = [0], False
    for number, line in enumerate(lines):
        if _STARTS_STATEMENT.match(line):
            if number and not decorated:
                starts.append(number)
            decorated = line.startswith("@")
    starts.append(len(lines))
    piece = 0
    while piece < len(starts) - 1:
        first = _parse_lines(lines, starts[piece], starts[piece + 1], magics)
        parsed, end = first, piece + 1
        # A string or bracket may run on through lines that only look like new statements.
        while isinstance(parsed, Broken) and _UNFINISHED.search(parsed.reason):
            if end + 1 >= min(len(starts), piece + _MAX_JOINS):
                break
            end += 1
            parsed = _parse_lines(lines, starts[piece], starts[end], magics)
        if isinstance(parsed, Broken):
            parsed, end = first, piece + 1
        yield from [parsed] if isinstance(parsed, Broken) else parsed
        piece = end


def _parse_lines(lines: list[str], start: int, stop: int, magics: set[int]) -> list[ast.stmt] | Broken:
    """Parse the lines, dropping magics. Only lines that Python rejects are dropped, so a continued `% 100` stays."""
    max_magics = len(magics) + _MAX_MAGICS
    while True:
        text = "\n".join(lines[start:stop])
        try:
            tree = parse_text(text)
            return (ast.increment_lineno(tree, start) if start else tree).body
        except SyntaxError as error:
            line, reason = min(start + (error.lineno or 1), stop), f"{type(error).__name__}: {error.msg}"
        except (RecursionError, MemoryError):  # The parser reports an overflow of its own stack as a MemoryError.
            line, reason = start + 1, "The code is nested too deeply for Python to read"
        except ValueError as error:
            line, reason = start + 1, f"{type(error).__name__}: {error}"
        if line in magics or len(magics) > max_magics or not _drop_magic(lines, line - 1):
            return Broken(line, reason, frozenset(map("".join, DEFINITION.findall(text))))
        magics.add(line)


def _drop_magic(lines: list[str], index: int) -> bool:
    if timed := _TIMED_CODE.fullmatch(lines[index]):
        lines[index] = timed[1] + timed[2]
        return True
    if run := _RUN_FILE.fullmatch(lines[index]):
        lines[index] = f"{run[1]}from {run[2]} import *"
        return True
    if not (magic := _SHELL_OR_MAGIC.match(lines[index])):
        return False
    replacement = magic[1] + "pass"
    while lines[index].endswith("\\") and index + 1 < len(lines):
        lines[index], replacement, index = replacement, "", index + 1
    lines[index] = replacement
    return True
