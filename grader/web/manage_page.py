"""The Manage page: the due date and late policy, extensions, exports, and the assignment's state."""

import base64
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.errors import UsageError, listing
from grader.gradebook import lateness, uploads
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import LatePolicy, Schedule
from grader.gradebook.marks import Mark
from grader.gradebook.score_moves import replace_versions
from grader.gradebook.states import STATE_MEANINGS, AssignmentState, set_state
from grader.gradebook.store import read_log
from grader.gradebook.times import place_of, show_time, zoned
from grader.gradebook.total_moves import TotalsBefore
from grader.platforms import GRADEBOOK_FILES
from grader.reports.exports.gradebook_file import fill_gradebook
from grader.reports.feedback import refresh_pages
from grader.web.request_context import NO_SUCH_PAGE, RequestContext, download, row_id
from grader.web.staff_actions import save_extension
from grader.workflows.export import PLAIN_FORMATS, feedback_bundle, require_one_version, why_no_feedback

# The numbers of a late policy, each with what a refusal calls it.
_POLICY_NUMBERS = {
    "percent": "a penalty",
    "hours": "a period",
    "cap": "the largest penalty",
    "grace_minutes": "a grace",
}


def show(context: RequestContext) -> Response:
    book, name, marks = context.book, context.assignment.name, context.marks()
    dues = [mark.lateness.due for mark in marks if not mark.has_extension_at(context.arrived)]
    return context.tab(
        "manage.html",
        platforms=[(kind, platform.name) for kind, platform in GRADEBOOK_FILES.items()],
        meanings=STATE_MEANINGS,
        saved=_saved_settings(context),
        extended=[mark for mark in marks if mark.extension],
        without_total=[(mark, mark.status) for mark in marks if mark.total is None],
        without_page=[(mark, why) for mark in marks if (why := why_no_feedback(mark, context.split))],
        still_in_time=sum(due > context.arrived for due in dues if due),
        still_open=len(marks) - len(dues),
        log=read_log(book, name, ""),
    )


def _saved_settings(context: RequestContext) -> dict[str, str]:
    """As the form's fields show them."""
    schedule = Schedule(context.book, context.assignment.name)
    policy = schedule.policy or LatePolicy(100)
    return {
        "due": show_time(schedule.due) if schedule.due else "",
        "limit": str(uploads.daily_limit(context.book, context.assignment.name)),
        **{term: f"{getattr(policy, term):g}" for term in _POLICY_NUMBERS},
        "of_maximum": "yes" if policy.of_maximum else "no",
    } | ({} if schedule.policy else {"percent": ""})


def settings(context: RequestContext) -> Response:
    book, name = context.book, context.assignment.name
    with book.transaction():
        edited, schedule = context.edited(_saved_settings(context)), Schedule(book, name)
        before, policy = TotalsBefore(book, name, (context.split,)), _edited_policy(context, edited, schedule.policy)
        if "due" in edited:
            if policy and not context.text("due"):
                raise UsageError("A late penalty needs a due date. Give one, or clear the penalty too.")
            lateness.set_due(book, name, zoned(text, place_of(schedule.due)) if (text := context.text("due")) else None)
        lateness.set_late_policy(book, name, policy)
        if "limit" in edited:
            if not row_id(context.text("limit")):
                raise UsageError(f"{context.text('limit')!r} cannot be a daily limit. Give a whole number, 1 or more.")
            uploads.set_daily_limit(book, name, row_id(context.text("limit")))
        moves = before.moves(context.split)
    refresh_pages(book, context.assignment)
    said = f"Saved. Totals that moved ({len(moves)}): {listing(moves, 20)}." if moves else "Saved. No total moved."
    return context.done(
        said if edited else "Nothing was edited.", context.staff_address("/manage", split=context.split)
    )


def _edited_policy(context: RequestContext, edited: set[str], old: LatePolicy | None) -> LatePolicy | None:
    if "percent" in edited and not (context.text("percent") and context.number("percent", "a penalty")):
        return None
    terms: dict[str, Any] = {
        term: context.number(term, label) for term, label in _POLICY_NUMBERS.items() if term in edited
    }
    if "of_maximum" in edited:
        terms["of_maximum"] = context.text("of_maximum") == "yes"
    if terms and not old and "percent" not in terms:
        raise UsageError("There is no late penalty yet. Give its percentage too.")
    return replace(old or LatePolicy(100), **terms) if terms else old


def extend(context: RequestContext) -> Response:
    if not (student := Directory(context.book, context.assignment.name).named(context.text("student"))):
        raise UsageError(f"No student has the id, login or address {context.text('student')!r}.")
    with context.book.transaction():
        if old := Schedule(context.book, context.assignment.name).extensions.get(student):
            raise UsageError(f"{student} has an extension already: {old}. Change it on their own page.")
        confirmation = save_extension(context, student)
    refresh_pages(context.book, context.assignment, student)
    return context.done(confirmation, context.staff_address("/manage", split=context.split))


def close(context: RequestContext) -> Response:
    if context.text("confirm") != (name := context.assignment.name):
        raise UsageError(f"Nothing was closed. To close the assignment, type its name: {name}")
    return _set_state(context, "closed" if context.text("withhold") else "final")


def change_state(context: RequestContext) -> Response:
    """Reopen a closed assignment, or show or hide its final marks."""
    state = next((state for state in STATE_MEANINGS if state == context.text("state")), None)
    if state is None or context.state(context.assignment.name) == "open":
        raise UsageError("Nothing was changed, because the assignment is open.")
    return _set_state(context, state)


def _set_state(context: RequestContext, state: AssignmentState) -> Response:
    book, name = context.book, context.assignment.name
    today = context.site.queue.marker(context.assignment, "test").versions if context.state(name) == "open" else None
    with book.transaction():
        if context.state(name) != state:
            context.require_unchanged("the assignment's state", context.state(name))
        # While it was open, results on the test half were nobody's marks. Those of other versions are made again.
        if today and book.standing_versions(name, "test") not in (None, today):
            replace_versions(book, name, "test", today, "the checks, data or libraries had changed before closing")
        set_state(book, name, state, context.text("reason"))
    context.site.queue.add(uploads.ungraded(book, name, after_errors=True))
    refresh_pages(book, context.assignment)
    said = f"The assignment is {state}. {STATE_MEANINGS[state]}"
    extended = [who for who, one in Schedule(book, name).extensions.items() if one.is_running(context.arrived)]
    if extended and state != "open":
        said += f" It stays open until their extensions end for {listing(extended)}."
    return context.done(said, context.staff_address())


def _marks_to_export(context: RequestContext) -> list[Mark]:
    if waiting := context.still_to_finalise:
        raise HTTPException(409, f"Final grading is still running, with {waiting} to go. Export once it has finished.")
    require_one_version(context.assignment.name, context.split, marks := context.marks())
    return marks


def export(context: RequestContext) -> Response:
    name, split, kind = context.assignment.name, context.split, context.request.path_params["kind"]
    marks = _marks_to_export(context)
    if kind == "feedback":
        content, _ = feedback_bundle(context.book, context.assignment, split, marks, lists_left_out=True)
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
    marks = _marks_to_export(context)
    if not any(mark.record for mark in marks):
        raise UsageError(f"There are no marks on the {context.split} half yet.")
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
    outcome.left_out = [(who, why.replace(path.name, file.filename or "")) for who, why in outcome.left_out]
    outcome.notes = [note.replace(path.name, file.filename or "") for note in outcome.notes]
    encoded = base64.b64encode(content).decode()
    return context.tab("filled.html", outcome=outcome, content=encoded, file_name=f"{assignment.name}-{kind}{suffix}")
