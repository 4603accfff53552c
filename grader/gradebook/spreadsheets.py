"""Import hand marks and submission times from a spreadsheet. On any error, nothing is imported."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from grader.errors import UsageError
from grader.gradebook.by_hand import mark_part
from grader.gradebook.lateness import state_submission_time
from grader.gradebook.parts import part_maxima
from grader.gradebook.roster import EXPECTED_COLUMNS, find_rows, is_about_nobody
from grader.gradebook.store import Gradebook
from grader.gradebook.times import zoned
from grader.tabular.cell_parsing import NO_VALUE, name_key, parse_number
from grader.tabular.tables import Table, read_table

_WITH_MAXIMUM = re.compile(
    r"(.+?) *(?:[(\[] *(?:/|out of|max\w*[.:]?)?|/|\bout of|\bmax\w*[.:]?) *(\d+(?:[.,]\d\d?)?)"
    r" *(?:points?|pts?|marks?|分)? *[)\]]?",
    re.IGNORECASE,
)
# What Canvas and Blackboard put after a column's title.
_PLATFORM_SUFFIX = re.compile(r" *(\(\d{4,}\)|\[Total Pts.*)$")
_COMMENTS = ("comment", "comments", "feedback")
_TIMES = ("submitted at", "submitted", "submission time", "date submitted", "time", "timestamp", "date")


@dataclass(frozen=True)
class _PartColumn:
    position: int
    name: str
    max_points: float | None


def import_parts(
    book: Gradebook,
    assignment_name: str,
    path: Path,
    parts: Sequence[str] = (),
    *,
    skip_unknown: bool = False,
) -> tuple[str, list[str]]:
    """Each of `parts` is "NAME" or "NAME=MAXIMUM". Without any, the headers say which columns are parts.

    An empty cell leaves an earlier mark as it is, so that several markers can each import their own file.
    Returns a summary, and any warnings.
    """
    known = part_maxima(book, assignment_name)
    table = read_table(path, [*EXPECTED_COLUMNS, *([part.partition("=")[0]] for part in (*parts, *known))])
    columns = _part_columns(table, parts, known)
    rows, remarks = _rows_by_student(book, assignment_name, table, [one.position for one in columns], skip_unknown)
    summary = []
    used = {one.position for one in columns}
    with book.transaction():
        for part in columns:
            if part.max_points is None:
                raise UsageError(f'Say what {part.name!r} is marked out of, as in --part "{part.name}=10".')
            own_comments = [f"{part.name} {word}" for word in _COMMENTS]
            comments = table.column(*own_comments, *(_COMMENTS if part is columns[0] else ()))
            used |= set() if comments is None else {comments}
            marks = {
                student: (points, None if comments is None else table.rows[row][comments])
                for student, candidates in rows.items()
                if (row := _only_row(table, candidates, part.position)) is not None
                and (points := _points(table, row, part.position, part.max_points)) is not None
            }
            changed = mark_part(book, assignment_name, part.name, part.max_points, marks)
            summary.append(f"{part.name}, out of {part.max_points:g}: {len(marks)} read, {changed} changed.")
    about_people = {name_key(name) for names in EXPECTED_COLUMNS for name in names} | {""}
    unread = [
        name for place, name in enumerate(table.header) if place not in used and name_key(name) not in about_people
    ]
    if unread:
        remarks.append(f"Columns not read: {', '.join(unread)}. To add one, name it with --part.")
    return "\n".join(summary), remarks


def _points(table: Table, row: int, column: int, maximum: float) -> float | None:
    points = table.number(row, column)
    if points is not None and not 0 <= points < maximum + 0.005:
        raise table.error(row, column, f"{points:g} is not from 0 to {maximum:g}. Correct the mark or the maximum")
    return points


def _part_columns(table: Table, parts: Sequence[str], known: dict[str, float]) -> list[_PartColumn]:
    spelled = {name_key(name): name for name in known}
    offered = []
    for position, header in enumerate(table.header):
        found = _WITH_MAXIMUM.fullmatch(title := _PLATFORM_SUFFIX.sub("", unicodedata.normalize("NFKC", header)))
        name = found[1] if found else title
        name = spelled.get(name_key(name), name)
        offered.append(_PartColumn(position, name, parse_number(found[2]) if found else known.get(name)))
    # A column of sums would count every part twice.
    unasked = [one for one in offered if one.max_points is not None and not re.search(r"(?i)total|\bsum\b", one.name)]
    columns = [_asked_for(table, part, offered) for part in parts] or unasked
    if not columns:
        raise UsageError(
            f'{table.path} has no column with a maximum in its header, such as "Essay / 10". Name the column and its'
            f' maximum, as in --part "Essay=10". The columns are: {", ".join(table.header)}.'
        )
    names = [name_key(one.name) for one in columns]
    if repeated := [one.name for one, key in zip(columns, names, strict=True) if names.count(key) > 1]:
        raise UsageError(f"{table.path} gives the part {repeated[0]!r} more than once. Give each part its own name.")
    return columns


def _asked_for(table: Table, part: str, offered: list[_PartColumn]) -> _PartColumn:
    name, _, maximum = part.partition("=")
    found = [one for one in offered if name_key(name) in (name_key(one.name), name_key(table.header[one.position]))]
    if len(found) != 1:
        count = "several columns" if found else "no column"
        raise UsageError(f"{table.path} has {count} for {name!r}. Its columns are: {', '.join(table.header)}.")
    try:
        given = parse_number(maximum)
    except ValueError as error:
        raise UsageError(f"--part {part}: {error}.") from None
    return _PartColumn(found[0].position, found[0].name, found[0].max_points if given is None else given)


def import_times(
    book: Gradebook, assignment_name: str, path: Path, zone: str = "", *, skip_unknown: bool = False
) -> tuple[str, list[str]]:
    """State when each student's attempt was handed in. `zone` serves for times that name none."""
    table = read_table(path, [*EXPECTED_COLUMNS, _TIMES])
    if (column := table.column(*_TIMES)) is None:
        raise UsageError(f'{path} has no column of times. Name it "submitted at".')
    count = 0
    with book.transaction():
        by_student, remarks = _rows_by_student(book, assignment_name, table, [column], skip_unknown)
        for student, rows in by_student.items():
            if (row := _only_row(table, rows, column)) is None or (time := table.time(row, column)) is None:
                continue
            if not re.search(r"(?i)\d:\d|\d *[ap]\.?m", table.rows[row][column]):
                raise table.error(row, column, "a date alone does not settle lateness. Add the time of day")
            if not (time.tzinfo or zone):
                raise table.error(row, column, "the time has no zone. Give one with --zone, as in --zone Europe/Paris")
            state_submission_time(book, assignment_name, student, zoned(time, zone))
            count += 1
    return f"Submission times read: {count}.", remarks


