"""What a platform's module provides. The rest of the grader knows a platform only through these records."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from grader.course.folder import Assignment, Split
from grader.intake.entry import Wanted
from grader.intake.files import Node
from grader.intake.handin import Download, Identity
from grader.tabular.layout import Expected
from grader.tabular.tables import Table

if TYPE_CHECKING:
    from grader.gradebook.marks import Mark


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


@dataclass
class ExportSummary:
    written: int = 0
    # Pairs of a student and the reason.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, mark: "Mark", why: str = "") -> None:
        self.left_out.append((f"{mark.student} ({mark.name})" if mark.name else mark.student, why or mark.status))


def total_to_export(mark: "Mark", zero_missing: bool) -> float | None:
    """The student's total. With `zero_missing`, someone who handed in nothing gets 0 in place of None."""
    return 0.0 if zero_missing and mark.state == "not submitted" else mark.total


@dataclass(frozen=True)
class MarksDatabase:
    """A platform's database, which is updated in place. `nbgrader` shows the arguments."""

    locate: Callable[[Assignment, Path | None, Path | None], Path]
    write: Callable[..., ExportSummary]


@dataclass(frozen=True)
class Autograder:
    """The zip with which a platform runs the grader itself. An earlier one is known by its `script`."""

    name: str
    script: str
    build: Callable[[Assignment, Path, Split], Path]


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
