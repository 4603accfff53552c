"""Marks and feedback as downloads."""

import base64
import tempfile
from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.errors import UsageError
from grader.gradebook.marks import class_marks
from grader.platforms import GRADEBOOK_FILES
from grader.web.request_context import NO_SUCH_PAGE, RequestContext, download
from grader.web.student_pages import frame
from grader.workflows.export import PLAIN_FORMATS, export_file


def export(context: RequestContext) -> Response:
    assignment, kind = context.assignment(), context.request.path_params["kind"]
    split = context.split(assignment)
    if kind not in (*PLAIN_FORMATS, "feedback"):
        raise HTTPException(404, NO_SUCH_PAGE)
    content, _ = export_file(context.book, assignment, split, class_marks(context.book, assignment.name, split), kind)
    return download(content, f"{assignment.name}-{split}" + ("-feedback.zip" if kind == "feedback" else f".{kind}"))


def fill_in(context: RequestContext) -> Response:
    """Fill in an uploaded gradebook file. The reply is a page that lists who was left out, and links to the file."""
    assignment, file, kind = context.assignment(), context.file("file"), context.text("platform")
    if file is None or kind not in GRADEBOOK_FILES:
        raise UsageError("Choose a platform, and the file that you exported from it.")
    split = context.split(assignment)
    if split == "quiz" and not context.text("provisional"):
        raise UsageError("These marks are provisional. Close the assignment first, or tick the box to export them.")
    marks = class_marks(context.book, assignment.name, split)
    if not any(mark.record for mark in marks):
        raise UsageError(f"There are no marks on the {split} half yet.")
    suffix = Path(file.filename or "").suffix.lower()
    suffix = suffix if suffix in (".csv", ".tsv", ".txt", ".xls", ".xlsx") else ".csv"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"gradebook{suffix}")
        path.write_bytes(file.file.read())
        try:
            content, outcome = export_file(
                *(context.book, assignment, split, marks, kind, path),
                column=context.text("column") or None,
                scale={"yes": True, "no": False}.get(context.text("scale")),
                zero_missing=bool(context.text("zero_missing")),
            )
        except UsageError as error:
            raise UsageError(str(error).replace(str(path), file.filename or "")) from None
    return context.page(
        "filled.html",
        **frame(context, assignment),
        outcome=outcome,
        content=base64.b64encode(content).decode(),
        file_name=f"{assignment.name}-{kind}{suffix}",
    )
