"""Reduce Python source to the shapes of its statements, which renaming leaves alone. It is never run or compiled."""

import builtins
import keyword
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from grader.intake.entry import code_suffix
from grader.intake.submission import Work
from grader.runtime.loader.source import code_texts

Fingerprint = tuple[str, ...]

# Far more than anyone writes by hand for one assignment.
MAX_SOURCE_CHARACTERS = 500_000

# `tokenize` stops at the first syntax error or notebook magic, and is several times slower.
_TOKEN = re.compile(
    r"""[ \t]*+( [rRbBuUfF]{0,2} (?: (?P<long>\"\"\"|''') (?:\\.|(?!(?P=long)).)*+ (?P=long)?
                                   | (?P<short>["']) (?:\\.|(?!(?P=short))[^\n])*+ (?P=short)? )
              | \.?\d (?:[eE][+-]|[\w.])*+ | \.?\w++ | \#[^\n]*+ | \\\n | [-+*/<>=!]=? | [^ \t] )?""",
    re.VERBOSE | re.DOTALL,
)
_OWN_ATTRIBUTE = re.compile(r"\b(?:self\.|def +)(\w+)")
_IMPORT = re.compile(r"^[ \t]*+(?:from|import) .*", re.MULTILINE)
_FIXED_WORDS = frozenset(keyword.kwlist) | {name for name in vars(builtins) if not name.startswith("_")}
# Statements that start with these are dictated by the assignment or are docstrings, so they show no copying.
_IGNORED_STARTS = frozenset({"import", "from", "def", "class", "@", "text"})


class StatementShape(NamedTuple):
    first_line: int
    last_line: int
    shape: Fingerprint


def statements(source: str) -> list[StatementShape]:
    """The statements, with the author's own names, numbers and strings blanked. Libraries' names are kept."""
    own = {f".{name}" for name in _OWN_ATTRIBUTE.findall(source)}
    found = []
    shape: list[str] = []
    line = first_line = 1
    depth = 0
    for token, long_quote, short_quote in _TOKEN.findall(source + "\n"):
        start = token[:1]
        if token in ("\n", ";"):
            if depth <= 0:
                if shape and shape[0] not in _IGNORED_STARTS:
                    found.append(StatementShape(first_line, line, tuple(shape)))
                shape, depth, first_line = [], 0, line + (token == "\n")
            line += token == "\n"
        elif long_quote or short_quote:
            shape.append("text")
            line += token.count("\n")
        elif token in ("def", "class"):
            # Start afresh here, even after a bracket that was never closed.
            shape, depth = [token], 0
        elif start.isalpha() or start == "_":
            shape.append(token if token in _FIXED_WORDS else "name")
        elif token[:2].lstrip(".")[:1].isdigit():
            shape.append("number")
        elif token in ("(", "[", "{", ")", "]", "}"):
            depth += 1 if token in "([{" else -1
            # Formatters add round brackets and commas.
            if token not in "()":
                shape.append(token)
        elif start == "\\":
            line += token.count("\n")
        elif start.strip() not in ("", "#", ",") and token not in own:
            shape.append(token)
    return found


def shapes(source: str) -> set[Fingerprint]:
    """The set of the statements' shapes, which stays the same when they are reordered."""
    return {one.shape for one in statements(source)}


def file_source(name: str, content: bytes) -> str:
    try:
        return "\n\n".join(code_texts(content, is_notebook=name.lower().endswith(".ipynb")))[:MAX_SOURCE_CHARACTERS]
    except ValueError:
        return ""


def work_source(work: Work) -> str:
    """The graded file, followed by the student's modules that it imports, directly or not."""
    if not code_suffix(work.entry):
        return ""
    sources = [file_source(work.entry, work.files[work.entry])]
    others = {name: PurePosixPath(name) for name in work.files if name.endswith(".py") and name != work.entry}
    for source in sources:
        words = set(re.findall(r"\w+", " ".join(_IMPORT.findall(source))))
        for name, path in list(others.items()):
            if (path.parent.name if path.stem == "__init__" else path.stem) in words:
                sources.append(f"# {others.pop(name)}\n{file_source(name, work.files[name])}")
    return "\n\n".join(sources)[:MAX_SOURCE_CHARACTERS]
