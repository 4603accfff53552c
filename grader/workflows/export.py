"""Export an assignment's marks or feedback in any format, for the command line and the site."""

import csv
import re
import zipfile
from pathlib import Path

from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import Mark, class_marks, latest_split
from grader.gradebook.store import Gradebook
from grader.platforms import AUTOGRADERS, DATABASES, GRADEBOOK_FILES, PLATFORMS
from grader.platforms.base import ExportSummary, MarksDatabase
from grader.reports.exports.bundle import feedback_bundle
from grader.reports.exports.gradebook_file import fill_gradebook
from grader.reports.exports.plain import csv_columns, results_csv, results_json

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


def export_file(
    book: Gradebook,
    assignment: Assignment,
    split: Split,
    marks: list[Mark],
    form: str,
    into: Path | None = None,
    *,
    column: str | None = None,
    scale: bool | None = None,
    zero_missing: bool = False,
) -> tuple[bytes, ExportSummary]:
    """The content of a CSV or JSON file, a zip of feedback pages, or the platform's file `into` once filled in."""
    if platform := GRADEBOOK_FILES.get(form):
        if into is None:
            raise UsageError(f"{platform.name} needs ids that only it knows. Give {platform.source} with --into.")
        return fill_gradebook(
            book, assignment, marks, platform, into, column=column, scale=scale, zero_missing=zero_missing
        )
    if form == "feedback":
        return feedback_bundle(book, assignment, split, marks, into)
    summary = ExportSummary(written=sum(mark.total is not None for mark in marks))
    for mark in marks:
        if mark.total is None:
            summary.leave_out(mark)
    return PLAIN_FORMATS[form](assignment.name, split, marks), summary


def update_database(
    book: Gradebook, name: str, marks: list[Mark], database: MarksDatabase, path: Path, *, zero_missing: bool
) -> ExportSummary:
    return database.write(path, name, Schedule(book, name).due, marks, Directory(book, name), zero_missing)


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