def _is_filled(cell: str) -> bool:
    return cell.casefold() not in NO_VALUE


def _rows_by_student(
    book: Gradebook, assignment: str, table: Table, columns: list[int], skip_unknown: bool
) -> tuple[dict[str, list[int]], list[str]]:
    """The rows that have something in `columns`, and a warning for each that was passed over."""
    rows: dict[str, list[int]] = {}
    unknown = []
    for row, (student, who) in enumerate(find_rows(book, assignment, table)):
        if is_about_nobody(table, row, who) or not any(_is_filled(table.rows[row][column]) for column in columns):
            continue
        if student:
            rows.setdefault(student, []).append(row)
        else:
            unknown.append(f"line {table.lines[row]} ({', '.join(filter(None, table.rows[row][:2]))})")
    if unknown and not (skip_unknown and rows):
        places = "; ".join(unknown[:10]) + " and more" * (len(unknown) > 10)
        raise UsageError(
            f"{table.path}: no student matches {places}. Nothing was"
            " imported. Correct the ids (a spreadsheet may have dropped leading zeros), import the class list with"
            " `grader roster`, or pass over such rows with --skip-unknown."
        )
    if not rows:
        raise UsageError(f"{table.path} has nothing under {table.header[columns[0]]!r}. Fill it in first.")
    return rows, [f"Passed over, as no student matches: {place}." for place in unknown]


def _only_row(table: Table, rows: list[int], column: int) -> int | None:
    """A student may have several rows, but only one value in each column."""
    filled = [row for row in rows if _is_filled(table.rows[row][column])]
    for row in filled:
        if table.rows[row][column] != table.rows[filled[0]][column]:
            raise table.error(row, column, f"line {table.lines[filled[0]]} gives this student another value. Keep one")
    return filled[0] if filled else None
