"""Export an assignment's marks or feedback pages, for the command line and the site."""

import json
import zipfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from grader.checks.versions import changes, versions
from grader.course.files import zipped
from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.marks import Mark, class_marks, mixes_versions
from grader.gradebook.roster import find_rows, read_class_list
from grader.gradebook.states import class_split
from grader.gradebook.store import Gradebook
from grader.gradebook.worksheets import require_worksheet_of_assignment
from grader.platforms import PLATFORMS
from grader.platforms.base import ExportSummary
from grader.reports.exports.plain import results_csv, results_json
from grader.reports.feedback import feedback_page, page_name
from grader.reports.feedback_file import as_file

PLAIN_FORMATS = {"csv": results_csv, "json": results_json}
SPLIT_NAMES = {"quiz": "provisional (quiz half)", "test": "final (test half)"}


def marks_to_export(
    book: Gradebook, name: str, form: str, *, quiz: bool, force: bool = False
) -> tuple[Split, list[Mark]]:
    """The marks of the assignment's state. A platform gets provisional marks only if `quiz` asks for them."""
    split = "quiz" if quiz else class_split(book, name)
    if split == "quiz" and not quiz and form in PLATFORMS:
        raise UsageError(
            f"{name} is open, so it has no final marks. Grade the class with --final, or run"
            f" `grader state {name} final`. To export the provisional marks, add --quiz."
        )
    marks = class_marks(book, name, split)
    if not any(mark.record for mark in marks):
        raise UsageError(f"{name} has no {SPLIT_NAMES[split]} marks yet. Run `grader grade {name} PATH` first.")
    if not force:
        require_one_version(name, split, marks)
    return split, marks


def require_one_version(name: str, split: Split, marks: Sequence[Mark]) -> None:
    if mixes_versions(marks):
        raise UsageError(
            f"An earlier grader made these marks with more than one version of the checks, data or libraries, so the"
            f" same work may have different marks. Run `grader regrade {name}{' --final' * (split == 'test')}`, or"
            " take them as they are with `grader export --force`."
        )


def changes_to_grading(book: Gradebook, assignment: Assignment, split: Split) -> list[str]:
    """How today's checks, data and libraries differ from those that made the marks."""
    standing = book.standing_versions(assignment.name, split)
    # The marks can still be read when today's data is gone or unusable.
    with suppress(UsageError, OSError):
        return changes(json.loads(standing), versions(assignment)) if standing else []
    return []


def changes_since_grading(book: Gradebook, assignment: Assignment, split: Split) -> str:
    """A sentence for marks that were made with other checks, data or libraries than today's, or ""."""
    if causes := changes_to_grading(book, assignment, split):
        return (
            f"Since these marks were made, {' and '.join(causes)}."
            f" `grader regrade {assignment.name}{' --final' * (split == 'test')}` shows what would move."
        )
    return ""


def why_no_feedback(mark: Mark, split: Split) -> str:
    """Why this student gets no feedback page, or "" if they get one."""
    if mark.state in ("not submitted", "not graded", "grader error"):
        return mark.status
    if split == "test" and mark.has_extension_at(datetime.now(UTC)):
        return "their extension has not ended, so they may see only their provisional page"
    return ""


def feedback_bundle(
    book: Gradebook,
    assignment: Assignment,
    split: Split,
    marks: Sequence[Mark],
    into: Path | None = None,
    *,
    lists_left_out: bool = False,
) -> tuple[bytes, ExportSummary]:
    """Zip the feedback pages, named for the platform whose worksheet or gradebook is `into`, or else by student id."""
    own_names = {mark.student: page_name(mark.student) for mark in marks}
    names, advice = _platform_names(book, assignment, marks, into) if into else (own_names, [])
    summary, pages = ExportSummary(notes=advice), {}
    for mark in marks:
        if why := why_no_feedback(mark, split):
            summary.leave_out(mark, why)
        elif mark.student not in names:
            summary.leave_out(
                mark, "the platform has no code or zip of their own to attach it to; export without --into"
            )
        else:
            pages[names[mark.student]] = as_file(feedback_page(assignment, split, mark), names[mark.student])
            summary.written += 1
    hand_marks = (part for mark in marks for part in mark.parts if part.points is not None)
    if hidden := sorted({part.name for part in hand_marks if not part.is_published}):
        summary.notes.append(f"The pages hold hand marks and comments that are not published: {', '.join(hidden)}.")
    if lists_left_out and summary.left_out:
        pages["left-out.txt"] = "".join(f"{who}: {why}\n" for who, why in summary.left_out).encode()
    return zipped(pages), summary


def _platform_names(
    book: Gradebook, assignment: Assignment, marks: Sequence[Mark], path: Path
) -> tuple[dict[str, str], list[str]]:
    """Each student's file name for a bulk upload, and the platform's advice on uploading."""
    table = read_class_list(path)
    rows = find_rows(book, assignment.name, table)
    require_worksheet_of_assignment(Directory(book, assignment.name), path, rows)
    people = [
        (student, platform, their_id)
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
    platform = people[0][1]
    assert platform.feedback_name and platform.gradebook_file
    names = {student: platform.feedback_name(their_id, own.get(student, "")) for student, _, their_id in people}
    advice = platform.gradebook_file.upload_advice
    return {student: name for student, name in names.items() if name}, [advice] if advice else []


def handed_in_bundle(book: Gradebook, marks: Sequence[Mark], output: IO[bytes]) -> ExportSummary:
    """Zip the attempts that count, as they were handed in, in a folder for each student."""
    summary = ExportSummary()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for mark in marks:
            if not (files := book.originals(mark.attempt) if mark.attempt else {}):
                summary.leave_out(mark, f"there are no files ({mark.status})" if mark.attempt else "")
                continue
            for name, content in files.items():
                archive.writestr(f"{page_name(mark.student).removesuffix('.html')}/{name}", content)
            summary.written += 1
    return summary
