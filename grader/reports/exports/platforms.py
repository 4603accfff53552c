"""Fill in one column of the gradebook file that an instructor exported from Canvas, Moodle or Blackboard."""

from collections.abc import Sequence
from pathlib import Path

from grader.course.folder import Assignment
from grader.errors import UsageError
from grader.gradebook.class_list import identities, is_about_nobody
from grader.gradebook.marks import Mark
from grader.gradebook.roster import find_rows
from grader.gradebook.store import Gradebook
from grader.reports.exports.cells import points_cell
from grader.reports.exports.columns import GradeColumn, Platform, find_grade_column
from grader.reports.exports.outcome import ExportSummary, total_to_export
from grader.tabular.cell_parsing import is_number
from grader.tabular.tables import Table, read_table

_EXCUSED = ("ex", "excused", "exempt")


def fill_gradebook(
    book: Gradebook,
    assignment: Assignment,
    marks: Sequence[Mark],
    platform: Platform,
    path: Path,
    *,
    column: str | None = None,
    scale: bool | None = None,
    zero_missing: bool = False,
) -> tuple[bytes, ExportSummary]:
    """The file with our totals in it. The cell of a student who has no total stays as it was."""
    table = read_table(path, platform.expect)
    target = find_grade_column(platform, table, [assignment.config.title, assignment.name], column)
    outcome = ExportSummary(notes=[f"Filled in the column {table.header[target.position]!r}."])
    by_student = {mark.student: mark for mark in marks}
    placed = set()
    for row, (student, who) in enumerate(zip(find_rows(book, assignment.name, table), identities(table), strict=True)):
        if is_about_nobody(table, row, who):
            continue
        if who is None:
            outcome.left_out.append((f"line {table.lines[row]}", "the row has no id"))
            continue
        placed.add(student)
        mark = by_student.get(student or "") or Mark(student=student or f"line {table.lines[row]}", name=who.name)
        old = table.rows[row][target.position]
        total = total_to_export(mark, zero_missing)
        points = total and _on_their_scale(total, mark, target, scale, platform)
        if obstacle := _obstacle(platform, table, row, target, points):
            outcome.leave_out(mark, obstacle)
        elif points is None:
            outcome.leave_out(mark, mark.status + f"; the file's {old} stays" * is_number(old))
        else:
            table.rows[row][target.position] = points_cell(points, table.decimal)
            outcome.written += 1
    unplaced = [mark for mark in marks if mark.student not in placed and mark.state != "not submitted"]
    if unplaced and not any(mark.attempt for mark in marks if mark.student in placed):
        raise UsageError(
            f"No row of {path} matches a student with work, such as {unplaced[0].student}. Check that it is this"
            " course's file, or link the ids by giving `grader roster` a class list that holds both kinds."
        )
    for mark in unplaced:
        outcome.leave_out(mark, f"has no row in {path.name}")
    if unplaced and zero_missing:
        outcome.notes.append("Some work matches no row. Check that its authors were not given a zero as missing.")
    if target.maximum is None:
        outcome.notes.append(f"{path.name} gives no maximum, so the totals were written as they are.")
    if table.encoding == "xlsx":
        outcome.notes.append(f"Save the workbook as CSV before uploading it to {platform.name}.")
    return table.to_bytes(), outcome


def _on_their_scale(total: float, mark: Mark, column: GradeColumn, scale: bool | None, platform: Platform) -> float:
    if column.maximum in (None, mark.max_total) or scale is False:
        return total
    if not (scale and column.maximum and mark.max_total):
        # Often a hand-marked part has yet to be imported, and scaling would then give wrong marks.
        raise UsageError(
            f"{platform.name}'s column is out of {column.maximum:g}, but {mark.student}'s total is out of"
            f" {mark.max_total:g}. Import any hand-marked parts first. Then, if they still differ, give --scale to"
            " convert the totals, or --no-scale to write them as they are."
        )
    ours, theirs, earned = (round(100 * amount) for amount in (mark.max_total, column.maximum, total))
    return (2 * earned * theirs + ours) // (2 * ours) / 100


def _obstacle(platform: Platform, table: Table, row: int, column: GradeColumn, points: float | None) -> str:
    """Why a cell must not be filled in, or would be passed over without a word."""
    if table.rows[row][column.position].casefold() in _EXCUSED:
        return f"excused in {platform.name}"
    if platform.name == "Moodle" and points is not None:
        changeable = table.column("Grade can be changed")
        if changeable is not None and table.rows[row][changeable].casefold() == "no":
            return "the grade is locked in Moodle"
        if column.maximum is not None and points > column.maximum:
            return f"Moodle takes no grade above its maximum of {column.maximum:g}, and the total is {points:g}"
    return ""
