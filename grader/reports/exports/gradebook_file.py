"""Fill in one column of the gradebook file that an instructor exported from a platform."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from grader.course.folder import Assignment
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.marks import Mark
from grader.gradebook.roster import find_rows, is_about_nobody
from grader.gradebook.store import Gradebook
from grader.gradebook.worksheets import require_worksheet_of_assignment
from grader.platforms.base import ExportSummary, GradebookFile, GradeColumn, Totals
from grader.tabular.cell_parsing import NO_VALUE, is_number, name_key
from grader.tabular.cell_writing import points_cell
from grader.tabular.tables import Table, read_table

_EXCUSED = ("ex", "excused", "exempt")
_AWAITING_A_GRADE = ("needs grading", "needs marking", "in progress")


def fill_gradebook(
    book: Gradebook,
    assignment: Assignment,
    marks: Sequence[Mark],
    platform: GradebookFile,
    path: Path,
    column: str | None,
    scale: bool | None,
    zero_missing: bool,
) -> tuple[bytes, ExportSummary]:
    """The file with our totals in it. The cell of a student who has no total stays as it was."""
    table = read_table(path, platform.expect)
    target = _find_grade_column(platform, table, [assignment.config.title, assignment.name], column)
    summary = ExportSummary(notes=[f"Filled in the column {table.header[target.position]!r}."])
    by_student = {mark.student: mark for mark in marks}
    rows = find_rows(book, assignment.name, table)
    directory = Directory(book, assignment.name)
    require_worksheet_of_assignment(directory, path, rows)
    placed = {student for student, _ in rows}
    unplaced = [mark for mark in marks if mark.student not in placed and mark.state != "not submitted"]
    listed = directory.listed
    totals = Totals(summary, zero_missing, [m.student for m in unplaced if m.attempt and m.student not in listed])
    replaced, written = [], []
    for row, (student, who) in enumerate(rows):
        if is_about_nobody(table, row, who):
            continue
        if who is None:
            summary.left_out.append((f"line {table.lines[row]}", "the row has no id"))
            continue
        mark = by_student.get(student or "") or Mark(student=student or f"line {table.lines[row]}", name=who.name)
        old = table.rows[row][target.position]
        if old.casefold() in _EXCUSED:
            summary.leave_out(mark, f"excused in {platform.name}")
            continue
        has_grade = old.casefold() not in NO_VALUE and table.number_if_any(row, target.position) != 0
        not_missing = platform.not_missing(table, row, target) or "the file has a grade for them" * has_grade
        total, reason = totals.of(mark, not_missing)
        points = total and _on_their_scale(total, mark, target, scale, platform)
        if points is None:
            summary.leave_out(mark, reason + f"; the file's {old} stays" * is_number(old))
        elif obstacle := platform.obstacle(table, row, target, points):
            summary.leave_out(mark, obstacle)
        else:
            cell = points_cell(points, table.decimal)
            if _is_grade(old) and table.number_if_any(row, target.position) != points:
                replaced.append(f"  {mark.student} {old} -> {cell}")
            table.rows[row][target.position] = cell
            written.append(mark)
    if replaced:
        summary.notes += [f"Grades in the file that were replaced ({len(replaced)}):", *replaced]
    summary.written = len(written)
    if extended := [mark.student for mark in written if mark.has_extension_at(datetime.now(UTC))]:
        summary.notes.append(
            f"Totals of students whose extension has not ended ({len(extended)}): {', '.join(extended)}. They can still"
            f" hand in, so keep these hidden in {platform.name}, and export again afterwards."
        )
    if platform.has_late_policy and (penalised := [mark.student for mark in written if mark.penalty]):
        summary.notes.append(
            f"Totals that carry a late penalty already ({len(penalised)}): {', '.join(penalised)}. If the course has a"
            f" late policy in {platform.name}, it would deduct again. Turn that off before you upload this file."
        )
    if unplaced and not any(mark.attempt for mark in marks if mark.student in placed):
        raise UsageError(
            f"No row of {path} matches a student with work, such as {unplaced[0].student}. Check that it is this"
            " course's file, or link the ids by giving `grader roster` a class list that holds both kinds."
        )
    for mark in unplaced:
        summary.leave_out(mark, f"has no row in {path.name}")
    if target.maximum is None:
        summary.notes.append(f"{path.name} gives no maximum, so the totals were written as they are.")
    if table.sheet:
        summary.notes.append(f"Save the workbook as CSV before uploading it to {platform.name}.")
    summary.notes += filter(None, [platform.upload_advice])
    return table.to_bytes(), summary


def _is_grade(cell: str) -> bool:
    return cell.casefold() not in (*NO_VALUE, *_AWAITING_A_GRADE)


def _on_their_scale(
    total: float, mark: Mark, column: GradeColumn, scale: bool | None, platform: GradebookFile
) -> float:
    if column.maximum in (None, mark.max_total) or scale is False:
        return total
    if not (scale and column.maximum and mark.max_total):
        # Often a hand-marked part has yet to be imported, and scaling would then give wrong marks.
        raise UsageError(
            f"{platform.name}'s column is out of {column.maximum:g}, but {mark.student}'s total is out of"
            f" {mark.max_total:g}. Import any hand-marked parts first. Then, if they still differ, use --scale to"
            " convert the totals, or --no-scale to write them as they are."
        )
    ours, theirs, earned = (round(100 * amount) for amount in (mark.max_total, column.maximum, total))
    return (2 * earned * theirs + ours) // (2 * ours) / 100


def _find_grade_column(platform: GradebookFile, table: Table, titles: list[str], wanted: str | None) -> GradeColumn:
    """The column that `wanted` names, else the one that bears one of the assignment's `titles`."""
    columns = platform.grade_columns(table) if table.rows else []
    if not columns:
        raise UsageError(
            f"{table.path} has no {platform.name} grade column with students under it."
            f" Create the assignment in {platform.name}, then give {platform.source} as --into."
        )
    if wanted is not None:
        found = [one for one in columns if table.header[one.position] == wanted]
        found = found or [one for one in columns if _same(wanted, one.title, table.header[one.position])]
    elif platform.is_for_one_assignment:
        found = columns
    elif not (found := [one for one in columns if _same(one.title, *titles)]):
        # A column found by guessing is used only if it is empty, since its marks may be another assignment's.
        near = [one for one in columns if any(_mentions(one.title, title) for title in titles)] or columns
        if len(near) == 1 and not _holds_marks(table, near[0]):
            found = near
    if len(found) != 1:
        choices = ", ".join(repr(table.header[one.position]) for one in found or columns)
        cause = f"{'several columns' if found else 'no column'} named {wanted or titles[0]!r}"
        raise UsageError(f"{table.path} has {cause}. Use --column to name one of: {choices}.")
    if found[0].unusable:
        raise UsageError(f"The column {found[0].title!r} of {table.path} cannot be filled in: {found[0].unusable}.")
    return found[0]


def _same(name: str, *others: str) -> bool:
    return name_key(name) in map(name_key, others)


def _mentions(text: str, title: str) -> bool:
    text, title = (" ".join(re.findall(r"[^\W_]+", words.casefold())) for words in (text, title))
    return f" {title} " in f" {text} "


def _holds_marks(table: Table, column: GradeColumn) -> bool:
    cells = (row[column.position] for place, row in enumerate(table.rows) if not is_about_nobody(table, place, None))
    return any(cell.casefold() not in NO_VALUE for cell in cells)
