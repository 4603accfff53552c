"""List folders and archives in the same way, without following a link."""

import bz2
import gzip
import io
import lzma
import os
import stat
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any

from grader.course.config import HOLDOUT_FILE, QUERY_FILE, TRAINING_FILE

MB = 1_000_000
MAX_FILES = 5_000
MAX_ARCHIVE_ENTRIES = 100_000
MAX_FOLDER_DEPTH = 20
_MAX_NAME_BYTES = 255

_CLUTTER = {"__macosx", "__pycache__", "node_modules", "site-packages", "thumbs.db", "desktop.ini"}
# The parts of a release that the grader has its own copy of.
_SUPPLIED = ("/selfcheck", f"/{TRAINING_FILE}", f"/{HOLDOUT_FILE}", f"/{QUERY_FILE}")
_TAR_OPENERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".tar": nullcontext,
    ".tar.gz": gzip.open,
    ".tgz": gzip.open,
    ".tar.bz2": bz2.open,
    ".tar.xz": lzma.open,
}
_DAMAGE = (
    *(OSError, EOFError, ValueError, OverflowError, RuntimeError),
    *(zipfile.BadZipFile, zlib.error, tarfile.TarError, lzma.LZMAError),
)


class Refusal(Exception):
    """One piece of work cannot be read. The message is written for the student."""


class FaultyPredictions(Refusal):
    """A table has the columns of a prediction file, and a fault in its rows."""


class NoCode(Refusal):
    """Neither a module nor a notebook was handed in."""


@dataclass(frozen=True, slots=True)
class Node:
    """A file, which has `read`; a folder, which has `children`; or a link or device, which has neither."""

    name: str
    size: int = 0
    read: Callable[[], bytes] | None = None
    children: Callable[[], list["Node"]] | None = None

    def named(self, name: str) -> "Node":
        return replace(self, name=name)

    def inside(self) -> list["Node"]:
        """A folder's entries. For anything else, a list of the node alone."""
        return self.children() if self.children else [self]

    def content(self, limit: int) -> bytes:
        if self.read is None:
            raise Refusal(f"{self.name} is a link or a folder, not a plain file. Hand in the file itself.")
        if self.size > limit:
            raise Refusal(f"{self.name} is over the limit of {limit // MB} MB. Take out what the code does not need.")
        return self.read()


# The path of each member of an archive, and a function that makes its node from the path's last part.
_Members = list[tuple[str, Callable[[str], Node]]]


def is_clutter(name: str) -> bool:
    """Whether an editor, a package manager or an operating system made this."""
    return (name.startswith(".") and name != "..") or name.lower() in _CLUTTER


def archive_suffix(name: str) -> str:
    """The ending, in lower case, that makes this the name of an archive; else ""."""
    return next((suffix for suffix in (".zip", *_TAR_OPENERS) if name.lower().endswith(suffix)), "")


def is_archive(node: Node) -> bool:
    return bool(archive_suffix(node.name))


def folder(entries: list[Node], name: str = "") -> Node:
    return Node(name, children=lambda: entries)


def merged(nodes: list[Node]) -> Node:
    """One folder of the files among `nodes`, and of the entries of the folders. These are listed when asked for."""
    return Node("", children=lambda: [inner for node in nodes for inner in node.inside()])


def peek(node: Node) -> list[Node]:
    """A folder's entries apart from clutter. The list is empty for a file, or for a folder that cannot be read."""
    with suppress(Refusal):
        return [inner for inner in node.children() if not is_clutter(inner.name)] if node.children else []
    return []


def in_memory(name: str, content: bytes) -> Node:
    return Node(name, len(content), lambda: content)


def on_disk(path: Path) -> Node:
    """The path itself may be a link, since the instructor chose it. No link below it is followed."""
    return _disk_node(os.path.basename(os.path.abspath(path)), str(path.resolve()))


def _disk_node(name: str, path: str) -> Node:
    # Bytes that are not UTF-8 are written as escapes, so that such names can be stored and stay distinct.
    name = os.fsencode(name).decode("utf-8", "backslashreplace")
    status = os.lstat(path)

    def children() -> list[Node]:
        with _reading(name):
            return [_disk_node(child, os.path.join(path, child)) for child in sorted(os.listdir(path))]

    def read() -> bytes:
        with _reading(name), open(path, "rb") as file:
            return file.read(status.st_size)

    if stat.S_ISDIR(status.st_mode):
        return Node(name, children=children)
    return Node(name, status.st_size, read) if stat.S_ISREG(status.st_mode) else Node(name)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error)[:200] or "it ends too early"
        raise Refusal(f"{name} cannot be read: {cause}. Hand in a fresh copy.") from None


