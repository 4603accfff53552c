"""What a download says about who handed in which files, and when."""

import re
import unicodedata
from dataclasses import dataclass, field
from datetime import datetime

from grader.intake.files import Node

# The fields of `Identity` that hold an id. An email address is not among them, since people may share one.
ID_KINDS = ("student", "canvas", "moodle", "login", "sid")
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


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity:
    """What one row or one file name says about a person. Any part may be empty."""

    # An id of no stated kind, such as a folder's name.
    student: str = ""
    canvas: str = ""
    # Moodle's participant number, which is valid for one assignment only.
    moodle: str = ""
    login: str = ""
    email: str = ""
    sid: str = ""
    name: str = ""
    group: str = ""


@dataclass(frozen=True, slots=True)
class Handin:
    """One attempt, with its files still unread."""

    authors: tuple[Identity, ...]
    source: Node
    origin: str
    # Has no zone where the platform gives a clock time alone.
    time: datetime | None = None
    time_unreadable: bool = False
    flagged_late: bool = False
    # The author's id is one person's, but the name may be that of their group.
    name_may_be_group: bool = False


@dataclass(slots=True)
class Download:
    """The attempts found in a folder or a zip, and what `collect` must know about its layout."""

    platform: str
    handins: list[Handin] = field(default_factory=list)
    # The entries that belong to no attempt.
    strays: list[Node] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # For a layout that could be chance: inside a wrapping folder, it is believed only if the folder has this name.
    required_wrapper: str = ""
    # The file to give with --roster, for a platform whose ids no ordinary roster holds.
    id_source: str = ""
    # For a download without times: the column of that file which holds them, and what to say if it is missing.
    time_column: str = ""
    no_times_advice: str = ""


def names_agree(one: str, other: str) -> bool:
    """Whether these can be one name, in any order or spacing. Use it only to confirm a match that an id made."""
    first, second = _words(one), _words(other)
    if not (first and second):
        return False
    shared = set(first) & set(second)
    return sorted("".join(first)) == sorted("".join(second)) or len(shared) >= min(len(first), len(second), 2)


def _words(name: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain)
