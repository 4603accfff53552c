"""Marks and feedback as downloads."""

import base64
import tempfile
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.errors import UsageError
from grader.gradebook.marks import class_marks
from grader.reports.exports.bundle import feedback_bundle
from grader.reports.exports.columns import PLATFORMS
from grader.reports.exports.plain import results_csv, results_json
from grader.reports.exports.platforms import fill_gradebook
from grader.web.request_context import NO_SUCH_PAGE, RequestContext, download
from grader.web.student_pages import frame


def export(visit: RequestContext) -> Response:
    assignment, kind = visit.assignment(), visit.request.path_params["kind"]
    split = visit.split(assignment)
    marks, stem = class_marks(visit.book, assignment.name, split), f"{assignment.name}-{split}"
    if kind == "feedback":
        return download(feedback_bundle(visit.book, assignment, split, marks)[0], f"{stem}-feedback.zip")
    if not (write := {"csv": results_csv, "json": results_json}.get(kind)):
        raise HTTPException(404, NO_SUCH_PAGE)
    return download(write(assignment.name, split, marks), f"{stem}.{kind}")


def fill_in(visit: RequestContext) -> Response:
    """The answer is a page with the file inside it, so that nobody is left out unseen."""
    assignment, file, kind = visit.assignment(), visit.file("file"), visit.text("platform")
    if file is None or kind not in PLATFORMS:
        raise UsageError("Choose a platform, and the file that you exported from it.")
    split = visit.split(assignment)
    if split == "quiz" and not visit.text("provisional"):
        raise UsageError("These marks are provisional. Close the assignment first, or tick the box to export them.")
    marks = class_marks(visit.book, assignment.name, split)
    if not any(mark.record for mark in marks):
        raise UsageError(f"There are no marks on the {split} half yet.")
    suffix = Path(file.filename or "").suffix.lower()
    suffix = suffix if suffix in (".csv", ".tsv", ".txt", ".xls", ".xlsx") else ".csv"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"gradebook{suffix}")
        path.write_bytes(file.file.read())
        try:
            content, outcome = fill_gradebook(
                *(visit.book, assignment, marks, PLATFORMS[kind], path),
                column=visit.text("column") or None,
                scale={"yes": True, "no": False}.get(visit.text("scale")),
                zero_missing=bool(visit.text("zero_missing")),
            )
        except UsageError as error:
            raise UsageError(str(error).replace(str(path), file.filename or "")) from None
    return visit.page(
        "filled.html",
        **frame(visit, assignment),
        outcome=outcome,
        content=base64.b64encode(content).decode(),
        file_name=f"{assignment.name}-{kind}{suffix}",
    )
