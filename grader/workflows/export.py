"""Export an assignment's marks or feedback pages, for the command line and the site."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from grader.course.files import zipped
from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook.marks import Mark, class_marks, latest_split
from grader.gradebook.roster import find_rows, read_class_list
from grader.gradebook.store import Gradebook
from grader.platforms import AUTOGRADERS, DATABASES, GRADEBOOK_FILES, PLATFORMS
from grader.platforms.base import ExportSummary
from grader.reports.exports.plain import csv_columns, results_csv, results_json
from grader.reports.feedback import feedback_page, page_name

PLAIN_FORMATS = {"csv": results_csv, "json": results_json}
SPLIT_NAMES = {"quiz": "provisional (quiz half)", "test": "final (test half)"}
_HEAD_BYTES = 100_000


def marks_to_export(book: Gradebook, name: str, form: str, *, quiz: bool) -> tuple[Split, list[Mark]]:
    """The final marks if there are any. A platform gets provisional marks only if `quiz` asks for them."""
    split = "quiz" if quiz else latest_split(book, name)
    if split == "quiz" and not quiz and form in PLATFORMS:
        raise UsageError(
            f"{name} has no final marks. Grade it with --final, or export the provisional marks with --quiz."
        )
    marks = class_marks(book, name, split)
    if not any(mark.record for mark in marks):
        raise UsageError(f"{name} has no {SPLIT_NAMES[split]} marks yet. Run `grader grade {name} PATH` first.")
    return split, marks


def feedback_bundle(
    book: Gradebook, assignment: Assignment, split: Split, marks: Sequence[Mark], into: Path | None = None
) -> tuple[bytes, ExportSummary]:
    """Zip the feedback pages, named for the platform whose worksheet or gradebook is `into`, or else by student id."""
    names = _platform_names(book, assignment, marks, into) if into else {m.student: page_name(m.student) for m in marks}
    summary, pages = ExportSummary(), {}
    for mark in marks:
        if mark.state in ("not submitted", "not graded", "grader error"):
            summary.leave_out(mark)
        elif mark.student not in names:
            summary.leave_out(mark, "the platform has no upload of their own to attach it to; export without --into")
        else:
            pages[names[mark.student]] = feedback_page(assignment, split, mark).encode()
            summary.written += 1
    return zipped(pages), summary


def _platform_names(book: Gradebook, assignment: Assignment, marks: Sequence[Mark], path: Path) -> dict[str, str]:
    table = read_class_list(path)
    rows = find_rows(book, assignment.name, table)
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


def spare_other_files(output: Path, form: str, into: Path | None) -> None:
    """Refuse to replace a file unless it is an earlier export. A database is updated in place, so it is safe."""
    if form not in DATABASES and output.is_file() and output.stat().st_size and not _is_export(output, form, into):
        raise UsageError(
            f"{output} exists, and is not an earlier {form} export. Name another file, or replace it with --force."
        )


def _is_export(path: Path, form: str, into: Path | None) -> bool:
    if zipfile.is_zipfile(path):
        try:
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
        except zipfile.BadZipFile:
            return False
        if form == "feedback":
            return all(name.endswith(".html") for name in names)
        return form in AUTOGRADERS and AUTOGRADERS[form].script in names
    head = _head(path)
    if form == "json":
        return bool(re.match(rb'\{\s*"format": \d+,\s*"assignment":', head))
    if form == "csv":
        header, fixed = next(csv.reader(head.decode("utf-8-sig", "replace").splitlines()), []), csv_columns()
        # A column that was added by hand may hold marks.
        return header[: len(fixed)] == fixed and all(": " in name for name in header[len(fixed) :])
    # A platform's upload file keeps the header of the file that it was filled in from.
    same_header = into and into.is_file() and _head(into).splitlines()[:1] == head.splitlines()[:1]
    return form in GRADEBOOK_FILES and bool(same_header)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
