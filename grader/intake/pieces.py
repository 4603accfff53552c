"""Take cells and files apart into the pieces that staff read: prose, code, printed text, tables and pictures.

Everything here comes from a student, and stays untrusted. `reports.rendering` makes it safe to show.
"""

import base64
import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, Literal
from urllib.parse import quote

import msgspec
import nh3
from msgspec.structs import replace

from grader.intake.files import MB, Node, Refusal
from grader.runtime.loader.source import Cell, code_texts, read_cells

MAX_PIECE_CHARACTERS = 50_000
MAX_CHARACTERS = 200_000
MAX_PICTURE_BYTES = 15 * MB
MAX_PIECES = 1_000
PICTURE_PREFIX = "picture-"

_PICTURE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
}
# Where Markdown or HTML may name a picture: in an address of its own, or after `](`, `](<` or `src="`.
_PICTURE_SOURCE = re.compile(
    r"""data:image/[\w+]+;base64,[\w+/=]++"""
    r"""|(?:(?<=\]\()|(?<=\]\(<)|(?<=src=["']))[^]["<>\n]{1,300}?\.(?i:png|jpe?g|gif|webp|svg)\b"""
    r"""|attachment:[^\s"'<>()]{1,300}+"""
)
_TERMINAL_COLOUR = re.compile(r"\x1b\[[\d;]*+m")
_MEMORY_ADDRESS = re.compile(r" at 0x[\da-fA-F]{6,}")

Kind = Literal["markdown", "code", "printed", "html", "picture", "file", "remark"]


class Piece(msgspec.Struct, frozen=True):
    """The text of a picture is a `data:` address, and that of a file is its SHA-256 and suffix. A remark is ours."""

    kind: Kind
    text: str
    # The pictures that Markdown or HTML shows, as `data:` addresses. The text names them picture-0, picture-1...
    pictures: tuple[str, ...] = ()


class NotebookPieces:
    """Raises ValueError for a file that is no notebook. `files` are those that its Markdown may show."""

    def __init__(self, content: bytes, files: list[Node]) -> None:
        self.cells, self._files = read_cells(content), files
        self._documents = json.loads(content)["cells"]

    def of(self, cell: Cell) -> list[Piece]:
        document = self._documents[cell.number - 1]
        if cell.kind == "code":
            outputs = document.get("outputs")
            shown = (_output_pieces(output) for output in (outputs if isinstance(outputs, list) else ()))
            return [code_piece(cell.text), *(piece for pieces in shown for piece in pieces)]
        if cell.kind != "markdown":
            return [Piece("printed", _tidy(cell.text))]
        attached = {
            f"attachment:{spelling}": _picture(data)
            for name, data in _table(document.get("attachments")).items()
            for spelling in (name, quote(name, errors="replace"))
        }
        return [
            _with_pictures("markdown", cell.text, lambda name: attached.get(name) or _picture_file(name, self._files))
        ]

    def whole(self) -> list[Piece]:
        return [piece for cell in self.cells if cell.text.strip() for piece in self.of(cell)]


def code_piece(text: str) -> Piece:
    return Piece("code", _tidy(text))


def file_pieces(file: Node, files: list[Node]) -> list[Piece]:
    """A file that cannot be shown, such as a PDF or a text that is not UTF-8, is offered for download."""
    suffix = PurePosixPath(file.name).suffix.lower()
    try:
        content = file.content(100 * MB)
    except Refusal:
        return [Piece("remark", "A file could not be read.")]
    if suffix in _PICTURE_TYPES:
        return [Piece("picture", _data_address(_PICTURE_TYPES[suffix], content))]
    if suffix == ".ipynb":
        with suppress(ValueError):
            return NotebookPieces(content, files).whole()
    if suffix == ".py":
        return [code_piece(*code_texts(content, is_notebook=False))]
    if suffix in (".md", ".txt"):
        with suppress(UnicodeDecodeError):
            text = content.decode("utf-8-sig")
            if suffix == ".md":
                return [_with_pictures("markdown", text, lambda name: _picture_file(name, files))]
            return [Piece("printed", _tidy(text))]
    return [Piece("file", file_key(file.name, content))]


def file_key(name: str, content: bytes) -> str:
    """It stands for a file without its name, which may be the student's."""
    return hashlib.sha256(content).hexdigest() + PurePosixPath(name).suffix.lower()[:10]


