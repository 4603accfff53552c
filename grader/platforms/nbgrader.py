"""nbgrader. Its work lies in `submitted/<student>/<assignment>/`, with the time in `timestamp.txt`.

Marks and comments go into its gradebook, which needs the `nbgrader` extra.
"""

from __future__ import annotations

import os
import sysconfig
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grader.course.folder import Assignment
from grader.errors import UsageError, listing
from grader.grading.result import add_points
from grader.intake.entry import Wanted
from grader.intake.files import Node, Refusal, peek
from grader.platforms.base import (
    Download,
    DownloadFolder,
    ExportSummary,
    Handin,
    Identity,
    MarksDatabase,
    Platform,
    Totals,
)
from grader.tabular.cell_parsing import read_stamp
from grader.tabular.cell_writing import text_cell

if TYPE_CHECKING:
    from grader.gradebook.directory import Directory, Person
    from grader.gradebook.marks import Mark

_TIMESTAMP = "timestamp.txt"
_OWN_FILES = (_TIMESTAMP, "submission_secret.txt")
_STUDENTS_SAMPLED = 50
# One cell of a notebook of our own holds the whole mark. nbgrader then adds no fractions, so it shows our
# total exactly; a regrade that changes the checks changes no rows; and the course's own cells are left alone.
NOTEBOOK, CELL = "estimator-grader", "mark"


def _read_course(top: DownloadFolder) -> Download | None:
    names = {node.name: node for node in top.entries}
    if "submitted" in names and names.keys() & {"nbgrader_config.py", "gradebook.db", "source", "autograded"}:
        return read(peek(names["submitted"]), top.wanted)
    return None


def _read_submitted(top: DownloadFolder) -> Download | None:
    """Recognise the `submitted` folder without the rest of the course."""
    sample = [node for student in top.entries[:_STUDENTS_SAMPLED] for node in peek(student)]
    folders = [node for node in sample if node.children]
    if len(folders) <= len(sample) - len(folders):
        return None
    names = Counter(node.name for node in folders)
    # One student's wrapping folder may hold a timestamp.txt by chance; an assignment's folder is common to many.
    shared = [node for node in folders if 2 * names[node.name] >= min(len(top.entries), _STUDENTS_SAMPLED)]
    fits = top.name == "submitted" or any(file.name == _TIMESTAMP for node in shared for file in peek(node))
    return read(top.entries, top.wanted) if fits else None


def read(entries: list[Node], wanted: Wanted) -> Download:
    download = Download("nbgrader", strays=[node for node in entries if node.read])
    students = {
        node.name: {inner.name: inner for inner in peek(node) if not inner.read} for node in entries if not node.read
    }
    name = _assignment_folder(list(students.values()), wanted)
    for student, folders in students.items():
        if name in folders:
            download.handins.append(_handin(student, folders[name]))
        else:
            download.remarks.append(f"{student}: has no folder {name}, so nothing was graded.")
    return download


def _handin(student: str, node: Node) -> Handin:
    stamp = "?"
    with suppress(Refusal):
        stamps = [file.content(1000) for file in peek(node) if file.name == _TIMESTAMP]
        stamp = b"".join(stamps).decode("utf-8-sig", "replace").strip()
    time, origin = read_stamp(stamp), f"{student}/{node.name}"
    source = Node(node.name, children=lambda: [file for file in node.inside() if file.name not in _OWN_FILES])
    return Handin((Identity(student=student),), source, origin, time, time_unreadable=bool(stamp and not time))


def _assignment_folder(students: list[dict[str, Node]], wanted: Wanted) -> str:
    """nbgrader may know the assignment by another name, such as ps1."""
    names = {name for folders in students for name in folders}
    if wanted.stem in names:
        return wanted.stem
    holding = {
        name
        for folders in students
        for name, node in folders.items()
        if any(wanted.is_named(file.name) for file in peek(node))
    }
    fitting = holding or names - set(wanted.other_assignments)
    if len(fitting) != 1:
        raise UsageError(
            f"This nbgrader tree has the assignments {listing(sorted(names))}, and none is clearly {wanted.stem}. "
            f"Rename the right one to {wanted.stem} in each student's folder."
        )
    return fitting.pop()


def locate_database(assignment: Assignment, into: Path | None, output: Path | None) -> Path:
    if into and output:
        raise UsageError("nbgrader's database is updated in place. Give --into or --output, not both.")
    if into and not into.exists():
        raise UsageError(f"{into} does not exist. Give nbgrader's course folder, or make a new database with --output.")
    if output == Path("-"):
        raise UsageError("A database cannot go to standard output. Give --output a file name.")
    path = into or output or assignment.course.exports / "gradebook.db"
    return path / "gradebook.db" if path.is_dir() else path


