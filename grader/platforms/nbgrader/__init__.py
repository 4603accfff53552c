"""nbgrader. Its work lies in `submitted/<student>/<assignment>/`, with the time in `timestamp.txt`."""

from collections import Counter
from contextlib import suppress
from functools import partial

from grader.errors import UsageError, listing
from grader.intake.entry import Wanted
from grader.intake.files import Node, Refusal, peek
from grader.intake.handin import Download, Handin, Identity
from grader.platforms.base import DownloadFolder, MarksDatabase, Platform
from grader.platforms.nbgrader.database import locate_database, write_database
from grader.tabular.cell_parsing import read_stamp

_TIMESTAMP = "timestamp.txt"
_STUDENTS_SAMPLED = 50


def _read_course(top: DownloadFolder) -> Download | None:
    names = {node.name: node for node in top.entries}
    if "submitted" in names and names.keys() & {"nbgrader_config.py", "gradebook.db", "source", "autograded"}:
        return read(peek(names["submitted"]), top.wanted)
    return None


def _read_submitted(top: DownloadFolder) -> Download | None:
    """Recognise the `submitted` folder without the rest of the course."""
    sample = [node for student in top.entries[:_STUDENTS_SAMPLED] for node in peek(student)]
    folders = [node for node in sample if node.children]
    if len(folders) <= len(sample) - len(folders):
        return None
    names = Counter(node.name for node in folders)
    # One student's wrapping folder may hold a timestamp.txt by chance; an assignment's folder is common to many.
    shared = [node for node in folders if 2 * names[node.name] >= min(len(top.entries), _STUDENTS_SAMPLED)]
    fits = top.name == "submitted" or any(file.name == _TIMESTAMP for node in shared for file in peek(node))
    return read(top.entries, top.wanted) if fits else None


def read(entries: list[Node], wanted: Wanted) -> Download:
    download = Download("nbgrader", strays=[node for node in entries if node.read])
    students = {
        node.name: {inner.name: inner for inner in peek(node) if not inner.read} for node in entries if not node.read
    }
    name = _assignment_folder(list(students.values()), wanted)
    for student, folders in students.items():
        if name not in folders:
            download.remarks.append(f"{student}: has no folder {name}, so nothing was graded.")
            continue
        node, origin = folders[name], f"{student}/{name}"
        stamp = "?"
        with suppress(Refusal):
            stamps = [file.content(1000) for file in peek(node) if file.name == _TIMESTAMP]
            stamp = b"".join(stamps).decode("utf-8-sig", "replace").strip()
        time = read_stamp(stamp)
        source = Node(name, children=partial(_handed_in, node))
        author = Identity(student=student)
        download.handins.append(
            Handin(authors=(author,), source=source, origin=origin, time=time, time_unreadable=bool(stamp and not time))
        )
    return download


def _handed_in(node: Node) -> list[Node]:
    return [file for file in node.inside() if file.name not in (_TIMESTAMP, "submission_secret.txt")]


def _assignment_folder(students: list[dict[str, Node]], wanted: Wanted) -> str:
    """nbgrader may know the assignment by another name, such as ps1."""
    names = {name for folders in students for name in folders}
    if wanted.stem in names:
        return wanted.stem
    holding = {
        name
        for folders in students
        for name, node in folders.items()
        if any(wanted.is_named(file.name) for file in peek(node))
    }
    fitting = holding or names - set(wanted.other_assignments)
    if len(fitting) != 1:
        raise UsageError(
            f"This nbgrader tree has the assignments {listing(sorted(names))}, and none is clearly {wanted.stem}. "
            f"Rename the right one to {wanted.stem} in each student's folder."
        )
    return fitting.pop()


PLATFORM = Platform(
    read_download=_read_course,
    rank=5,
    guess_download=_read_submitted,
    database=MarksDatabase(locate_database, write_database),
)
