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
from grader.gradebook.marks import Mark, Schedule, attempt_marks, class_marks
from grader.gradebook.store import Attempt, timestamp
from grader.intake.entry import Wanted
from grader.intake.work import read_upload
from grader.reports.faults import faults
from grader.web.leaderboard import ranked_subjects
from grader.web.request_context import MAX_UPLOAD_BYTES, Answer, RequestContext, json_reply, redirect
from grader.workflows.feedback import refresh_pages


def home(visit: RequestContext) -> Response:
    if visit.user is None:
        return visit.page("sign_in.html", problem="")
    if visit.is_staff:
        return redirect("/staff")
    rows = [
        (assignment, _own_mark(visit, assignment), uploads.closed_at(visit.book, assignment.name))
        for assignment in visit.assignments()
    ]
    return visit.page("home.html", rows=rows)


def _own_mark(visit: RequestContext, assignment: Assignment) -> Mark:
    return class_marks(visit.book, assignment.name, visit.split(assignment), visit.who)[0]


def assignment_page(visit: RequestContext) -> Response:
    book, assignment = visit.book, visit.assignment()
    whose = assignment.name, visit.who
    address = shlex.quote(f"{visit.request.base_url}assignments/{quote(assignment.name)}/upload")
    return visit.page(
        "assignment.html",
        **frame(visit, assignment),
        mark=_own_mark(visit, assignment),
        history=attempt_marks(book, assignment.name, "quiz", book.attempts(*whose)),
        receipts=uploads.receipts(book, *whose),
        has_chosen=uploads.has_chosen(book, *whose),
        allowance=uploads.allowance(book, *whose, visit.arrived),
        policy=Schedule(book, assignment.name).policy,
        max_bytes=MAX_UPLOAD_BYTES,
        command=f'curl -H "Authorization: Bearer YOUR_TOKEN" -F "file=@{assignment.module_file}" {address}',
    )


def frame(visit: RequestContext, assignment: Assignment) -> dict[str, object]:
    """What the heading and the tabs of an assignment's pages need."""
    return {
        "assignment": assignment,
        "split": visit.split(assignment),
        "closed": uploads.closed_at(visit.book, assignment.name),
        "has_leaderboard": bool(ranked_subjects(assignment)),
    }


def release(visit: RequestContext) -> Response:
    path = visit.assignment().release_zip
    if not path.is_file():
        raise HTTPException(404, "This assignment has not been released. Run `grader release`.")
    return FileResponse(path, filename=path.name)


def upload(visit: RequestContext) -> Response:
    assignment, file = visit.assignment(), visit.file("file")
    if file is None:
        raise HTTPException(400, f"No file was sent. Choose one; with curl, write file=@{assignment.module_file}.")
    name, content = file.filename or "", file.file.read()
    work = read_upload(name, content, Wanted.of(assignment))
    # A failed save leaves an empty file, whose zero must not take the place of an earlier mark.
    if problem := work.problem if content else "The file is empty. Save it again.":
        raise HTTPException(422, f"{problem} Nothing was handed in, and this does not use up an upload.")
    receipt = uploads.Receipt(name[-200:], len(content), hashlib.sha256(content).hexdigest())
    attempt, repeated = uploads.accept_upload(visit.book, assignment.name, visit.who, work, receipt, visit.arrived)
    if visit.book.standing(attempt, "quiz") is None:
        visit.site.backlog.add([(attempt, "quiz")])
    else:
        refresh_pages(visit.book, assignment, visit.who)
    if visit.bearer is None:
        return redirect(f"/attempts/{attempt.id}{'?again' * repeated}")
    return json_reply(_receipt(visit, attempt) | {"already_received": repeated}, 200 if repeated else 201)


def _own_attempt(visit: RequestContext) -> Attempt:
    """Someone else's attempt and a missing one look the same."""
    number = visit.request.path_params["number"]
    attempt = visit.book.attempt(int(number)) if number.isascii() and number.isdigit() and len(number) < 18 else None
    if attempt is None or attempt.student != visit.who:
        raise HTTPException(404)
    return attempt


def _receipt(visit: RequestContext, attempt: Attempt) -> dict[str, object]:
    book, whose = visit.book, (attempt.assignment, attempt.student)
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
        "uploads_left": uploads.allowance(book, *whose, visit.arrived).left,
        "feedback": f"{visit.request.base_url}attempts/{attempt.id}",
    }


def attempt_page(visit: RequestContext) -> Answer:
    book, backlog, attempt = visit.book, visit.site.backlog, _own_attempt(visit)
    assignment = visit.assignment(attempt.assignment)
    counts = book.counting(assignment.name, visit.who).get(visit.who) == attempt
    split: Split = visit.split(assignment) if counts else "quiz"
    # Asked before the mark is read, so that a result cannot slip in between and be missed.
    completion = backlog.completion(attempt, split)
    if completion and visit.may_wait:
        return completion
    (mark,) = attempt_marks(book, assignment.name, split, [attempt])
    receipt = _receipt(visit, attempt)
    if visit.bearer is not None:
        return json_reply(receipt | _verdict(mark, split))
    return visit.page(
        "attempt.html",
        **frame(visit, assignment) | {"split": split},
        mark=mark,
        receipt=receipt,
        is_queued=completion is not None,
        ahead=backlog.ahead_of(attempt, split) if completion else None,
        repeated="again" in visit.request.query_params,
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


def choose(visit: RequestContext) -> Response:
    attempt = _own_attempt(visit)
    assignment = visit.assignment(attempt.assignment)
    if attempt.problem:
        raise HTTPException(400, "That attempt holds nothing that can be graded. Choose another.")
    uploads.choose_attempt(visit.book, attempt, visit.who)
    refresh_pages(visit.book, assignment, visit.who)
    if visit.bearer is None:
        return redirect(f"/assignments/{quote(assignment.name)}#history")
    return json_reply(_receipt(visit, attempt))


def leaderboard(visit: RequestContext) -> Response:
    assignment = visit.assignment()
    if not ranked_subjects(assignment):
        raise HTTPException(404)
    split = visit.split(assignment)
    anchors = {}
    # Looking at a page must not open the test half. And when grading is in trouble, the ranks still stand.
    if split == "quiz" or uploads.closed_at(visit.book, assignment.name):
        with suppress(UsageError, OSError):
            anchors = visit.site.backlog.marker(assignment, split).anchors()
    boards = visit.site.leaderboards.boards(visit.book, assignment, split, anchors)
    return visit.page("leaderboard.html", **frame(visit, assignment), boards=boards)
