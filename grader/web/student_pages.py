"""What a student sees and does."""

import hashlib
import shlex
from contextlib import suppress
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook import uploads
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import Mark, attempt_marks, class_marks
from grader.gradebook.store import Attempt, timestamp
from grader.intake.entry import Wanted
from grader.intake.work import read_upload
from grader.reports.faults import faults
from grader.web.leaderboard import ranked_subjects
from grader.web.request_context import (
    MAX_UPLOAD_BYTES,
    NO_SUCH_PAGE,
    RequestContext,
    ResponseOrWait,
    json_reply,
    redirect,
)
from grader.workflows.feedback import refresh_pages


def home(context: RequestContext) -> Response:
    if context.user is None:
        return context.page("sign_in.html", problem="")
    if context.is_staff:
        return redirect("/staff")
    rows = [
        (assignment, _own_mark(context, assignment), uploads.closed_at(context.book, assignment.name))
        for assignment in context.assignments()
    ]
    return context.page("home.html", rows=rows)


def _own_mark(context: RequestContext, assignment: Assignment) -> Mark:
    return class_marks(context.book, assignment.name, context.split(assignment), context.who)[0]


def assignment_page(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment()
    whose = assignment.name, context.who
    address = shlex.quote(f"{context.request.base_url}assignments/{quote(assignment.name)}/upload")
    return context.page(
        "assignment.html",
        **frame(context, assignment),
        mark=_own_mark(context, assignment),
        history=attempt_marks(book, assignment.name, "quiz", book.attempts(*whose)),
        receipts=uploads.receipts(book, *whose),
        has_chosen=uploads.has_chosen(book, *whose),
        allowance=uploads.allowance(book, *whose, context.arrived),
        policy=Schedule(book, assignment.name).policy,
        max_bytes=MAX_UPLOAD_BYTES,
        command=f'curl -H "Authorization: Bearer YOUR_TOKEN" -F "file=@{assignment.module_file}" {address}',
    )


def frame(context: RequestContext, assignment: Assignment) -> dict[str, object]:
    """The template values for the heading and the tabs of an assignment's pages."""
    return {
        "assignment": assignment,
        "split": context.split(assignment),
        "closed": uploads.closed_at(context.book, assignment.name),
        "has_leaderboard": bool(ranked_subjects(assignment)),
    }


def release(context: RequestContext) -> Response:
    path = context.assignment().release_zip
    if not path.is_file():
        raise HTTPException(404, "This assignment has not been released. Run `grader release`.")
    return FileResponse(path, filename=path.name)


def upload(context: RequestContext) -> Response:
    assignment, file = context.assignment(), context.file("file")
    if file is None:
        raise HTTPException(400, f"No file was sent. Choose one; with curl, write file=@{assignment.module_file}.")
    name, content = file.filename or "", file.file.read()
    work = read_upload(name, content, Wanted.of(assignment))
    # A failed save leaves an empty file, whose zero must not take the place of an earlier mark.
    if problem := work.problem if content else "The file is empty. Save it again.":
        raise HTTPException(422, f"{problem} Nothing was handed in, and this does not use up an upload.")
    receipt = uploads.Receipt(name[-200:], len(content), hashlib.sha256(content).hexdigest())
    attempt, repeated = uploads.accept_upload(
        context.book, assignment.name, context.who, work, receipt, context.arrived
    )
    if context.book.standing(attempt, "quiz") is None:
        context.site.queue.add([(attempt, "quiz")])
    else:
        refresh_pages(context.book, assignment, context.who)
    if context.bearer is None:
        return redirect(f"/attempts/{attempt.id}{'?again' * repeated}")
    return json_reply(_receipt(context, attempt) | {"already_received": repeated}, 200 if repeated else 201)


def _own_attempt(context: RequestContext) -> Attempt:
    """The attempt that the URL names. Someone else's attempt gives the same 404 as a missing one."""
    number = context.request.path_params["number"]
    attempt = context.book.attempt(int(number)) if number.isascii() and number.isdigit() and len(number) < 18 else None
    if attempt is None or attempt.student != context.who:
        raise HTTPException(404, NO_SUCH_PAGE)
    return attempt


def _receipt(context: RequestContext, attempt: Attempt) -> dict[str, object]:
    book, whose = context.book, (attempt.assignment, attempt.student)
    receipt = uploads.receipts(book, *whose).get(attempt.id)
    return {
        "assignment": attempt.assignment,
        "student": attempt.student,
        "attempt": book.number(attempt),
        "received_at": attempt.submitted_at and timestamp(attempt.submitted_at),
        "lateness": str(Schedule(book, attempt.assignment).lateness(attempt)),
        "file": receipt and receipt.file_name,
        "sha256": receipt and receipt.sha256,
        "counts": book.counting(*whose).get(attempt.student) == attempt,
        "uploads_left": uploads.allowance(book, *whose, context.arrived).left,
        "feedback": f"{context.request.base_url}attempts/{attempt.id}",
    }


def attempt_page(context: RequestContext) -> ResponseOrWait:
    book, queue, attempt = context.book, context.site.queue, _own_attempt(context)
    assignment = context.assignment(attempt.assignment)
    counts = book.counting(assignment.name, context.who).get(context.who) == attempt
    split: Split = context.split(assignment) if counts else "quiz"
    # Ask the queue before reading the mark. In the other order, a result that came in between would be missed.
    completion = queue.completion(attempt, split)
    if completion and context.may_wait:
        return completion
    (mark,) = attempt_marks(book, assignment.name, split, [attempt])
    receipt = _receipt(context, attempt)
    if context.bearer is not None:
        return json_reply(receipt | _verdict(mark, split))
    return context.page(
        "attempt.html",
        **frame(context, assignment) | {"split": split},
        mark=mark,
        receipt=receipt,
        is_queued=completion is not None,
        ahead=queue.ahead_of(attempt, split) if completion else None,
        repeated="again" in context.request.query_params,
    )


def _verdict(mark: Mark, split: Split) -> dict[str, object]:
    result = mark.result
    return {
        "split": split,
        "status": mark.status,
        "score": mark.score,
        "max_score": mark.max_score if result else None,
        "faults": [
            {"subjects": f.subjects, "outcome": f.first.outcome, "message": f.first.message, "hint": f.first.hint}
            for f in (faults(result) if result else ())
        ],
    }


def choose(context: RequestContext) -> Response:
    attempt = _own_attempt(context)
    assignment = context.assignment(attempt.assignment)
    if attempt.problem:
        raise HTTPException(400, "That attempt holds nothing that can be graded. Choose another.")
    uploads.choose_attempt(context.book, attempt)
    refresh_pages(context.book, assignment, context.who)
    if context.bearer is None:
        return redirect(f"/assignments/{quote(assignment.name)}#history")
    return json_reply(_receipt(context, attempt))


def leaderboard(context: RequestContext) -> Response:
    assignment = context.assignment()
    if not ranked_subjects(assignment):
        raise HTTPException(404, NO_SUCH_PAGE)
    split = context.split(assignment)
    anchors = {}
    # Scoring the reference models would use the test half, so wait for closing. If it fails, show the ranks alone.
    if split == "quiz" or uploads.closed_at(context.book, assignment.name):
        with suppress(UsageError, OSError):
            anchors = context.site.queue.marker(assignment, split).anchors()
    boards = context.site.leaderboards.boards(context.book, assignment, split, anchors)
    return context.page("leaderboard.html", **frame(context, assignment), boards=boards)
