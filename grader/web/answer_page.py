"""The marking screen, which shows one answer at a time beside its question, its model answer and its rubric."""

from dataclasses import dataclass, replace

from markupsafe import Markup
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.errors import UsageError
from grader.gradebook import rubrics
from grader.gradebook.answers import BLANK, answer_digests, answer_pieces, plain_text
from grader.gradebook.by_hand import PartMark, earlier_mark, give_mark, stored_mark
from grader.gradebook.parts import Decision, Part
from grader.gradebook.store import Attempt, timestamp
from grader.gradebook.teams import with_same_upload
from grader.intake.hand_marked import Questions
from grader.intake.pieces import Piece, within_limits
from grader.reports.differences import differences
from grader.reports.feedback import refresh_pages
from grader.reports.rendering import rendered
from grader.web.answer_queue import AnswerGroup, ClassAnswers, count_students, most_alike
from grader.web.forms import RefusedForm, tidy
from grader.web.marking_pages import file_address, named_attempt, named_part
from grader.web.request_context import RequestContext, row_id

_MAX_ALIKE = 8
_MAX_COMMENT_CHARACTERS = 5_000
# Beyond this many students, writing the class's feedback pages in one go is quicker than one by one.
_MAX_PAGES_ONE_BY_ONE = 10


@dataclass(frozen=True)
class Precedent:
    """A mark that was given to the same answer, or to one like it. It is only offered."""

    whose: str
    decision: Decision
    mark: PartMark
    differences: Markup


def show(context: RequestContext) -> Response:
    """The answer of the attempt that is named, or else the next one that is unmarked and free."""
    part, claims, session = named_part(context), context.site.claims, context.form_key
    asked_for = row_id(context.query("attempt"))
    with claims.lock:
        # Read under the lock, or an answer that was marked and released just now would look free and unmarked.
        answers, held = ClassAnswers(context.book, part), claims.of_others(part, session)
        free = [group for group in answers.unmarked if group.digest not in held]
        group = answers.of_attempt(asked_for) if asked_for else _next(context, free, claims.own(part, session))
        alike = _alike(answers, group, free) if group and not context.query("alone") else []
        claims.claim(part, session, context.who, [one for one in (group, *alike) if one and one.digest not in held])
    if group:
        return _screen(context, part, answers, group, alike, held.get(group.digest, ""))
    if asked_for:
        raise HTTPException(404, "That attempt no longer counts, since its student has handed in or chosen another.")
    left = "The rest are on the screens of other staff." if answers.unmarked else "No written answer is left to mark."
    said = context.site.confirmations.get(context.session, "")
    return context.done(f"{said} {part.name}: {left}".strip(), context.staff_address("/marking"))


def _alike(answers: ClassAnswers, group: AnswerGroup, free: list[AnswerGroup]) -> list[AnswerGroup]:
    """For an answer that is marked, those that were marked with it, so that a slip is corrected for all of them."""
    if not group.decision:
        return most_alike(group, free, _MAX_ALIKE)
    if not group.marker:  # It was imported.
        return []
    together = (group.marker, group.marked_at, group.decision)
    return [one for one in answers.marked if one is not group and (one.marker, one.marked_at, one.decision) == together]


def _next(context: RequestContext, free: list[AnswerGroup], shown_last: list[str]) -> AnswerGroup | None:
    """Answers like the last one come first, unless that one was skipped."""
    after, by_digest = context.query("after"), {group.digest: group for group in free}
    if after not in by_digest and (held := [by_digest[digest] for digest in shown_last if digest in by_digest]):
        return held[0]
    return next((group for group in free if group.digest > after), free[0] if free else None)


def _screen(
    context: RequestContext,
    part: Part,
    answers: ClassAnswers,
    group: AnswerGroup,
    alike: list[AnswerGroup],
    holder: str,
) -> Response:
    book, attempt_id = context.book, row_id(context.query("attempt")) or group.attempt_id
    pieces, question = answer_pieces(book, group.digest), Questions(context.assignment).question(part.name)
    precedent = None if group.decision else _precedent(context, part, answers, group, attempt_id, pieces)
    shown = group.decision or (precedent.decision if precedent and context.query("like") else Decision())
    own = [one for one in answers.marked if one.marker == context.who and one is not group]
    earlier = [one for one in own if not group.decision or one.marked_at < group.marked_at]
    names = dict(book.db.execute("SELECT student, name FROM people")) if context.query("names") else None
    return context.tab(
        "answer.html",
        part=part,
        group=group,
        attempt_id=attempt_id,
        prompt=rendered(within_limits(question.prompt)),
        model_answer=rendered(within_limits(question.model_answer)),
        answer=rendered(pieces, file_address(context, attempt_id)),
        source=plain_text(piece for piece in pieces if piece.kind == "markdown"),
        alike=[
            (one, differences(pieces, answer_pieces(book, one.digest), file_address(context, one.attempt_id)))
            for one in alike
        ],
        precedent=precedent,
        saved=_description(group.decision),
        ticked=_sent_items(context) if context.refused.name else shown.items,
        shown=shown,
        previous=max(earlier, key=lambda one: one.marked_at, default=None),
        holder=holder,
        names=names,
        done=count_students(answers.marked),
        left=count_students(answers.unmarked),
        blank=count_students([answers.blank]),
    )


