"""Split a module or notebook into top-level statements, so that a broken one costs only itself."""

import ast
import io
import re
import textwrap
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .notebook import code_cells

_OTHER_LANGUAGE = re.compile(r"\s*%%(bash|sh|shell|script|html|javascript|js|latex|markdown|sql|svg|R)\b")
_TIMED_CODE = re.compile(r"(\s*)%time\s+(.*)")
_SHELL_OR_MAGIC = re.compile(r"(\s*)([%!?]|[\w, ]+=\s*[%!]|[\w.]+\?+\s*$|(pip|conda|cd|ls) [^=(]*$)")
_STARTS_STATEMENT = re.compile(r"(?!(else|elif|except|finally)\b)[^\s#)\]}]")
_DEFINES = re.compile(r"^(?:(?:async\s+)?def\s+(\w+)|class\s+(\w+)|(\w+)\s*=(?!=))", re.MULTILINE)
_UNFINISHED = re.compile(r"never closed|unterminated triple|EOF")
_MOST_MAGICS = 200
_MOST_JOINS = 100


@dataclass(frozen=True)
class Unit:
    """A module's text, or one cell's."""

    filename: str
    label: str
    text: str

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


def read_units(path: Path) -> list[Unit]:
    """Raises ValueError or SyntaxError for a file that is not readable at all."""
    content = path.read_bytes()
    if path.suffix.lower() == ".ipynb":
        return [
            Unit(f"{path}, cell {number}", f"{path.name}, code cell {number}", _without_margin(text))
            for number, text in enumerate(code_cells(content), start=1)
        ]
    # Two lines at most decide the encoding; a stray byte in a comment should cost nothing.
    encoding, _ = tokenize.detect_encoding(io.BytesIO(re.sub(rb"(?<=...)[\x80-\xff]", b"?", content[:500])).readline)
    return [Unit(str(path), path.name, io.TextIOWrapper(io.BytesIO(content), encoding, "replace").read())]


def _without_margin(text: str) -> str:
    return textwrap.dedent(text) if text[:1].isspace() else text


def parse(unit: Unit, skipped: list[str]) -> list[ast.stmt | Broken]:
    """The unit's statements. The places of shell and magic lines are added to `skipped`."""
    if _OTHER_LANGUAGE.match(unit.text):
        skipped.append(unit.label)
        return []
    lines = unit.text.split("\n")
    magics: set[int] = set()
    whole = _parse_lines(lines, 0, len(lines), magics)
    statements: list[ast.stmt | Broken] = [*_parse_pieces(lines, magics)] if isinstance(whole, Broken) else [*whole]
    skipped.extend(unit.place(line) for line in sorted(magics))
    return statements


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
            if end + 1 >= min(len(starts), piece + _MOST_JOINS):
                break
            end += 1
            parsed = _parse_lines(lines, starts[piece], starts[end], magics)
        if isinstance(parsed, Broken):
            parsed, end = first, piece + 1
        yield from [parsed] if isinstance(parsed, Broken) else parsed
        piece = end


def _parse_lines(lines: list[str], start: int, stop: int, magics: set[int]) -> list[ast.stmt] | Broken:
    """Only a line that Python rejects is taken for a magic, so a continuation line that starts with % is safe."""
    while True:
        text = "\n".join(lines[start:stop])
        try:
            tree = ast.parse(text)
            return (ast.increment_lineno(tree, start) if start else tree).body
        except SyntaxError as error:
            line, reason = min(start + (error.lineno or 1), stop), f"{type(error).__name__}: {error.msg}"
        except (ValueError, RecursionError, MemoryError) as error:
            line, reason = start + 1, f"{type(error).__name__}: {error}"
        if line in magics or len(magics) > _MOST_MAGICS or not _drop_magic(lines, line - 1):
            return Broken(line, reason, frozenset("".join(groups) for groups in _DEFINES.findall(text)))
        magics.add(line)


def _drop_magic(lines: list[str], index: int) -> bool:
    if timed := _TIMED_CODE.fullmatch(lines[index]):
        lines[index] = timed[1] + timed[2]
        return True
    if not (magic := _SHELL_OR_MAGIC.match(lines[index])):
        return False
    replacement = magic[1] + "pass"
    while lines[index].endswith("\\") and index + 1 < len(lines):
        lines[index], replacement, index = replacement, "", index + 1
    lines[index] = replacement
    return True
