"""Recognise the layout of a download, zipped or not, and sort it into attempts."""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO

from grader.errors import UsageError, listing
from grader.intake.entry import Wanted, bare_code, code_stem, table_stem
from grader.intake.files import (
    MB,
    Node,
    Refusal,
    archive_suffix,
    folder,
    is_archive,
    is_clutter,
    merged,
    on_disk,
    open_tar,
    open_zip,
    peek,
)
from grader.intake.work import defines_subjects, read_work
from grader.platforms import PLATFORMS
from grader.platforms.base import Download, DownloadFolder, Handin, Identity

_MAX_WRAPPERS = 3
_MAX_TAR_BYTES = 10_000 * MB
_USUAL_CLUTTER = ("._", ".DS_Store", "__MACOSX", "__pycache__", ".ipynb_checkpoints", ".git", "Thumbs.db")


@contextmanager
def open_download(
    path: Path, wanted: Wanted, known_ids: Container[str], on_roster: Callable[[str], bool]
) -> Iterator[Download]:
    """The attempts in a folder, a file or a zip. Their files can be read until the context ends."""
    if not path.exists():
        raise UsageError(f"{path} does not exist. Give a folder of submissions, one file, or a platform's zip.")
    with ExitStack() as stack:
        try:
            root = on_disk(path)
            if zipped := bool(root.read and is_archive(root)):
                root = _open_archive(root.name, stack.enter_context(path.open("rb")), stack).named(_owner(root))
            elif root.read and wanted.is_named(root.name):
                root = folder([root], path.resolve().parent.name)
            download = sort_entries(root, wanted, known_ids, zipped=zipped, on_roster=on_roster)
        except Refusal as refusal:
            raise UsageError(f"{path}: {refusal}") from None
        if not download.handins:
            found = listing([node.name for node in download.strays]) or "nothing"
            raise UsageError(
                f"{path} holds no submissions, only {found}. "
                "Give a folder with a sub-folder for each student, one student's file, or a platform's zip."
            )
        yield download


def _open_archive(name: str, file: IO[bytes], stack: ExitStack) -> Node:
    if archive_suffix(name) == ".zip":
        return open_zip(name, file)
    return open_tar(name, file, stack.enter_context(tempfile.TemporaryFile()), _MAX_TAR_BYTES)


def sort_entries(
    root: Node,
    wanted: Wanted,
    known_ids: Container[str],
    *,
    zipped: bool,
    on_roster: Callable[[str], bool] = lambda _: False,
) -> Download:
    everything = root.inside()
    entries = [node for node in everything if not is_clutter(node.name) and node.name != ".."]
    download = _from_platform(DownloadFolder(root.name, entries, wanted, known_ids))
    if not (download or on_roster(root.name)):
        download = _from_sections(entries, wanted, known_ids, on_roster)
    download = download or _from_plain(root, entries, wanted, known_ids, zipped)
    download.strays += _hidden(everything)
    return download


def _hidden(entries: list[Node]) -> list[Node]:
    """The entries that are passed over, and that someone might miss."""
    return [
        node
        for node in entries
        if node.name == ".." or (is_clutter(node.name) and not node.name.startswith(_USUAL_CLUTTER))
    ]


def _from_platform(top: DownloadFolder, depth: int = 0) -> Download | None:
    platforms = sorted(PLATFORMS.values(), key=lambda platform: platform.rank)
    if download := next(filter(None, (platform.read_download(top) for platform in platforms)), None):
        return download
    inner = [node for node in top.entries if top.wanted.may_lie_in(node)]
    if len(inner) == 1 and inner[0].children and depth < _MAX_WRAPPERS:
        wrapped = _from_platform(replace(top, name=inner[0].name, entries=peek(inner[0])), depth + 1)
        if wrapped and wrapped.required_wrapper in ("", inner[0].name):
            wrapped.strays += [node for node in top.entries if node is not inner[0]]
            return wrapped
    return next(filter(None, (platform.guess_download(top) for platform in platforms)), None)


