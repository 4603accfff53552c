"""Regrade requests on the site: students ask, and staff reply and adjust the mark."""

from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.errors import StudentRefused, UsageError
from grader.gradebook import regrade_requests
from grader.gradebook.answers import answer_pieces
from grader.gradebook.by_hand import HandMarks, give_mark
from grader.gradebook.granted_points import give_back, given_back, granted_points
from grader.gradebook.marks import Mark, attempt_marks
from grader.gradebook.parts import Decision
from grader.gradebook.regrade_requests import RegradeRequest, Topic
from grader.gradebook.store import Attempt
from grader.gradebook.teams import with_same_upload
from grader.intake.hand_marked import Questions
from grader.intake.pieces import within_limits
from grader.reports.faults import Fault, faults
from grader.reports.feedback import refresh_pages
from grader.reports.rendering import rendered
from grader.web.marking_pages import file_address
from grader.web.request_context import RequestContext, row_id


def _lost(mark: Mark) -> list[Fault]:
    result = mark.result if mark.score is not None and mark.attempt and not mark.attempt.problem else None
    return [fault for fault in faults(result) if fault.cost] if result else []


def _topics(mark: Mark) -> list[Topic]:
    """What a student can ask about: each hand mark that they see, and each card of their feedback that cost points."""
    marked = [Topic(True, part.name, part.name) for part in mark.parts if part.points is not None]
    checks = (fault.first for fault in _lost(mark))
    return marked + [Topic(False, one.id, ": ".join(filter(None, [one.subject, one.title]))) for one in checks]


def own_requests(context: RequestContext) -> Response:
    (mark,), name = context.marks(context.who), context.assignment.name
    requests = regrade_requests.requests_of_team(context.book, name, context.who)
    return context.tab(
        "own_requests.html",
        topics=[(topic.key, topic.title) for topic in _topics(mark)],
        has_team=bool(mark.attempt and with_same_upload(context.book, mark.attempt)[1:]),
        requests=requests,
        most=regrade_requests.MAX_CHARACTERS,
    )


def ask(context: RequestContext) -> Response:
    (mark,), name = context.marks(context.who), context.assignment.name
    if not (topic := next((one for one in _topics(mark) if one.key == context.text("topic")), None)):
        raise StudentRefused("Choose a check that lost points, or an answer that has been marked.")
    regrade_requests.ask(context.book, name, context.split, mark, topic, context.text("text"))
    return context.done("Your request was sent. The reply will appear here.", f"/assignments/{quote(name)}/requests")


def all_requests(context: RequestContext) -> Response:
    return context.tab(
        "requests.html", requests=regrade_requests.regrade_requests(context.book, context.assignment.name)
    )


class _Dispute:
    """A request, with the work and the mark that it is about as they stand now."""

    def __init__(self, context: RequestContext) -> None:
        book, name, number = context.book, context.assignment.name, row_id(context.query("number"))
        found = [one for one in regrade_requests.regrade_requests(book, name) if one.id == number]
        if not found:
            raise HTTPException(404, "There is no such request.")
        self.request: RegradeRequest = found[0]
        self.attempt = book.attempt(self.request.attempt_id or 0)
        student, topic = self.request.student, self.request.topic
        self.hand_marks = HandMarks(book, name, student, filter(None, [self.attempt]))
        self.part = self.hand_marks.parts.get(topic.about) if topic.is_part else None
        self.decision = self.hand_marks.decision(topic.about, student, self.attempt) if self.part else None
        marks = (
            attempt_marks(book, name, self.request.split, [self.attempt]) if self.attempt and not topic.is_part else []
        )
        lost = (fault for mark in marks for fault in _lost(mark))
        self.fault = next((fault for fault in lost if topic.about in (check.id for check in fault.checks)), None)
        self.checks = [*self.fault.checks, *self.fault.blocked] if self.fault else []
        # As the form shows them: the part's mark, or what has been given back on the checks.
        self.points = ""
        if self.part and self.decision:
            self.points = f"{self.part.points(self.decision):g}"
        elif self.fault and self.attempt:
            self.points = f"{given_back(self.checks, granted_points(book, name, student)[self.attempt.id]):g}"


def one_request(context: RequestContext) -> Response:
    dispute, book = _Dispute(context), context.book
    request, attempt, answer = dispute.request, dispute.attempt, None
    if dispute.part and attempt and (digest := dispute.hand_marks.answer(dispute.part.name, attempt)):
        answer = rendered(answer_pieces(book, digest), file_address(context, attempt.id))
    question = Questions(context.assignment).question(request.topic.about)
    marks = dispute.hand_marks.of(request.student, attempt)
    thread = regrade_requests.requests_of_team(book, context.assignment.name, request.student)
    return context.tab(
        "request.html",
        dispute=dispute,
        request=request,
        earlier=[one for one in thread if one.topic.key == request.topic.key and one.id < request.id],
        mark=context.marks(request.student)[0],
        part_mark=next((one for one in marks if dispute.part and one.name == dispute.part.name), None),
        answer=answer,
        prompt=rendered(within_limits(question.prompt)),
        model_answer=rendered(within_limits(question.model_answer)),
        most=regrade_requests.MAX_CHARACTERS,
    )


def reply(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment
    with book.transaction():
        dispute = _Dispute(context)
        request, attempt = dispute.request, dispute.attempt
        if request.reply != context.text("reply"):
            context.require_unchanged("the reply", request.reply)
        # A team shares its work, and so shares what is decided about it.
        work: dict[str, Attempt | None] = {request.student: None}
        work |= {one.student: one for one in with_same_upload(book, attempt)} if attempt else {}
        if context.edited({"points": dispute.points}):
            _adjust(context, dispute, work, context.number("points", "the points"))
        regrade_requests.reply(book, assignment.name, request, context.text("reply"))
    for student in work:
        refresh_pages(book, assignment, student)
    (mark,) = context.marks(request.student)
    total = "" if mark.total is None else f" Their total is {mark.total:g} of {mark.max_total:g}."
    return context.done(f"The reply to {request.student} was sent.{total}", context.staff_address("/requests"))


def _adjust(context: RequestContext, dispute: _Dispute, work: dict[str, Attempt | None], points: float) -> None:
    for student, attempt in work.items():
        if part := dispute.part:
            answer = dispute.hand_marks.answer(part.name, dispute.attempt)
            # The rubric's items are dropped, since they no longer explain the mark and could later move it.
            settled = (dispute.decision or Decision())._replace(items=(), adjustment=round(points, 2))
            give_mark(context.book, part, student, answer, settled)
        elif attempt and dispute.checks:
            give_back(context.book, attempt, dispute.checks, points)
        else:
            raise UsageError("Nothing was saved, because what the request is about no longer costs any points.")