def _precedent(
    context: RequestContext, part: Part, answers: ClassAnswers, group: AnswerGroup, attempt_id: int, pieces: list[Piece]
) -> Precedent | None:
    same = [one for one in answers.marked if one.digest == group.digest]
    earlier = earlier_mark(context.book, part, group.students[attempt_id])
    if earlier and BLANK not in (earlier[0], group.digest) and not same:
        whose, (digest, decision) = "This student's earlier answer", earlier
    elif (found := same or most_alike(group, answers.marked, 1)) and found[0].decision:
        whose = "An identical answer" if same else "A nearly identical answer"
        digest, decision = found[0].digest, found[0].decision
    else:
        return None
    changes = Markup() if same else differences(pieces, answer_pieces(context.book, digest), "")
    return Precedent(whose, decision, PartMark.of(part, decision), changes)


def _description(decision: Decision | None) -> str:
    """What a page sends back, to show which mark it replaces. It does not change when the rubric's wording does."""
    return tidy(f"{decision.items} {decision.adjustment} {decision.comment}") if decision else ""


def _is_as_seen(context: RequestContext, decision: Decision | None) -> bool:
    return _description(decision) == context.text("was")


def _sent_items(context: RequestContext) -> tuple[int, ...]:
    return tuple(sorted({row_id(str(item)) for item in context.form.getlist("item")}))


def save(context: RequestContext) -> Response:
    if context.text("add") or context.text("new_text") or context.text("new_points"):
        return _add_item(context, named_part(context))
    if len(context.text("comment")) > _MAX_COMMENT_CHARACTERS:
        raise UsageError(f"Nothing was saved. A comment can have {_MAX_COMMENT_CHARACTERS:,} characters.")
    adjustment = round(context.number("adjustment", "the points"), 2) if context.text("adjustment") else None
    decision, book = Decision(_sent_items(context), adjustment, context.text("comment")), context.book
    with book.transaction():
        part, attempt = named_part(context), named_attempt(context)
        if len(both := [part.rubric[item].text for item in decision.items if item in part.opposites]) > 1:
            raise UsageError(f"Nothing was saved, because “{both[0]}” and “{both[1]}” cannot both apply. Untick one.")
        if not (digest := answer_digests(book, [attempt.id]).get((attempt.id, part.name))):
            raise UsageError("Nothing was saved, because that attempt has no answer to this question.")
        _require_seen(context, part, attempt.student, digest, decision)
        ticked = set(map(str, context.form.getlist("alike")))
        answers = ClassAnswers(book, part, [digest, *ticked])
        # Even if the attempt has been replaced meanwhile, the mark is kept for the answer that was read.
        targets = dict.fromkeys([attempt.student, *_sharing(context, answers, attempt, digest)], digest)
        also = [one for one in answers.groups if one.digest in ticked and _is_as_seen(context, one.decision)]
        targets |= {student: group.digest for group in also for student in group.students.values()}
        when = timestamp()
        for student, answer in targets.items():
            give_mark(book, part, student, answer, decision, when)
    for who in targets if len(targets) <= _MAX_PAGES_ONE_BY_ONE else [None]:
        refresh_pages(book, context.assignment, who)
    said = f"Gave {part.points(decision):g} of {part.max_points:g}"
    if len(targets) > 1:
        said += f" to {len(targets)} students"
    if missed := len(ticked) - len(also):
        said += f". Of the answers that you ticked, {missed} had been marked or replaced meanwhile, and were left alone"
    if context.query("alone"):
        return context.done(f"{said}.", context.staff_address("/student", id=attempt.student))
    options = {"names": "yes"} if context.query("names") else {}
    return context.done(f"{said}.", context.staff_address("/answer", part=part.name, after=digest, **options))


def _require_seen(context: RequestContext, part: Part, student: str, digest: str, new: Decision) -> None:
    marker, old = stored_mark(context.book, part, student, digest)
    if old != new and not _is_as_seen(context, old):
        raise UsageError(
            f"Nothing was saved, because {marker or 'somebody'} marked this answer while you had it open:"
            f" {PartMark.of(part, old)}. Save again to replace that."
        )


def _sharing(context: RequestContext, answers: ClassAnswers, attempt: Attempt, digest: str) -> list[str]:
    """Those with the same answer and the mark that was on the screen. If the box is not ticked, the team alone."""
    same = [one for one in answers.groups if one.digest == digest and _is_as_seen(context, one.decision)]
    students = [student for group in same for student in group.students.values()]
    if context.text("identical"):
        return students
    return [one.student for one in with_same_upload(context.book, attempt) if one.student in students]


def _add_item(context: RequestContext, part: Part) -> Response:
    """The screen comes back as it was, with the new item ticked."""
    # A sign says what the item does, whatever the list beside it shows.
    takes_off = {"+": False, "-": True}.get(context.text("new_points")[:1], context.text("new_effect") != "gives")
    points = context.number("new_points", "an item's points")
    item = rubrics.add_item(
        context.book, part, context.text("new_text"), abs(points), takes_off=takes_off or points < 0
    )
    sent = FormData(
        [*(pair for pair in context.form.multi_items() if not pair[0].startswith("new_")), ("item", str(item))]
    )
    return show(replace(context, form=sent, refused=RefusedForm("mark", "", sent)))