def open_zip(name: str, file: IO[bytes], *, from_student: bool = False) -> Node:
    """The archive as a folder. Members are read from `file` when asked for."""
    with _reading(name):
        archive = zipfile.ZipFile(file)

    def member(info: zipfile.ZipInfo, name: str) -> Node:
        is_link = stat.S_ISLNK(info.external_attr >> 16)
        return Node(name) if is_link else Node(name, info.file_size, partial(_zip_content, archive, name, info))

    members: _Members = [(_member_path(info, from_student), partial(member, info)) for info in archive.infolist()]
    return Node(name, children=partial(_archive_children, members))


def open_tar(name: str, file: IO[bytes], scratch: IO[bytes], limit: int) -> Node:
    """The archive as a folder. It is decompressed into `scratch`, since a compressed tar can be read only in order."""
    members: _Members = []

    def member(info: tarfile.TarInfo, name: str) -> Node:
        def read() -> bytes:
            with _reading(name):
                return (archive.extractfile(info) or io.BytesIO()).read()

        return Node(name, info.size, read) if info.isfile() else Node(name)

    with _reading(name), _TAR_OPENERS[archive_suffix(name)](file) as stream:
        while block := stream.read(MB):
            if scratch.tell() + len(block) > limit:
                raise Refusal(f"{name} unpacks to over the limit of {limit // MB:,} MB. Hand in your own code alone.")
            scratch.write(block)
        scratch.seek(0)
        for info in (archive := tarfile.TarFile(fileobj=scratch, encoding="utf-8", errors="backslashreplace")):
            if len(members) == MAX_ARCHIVE_ENTRIES:
                raise Refusal(f"{name} has over {MAX_ARCHIVE_ENTRIES:,} entries. Hand in your own code alone.")
            members.append((_tidy_path(info.name + "/" * info.isdir()), partial(member, info)))
    return Node(name, children=partial(_archive_children, members))


def _member_path(info: zipfile.ZipInfo, from_student: bool) -> str:
    path = info.filename
    if not info.flag_bits & 0x800:
        with suppress(UnicodeError):  # macOS and Linux write UTF-8 names without setting this flag.
            path = path.encode("cp437").decode("utf-8")
    # Some Windows tools separate folders by a backslash. In a download it may be part of an id: CAMPUS\oq7.
    if from_student or (info.create_system == 0 and "/" not in path and "_attempt_" not in path):
        path = path.replace("\\", "/")
    return _tidy_path(path)


def _tidy_path(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    escapes = [".."] if path.startswith("/") and parts else []
    return "/".join(escapes + parts) + ("/" if path.endswith("/") else "")


def _archive_children(members: _Members) -> list[Node]:
    nodes = []
    folders = defaultdict(list)
    for path, member in members:
        name, slash, rest = path.partition("/")
        if name and slash:
            folders[name].append((rest, member))
        elif name:
            nodes.append(member(name))
    nodes += [Node(name, children=partial(_archive_children, below)) for name, below in folders.items()]
    return sorted(nodes, key=lambda node: node.name)


def _zip_content(archive: zipfile.ZipFile, name: str, info: zipfile.ZipInfo) -> bytes:
    if info.flag_bits & 1:
        raise Refusal(f"{name} is protected by a password. Hand in a zip without one.")
    # For the other methods, `zipfile` sets no bound on what one read expands to.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Refusal(f"{name} is compressed by an unusual method. Hand in an ordinary zip, or the file itself.")
    with _reading(name), archive.open(info) as member:
        return member.read(info.file_size + 1)


def walk(nodes: list[Node], prefix: str = "", *, strict: bool = True) -> list[Node]:
    """Every file below `nodes`, named by its path, apart from clutter and what the grader supplies itself.

    Without `strict`, whatever would be refused is passed over.
    """
    files = []
    seen = 0
    pending = [(prefix, nodes)]
    while pending:
        above, entries = pending.pop()
        if above != prefix and any(node.name in ("pyvenv.cfg", "conda-meta") for node in entries):
            continue
        for node in entries:
            path = above + node.name
            if is_clutter(node.name) or f"/{path}".endswith(_SUPPLIED):
                continue
            seen += 1
            with nullcontext() if strict else suppress(Refusal):
                _check(node, path, seen)
                if node.children:
                    pending.append((path + "/", node.children()))
                else:
                    files.append(node.named(path))
    return sorted(files, key=lambda node: node.name)


def _check(node: Node, path: str, seen: int) -> None:
    if node.name == "..":
        raise Refusal("The archive has a path that leads outside it (`../` or `/`). Zip the folder itself.")
    if len(node.name.encode()) > _MAX_NAME_BYTES or len(path.encode()) > 4 * _MAX_NAME_BYTES:
        raise Refusal(f"The name {path[:60]}... is too long. Shorten it.")
    if not (node.read or node.children):
        raise Refusal(f"{path} is a symbolic link or a device, which is never followed. Hand in the file itself.")
    if seen > MAX_FILES:
        raise Refusal(f"There are over {MAX_FILES:,} files and folders. Hand in your own code alone.")
    if path.count("/") > MAX_FOLDER_DEPTH:
        raise Refusal(f"Folders are nested over {MAX_FOLDER_DEPTH} deep. Hand in your own code alone.")
