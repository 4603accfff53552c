"""Zip the feedback pages, named so that a platform can hand each to its student."""

import io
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
from grader.platforms import PLATFORMS
from grader.platforms.base import ExportSummary
from grader.reports.feedback import feedback_page, page_name


def feedback_bundle(
    book: Gradebook, assignment: Assignment, split: Split, marks: Sequence[Mark], into: Path | None = None
) -> tuple[bytes, ExportSummary]:
    """`into` is Moodle's worksheet or Canvas's gradebook. Without it, pages are named by student id."""
    names = _platform_names(book, assignment, marks, into) if into else {m.student: page_name(m.student) for m in marks}
    summary, content = ExportSummary(), io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for mark in marks:
            if mark.state in ("not submitted", "not graded", "grader error"):
                summary.leave_out(mark)
            elif mark.student not in names:
                summary.leave_out(
                    mark, "the platform has no upload of their own to attach it to; export without --into"
                )
            else:
                archive.writestr(names[mark.student], feedback_page(assignment, split, mark))
                summary.written += 1
    return content.getvalue(), summary


def _platform_names(book: Gradebook, assignment: Assignment, marks: Sequence[Mark], path: Path) -> dict[str, str]:
    table = read_class_list(path)
    rows = zip(find_rows(book, assignment.name, table), identities(table), strict=True)
    people = [
        (student, platform.feedback_name, their_id)
        for student, who in rows
        for key, platform in PLATFORMS.items()
        if student and platform.feedback_name and (their_id := getattr(who, key, ""))
    ]
    if not people:
        raise UsageError(
            f"{path} is not a Moodle worksheet or a Canvas gradebook of this class. Only those two platforms take"
            " feedback in bulk. Leave out --into to have the pages named by student id."
        )
    # A page is never attached to a group's upload, where every member might see it.
    origins = {mark.student: mark.attempt.origin for mark in marks if mark.attempt}
    uploaders = Counter(origins.values())
    own = {student: origin for student, origin in origins.items() if uploaders[origin] == 1}
    return {student: name for student, name_of, their_id in people if (name := name_of(their_id, own.get(student, "")))}