def _from_sections(
    entries: list[Node], wanted: Wanted, known_ids: Container[str], on_roster: Callable[[str], bool], depth: int = 0
) -> Download | None:
    """A class in section folders: those that match nobody on the roster, while their entries do. None without any."""
    sections, rest = {}, []
    for node in entries:
        below = [] if depth == _MAX_WRAPPERS or on_roster(node.name) else peek(node)
        below = [one for one in below if one.name != ".."]
        is_work = any(one.read and wanted.is_named(one.name) for one in below)
        inside = [one for one in below if wanted.may_lie_in(one)]
        listed = [one for one in inside if on_roster(_owner(one))]
        # A stranger's folder may have a helper that is named like a classmate, as ann.py is.
        has_students = 2 * len(listed) >= len(inside) + is_work and _hold_work(listed, wanted, 1)
        inner = _from_sections(below, wanted, known_ids, on_roster, depth + 1) if below and not is_work else None
        if inner or has_students:
            sections[node.name] = section = inner or _by_entry_name(below, wanted, known_ids)
            section.strays += _hidden(node.inside())
        else:
            rest.append(node)
    if not sections:
        return None
    download = _by_entry_name(rest, wanted, known_ids)
    if len(sections) == 1 and not download.handins:
        # A wrapping folder is no part of an origin, whether or not there is a roster yet.
        (section,) = sections.values()
        section.strays += download.strays
        return section
    for name, section in sections.items():
        download.remarks += [f"{name} matches nobody on the roster, so it was read as a folder of students."]
        download.remarks += section.remarks
        download.handins += [replace(handin, origin=f"{name}/{handin.origin}") for handin in section.handins]
        download.strays += [node.named(f"{name}/{node.name}") for node in section.strays]
    return download


def _from_plain(root: Node, entries: list[Node], wanted: Wanted, known_ids: Container[str], zipped: bool) -> Download:
    """Decide whether a folder holds a class, a class inside a wrapping folder, or the work of a single student."""
    inner = [node for node in entries if wanted.may_lie_in(node)]
    if len(inner) == 1 and inner[0].children:
        below = peek(inner[0])
        has_own_entry = any(node.read and wanted.is_named(node.name) for node in below)
        # On disk a lone sub-folder is a student, even one who kept two versions.
        if not has_own_entry and _hold_work(below, wanted, 2 if zipped else 3):
            download = _by_entry_name(below, wanted, known_ids)
            download.strays += [node for node in entries if node is not inner[0]]
            return download
        alone = zipped and inner[0].name == wanted.stem
    elif zipped or any(node.read and wanted.is_exactly(node.name) for node in inner):
        in_folders = [node for node in inner if node.children]
        alone = any(node.read for node in inner) and not _hold_work(in_folders, wanted, 1)
        alone = alone and not _hold_work([node for node in inner if not wanted.is_named(node.name)], wanted, 2)
    else:
        alone = len(inner) == 1 and wanted.is_named(inner[0].name)
    if alone:
        author = Identity(student=root.name or wanted.stem)
        return Download("folder", [Handin((author,), root, root.name)])
    return _by_entry_name(entries, wanted, known_ids)


def _hold_work(entries: list[Node], wanted: Wanted, fewest: int) -> bool:
    """Whether at least `fewest` of the entries look like somebody's work."""
    return len(list(islice((node for node in entries if defines_subjects(node, wanted)), fewest))) == fewest


def _owner(node: Node) -> str:
    """The student that an entry is named after."""
    if node.children:
        return node.name
    suffix = archive_suffix(node.name)
    return (
        node.name[: -len(suffix)]
        if suffix
        else code_stem(node.name) or table_stem(node.name) or node.name.rpartition(".")[0] or node.name
    )


def _by_entry_name(entries: list[Node], wanted: Wanted, known_ids: Container[str]) -> Download:
    """A download of no platform: a folder or a file named by each student's id."""
    download = Download("folder")
    has_folders = any(node.children for node in entries)
    id_shapes = Counter(_shape(_owner(node)) for node in entries if wanted.may_lie_in(node))

    def is_a_students(node: Node) -> bool:
        owner, may_be_work = _owner(node), wanted.may_lie_in(node)
        if not node.read:
            return True
        if wanted.is_exactly(node.name) or (owner == wanted.stem and has_folders):
            return False
        # Whatever is named like a student is theirs, even a PDF: it is then ungradable, and they are not missing.
        if owner in known_ids or ("0" in _shape(owner) and id_shapes[_shape(owner)] > may_be_work):
            return True
        if wanted.could_be_predictions(node.name):  # It may well be the roster.
            return not owner.startswith("sample_") and defines_subjects(node, wanted)
        # Loose among students' folders, a script that has no class and no subject is more likely the instructor's.
        return may_be_work and (not has_folders or _may_be_an_attempt(node, wanted))

    by_student: dict[str, list[Node]] = defaultdict(list)
    for node in entries:
        (by_student[_owner(node)] if is_a_students(node) else download.strays).append(node)
    for student, nodes in by_student.items():
        download.handins.append(Handin((Identity(student=student),), merged(nodes), nodes[0].name))
    return download


def _shape(name: str) -> str:
    """What the ids of one class have in common: s01 and s17 are both s00."""
    return re.sub(r"[0-9]", "0", name)


def _may_be_an_attempt(node: Node, wanted: Wanted) -> bool:
    work = read_work(node, wanted)
    if work.problem:
        return node.size > 0 and not is_archive(node)
    return defines_subjects(node, wanted) or bool(
        re.search(r"(?m)^class ", bare_code(work.entry, work.files[work.entry]))
    )
