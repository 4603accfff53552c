"""Recognise the layout of a download, zipped or not, and sort it into attempts."""

from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from grader.errors import UsageError, listing
from grader.intake.entry import Wanted
from grader.intake.files import Node, Refusal, folder, is_clutter, is_zip, on_disk, open_zip, peek
from grader.intake.handin import Download, Handin, Identity
from grader.intake.work import defines_subjects
from grader.platforms import PLATFORMS, plain
from grader.platforms.base import DownloadFolder

_MAX_WRAPPERS = 3
_USUAL_CLUTTER = ("._", ".DS_Store", "__MACOSX", "__pycache__", ".ipynb_checkpoints", ".git", "Thumbs.db")


@contextmanager
def open_download(path: Path, wanted: Wanted, known_ids: Container[str]) -> Iterator[Download]:
    """The attempts in a folder, a file or a zip. Their files can be read until the context ends."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give a folder of submissions, one file, or a platform's zip.")
    with ExitStack() as stack:
        try:
            root = on_disk(path)
            if zipped := bool(root.read and is_zip(root)):
                root = open_zip(plain.owner(root), stack.enter_context(path.open("rb")))
            elif root.read and wanted.is_named(root.name):
                root = folder([root], path.resolve().parent.name)
            download = sort_entries(root, wanted, known_ids, zipped=zipped)
        except Refusal as refusal:
            raise UsageError(f"{path}: {refusal}") from None
        if not download.handins:
            found = listing([node.name for node in download.strays]) or "nothing"
            raise UsageError(
                f"{path} holds no submissions, only {found}. "
                "Give a folder with a sub-folder for each student, a module, a notebook, or a platform's zip."
            )
        yield download


def sort_entries(root: Node, wanted: Wanted, known_ids: Container[str], *, zipped: bool) -> Download:
    everything = root.inside()
    entries = [node for node in everything if not is_clutter(node.name) and node.name != ".."]
    download = _from_platform(DownloadFolder(root.name, entries, wanted, known_ids))
    download = download or _from_plain(root, entries, wanted, zipped)
    download.strays += [
        node
        for node in everything
        if node.name == ".." or (is_clutter(node.name) and not node.name.startswith(_USUAL_CLUTTER))
    ]
    return download


def _from_platform(top: DownloadFolder, depth: int = 0) -> Download | None:
    platforms = sorted(PLATFORMS.values(), key=lambda platform: platform.rank)
    if download := next(filter(None, (platform.read_download(top) for platform in platforms)), None):
        return download
    inner = [node for node in top.entries if plain.may_hold_work(node, top.wanted)]
    if len(inner) == 1 and inner[0].children and depth < _MAX_WRAPPERS:
        wrapped = _from_platform(replace(top, name=inner[0].name, entries=peek(inner[0])), depth + 1)
        if wrapped and wrapped.required_wrapper in ("", inner[0].name):
            wrapped.strays += [node for node in top.entries if node is not inner[0]]
            return wrapped
    return next(filter(None, (platform.guess_download(top) for platform in platforms)), None)


def _from_plain(root: Node, entries: list[Node], wanted: Wanted, zipped: bool) -> Download:
    """Decide whether a folder holds a class, a class inside a wrapping folder, or the work of a single student."""
    inner = [node for node in entries if plain.may_hold_work(node, wanted)]
    if len(inner) == 1 and inner[0].children:
        below = peek(inner[0])
        # On disk a lone sub-folder is a student, even one who kept two versions.
        if _is_class(below, wanted, 2 if zipped else 3):
            download = plain.read(below, wanted)
            download.strays += [node for node in entries if node is not inner[0]]
            return download
        alone = zipped and inner[0].name == wanted.stem
    elif zipped or any(node.read and wanted.is_exactly(node.name) for node in inner):
        in_folders = [node for node in inner if node.children]
        alone = any(node.read for node in inner) and not _holders(in_folders, wanted, 1)
        alone = alone and len(_holders([node for node in inner if not wanted.is_named(node.name)], wanted, 2)) < 2
    else:
        alone = len(inner) == 1 and wanted.is_named(inner[0].name)
    if alone:
        author = Identity(student=root.name or wanted.stem)
        return Download("folder", [Handin(authors=(author,), source=root, origin=root.name)])
    return plain.read(entries, wanted)


def _is_class(entries: list[Node], wanted: Wanted, fewest: int) -> bool:
    has_own_entry = any(node.read and wanted.is_named(node.name) for node in entries)
    return not has_own_entry and len(_holders(entries, wanted, fewest)) == fewest


def _holders(entries: list[Node], wanted: Wanted, enough: int) -> list[Node]:
    return list(islice((node for node in entries if defines_subjects(node, wanted)), enough))
