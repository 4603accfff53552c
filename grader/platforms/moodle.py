"""Moodle. A download has `<full name>_<participant number>_assignsubmission_<type>` as folders or before file names."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime

from grader.errors import UsageError
from grader.intake.files import Node, folder, merged
from grader.platforms.base import (
    ID_HEADERS,
    Download,
    GradebookFile,
    GradeColumn,
    Handin,
    Identity,
    Platform,
    WorksheetRow,
    names_agree,
)
from grader.tabular.cell_parsing import NO_VALUE, is_number, name_key, parse_time
from grader.tabular.tables import Table

_OWNER = re.compile(r"(.*?)(?:_([0-9]{0,20}))?", re.DOTALL)
_PARTICIPANT = re.compile(r"(\D{1,40}?) ?([0-9]+)")
# Moodle escapes a group's name as HTML and then drops the ampersands, so that R&D becomes Ramp;D.
_ESCAPE = re.compile(r"(?:amp|lt|gt|quot|#0?39);")
_DATE = re.compile(r"(?=.*\d{4})(?=.*\d[:.]\d\d)")


def read(entries: list[Node]) -> Download:
    download = Download(
        "moodle",
        id_source="this assignment's grading worksheet",
        no_times_advice="Moodle's download holds no times. Give its grading worksheet with --roster",
        may_be_of_teams=True,
    )
    by_owner = defaultdict(list)
    for node in entries:
        owner, marker, rest = node.name.partition("_assignsubmission_")
        if marker and (found := _OWNER.fullmatch(owner)) and (found[1] or found[2]):
            file_name = rest.partition("_")[2]
            by_owner[_ESCAPE.sub("", found[1]), found[2] or ""].append((node, file_name))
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
    download.read_worksheet = lambda table: _read_worksheet(table, {name_key(name) for name in names} - {""})
    return download


def is_entry_of(origin: str, number: str, name: str) -> bool:
    """Whether a download's entry bears this participant's number. The name tells it from a team's equal number."""
    owner, marker, _ = origin.partition(f"_{number}_assignsubmission_")
    return bool(marker) and (not name or names_agree(_ESCAPE.sub("", owner), name))


def _read_worksheet(table: Table, entry_names: set[str]) -> list[WorksheetRow]:
    """The headers are in the downloader's language, so where they are unknown, columns go by place and content."""
    times = _time_column(table) if _is_worksheet(table) else None
    if times is None:
        return []
    grade = next((column.position for column in _point_columns(table)), times)
    group = table.column(*ID_HEADERS["group"])
    if group is None:
        # The second column has the people's names, and a later one with the entries' names has their teams.
        found = (at for at in range(2, grade) if entry_names & {name_key(row[at]) for row in table.rows})
        group = next(found, None)
    status = table.column("Status") or (group or grade) - 1
    due = table.column("Due date")
    states = [row[status].partition(" - ")[0] if row[times].casefold() not in NO_VALUE else "" for row in table.rows]
    counts = Counter(filter(None, states))
    usual = max(counts, key=lambda state: (state.startswith("Submitted"), counts[state]), default="")
    rows = []
    for number, (row, state) in enumerate(zip(table.rows, states, strict=True)):
        try:
            time, problem = table.time(number, times), ""
        except UsageError as error:
            time = _read_time(row[times])
            problem = "" if time else str(error)
        granted = [part.partition(": ")[2] for part in row[status].split(" - ")[1:]] + ([row[due]] if due else [])
        is_odd = state != usual or state.startswith("Draft")
        rows.append(
            WorksheetRow(
                time=time,
                time_problem=problem,
                extension=max(filter(None, map(_read_time, granted)), default=None),
                group="" if group is None else row[group],
                is_submitted=bool(state) and not is_odd,
                remark=f"Moodle's status is {row[status]!r}; graded all the same." if is_odd else "",
            )
        )
    return rows


def _time_column(table: Table) -> int | None:
    if (known := table.column("Last modified (submission)")) is not None:
        return known
    # After the grade come two columns of times. The first is the submission's, and the second the grade's.
    start = next((column.position for column in _point_columns(table)), len(table.header))
    cells = {at: {row[at] for row in table.rows} - {"-"} for at in range(start + 1, len(table.header))}
    return next((at for at in cells if all(map(_DATE.match, cells[at]))), None)


def _read_time(text: str) -> datetime | None:
    if not _DATE.match(text) or len(text) > 100:
        return None
    # Our own reader takes English, and knows that 01/02 is ambiguous. It is also far quicker.
    with suppress(ValueError):
        return parse_time(text, None)
    if not re.search(r"[^\W\d]", text):
        return None
    import dateparser

    time: datetime | None = dateparser.parse(text, settings={"STRICT_PARSING": True, "PARSERS": ["absolute-time"]})
    return time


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
    # The first header may be a word that rosters use too, as ID is in German. The layout then tells.
    return len(table.header) >= 6 and len(prefix) > 2 and (known != 0 or _time_column(table) is not None)


def _grade_columns(table: Table) -> list[GradeColumn]:
    if table.column("Scale") is not None and table.column("Maximum grade") is None:
        raise UsageError(f"{table.path} is graded on a scale. Set the assignment's grade type to Point in Moodle.")
    return _point_columns(table)


def _point_columns(table: Table) -> list[GradeColumn]:
    grade, maximum = table.column("Grade"), table.column("Maximum grade")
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


def _not_missing(table: Table, row: int, _: GradeColumn) -> str:
    times = _time_column(table)
    return "" if times is None or table.rows[row][times].casefold() in NO_VALUE else "Moodle lists a submission"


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
        not_missing=_not_missing,
        upload_advice="Upload the grades first, and feedback files afterwards. Moodle ignores the rows of a worksheet"
        " that is older than a student's feedback.",
    ),
    # Moodle reads the number after the first underscore.
    feedback_name=lambda number, _: f"Participant_{number}_assignsubmission_file_/feedback.html",
)
