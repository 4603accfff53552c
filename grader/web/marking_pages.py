"""The pages around the marking screen: progress and publishing, a question's rubric and marks, and a whole work."""

from collections import Counter
from contextlib import suppress
from pathlib import PurePosixPath

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.course.files import zipped
from grader.errors import UsageError
from grader.gradebook import rubrics
from grader.gradebook.answers import handed_in
from grader.gradebook.by_hand import prepare_marking
from grader.gradebook.parts import Part, RubricItem, parts_of, publish_parts
from grader.gradebook.store import Attempt
from grader.intake.files import Refusal
from grader.intake.hand_marked import Questions
from grader.intake.pieces import file_key, within_limits
from grader.reports.feedback import refresh_pages
from grader.reports.rendering import rendered
from grader.web.answer_queue import ClassAnswers, count_students
from grader.web.request_context import NO_SUCH_PAGE, RequestContext, download, row_id


def named_part(context: RequestContext) -> Part:
    if not (part := parts_of(context.book, context.assignment.name).get(context.query("part"))):
        raise HTTPException(404, "This assignment has no such question.")
    return part


def named_attempt(context: RequestContext) -> Attempt:
    attempt = context.book.attempt(row_id(context.query("attempt")))
    if not attempt or attempt.assignment != context.assignment.name:
        raise HTTPException(404, NO_SUCH_PAGE)
    return attempt


def file_address(context: RequestContext, attempt_id: int) -> str:
    """Where a file of the attempt is downloaded, once its key is added."""
    return context.staff_address("/file", attempt=attempt_id, key="")


def overview(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment
    prepare_marking(book, assignment)
    with context.site.claims.lock:
        context.site.claims.release(context.form_key)
    marks, rows = context.marks(), []
    for place, part in enumerate(parts_of(book, assignment.name).values()):
        answers, own = ClassAnswers(book, part), [mark.parts[place] for mark in marks]
        rows.append(
            {
                "part": part,
                "is_imported": part.name not in assignment.config.by_hand,
                "points": [one.points for one in own if one.points is not None],
                "changed": sum(one.answer_changed for one in own),
                "unmarked": count_students(answers.unmarked),
                "blank": answers.blank,
            }
        )
    return context.tab("marking.html", rows=rows)


def publish(context: RequestContext) -> Response:
    parts = parts_of(context.book, context.assignment.name).values()
    chosen = [part for part in parts if context.text("part") in ("", part.name)]
    publish_parts(context.book, chosen, is_shown := not context.text("hide"))
    names = ", ".join(part.name for part in chosen)
    said = f"Students {'now see' if is_shown else 'no longer see'} their marks for {names}."
    return context.done(said, context.staff_address("/marking"))


def question(context: RequestContext) -> Response:
    part, item = named_part(context), row_id(context.query("item"))
    answers, uses = ClassAnswers(context.book, part), Counter[int]()
    for group in answers.marked:
        uses.update(dict.fromkeys(group.decision.items if group.decision else (), len(group.students)))
    marked = [group for group in answers.marked if group.decision and (not item or item in group.decision.items)]
    return context.tab(
        "question.html",
        part=part,
        uses=uses,
        only=part.rubric.get(item),
        marked=sorted(marked, key=lambda group: group.marked_at, reverse=True),
        fields=_item_fields,
    )


def _item_fields(item: RubricItem) -> dict[str, str]:
    """As its form shows it."""
    return {
        "text": item.text,
        "points": f"{item.points:g}",
        "effect": "takes off" if item.takes_off else "gives",
        "offered": "no" if item.retired else "yes",
    }


def change_item(context: RequestContext) -> Response:
    with context.book.transaction():
        part = named_part(context)
        if not (item := part.rubric.get(row_id(context.text("item")))):
            raise UsageError("That rubric item is no longer there.")
        edited = context.edited(_item_fields(item))
        new = RubricItem(
            item.id,
            context.text("text") if "text" in edited else item.text,
            context.number("points", "an item's points") if "points" in edited else item.points,
            context.text("effect") == "takes off" if "effect" in edited else item.takes_off,
            context.text("offered") == "no" if "offered" in edited else item.retired,
        )
        moved = rubrics.change_item(context.book, part, new)
    refresh_pages(context.book, context.assignment)
    said = f"The item was saved. Marks that moved with it: {moved}."
    return context.done(said, context.staff_address("/question", part=part.name))


def whole_work(context: RequestContext) -> Response:
    attempt = named_attempt(context)
    pieces = within_limits(handed_in(context.book, Questions(context.assignment), attempt).whole())
    return context.tab("whole_work.html", attempt=attempt, work=rendered(pieces, file_address(context, attempt.id)))


def file(context: RequestContext) -> Response:
    """One file of an attempt, or with no key all of them. The download is named after the attempt, not its author."""
    attempt = named_attempt(context)
    if not context.query("key"):
        return download(zipped(context.book.originals(attempt)), f"work-{attempt.id}.zip")
    for one in handed_in(context.book, Questions(context.assignment), attempt).files:
        with suppress(Refusal):
            if file_key(one.name, content := one.content(one.size)).startswith(context.query("key")):
                return download(content, f"work-{attempt.id}{PurePosixPath(one.name).suffix}")
    raise HTTPException(404, NO_SUCH_PAGE)
