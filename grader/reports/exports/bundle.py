"""Zip the feedback pages, named so that a platform can hand each to its student."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook.class_list import identities, read_class_list
from grader.gradebook.marks import Mark
from grader.gradebook.roster import find_rows
from grader.gradebook.store import Gradebook
from grader.reports.exports.outcome import ExportSummary
from grader.reports.feedback import feedback_page, page_name


def feedback_bundle(
    book: Gradebook, assignment: Assignment, split: Split, marks: Sequence[Mark], into: Path | None = None
) -> tuple[bytes, ExportSummary]:
    """`into` is Moodle's worksheet or Canvas's gradebook. Without it, pages are named by student id."""
    names = _platform_names(book, assignment, marks, into) if into else {m.student: page_name(m.student) for m in marks}
    outcome, content = ExportSummary(), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for mark in marks:
            if mark.state in ("not submitted", "not graded", "grader error"):
                outcome.leave_out(mark)
            elif mark.student not in names:
                outcome.leave_out(
                    mark, "the platform has no upload of their own to attach it to; export without --into"
                )
            else:
                archive.writestr(names[mark.student], feedback_page(assignment, split, mark))
                outcome.written += 1
    return content.getvalue(), outcome


def _platform_names(book: Gradebook, assignment: Assignment, marks: Sequence[Mark], path: Path) -> dict[str, str]:
    table = read_class_list(path)
    rows = zip(find_rows(book, assignment.name, table), identities(table), strict=True)
    people = {student: who for student, who in rows if student and who and (who.moodle or who.canvas)}
    if not people:
        raise UsageError(
            f"{path} is not a Moodle worksheet or a Canvas gradebook of this class. Only those two platforms take"
            " feedback in bulk. Leave out --into to have the pages named by student id."
        )
    # Moodle reads the number after the first underscore.
    names = {
        student: f"Participant_{who.moodle}_assignsubmission_file_/feedback.html"
        for student, who in people.items()
        if who.moodle
    }
    # Canvas reads a user id and the id of a file that the user uploaded. A whole group might see a member's page.
    uploaders = Counter(mark.attempt.origin for mark in marks if mark.attempt)
    for mark in marks:
        who = people.get(mark.student)
        alone = mark.attempt.origin if mark.attempt and uploaders[mark.attempt.origin] == 1 else ""
        if who and who.canvas.isdecimal() and (ids := re.search(rf"_{who.canvas}_\d+_", alone)):
            names[mark.student] = f"student{ids[0]}feedback.html"
    return names
