"""Tell from its content whether a file is a module or a notebook, or else why its code cannot be read."""

import codecs
import re
from contextlib import suppress

import msgspec

from grader.intake.files import Refusal
from grader.runtime.loader.source import code_cells, code_texts

_SMALL_NOTEBOOK_BYTES = 100_000
_MAX_CELLS = 50_000
_NOTEBOOK_START = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|metadata|nbformat\w*)"\s*:')
_PYTHON_START = re.compile(rb"^(?:import \w|from [\w.]+ import |class \w|def \w)", re.MULTILINE)
# Any trace of a statement. It is searched for, and not parsed, so that code with a syntax error is still code.
_TRACE_OF_CODE = re.compile(
    r"""^[ \t]*+(?:\"\"\"|'''|(?:import|from|def|class|return|raise|pass|assert)\b|(?:if|for|while|with|try)\b.*:"""
    r"|\w[\w.,:\[\] ]*+=)|\w\(",
    re.MULTILINE,
)
_NOT_A_COMMENT = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)
_CONFLICT_MARKER = re.compile(rb"^(?:(<{7}|>{7}|\|{7})(?: .*)?|(={7}))\r?$\n?", re.MULTILINE)
_OTHER_FORMATS = {
    rb"%PDF": "a PDF file",
    rb"PK\x03\x04": "a zip archive or an Office document",
    rb"\{\\rtf": "a rich-text document",
    rb"(?i)(?:\xef\xbb\xbf)?\s*<(?:!doctype|html|\?xml)": "a web page",
    rb"version https://git-lfs": "a Git LFS pointer to a file that is stored elsewhere",
}


def read_code(name: str, suffix: str, content: bytes) -> tuple[str, bytes]:
    """The suffix that the content calls for, and what to grade. Raises `Refusal` with the cause if there is nothing."""
    again = "Hand in the module or the notebook itself."
    if kind := next((kind for start, kind in _OTHER_FORMATS.items() if re.match(start, content[:1000])), None):
        raise Refusal(f"{name} is {kind}, and not code. {again}")
    if _NOTEBOOK_START.match(content) or content.startswith((codecs.BOM_UTF16_LE + b"{", codecs.BOM_UTF16_BE + b"\0{")):
        suffix = ".ipynb"
    elif content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Refusal(f"{name} is saved as UTF-16, which Python cannot run. Save it as UTF-8.")
    elif content[:1000].count(b"\0") > 10:
        raise Refusal(f"{name} is not a text file. {again}")
    elif _PYTHON_START.search(content):
        suffix = ".py"
    sides = [without_outputs(side) if suffix == ".ipynb" else side for side in _sides_of_merge(content)]
    try:
        texts = [code_texts(side, is_notebook=suffix == ".ipynb") for side in sides]
    except ValueError as error:
        if len(sides) == 1:
            raise Refusal(f"{name} cannot be read: {error}.") from None
        texts = []
    # Tools that merge notebooks put the markers inside a cell.
    if not texts or texts[0] != texts[-1] or any(len(_sides_of_merge(text.encode())) > 1 for text in texts[0]):
        raise Refusal(f"{name} has a git merge conflict in its code, marked by <<<<<<<. Resolve it, and save the file.")
    if not "".join(code_cells(sides[0], ("code", "markdown", "raw")) if suffix == ".ipynb" else texts[0]).strip():
        raise Refusal(f"{name} is empty. Save it again, and check that your work is in it.")
    if suffix == ".py" and _NOT_A_COMMENT.search(text := texts[0][0]) and not _TRACE_OF_CODE.search(text):
        start = " ".join(text.strip()[:60].split())
        raise Refusal(f"{name} holds no Python code, and may be a failed download: it starts with {start!r}. {again}")
    return suffix, sides[0]


def _sides_of_merge(content: bytes) -> list[bytes]:
    """Both versions of a file that has git's conflict markers. Any other file is returned alone."""
    if b"<<<<<<<" not in content:
        return [content]
    ours, theirs, position, marker, conflicts = [], [], 0, b">", 0
    for found in _CONFLICT_MARKER.finditer(content):
        if marker == b">" and not found[0].startswith(b"<"):
            continue  # Outside a conflict, a row of = is somebody's underlining.
        text, position = content[position : found.start()], found.end()
        ours += [text] if marker in b"><" else []
        theirs += [text] if marker in b">=" else []
        marker = found[0][:1]
        conflicts += marker == b">"
    return [b"".join([*side, content[position:]]) for side in (ours, theirs)] if conflicts else [content]


class _Cell(msgspec.Struct, gc=False):
    cell_type: str
    source: msgspec.Raw = msgspec.Raw(b'""')


class _Notebook(msgspec.Struct):
    cells: list[_Cell]


def without_outputs(content: bytes) -> bytes:
    """A large notebook with only its cells' text. Anything else is returned unchanged."""
    # Each cell opens a brace, so counting them bounds the memory that decoding takes.
    if len(content) > _SMALL_NOTEBOOK_BYTES and content.count(b"{") < 1_000_000:
        with suppress(ValueError, RecursionError, msgspec.MsgspecError):
            notebook = msgspec.json.decode(content.removeprefix(codecs.BOM_UTF8), type=_Notebook)
            if len(notebook.cells) > _MAX_CELLS:
                return content
            emptied: dict[str, object] = {"outputs": [], "execution_count": None}
            cells = [
                {"cell_type": cell.cell_type, "source": cell.source, "metadata": {}}
                | (emptied if cell.cell_type == "code" else {})
                for cell in notebook.cells
            ]
            return msgspec.json.encode({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4})
    return content
