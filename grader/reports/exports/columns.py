"""Find an assignment's column, and its maximum, in a gradebook file that a platform exported."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from grader.errors import UsageError
from grader.tabular.cell_parsing import is_number, name_key, parse_number
from grader.tabular.layout import Expected
from grader.tabular.tables import Table


@dataclass(frozen=True)
class GradeColumn:
    position: int
    title: str
    maximum: float | None


@dataclass(frozen=True)
class Platform:
    name: str
    # The headers that mark a file as this platform's.
    expect: Expected
    # Where an instructor gets the file.
    source: str
    columns: Callable[[Table], list[GradeColumn]]


def _canvas(table: Table) -> list[GradeColumn]:
    points = next((place for place, row in enumerate(table.rows) if "Points Possible" in row[0]), None)
    return [
        GradeColumn(place, found[1], None if points is None else _number(table, points, place))
        for place, header in enumerate(table.header)
        if (found := re.fullmatch(r"(.*) \(\d+\)", header, re.DOTALL))
        and not re.search("(Current|Final) (Score|Points|Grade)", header)
    ]


def _moodle(table: Table) -> list[GradeColumn]:
    grade, maximum = table.column("Grade"), table.column("Maximum grade")
    if table.column("Scale") is not None and maximum is None:
        raise UsageError(f"{table.path} is graded on a scale. Set the assignment's grade type to Point in Moodle.")
    if grade is not None:
        return [GradeColumn(grade, table.header[grade], None if maximum is None else _number(table, 0, maximum))]
    # In other languages only the layout tells: the maximum is the same in every row, and follows the grade.
    return [
        GradeColumn(place - 1, table.header[place - 1], _number(table, 0, place))
        for place in range(2, len(table.header))
        if re.fullmatch(r"\d+[.,]\d+", table.rows[0][place])
        and len({row[place] for row in table.rows}) == 1
        and all(is_number(row[place - 1]) or not row[place - 1] for row in table.rows)
    ]


def _blackboard(table: Table) -> list[GradeColumn]:
    """A calculated column, whose maximum reads "up to", is not offered."""
    pattern = re.compile(r"(.*?) *\[Total Pts: *(\d[\d.,]*)[^\]]*\] *\|\d+", re.DOTALL)
    try:
        return [
            GradeColumn(place, found[1], parse_number(found[2], table.decimal))
            for place, header in enumerate(table.header)
            if (found := pattern.fullmatch(header))
        ]
    except ValueError as error:
        raise UsageError(f"{table.path}, in the header: {error}.") from None


def _number(table: Table, row: int, column: int) -> float | None:
    return table.number(row, column) if is_number(table.rows[row][column]) else None


PLATFORMS = {
    "canvas": Platform("Canvas", [["Student", "LastName"], ["ID"]], "the gradebook export", _canvas),
    "moodle": Platform("Moodle", [["Identifier"], ["Grade"]], "the assignment's grading worksheet", _moodle),
    "blackboard": Platform("Blackboard", [["Username"]], "the Grade Center's Work Offline download", _blackboard),
}


def find_grade_column(platform: Platform, table: Table, titles: list[str], wanted: str | None) -> GradeColumn:
    """The column that `wanted` names, else the one that bears one of the assignment's `titles`."""
    columns = platform.columns(table) if table.rows else []
    if not columns:
        raise UsageError(
            f"{table.path} has no {platform.name} grade column with students under it."
            f" Create the assignment in {platform.name}, then give --into {platform.source}."
        )
    if wanted is not None:
        found = [one for one in columns if table.header[one.position] == wanted]
        found = found or [one for one in columns if _same(wanted, one.title, table.header[one.position])]
    elif platform.name == "Moodle":
        found = columns
    elif not (found := [one for one in columns if _same(one.title, *titles)]):
        # A guess never overwrites marks: they may be another assignment's.
        near = [one for one in columns if any(_mentions(one.title, title) for title in titles)] or columns
        if len(near) == 1 and not _holds_marks(table, near[0]):
            found = near
    if len(found) != 1:
        choices = ", ".join(repr(table.header[one.position]) for one in found or columns)
        cause = f"{'several columns' if found else 'no column'} named {wanted or titles[0]!r}"
        raise UsageError(f"{table.path} has {cause}. Give --column with one of: {choices}.")
    return found[0]


def _same(name: str, *others: str) -> bool:
    return name_key(name) in map(name_key, others)


def _mentions(text: str, title: str) -> bool:
    text, title = (" ".join(re.findall(r"[^\W_]+", words.casefold())) for words in (text, title))
    return f" {title} " in f" {text} "


def _holds_marks(table: Table, column: GradeColumn) -> bool:
    return any(is_number(row[column.position]) for row in table.rows if "Points Possible" not in row[0])
