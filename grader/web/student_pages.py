"""What a student sees and does, from signing in onwards. Staff share the sign-in, release and leaderboard pages."""

import hashlib
import shlex
from contextlib import suppress
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from grader.course.folder import Split
from grader.errors import UsageError
from grader.gradebook import uploads
from grader.gradebook.access import SESSION_LIFE, end_session, open_session
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import Mark, attempt_marks, class_marks
from grader.gradebook.states import class_split, student_split
from grader.gradebook.store import Attempt, Receipt, timestamp
from grader.gradebook.teams import teammates
from grader.intake.entry import Wanted
from grader.intake.submission import Submission
from grader.intake.work import read_submission, uploaded
from grader.reports.faults import faults
from grader.reports.feedback import refresh_pages
from grader.web.leaderboard import ranked_subjects
from grader.web.request_context import (
    MAX_UPLOAD_BYTES,
    NO_SUCH_PAGE,
    RequestContext,
    ResponseOrWait,
    json_reply,
    redirect,
)


def sign_in(context: RequestContext) -> Response:
    session = open_session(context.book, context.text("token"))
    if session is None:
        problem = "That token is not valid. Check it, or ask the course staff for a new one."
        return context.page("sign_in.html", 401, problem=problem)
    response = redirect("/")
    response.set_cookie(
        context.site.cookie,
        session,
        # Unless asked, the session ends with the browser: the computer may be a shared one.
        max_age=int(SESSION_LIFE.total_seconds()) if context.text("stay") else None,
        httponly=True,
        secure=context.request.url.scheme == "https",
        samesite="lax",
    )
    return response


def sign_out(context: RequestContext) -> Response:
    end_session(context.book, context.session)
    response = redirect("/")
    response.delete_cookie(context.site.cookie)
    return response


def home(context: RequestContext) -> Response:
    if context.user is None:
        return context.page("sign_in.html", problem="")
    if context.is_staff:
        return redirect("/staff")
    book, rows = context.book, []
    for assignment in context.assignments():
        split = student_split(book, assignment.name, context.who, context.arrived)
        (mark,) = class_marks(book, assignment.name, split, context.who)
        rows.append((assignment, mark, context.state(assignment.name)))
    return context.page("home.html", rows=rows)


def assignment_page(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment
    whose = assignment.name, context.who
    address = shlex.quote(f"{context.request.base_url}assignments/{quote(assignment.name)}/upload")
    return context.tab(
        "assignment.html",
        mark=context.marks(context.who)[0],
        history=attempt_marks(book, assignment.name, "quiz", book.attempts(*whose)),
        teammates=teammates(book, assignment, context.who),
        has_chosen=uploads.has_chosen(book, *whose),
        allowance=uploads.allowance(book, *whose, context.arrived),
        max_bytes=MAX_UPLOAD_BYTES,
        command=f'curl -H "Authorization: Bearer YOUR_TOKEN" -F "file=@{assignment.work_file}" {address}',
    )


def release(context: RequestContext) -> Response:
    path = context.assignment.release_zip
    if not path.is_file():
        raise HTTPException(404, "This assignment has not been released. Run `grader release`.")
    return FileResponse(path, filename=path.name)


def upload(context: RequestContext) -> Response:
    assignment, file = context.assignment, context.file("file")
    if file is None:
        raise HTTPException(400, f"No file was sent. Choose one; with curl, write file=@{assignment.work_file}.")
    name, content = file.filename or "", file.file.read()
    work, originals = read_submission(uploaded(name, content), Wanted.of(assignment))
    if work.problem:
        raise HTTPException(422, f"{work.problem} Nothing was handed in, and this does not use up an upload.")
    receipt = Receipt(name[-200:], len(content), hashlib.sha256(content).hexdigest())
    submission = Submission(
        student=context.who, work=work, originals=originals, submitted_at=context.arrived, origin="site"
    )
    attempts, repeated = uploads.accept_upload(context.book, assignment, submission, receipt)
    _grade_or_refresh(context, attempts)
    attempt = attempts[0]
    if context.bearer is None:
        return redirect(f"/attempts/{attempt.id}{'?again' * repeated}")
    return json_reply(_receipt(context, attempt) | {"already_received": repeated}, 200 if repeated else 201)


def _grade_or_refresh(context: RequestContext, attempts: list[Attempt]) -> None:
    """After closing, work that comes in under an extension needs its final mark too."""
    halves: list[Split] = ["quiz", class_split(context.book, context.assignment.name)]
    for attempt in attempts:
        context.site.queue.add([(attempt, half) for half in halves if context.book.standing(attempt, half) is None])
        refresh_pages(context.book, context.assignment, attempt.student)


def _receipt(context: RequestContext, attempt: Attempt) -> dict[str, object]:
    book, whose = context.book, (attempt.assignment, attempt.student)
    return {
        "assignment": attempt.assignment,
        "student": attempt.student,
        "attempt": book.number(attempt),
        "received_at": attempt.submitted_at and timestamp(attempt.submitted_at),
        "lateness": str(Schedule(book, attempt.assignment).lateness(attempt)),
        "file": attempt.receipt and attempt.receipt.file_name,
        "sha256": attempt.receipt and attempt.receipt.sha256,
        "counts": book.counting(*whose).get(attempt.student) == attempt,
        "uploads_left": uploads.allowance(book, *whose, context.arrived).left,
        "feedback": f"{context.request.base_url}attempts/{attempt.id}",
    }


def attempt_page(context: RequestContext) -> ResponseOrWait:
    book, queue, attempt = context.book, context.site.queue, context.attempt
    name = context.assignment.name
    counts = book.counting(name, context.who).get(context.who) == attempt
    split: Split = context.split if counts else "quiz"
    # Ask the queue before reading the mark. In the other order, a result that came in between would be missed.
    completion = queue.completion(attempt, split)
    if completion and context.may_wait:
        return completion
    (mark,) = attempt_marks(book, name, split, [attempt])
    receipt = _receipt(context, attempt)
    if context.bearer is not None:
        return json_reply(receipt | _verdict(mark, split))
    return context.tab(
        "attempt.html",
        split=split,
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
            {
                "subjects": f.subjects,
                "outcome": f.first.outcome,
                "message": f.first.message,
                "hint": f.first.hint,
                "code": f.first.code,
            }
            for f in (faults(result) if result else ())
        ],
    }


def choose(context: RequestContext) -> Response:
    attempt, assignment = context.attempt, context.assignment
    if attempt.problem:
        raise HTTPException(400, "That attempt holds nothing that can be graded. Choose another.")
    _grade_or_refresh(context, uploads.choose_attempt(context.book, assignment, attempt, context.arrived))
    if context.bearer is None:
        return redirect(f"/assignments/{quote(assignment.name)}#history")
    return json_reply(_receipt(context, attempt))


def leaderboard(context: RequestContext) -> Response:
    assignment, split = context.assignment, context.split
    if not ranked_subjects(assignment):
        raise HTTPException(404, NO_SUCH_PAGE)
    anchors = {}
    # Scoring the reference models would use the test half, so wait for closing. If it fails, show the ranks alone.
    if split == "quiz" or context.state(assignment.name) != "open":
        with suppress(UsageError, OSError):
            marker = context.site.queue.marker(assignment, split)
            # Scores on today's data cannot be set beside those that the class got on other data.
            if context.book.standing_versions(assignment.name, split) in (None, marker.versions):
                anchors = marker.anchors()
    boards = context.site.leaderboards.boards(context.book, assignment, split, anchors)
    return context.tab("leaderboard.html", boards=boards)
