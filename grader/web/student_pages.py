"""What a student sees and does. Staff share the release and leaderboard pages."""

import hashlib
import shlex
from contextlib import suppress
from datetime import timedelta
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, Response

from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook import uploads
from grader.gradebook.answers import handed_in
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import Mark, attempt_marks, better_attempt, class_marks
from grader.gradebook.states import student_split
from grader.gradebook.store import Attempt, Receipt, timestamp
from grader.gradebook.teams import teammates
from grader.intake.entry import Wanted
from grader.intake.hand_marked import Questions
from grader.intake.pieces import within_limits
from grader.intake.submission import Submission
from grader.intake.unattempted import why_no_attempt
from grader.intake.work import read_submission, uploaded
from grader.reports.faults import faults
from grader.reports.rendering import rendered
from grader.web.leaderboard import ranked_subjects
from grader.web.request_context import (
    MAX_UPLOAD_BYTES,
    NO_SUCH_PAGE,
    RequestContext,
    ResponseOrWait,
    json_reply,
    redirect,
)

_DOUBLE_CLICK = timedelta(seconds=10)


def home(context: RequestContext) -> Response:
    if context.user is None:
        return context.page("sign_in.html", problem="", next_address="/")
    if context.is_staff:
        return redirect("/staff")
    book, rows = context.book, []
    for assignment in context.assignments():
        split = student_split(book, assignment.name, context.who, context.arrived)
        (mark,) = context.as_shown(assignment.name, class_marks(book, assignment.name, split, context.who))
        late = Schedule(book, assignment.name).lateness_at(context.who, context.arrived)
        better = _better_attempt(context, assignment.name, _history(context, assignment.name))
        rows.append((assignment, mark, context.state(assignment.name), late, better))
    return context.page("home.html", rows=rows)


def _history(context: RequestContext, name: str) -> list[Mark]:
    """The provisional mark of each of the student's attempts, oldest first."""
    return context.as_shown(name, attempt_marks(context.book, name, "quiz", context.book.attempts(name, context.who)))


def _better_attempt(context: RequestContext, name: str, history: list[Mark]) -> tuple[int, Mark] | None:
    """The number and the mark of an attempt that is worth more than the one that counts."""
    better = better_attempt(context.book.counting(name, context.who).get(context.who), history)
    return (history.index(better) + 1, better) if better else None


def assignment_page(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment
    whose = assignment.name, context.who
    address = shlex.quote(f"{context.request.base_url}assignments/{quote(assignment.name)}/upload")
    return context.tab(
        "assignment.html",
        mark=context.marks(context.who)[0],
        history=(history := _history(context, assignment.name)),
        better=_better_attempt(context, assignment.name, history),
        teammates=teammates(book, assignment, context.who),
        open_teammates=uploads.open_teammates(book, assignment, context.who, context.arrived),
        chooser=uploads.chooser(book, *whose),
        allowance=uploads.allowance(book, *whose, context.arrived),
        max_bytes=MAX_UPLOAD_BYTES,
        command=f'curl -H "Authorization: Bearer YOUR_TOKEN" -F "file=@{_upload_name(assignment)}" {address}',
    )


def _upload_name(assignment: Assignment) -> str:
    first, *others = assignment.files_to_hand_in
    return f"{assignment.name}.zip" if others else first


def release(context: RequestContext) -> Response:
    path = context.assignment.release_zip
    if not path.is_file():
        raise HTTPException(404, "This assignment has not been released. Run `grader release`.")
    return FileResponse(path, filename=path.name)


def upload(context: RequestContext) -> Response:
    assignment, file = context.assignment, context.file("file")
    if file is None:
        raise HTTPException(400, f"No file was sent. Choose one; with curl, write file=@{_upload_name(assignment)}.")
    name, content = file.filename or "", file.file.read()
    work, originals = read_submission(uploaded(name, content), wanted := Wanted.of(assignment))
    if problem := work.problem or why_no_attempt(assignment, wanted, work, originals):
        raise HTTPException(422, f"{problem} Nothing was handed in, and this does not use up an upload.")
    receipt = Receipt(name[-200:], len(content), hashlib.sha256(content).hexdigest())
    submission = Submission(
        student=context.who, work=work, originals=originals, submitted_at=context.arrived, origin="site"
    )
    attempts, repeated = uploads.accept_upload(context.book, assignment, submission, receipt)
    context.now_count(attempts)
    attempt = attempts[0]
    if context.bearer is None:
        is_double_click = bool(attempt.submitted_at and context.arrived - attempt.submitted_at < _DOUBLE_CLICK)
        return redirect(f"/attempts/{attempt.id}{'?again' * (repeated and not is_double_click)}")
    return json_reply(_receipt(context, attempt) | {"already_received": repeated}, 200 if repeated else 201)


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
    (mark,) = context.as_shown(name, attempt_marks(book, name, split, [attempt]))
    receipt, better = (
        _receipt(context, attempt),
        _better_attempt(context, name, _history(context, name)) if counts else None,
    )
    if context.bearer is not None:
        return json_reply(receipt | _verdict(mark, split) | {"attempt_worth_more": better and better[0]})
    is_for_the_site = bool(attempt.receipt) or split == "test"
    return context.tab(
        "attempt.html",
        split=split,
        mark=mark,
        receipt=receipt,
        is_queued=completion is not None,
        ahead=queue.ahead_of(attempt, split) if completion else None,
        repeated="again" in context.request.query_params,
        better=better,
        is_held_up=mark.state == "grader error" or (mark.state == "not graded" and is_for_the_site),
    )


def answers_page(context: RequestContext) -> Response:
    """They are read from the attempt itself, so that the student sees what staff will."""
    questions, attempt = Questions(context.assignment), context.attempt
    work = handed_in(context.book, questions, attempt)
    answers = {name: work.answer(name) for name in context.assignment.config.by_hand}
    shown = {name: None if one.is_whole_work else rendered(within_limits(one.pieces)) for name, one in answers.items()}
    return context.tab("own_answers.html", answers=shown, attempt=attempt, number=context.book.number(attempt))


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
    context.now_count(uploads.choose_attempt(context.book, assignment, attempt, context.arrived))
    if context.bearer is None:
        return context.done(
            f"Attempt {context.book.number(attempt)} counts now.", f"/assignments/{quote(assignment.name)}"
        )
    return json_reply(_receipt(context, attempt))


def leaderboard(context: RequestContext) -> Response:
    assignment, split = context.assignment, context.split
    if not ranked_subjects(assignment):
        raise HTTPException(404, NO_SUCH_PAGE)
    if context.still_to_finalise:
        return context.tab("leaderboard.html", boards=[], names={})
    anchors = {}
    # Scoring the reference models would use the test half, so wait for closing. If it fails, show the ranks alone.
    if split == "quiz" or context.state(assignment.name) != "open":
        with suppress(UsageError, OSError):
            marker = context.site.queue.marker(assignment, split)
            # Scores on today's data cannot be set beside those that the class got on other data.
            if context.book.standing_versions(assignment.name, split) in (None, marker.versions):
                anchors = marker.anchors()
    boards = context.site.leaderboards.boards(context.book, assignment, split, anchors)
    names = dict(context.book.db.execute("SELECT student, name FROM people")) if context.is_staff else {}
    return context.tab("leaderboard.html", boards=boards, names=names)
