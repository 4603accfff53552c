"""Turn a piece of work into text that staff can read beside its feedback."""

from contextlib import suppress
from dataclasses import dataclass

from grader.intake.submission import Work
from grader.runtime.loader.source import code_cells, code_texts

_MAX_CHARACTERS = 200_000
_MAX_LINES = 5_000


@dataclass(frozen=True, slots=True)
class Listing:
    title: str
    lines: list[str]


def listings(work: Work) -> tuple[list[Listing], bool]:
    """The entry first, then the modules beside it; and whether the end was cut off to keep the page small."""
    parts: list[Listing] = []
    characters, lines = _MAX_CHARACTERS, _MAX_LINES
    for name in sorted(work.files, key=lambda name: (name != work.entry, name)):
        for title, text in _texts(name, work.files[name]) if name.endswith((".py", ".ipynb")) else ():
            # Not `splitlines`, which also splits at form feeds and would not match the feedback's line numbers.
            shown = text[:characters].removesuffix("\n").split("\n")
            parts.append(Listing(title, shown[:lines]))
            characters, lines = characters - len(text), lines - len(shown)
            if characters < 0 or lines < 0:
                return parts, True
    return parts, False


def _texts(name: str, content: bytes) -> list[tuple[str, str]]:
    if name.endswith(".ipynb"):
        with suppress(ValueError):
            return [(f"{name}, code cell {number}", cell) for number, cell in enumerate(code_cells(content), 1)]
    return [(name, code_texts(content, is_notebook=False)[0])]
