"""What needs no platform: a folder or a file named by each student's id, and an ordinary class list."""

from collections import defaultdict
from functools import partial

from grader.intake.entry import Wanted, code_stem
from grader.intake.files import Node, is_zip
from grader.intake.handin import Download, Handin, Identity
from grader.intake.work import defines_subjects
from grader.platforms.base import DownloadFolder

# The titles that a class list may give to the column for each part of an identity.
ID_HEADERS = {
    "student": ("student", "id", "user id", "user", "identifier"),
    "sid": (
        *("sid", "SIS User ID", "SIS ID", "student id", "student number", "student no", "ID number"),
        *("matriculation number", "学号", "學號"),
    ),
    "login": ("login", "SIS Login ID", "login id", "username", "netid"),
    "email": ("email", "email address", "mail", "student email", "邮箱", "電郵"),
    "canvas": ("canvas user id", "canvas id"),
    "name": ("name", "full name", "student name", "姓名"),
    "first": ("first name", "given name", "forename", "first"),
    "last": ("last name", "surname", "family name", "last"),
    "group": ("group", "group name", "team", "team name"),
}


def owner(node: Node) -> str:
    """The student that an entry is named after."""
    return node.name if node.children else node.name[:-4] if is_zip(node) else code_stem(node.name) or node.name


def may_hold_work(node: Node, wanted: Wanted) -> bool:
    return not node.read or is_zip(node) or wanted.could_be(node.name)


def if_most_fit(download: Download, top: DownloadFolder) -> Download | None:
    """`download`, if it accounts for at least half of the entries that could be work."""
    others = sum(may_hold_work(node, top.wanted) for node in download.strays)
    return download if len(top.entries) - len(download.strays) >= max(others, 1) else None


def read(entries: list[Node], wanted: Wanted) -> Download:
    download = Download("folder")
    has_folders = any(node.children for node in entries)
    by_student = defaultdict(list)
    for node in entries:
        # Loose among students' folders, a script or a copy of the starter is more likely the instructor's.
        loose = node.read and (has_folders or wanted.is_exactly(node.name))
        if not may_hold_work(node, wanted) or (
            loose and (owner(node) == wanted.stem or not defines_subjects(node, wanted))
        ):
            download.strays.append(node)
        else:
            by_student[owner(node)].append(node)
    for student, nodes in by_student.items():
        source = Node(student, children=partial(_contents, nodes))
        download.handins.append(Handin(authors=(Identity(student=student),), source=source, origin=nodes[0].name))
    return download


def _contents(nodes: list[Node]) -> list[Node]:
    return [inner for node in nodes for inner in node.inside()]
