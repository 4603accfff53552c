"""Tell an earlier export, which a new one may replace, from a file that somebody worked on."""

import csv
import re
import zipfile
from pathlib import Path

from grader.errors import UsageError
from grader.reports.exports.plain import csv_columns

_HEAD_BYTES = 100_000


def spare_other_files(output: Path, form: str, into: Path | None) -> None:
    # nbgrader's database is updated, not replaced.
    if form != "nbgrader" and output.is_file() and output.stat().st_size and not _is_export(output, form, into):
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
        return form == "gradescope" and "run_autograder" in names
    head = _head(path)
    if form == "json":
        return bool(re.match(rb'\{\s*"format": \d+,\s*"assignment":', head))
    if form == "csv":
        header, fixed = next(csv.reader(head.decode("utf-8-sig", "replace").splitlines()), []), csv_columns()
        # A column that was added by hand may hold marks.
        return header[: len(fixed)] == fixed and all(": " in name for name in header[len(fixed) :])
    # A platform's upload file keeps the header of the file that it was filled in from.
    is_platform = form not in ("feedback", "gradescope")
    return bool(is_platform and into and into.is_file() and _head(into).splitlines()[:1] == head.splitlines()[:1])


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)
