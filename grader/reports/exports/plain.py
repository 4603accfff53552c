"""Marks as JSON for scripts and as CSV for spreadsheets."""

import csv
import io
import math
from collections.abc import Sequence

import msgspec

from grader.course.folder import Split
from grader.gradebook.marks import Mark
from grader.gradebook.times import show_time
from grader.grading.result import Result, add_points
from grader.tabular.cell_writing import csv_bytes, points_cell, text_cell

JSON_FORMAT = 1


# These list what may be exported, so that a staff-only field cannot slip out.
class _Check(msgspec.Struct, gc=False):
    id: str
    subject: str | None
    category: str
    title: str
    outcome: str
    points: float
    max_points: float
    message: str
    hint: str
    code: str
    blocked_by: str
    cell: int | None


class _Part(msgspec.Struct):
    name: str
    max_points: float
    points: float | None
    comment: str
    rubric: list[str]


class _Group(msgspec.Struct):
    name: str
    rows: int
    shown: float | None


class _Sealed(msgspec.Struct):
    subject: str
    metric: str
    lower_is_better: bool
    overall: _Group
    groups: list[_Group]


def results_json(assignment_name: str, split: Split, marks: Sequence[Mark]) -> bytes:
    """Students with no result on this split go in `without_result`, so that every submission lists every check."""
    document = {
        "format": JSON_FORMAT,
        "assignment": assignment_name,
        "split": split,
        "submissions": [_submission(mark, result) for mark in marks if (result := mark.result)],
        "without_result": [_summary(mark) for mark in marks if not mark.record],
    }
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _summary(mark: Mark) -> dict[str, object]:
    return {
        "student": mark.student,
        "name": mark.name,
        "score": mark.score,
        "max_score": mark.max_score,
        "given_back": mark.given_back,
        "parts": msgspec.convert(mark.parts, list[_Part], from_attributes=True),
        "penalty": mark.penalty,
        "override": mark.override,
        "total": mark.total,
        "max_total": mark.max_total,
        "state": mark.state,
        "status": mark.status,
        "submitted_at": mark.lateness.submitted_at,
        "due": mark.lateness.due,
        "late": mark.lateness.is_late,
        "minutes_late": _minutes_late(mark),
        "reference_copy": mark.reference_copy,
    }


def _submission(mark: Mark, result: Result) -> msgspec.Raw:
    """One student's entry. It is encoded at once, so that only one result is held as objects at a time."""
    fields = {
        **_summary(mark),
        "sandbox": result.sandbox,
        "versions": msgspec.Raw(mark.record.versions if mark.record else "{}"),
        "left_out": mark.attempt.left_out if mark.attempt else (),
        "notes": result.notes,
        "sealed": msgspec.convert(result.sealed, list[_Sealed], from_attributes=True),
        "checks": msgspec.convert(result.checks, list[_Check], from_attributes=True),
    }
    return msgspec.Raw(msgspec.json.encode(fields))


def _minutes_late(mark: Mark) -> int | None:
    return None if mark.lateness.by is None else math.ceil(mark.lateness.by.total_seconds() / 60)


def csv_columns() -> list[str]:
    """The columns that every CSV export starts with."""
    return list(_row("", "quiz", Mark(student="")))


def results_csv(assignment_name: str, split: Split, marks: Sequence[Mark]) -> bytes:
    """A row for each student. Where there is no mark the total is empty, and the status says why."""
    rows = [_row(assignment_name, split, mark) for mark in marks]
    first = csv_columns() + ["given_back"] * any(mark.given_back for mark in marks)
    header = list(dict.fromkeys(name for row in (first, *rows) for name in row))
    writer = csv.writer(out := io.StringIO(newline=""))
    writer.writerow(map(text_cell, header))
    writer.writerows([row.get(name, "") for name in header] for row in rows)
    return csv_bytes(out.getvalue())


def _row(assignment_name: str, split: Split, mark: Mark) -> dict[str, object]:
    result, when = mark.result, mark.lateness.submitted_at
    subjects = result.by_subject() if result and mark.score is not None else {}
    return {
        "student": text_cell(mark.student),
        "name": text_cell(mark.name),
        "assignment": text_cell(assignment_name),
        "split": split,
        "total": points_cell(mark.total),
        "max_total": points_cell(mark.max_total),
        "status": text_cell(mark.status),
        # A zero here would read as a mark, though nothing of the student's was run.
        "score": points_cell(None if mark.attempt and mark.attempt.problem else mark.score),
        "max_score": points_cell(mark.max_score),
        "penalty": points_cell(mark.penalty),
        "submitted_at": show_time(when) if when else "",
        "minutes_late": _minutes_late(mark) if mark.attempt else None,
        "reference_copy": "yes" if mark.reference_copy else "",
        "sandbox": result.sandbox if result else "",
        **({"given_back": points_cell(mark.given_back)} if mark.given_back else {}),
        **{f"part: {part.name}": points_cell(part.points) for part in mark.parts},
        **{
            f"points: {subject or 'file'}": points_cell(add_points(check.points for check in checks))
            for subject, checks in subjects.items()
        },
        **{f"{one.metric}: {one.subject}": one.overall.shown for one in (result.sealed if result else ())},
    }
