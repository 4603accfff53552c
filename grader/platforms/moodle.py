"""Moodle. A download has `<full name>_<participant number>_assignsubmission_<type>` as folders or before file names."""

import re
from collections import Counter, defaultdict

from grader.errors import UsageError
from grader.intake.files import Node, folder, merged
from grader.platforms.base import ID_HEADERS, Download, GradebookFile, GradeColumn, Handin, Identity, Platform
from grader.tabular.cell_parsing import is_number
from grader.tabular.tables import Table

_OWNER = re.compile(r"(.*?)(?:_([0-9]{0,20}))?", re.DOTALL)
_PARTICIPANT = re.compile(r"(\D{1,40}?) ?([0-9]+)")


def read(entries: list[Node]) -> Download:
    download = Download(
        "moodle",
        id_source="this assignment's grading worksheet",
        time_column="Last modified (submission)",
        no_times_advice="Moodle's download holds no times. Give its grading worksheet, in English, with --roster",
    )
    by_owner = defaultdict(list)
    for node in entries:
        owner, marker, rest = node.name.partition("_assignsubmission_")
        if marker and (found := _OWNER.fullmatch(owner)) and (found[1] or found[2]):
            file_name = rest.partition("_")[2]
            by_owner[found[1], found[2] or ""].append((node, file_name))
        else:
            download.strays.append(node)
    # Under blind marking everyone is called by the site's word for participant.
    names = {name for name, _ in by_owner}
    blind = names == {"Participant"} or len(names) == 1 < len(by_owner) - 1
    for (name, number), parts in by_owner.items():
        # A team's entry looks the same, with the group's name and id. The default group has no number.
        author = Identity(moodle=number, name="" if blind else name) if number else Identity(student=name)
        source = merged([folder([node.named(file_name)]) if file_name else node for node, file_name in parts])
        download.handins.append(Handin((author,), source, parts[0][0].name))
    return download


def _amend_id_columns(table: Table, columns: dict[str, int]) -> None:
    if _is_worksheet(table):
        columns.pop("student", None)
        columns["moodle"] = table.column("identifier") or 0
        # In another language the headers are unknown, but the name stands just before the ids.
        emails = [place for place in range(len(table.header)) if all("@" in row[place] for row in table.rows)]
        if emails and "email" not in columns:
            columns |= {"email": emails[0], "name": columns.get("name", 1)}


def _is_worksheet(table: Table) -> bool:
    column = table.column("identifier")
    prefixes = Counter(found[1] for row in table.rows if (found := _PARTICIPANT.fullmatch(row[column or 0])))
    prefix, rows = prefixes.most_common(1)[0] if prefixes else ("", 0)
    if 2 * rows <= len(table.rows):
        return False
    if column is not None:
        return prefix.casefold() == "participant" or table.column("Last modified (grade)") is not None
    known = table.column(*(name for part in ("student", "sid", "login") for name in ID_HEADERS[part]))
    return known != 0 and len(table.header) >= 6 and len(prefix) > 2


def _grade_columns(table: Table) -> list[GradeColumn]:
    grade, maximum = table.column("Grade"), table.column("Maximum grade")
    if table.column("Scale") is not None and maximum is None:
        raise UsageError(f"{table.path} is graded on a scale. Set the assignment's grade type to Point in Moodle.")
    if grade is not None:
        return [GradeColumn(grade, table.header[grade], None if maximum is None else table.number_if_any(0, maximum))]
    # In other languages only the layout tells: the maximum is the same in every row, and follows the grade.
    return [
        GradeColumn(place - 1, table.header[place - 1], table.number_if_any(0, place))
        for place in range(2, len(table.header))
        if re.fullmatch(r"\d+[.,]\d+", table.rows[0][place])
        and len({row[place] for row in table.rows}) == 1
        and all(is_number(row[place - 1]) or not row[place - 1] for row in table.rows)
    ]


def _obstacle(table: Table, row: int, column: GradeColumn, points: float) -> str:
    changeable = table.column("Grade can be changed")
    if changeable is not None and table.rows[row][changeable].casefold() == "no":
        return "the grade is locked in Moodle"
    if column.maximum is not None and points > column.maximum:
        return f"Moodle takes no grade above its maximum of {column.maximum:g}, and the total is {points:g}"
    return ""


PLATFORM = Platform(
    read_download=lambda top: top.if_most_fit(read(top.entries)),
    rank=3,
    amend_id_columns=_amend_id_columns,
    read_id=lambda cell: found[2] if (found := _PARTICIPANT.fullmatch(cell)) else "",
    gradebook_file=GradebookFile(
        name="Moodle",
        source="the assignment's grading worksheet",
        expect=[["Identifier"], ["Grade"]],
        grade_columns=_grade_columns,
        is_for_one_assignment=True,
        obstacle=_obstacle,
    ),
    # Moodle reads the number after the first underscore.
    feedback_name=lambda number, _: f"Participant_{number}_assignsubmission_file_/feedback.html",
)
