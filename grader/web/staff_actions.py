"""Handle the forms and exports on the staff pages. Each change is logged under the name on their token."""

import base64
import tempfile
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.errors import UsageError
from grader.gradebook import by_hand, lateness, uploads
from grader.gradebook.score_moves import replace_versions
from grader.gradebook.states import STATE_MEANINGS, AssignmentState, set_state
from grader.gradebook.times import zoned
from grader.platforms import GRADEBOOK_FILES
from grader.reports.exports.gradebook_file import fill_gradebook
from grader.reports.feedback import refresh_pages
from grader.web.request_context import NO_SUCH_PAGE, RequestContext, download, redirect
from grader.web.staff_pages import named_student
from grader.workflows.export import PLAIN_FORMATS, feedback_bundle, require_one_version

_Number = TypeVar("_Number", int, float)


def _number(context: RequestContext, name: str, kind: type[_Number]) -> _Number:
    try:
        return kind(context.text(name))
    except ValueError:
        wanted = "a whole number" if kind is int else "a number, such as 12.5"
        raise UsageError(f"{context.text(name)!r} cannot be the {name}. Give {wanted}.") from None


def _back(context: RequestContext, page: str = "", **query: str) -> Response:
    """Update the feedback pages after a change, and redirect to a staff page."""
    refresh_pages(context.book, context.assignment, query.get("id"))
    return redirect(f"/staff/{quote(context.assignment.name)}{page}?{urlencode(query | {'split': context.split})}")


def override(context: RequestContext) -> Response:
    student, extra = named_student(context), bool(context.text("extra_credit"))
    total = None if context.text("remove") else _number(context, "total", float)
    by_hand.override(context.book, context.assignment.name, student, total, context.text("reason"), extra_credit=extra)
    return _back(context, "/student", id=student)


def extension(context: RequestContext) -> Response:
    student, new = named_student(context), None
    if not context.text("remove"):
        until = None if context.text("waive") else zoned(context.text("until"))
        new = lateness.Extension(until, context.text("reason"))
    lateness.set_extension(context.book, context.assignment.name, student, new)
    return _back(context, "/student", id=student)


def settings(context: RequestContext) -> Response:
    with context.book.transaction():
        lateness.set_due(context.book, context.assignment.name, context.text("due") or None)
        uploads.set_daily_limit(context.book, context.assignment.name, _number(context, "limit", int))
    return _back(context, "/manage")


def close(context: RequestContext) -> Response:
    if context.text("confirm") != (name := context.assignment.name):
        raise UsageError(f"Nothing was closed. To close the assignment, type its name: {name}")
    return _set_state(context, "closed" if context.text("withhold") else "final")


def change_state(context: RequestContext) -> Response:
    """Reopen a closed assignment, or show or hide its final marks."""
    state = next((state for state in STATE_MEANINGS if state == context.text("state")), None)
    if state is None or context.state(context.assignment.name) == "open":
        raise UsageError("That form is out of date, so nothing was changed. Reload its page and try again.")
    return _set_state(context, state)


def _set_state(context: RequestContext, state: AssignmentState) -> Response:
    book, name = context.book, context.assignment.name
    today = context.site.queue.marker(context.assignment, "test").versions if context.state(name) == "open" else None
    with book.transaction():
        # While it was open, results on the test half were nobody's marks. Those of other versions are made again.
        if today and book.standing_versions(name, "test") not in (None, today):
            replace_versions(book, name, "test", today, "the checks, data or libraries had changed before closing")
        set_state(book, name, state, context.text("reason"))
    context.site.queue.add(uploads.ungraded(book, name, after_errors=True))
    refresh_pages(book, context.assignment)
    return redirect(f"/staff/{quote(name)}")


def retry(context: RequestContext) -> Response:
    context.site.queue.add(uploads.ungraded(context.book, context.assignment.name, after_errors=True))
    return _back(context)


def export(context: RequestContext) -> Response:
    name, split, kind = context.assignment.name, context.split, context.request.path_params["kind"]
    require_one_version(name, split, marks := context.marks())
    if kind == "feedback":
        content, _ = feedback_bundle(context.book, context.assignment, split, marks)
        return download(content, f"{name}-{split}-feedback.zip")
    if kind not in PLAIN_FORMATS:
        raise HTTPException(404, NO_SUCH_PAGE)
    return download(PLAIN_FORMATS[kind](name, split, marks), f"{name}-{split}.{kind}")


def fill_in(context: RequestContext) -> Response:
    """Fill in an uploaded gradebook file. The reply is a page that lists who was left out, and links to the file."""
    assignment, file, kind = context.assignment, context.file("file"), context.text("platform")
    if file is None or kind not in GRADEBOOK_FILES:
        raise UsageError("Choose a platform, and the file that you exported from it.")
    if context.split == "quiz" and not context.text("provisional"):
        raise UsageError("These marks are provisional. Close the assignment first, or tick the box to export them.")
    marks = context.marks()
    if not any(mark.record for mark in marks):
        raise UsageError(f"There are no marks on the {context.split} half yet.")
    require_one_version(assignment.name, context.split, marks)
    suffix = Path(file.filename or "").suffix.lower()
    suffix = suffix if suffix in (".csv", ".tsv", ".txt", ".xls", ".xlsx") else ".csv"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"gradebook{suffix}")
        path.write_bytes(file.file.read())
        try:
            content, outcome = fill_gradebook(
                *(context.book, assignment, marks, GRADEBOOK_FILES[kind], path),
                column=context.text("column") or None,
                scale={"yes": True, "no": False}.get(context.text("scale")),
                zero_missing=bool(context.text("zero_missing")),
            )
        except UsageError as error:
            raise UsageError(str(error).replace(str(path), file.filename or "")) from None
    encoded = base64.b64encode(content).decode()
    return context.tab("filled.html", outcome=outcome, content=encoded, file_name=f"{assignment.name}-{kind}{suffix}")
