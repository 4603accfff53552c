"""What a download says about who handed in which files, and when."""

import re
import unicodedata
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo

from grader.intake.files import Node


@dataclass(frozen=True, slots=True, kw_only=True)
class Identity:
    """What one row or one file name says about a person. Any part may be empty."""

    # An id of no stated kind, such as a folder's name.
    student: str = ""
    canvas: str = ""
    # The participant number, which holds for one assignment.
    moodle: str = ""
    login: str = ""
    email: str = ""
    sid: str = ""
    name: str = ""
    group: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Handin:
    """One attempt, with its files still unread."""

    authors: tuple[Identity, ...]
    source: Node
    origin: str
    # Has no zone where the platform gives a clock time alone.
    time: datetime | None = None
    time_unreadable: bool = False
    flagged_late: bool = False


@dataclass(slots=True)
class Download:
    platform: str
    handins: list[Handin] = field(default_factory=list)
    # The entries that belong to no attempt.
    strays: list[Node] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def names_agree(one: str, other: str) -> bool:
    """Whether these can be one name, in any order or spacing. It confirms a match by number, and never makes one."""
    first, second = _words(one), _words(other)
    if not (first and second):
        return False
    shared = set(first) & set(second)
    return sorted("".join(first)) == sorted("".join(second)) or len(shared) >= min(len(first), len(second), 2)


def _words(name: str) -> list[str]:
    plain = "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain)


def read_zone(text: str) -> tzinfo | None:
    """A place, an offset or UTC. None for anything else, since an abbreviation such as CST names several zones."""
    if text.upper() in ("Z", "UTC", "GMT"):
        return UTC
    try:
        if text.startswith(("+", "-")):
            return datetime.strptime(text.ljust(5, "0") if len(text) == 3 else text, "%z").tzinfo
        return ZoneInfo(text) if "/" in text else None
    except (KeyError, ValueError, OSError):
        return None


_STAMP = re.compile(r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?) *(\S{0,60})", re.ASCII)


def read_stamp(text: str) -> datetime | None:
    """A time as nbgrader and Gradescope write it, in UTC unless it says otherwise. An unclear zone is left off."""
    found = _STAMP.fullmatch(text.strip())
    if not found or not "1970" <= found[1] < "3000":
        return None
    try:
        return datetime.fromisoformat(found[1]).replace(tzinfo=read_zone(found[2] or "UTC"))
    except ValueError:
        return None