def write_database(
    path: Path, name: str, due: datetime | None, marks: Sequence[Mark], directory: Directory, zero_missing: bool
) -> ExportSummary:
    """Write the marks of the assignment `name` to nbgrader's `gradebook.db`, which is made if need be."""
    try:
        from nbgrader import api  # type: ignore[import-untyped, unused-ignore]
        from sqlalchemy import URL
        from sqlalchemy.exc import SQLAlchemyError
    except ImportError:
        raise UsageError("This export needs nbgrader. Install it: pip install 'estimator-grader[nbgrader]'") from None
    # To make a database nbgrader runs `alembic`, which is not on the path unless this environment is activated.
    os.environ["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    try:
        with api.Gradebook(URL.create("sqlite", database=str(path.resolve()))) as theirs:
            return _write(theirs, name, _naive_utc(due), marks, directory, zero_missing)
    except (SQLAlchemyError, api.InvalidEntry) as error:
        cause = getattr(error, "orig", error)
        raise UsageError(f"nbgrader cannot write to {path}: {cause}. Give the path of its gradebook.db.") from None


def _write(
    theirs: Any, name: str, due: datetime | None, marks: Sequence[Mark], directory: Directory, zero_missing: bool
) -> ExportSummary:
    from nbgrader import api

    maximum = max(mark.max_total for mark in marks)
    assignment = theirs.update_or_create_assignment(name, **({"duedate": due} if due else {}))
    notebook = theirs.update_or_create_notebook(NOTEBOOK, name)
    grade_cell = theirs.update_or_create_grade_cell(CELL, NOTEBOOK, name, max_score=maximum, cell_type="code")
    comment_cell = theirs.update_or_create_solution_cell(CELL, NOTEBOOK, name)
    summary = ExportSummary()
    if (more := add_points([assignment.max_score, -maximum])) > 0:
        summary.notes.append(f"nbgrader adds its own cells of {name}, worth {more:g} points, to these totals.")
    students = _students(theirs, directory)
    submissions = _submissions(theirs, assignment)
    known = {*directory.listed, *students}
    totals = Totals(
        summary, zero_missing, [mark.student for mark in marks if mark.attempt and mark.student not in known]
    )
    # The rows are made as objects and committed once, so that a failed export writes no marks.
    with theirs.db.no_autoflush:
        for mark in marks:
            student = students.get(mark.student)
            submission = submissions.get(student.id) if student else None
            ours = next((one for one in submission.notebooks if one.notebook is notebook), None) if submission else None
            total, reason = totals.of(mark)
            if total is None:
                shown = "keeps the earlier mark" if ours else "shows 0 for them"
                summary.leave_out(mark, reason + f"; `nbgrader export` {shown}" * bool(student))
                continue
            if not student and any(character in mark.student for character in ',"\r\n'):
                summary.leave_out(mark, "`nbgrader export` cannot write an id with a comma or a quotation mark")
                continue
            if submission is None:
                student = student or _new_student(api, directory.person(mark.student))
                submission = api.SubmittedAssignment(assignment=assignment, student=student)
                for other in assignment.notebooks:
                    if other is not notebook:
                        _add_notebook(api, submission, other)
            ours = ours or _add_notebook(api, submission, notebook)
            theirs.db.add_all([submission, ours])
            submission.timestamp = _naive_utc(mark.lateness.submitted_at) or submission.timestamp
            grade = next(one for one in ours.grades if one.cell_id == grade_cell.id)
            grade.auto_score, grade.needs_manual_grade = add_points([total, mark.penalty]), False
            # nbgrader subtracts floats without rounding. With the penalty in this form, it gets exactly our total.
            ours.late_submission_penalty = grade.auto_score - total
            next(one for one in ours.comments if one.cell_id == comment_cell.id).auto_comment = _comment(mark)
            if grade.manual_score is not None or grade.extra_credit:
                summary.notes.append(f"{mark.student}: a score entered by hand in nbgrader still applies there.")
            summary.written += 1
    theirs.db.commit()
    return summary


def _students(theirs: Any, directory: Directory) -> dict[str, Any]:
    """nbgrader's students, by our id for them. Where two fit, the one with the very same id is meant."""
    everyone = theirs.students
    found = {directory.find(student.id) or student.id: student for student in everyone}
    return found | {student.id: student for student in everyone if student.id in directory.ids}


def _submissions(theirs: Any, assignment: Any) -> dict[str, Any]:
    """Submissions by nbgrader's student id. They are loaded in bulk, since each lookup would scan a whole table."""
    from nbgrader.api import SubmittedAssignment, SubmittedNotebook  # type: ignore[import-untyped, unused-ignore]
    from sqlalchemy.orm import subqueryload

    notebooks = subqueryload(SubmittedAssignment.notebooks)
    cells = (notebooks.subqueryload(rows) for rows in (SubmittedNotebook.grades, SubmittedNotebook.comments))
    found = theirs.db.query(SubmittedAssignment).filter_by(assignment_id=assignment.id).options(*cells)
    return {submission.student_id: submission for submission in found}


def _add_notebook(api: Any, submission: Any, notebook: Any) -> Any:
    submitted = api.SubmittedNotebook(notebook=notebook, assignment=submission)
    for cell in (*notebook.grade_cells, *notebook.task_cells):
        api.Grade(cell_id=cell.id, notebook=submitted)
    for cell in (*notebook.solution_cells, *notebook.task_cells):
        api.Comment(cell_id=cell.id, notebook=submitted)
    return submitted


def _new_student(api: Any, person: Person) -> Any:
    def unquoted(text: str) -> str | None:
        """`nbgrader export` quotes nothing, so a comma would shift the marks into other columns."""
        return text_cell(" ".join(text.replace(",", " ").replace('"', " ").split())) or None

    last, _, first = map(unquoted, person.name.partition(","))
    return api.Student(id=person.student, last_name=last, first_name=first, email=unquoted(person.email))


def _comment(mark: Mark) -> str:
    checks = result.checks if (result := mark.result) else []
    faults = [f"{check.id}: {check.message} {check.hint}".strip() for check in checks if check.outcome == "failed"]
    return "\n".join([mark.status, *map(str, mark.parts), *faults])


def _naive_utc(moment: datetime | None) -> datetime | None:
    return moment and moment.astimezone(UTC).replace(tzinfo=None)


PLATFORM = Platform(
    read_download=_read_course,
    rank=5,
    guess_download=_read_submitted,
    database=MarksDatabase(locate_database, write_database),
)