def within_limits(pieces: list[Piece]) -> list[Piece]:
    """What one page can show at once."""
    kept, characters, picture_bytes = list[Piece](), MAX_CHARACTERS, MAX_PICTURE_BYTES
    too_long = Piece("remark", "The rest is too long to show here. Download the files to read it.")
    for piece in pieces:
        is_picture = piece.kind == "picture"
        text = piece.text if is_picture else piece.text[:MAX_PIECE_CHARACTERS]
        characters -= 0 if is_picture else len(text)
        picture_bytes -= len(text) if is_picture else sum(map(len, piece.pictures))
        if characters < 0 or picture_bytes < 0 or len(kept) >= MAX_PIECES:
            return [*kept, too_long]
        kept += [piece] if text == piece.text else [replace(piece, text=text), too_long]
    return kept


def _output_pieces(output: Any) -> Iterator[Piece]:
    """What differs from one run to the next is left out, so that running a notebook again changes no answer."""
    output = _table(output)
    data = _table(output.get("data"))
    html = _joined(data.get("text/html"))
    # A model's diagram means nothing without its styles, and an interactive plot nothing without its script.
    is_diagram = "sk-top-container" in html
    needs_script = "<script" in html and "<table" not in html and not is_diagram
    markup = _with_pictures("html", "" if is_diagram or needs_script else html, lambda _: "")
    if output.get("output_type") == "error":
        yield _printed(f"{_joined(output.get('ename'))}: {_joined(output.get('evalue'))}")
    elif output.get("output_type") == "stream":
        yield from [_printed(output.get("text"))] * (output.get("name") != "stderr")
    elif picture := _picture(data):
        yield Piece("picture", picture)
    elif 0 < len(markup.text) <= MAX_PIECE_CHARACTERS:
        yield replace(markup, text=nh3.clean(markup.text))
    elif prose := _joined(data.get("text/markdown") or data.get("text/latex")):
        yield _with_pictures("markdown", prose, lambda _: "")
    elif "text/plain" in data and not needs_script:
        yield _printed(data["text/plain"])
    elif data:
        yield Piece("remark", "An interactive output cannot be shown here. Download the notebook to see it.")


def _with_pictures(kind: Kind, text: str, find: Callable[[str], str]) -> Piece:
    numbers: dict[str, int | None] = {}
    pictures: list[str] = []

    def numbered(found: re.Match[str]) -> str:
        if found[0] not in numbers and len(numbers) < MAX_PIECES and sum(map(len, pictures)) <= MAX_PICTURE_BYTES:
            picture = found[0] if found[0].startswith("data:image/") else find(found[0])
            numbers[found[0]] = len(pictures) if picture else None
            pictures.extend([picture] * bool(picture))
        return found[0] if numbers.get(found[0]) is None else f"{PICTURE_PREFIX}{numbers[found[0]]}"

    return Piece(kind, _tidy(_PICTURE_SOURCE.sub(numbered, text)), tuple(pictures))


def _picture(data: Any) -> str:
    for kind in _PICTURE_TYPES.values():
        if text := _joined(_table(data).get(kind)):
            is_markup = text.lstrip().startswith("<")
            return _data_address(kind, text.encode()) if is_markup else f"data:{kind};base64,{''.join(text.split())}"
    return ""


def _picture_file(address: str, files: list[Node]) -> str:
    path = PurePosixPath(address.replace("%20", " "))
    if path.suffix.lower() in _PICTURE_TYPES:
        for file in (file for file in files if f"/{file.name}".endswith(f"/{path}")):
            with suppress(Refusal):
                return _data_address(_PICTURE_TYPES[path.suffix.lower()], file.content(MAX_PICTURE_BYTES))
    return ""


def _data_address(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _printed(text: Any) -> Piece:
    return Piece("printed", _tidy(_MEMORY_ADDRESS.sub("", _TERMINAL_COLOUR.sub("", _joined(text)))))


def _tidy(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.split("\n")).strip("\n")


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _joined(value: Any) -> str:
    """A notebook holds a text whole, or as a list of lines."""
    lines = value if isinstance(value, list) else [value]
    return "".join(line for line in lines if isinstance(line, str)).encode(errors="replace").decode()
