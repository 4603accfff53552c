"""What a platform's module provides and produces. The rest of the grader knows a platform only through these."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from grader.course.folder import Assignment, Split
from grader.errors import listing
from grader.intake.entry import Wanted
from grader.intake.files import Node
from grader.tabular.tables import Expected, Table

if TYPE_CHECKING:
    from grader.gradebook.marks import Mark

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
_MAX_NAME_WORDS = 8
# The kinds of file that feedback can be written as, where a platform dictates its name.
FEEDBACK_SUFFIXES = (".py", ".ipynb", ".zip", ".txt", ".html")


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
    # The platform gives each upload an origin of its own, so the same origin is the same upload in any download.
    origin_is_unique: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class WorksheetRow:
    """What a platform's worksheet says of one student's submission. Its times have no zone."""

    time: datetime | None = None
    # Why the time cannot be read.
    time_problem: str = ""
    extension: datetime | None = None
    group: str = ""
    is_submitted: bool = False
    # Something that staff should know, if the student has files in the download.
    remark: str = ""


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
    # For a download without times: reads each row of that file, and what to say if it has none.
    read_worksheet: Callable[[Table], list[WorksheetRow]] | None = None
    no_times_advice: str = ""
    # A team's entry looks like a person's, with the team's own number in place of theirs.
    may_be_of_teams: bool = False


def names_agree(one: str, other: str) -> bool:
    """Whether these can be one name, in any order or spacing. Use it only to confirm a match that an id made."""
    shorter, longer = sorted((name_words(one), name_words(other)), key=len)
    if not shorter:
        return False
    if _spells("".join(shorter), longer) or _spells("".join(longer), shorter):
        return True
    # One may lack a middle name or have only its initial, but no word may contradict the other name.
    spare = list((Counter(longer) - Counter(shorter)).elements())
    unmatched = list((Counter(shorter) - Counter(longer)).elements())
    is_initial = (any(word[0] == rest[0] and min(len(word), len(rest)) == 1 for rest in spare) for word in unmatched)
    return len(unmatched) < len(shorter) and all(word.isascii() for word in unmatched) and all(is_initial)


def _spells(text: str, words: list[str]) -> bool:
    """Whether all of `words`, in some order and without spaces, make `text`."""
    if len(text) != sum(map(len, words)) or len(words) > _MAX_NAME_WORDS:
        return text == "".join(words)
    return not words or any(
        _spells(text[len(word) :], words[:place] + words[place + 1 :])
        for word, place in {word: place for place, word in enumerate(words)}.items()
        if text.startswith(word)
    )


def name_words(name: str) -> list[str]:
    """Without case, accents and punctuation."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name).casefold() if not unicodedata.combining(c))
    return re.findall(r"[^\W_]+", plain)


@dataclass(frozen=True)
class DownloadFolder:
    """A folder that may be a platform's download. The roster's ids settle file names that can be split in two ways."""

    name: str
    entries: list[Node]
    wanted: Wanted
    known_ids: Container[str]

    def if_most_fit(self, download: Download) -> Download | None:
        """`download`, if it accounts for at least half of the entries that could be work."""
        others = sum(map(self.wanted.may_lie_in, download.strays))
        return download if len(self.entries) - len(download.strays) >= max(others, 1) else None


@dataclass(frozen=True)
class GradeColumn:
    position: int
    title: str
    maximum: float | None
    # Why points cannot be written to it, and the remedy.
    unusable: str = ""


@dataclass(frozen=True, kw_only=True)
class GradebookFile:
    """The table that an instructor exports from a platform, has us fill in, and uploads again."""

    name: str
    # Where an instructor gets the file, and the headers that it has.
    source: str
    expect: Expected
    grade_columns: Callable[[Table], list[GradeColumn]]
    is_for_one_assignment: bool = False
    # Why the platform would ignore these points in this row, or "".
    obstacle: Callable[[Table, int, GradeColumn, float], str] = lambda *_: ""
    # Why this row must not get a zero for missing work, such as that the platform holds a submission, or "".
    not_missing: Callable[[Table, int, GradeColumn], str] = lambda *_: ""
    # What to tell whoever uploads marks or feedback.
    upload_advice: str = ""
    # Whether a late policy of its own would take points off the totals that are uploaded.
    has_late_policy: bool = False


@dataclass
class ExportSummary:
    written: int = 0
    # Pairs of a student and the reason.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Those who were given 0 for handing in nothing.
    zeroed: list[str] = field(default_factory=list)

    def leave_out(self, mark: "Mark", why: str = "") -> None:
        self.left_out.append((f"{mark.student} ({mark.name})" if mark.name else mark.student, why or mark.status))


class Totals:
    """The total to export for each student. With `zero_missing`, those who surely handed in nothing get 0."""

    def __init__(self, summary: ExportSummary, zero_missing: bool, unmatched_work: list[str]) -> None:
        self._summary, self._zero_missing, self._unmatched = summary, zero_missing, unmatched_work

    def of(self, mark: "Mark", not_missing: str = "") -> tuple[float | None, str]:
        """The total, or None and the reason. `not_missing` is the platform's own reason against a zero."""
        if not (self._zero_missing and mark.state == "not submitted"):
            return mark.total, mark.status
        if mark.has_extension_at(datetime.now(UTC)):
            not_missing = "their extension has not ended"
        elif self._unmatched:
            not_missing = not_missing or (
                f"the work of {listing(self._unmatched, 3)} matches nobody, and may be theirs."
                " Link it with `grader roster`, or withdraw it"
            )
        if not_missing:
            return None, f"not given 0, because {not_missing}"
        self._summary.zeroed.append(mark.student)
        return 0.0, ""


@dataclass(frozen=True)
class MarksDatabase:
    """A platform's database, which is updated in place. `nbgrader` shows the arguments."""

    locate: Callable[[Assignment, Path | None, Path | None], Path]
    write: Callable[..., ExportSummary]


# Gradescope's own default.
TIMEOUT_MINUTES = 10


@dataclass(frozen=True)
class Autograder:
    """The zip with which a platform runs the grader itself."""

    name: str
    # The number is the platform's time-out, in minutes.
    build: Callable[[Assignment, Split, float], bytes]


@dataclass(frozen=True, kw_only=True)
class Platform:
    # Returns None for a folder with another layout. Platforms are asked in order of `rank`, lowest first.
    read_download: Callable[[DownloadFolder], Download | None]
    rank: int
    # The same on weaker evidence, asked only if no platform knows the folder or a folder that it wraps.
    guess_download: Callable[[DownloadFolder], Download | None] = lambda _: None
    # If a class list is this platform's, corrects the map from each field of `Identity` to its column.
    amend_id_columns: Callable[[Table, dict[str, int]], None] = lambda *_: None
    # The platform's own id, from the cell that holds it.
    read_id: Callable[[str], str] = str
    # Whether the platform itself added this row to a class list.
    is_extra_row: Callable[[list[str], Identity | None], bool] = lambda *_: False

    gradebook_file: GradebookFile | None = None
    # A feedback page's name for a bulk upload, or "", from the student's id and the origin of their own upload.
    feedback_name: Callable[[str, str], str] | None = None
    database: MarksDatabase | None = None
    autograder: Autograder | None = None
