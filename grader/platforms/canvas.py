"""Canvas. A download is a flat list of `<name>_[LATE_]<user id>_<attachment id>_<file name>`."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass

from grader.intake.entry import code_suffix
from grader.intake.files import Node, folder, is_archive
from grader.platforms.base import FEEDBACK_SUFFIXES, Download, GradebookFile, GradeColumn, Handin, Identity, Platform
from grader.tabular.tables import Table

_IDS = re.compile(r"(?=_([0-9]+)_(?:([0-9]+)_(.+)|((?:text|link)\.html)\Z))", re.DOTALL)
_ANONYMOUS = re.compile(r"(LATE_)?(anon_[A-Za-z0-9]{5})_(?:[0-9]+_|(?=(?:text|link)\.html))(.+)", re.DOTALL)
_SECOND_UPLOAD = re.compile(r"-(?:[0-9]{1,3}|[0-9a-f-]{36})(?=\.\w+\Z)")
_MAX_NAME_LENGTH = 1000


@dataclass(frozen=True, slots=True)
class _Reading:
    author: Identity
    late: bool
    attachment: str
    file_name: str


def read(entries: list[Node], known_ids: Container[str]) -> Download:
    download = Download("canvas", id_source="Canvas's exported gradebook")
    readings = [(node, [] if node.children else _readings(node.name[:_MAX_NAME_LENGTH])) for node in entries]
    lengths = Counter(len(found[0].attachment) for _, found in readings if len(found) == 1 and found[0].attachment)

    def plausibility(reading: _Reading) -> tuple[bool, bool, bool]:
        # Both a group's name and a file's name can hold numbers, so several readings may fit the pattern.
        user = reading.author.canvas
        return user in known_ids, len(reading.attachment) in lengths or not reading.attachment, len(user) > 2

    by_author = defaultdict(list)
    for node, found in readings:
        if best := max(found, key=plausibility, default=None):
            by_author[best.author].append((node, best))
        else:
            download.strays.append(node)
    users = [author.canvas for author in by_author if author.canvas]
    if len(users) > 1 and 2 * len(set(users)) <= len(users):
        # One number under many names is a date or a course code, as in ona_2031_03_model.py.
        return Download("canvas", strays=list(entries))
    for author, files in by_author.items():
        if author.name == "studenttest" and author.canvas not in known_ids:
            download.remarks.append(f"{files[0][0].name}: this is from Canvas's Test Student, so it was left out.")
            continue
        source = folder(_as_uploaded([node.named(reading.file_name) for node, reading in files]))
        late = any(reading.late for _, reading in files)
        # Canvas names a group's files after the group, and gives them one member's id.
        origin = min((node.name for node, _ in files), key=lambda name: not name.lower().endswith(FEEDBACK_SUFFIXES))
        facts = {"flagged_late": late, "name_may_be_group": bool(author.canvas), "origin_is_unique": True}
        download.handins.append(Handin((author,), source, origin, None, False, **facts))
    # The pattern is loose enough for one student's own file to fit it by chance.
    download.required_wrapper = "" if len(by_author) > 1 else "submissions"
    if any(author.student for author in by_author):
        download.remarks.append("Anonymous work matches no gradebook row. Download it again once names are shown.")
    return download


def _readings(entry: str) -> list[_Reading]:
    if found := _ANONYMOUS.fullmatch(entry):
        return [_Reading(Identity(student=found[2]), bool(found[1]), "", found[3])]
    readings = []
    for found in _IDS.finditer(entry):
        head = entry[: found.start()]
        name = head[:-5] if head.endswith(("_LATE", "_late")) else head
        # Ids that follow a whole earlier pair are part of the file's name, which its author chose.
        if name == name.lower() and not re.search(r"[ .]|_[0-9]+_[0-9]{5}", name):
            author = Identity(canvas=found[1], name=name)
            readings.append(_Reading(author, name != head, found[2] or "", found[3] or found[4]))
    return readings


def _as_uploaded(files: list[Node]) -> list[Node]:
    """Undo the `-1` that Canvas adds to a name uploaded before, which would break `import helpers`.

    A data file may have been called `run-2.json` all along, so it is given under both names.
    """
    names = [_SECOND_UPLOAD.sub("", file.name) for file in files]
    uses = Counter(names)
    renamed = [file.named(name) if uses[name] == 1 else file for file, name in zip(files, names, strict=True)]
    changed = (file for file, new in zip(files, renamed, strict=True) if file.name != new.name)
    return renamed + [file for file in changed if not (code_suffix(file.name) or is_archive(file))]


def _amend_id_columns(table: Table, columns: dict[str, int]) -> None:
    student, number = table.column("student"), table.column("id")
    if number is None:
        return
    starts_so = [title.casefold() for title in table.header[:number]] in (["student"], ["lastname", "firstname"])
    if table.column("SIS User ID", "SIS Login ID") is not None or (starts_so and table.column("section") == number + 1):
        columns.pop("student", None)
        columns |= {"canvas": number} | ({} if student is None else {"name": student})


def _is_extra_row(row: list[str], who: Identity | None) -> bool:
    if who:
        return bool(who.canvas and not who.sid and who.name in ("Student, Test", "Test Student"))
    return any(cell.startswith(("Points Possible", "Muted", "Manual Posting")) for cell in row)


def _grade_columns(table: Table) -> list[GradeColumn]:
    points = next((place for place, row in enumerate(table.rows) if "Points Possible" in row[0]), None)
    return [
        GradeColumn(place, found[1], None if points is None else table.number_if_any(points, place))
        for place, header in enumerate(table.header)
        if (found := re.fullmatch(r"(.*) \(\d+\)", header, re.DOTALL))
        and not re.search("(Current|Final) (Score|Points|Grade)", header)
    ]


def _feedback_name(user_id: str, origin: str) -> str:
    """Canvas finds the student by their id and the id of a file of theirs, whose name it then gives to the feedback."""
    ids = re.search(rf"_{user_id}_\d+_", origin) if user_id.isdecimal() else None
    suffix = next(filter(origin.lower().endswith, FEEDBACK_SUFFIXES), "")
    return f"student{ids[0]}feedback{suffix}" if ids and suffix else ""


def _not_missing(table: Table, row: int, column: GradeColumn) -> str:
    return "the assignment is not set for them in Canvas" if table.rows[row][column.position].upper() == "N/A" else ""


PLATFORM = Platform(
    read_download=lambda top: top.if_most_fit(read(top.entries, top.known_ids)),
    rank=4,
    amend_id_columns=_amend_id_columns,
    # The ids are whole numbers, which a data frame with an empty cell writes as 40117.0.
    read_id=lambda cell: cell.removesuffix(".0"),
    is_extra_row=_is_extra_row,
    gradebook_file=GradebookFile(
        name="Canvas",
        source="the gradebook export",
        expect=[["Student", "LastName"], ["ID"]],
        grade_columns=_grade_columns,
        not_missing=_not_missing,
        has_late_policy=True,
    ),
    feedback_name=_feedback_name,
)
