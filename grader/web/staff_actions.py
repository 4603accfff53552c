"""Handle the forms on the pages of the class and of one student. Each change is logged under the name on the token."""

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.gradebook import lateness, overrides, uploads
from grader.gradebook.teams import teammates
from grader.gradebook.times import place_of, zoned
from grader.reports.feedback import refresh_pages
from grader.web.request_context import RequestContext, row_id
from grader.web.staff_pages import named_student
from grader.workflows.overriding import worth_before_grading


def _back_to(context: RequestContext, student: str, confirmation: str) -> Response:
    refresh_pages(context.book, context.assignment, student)
    (mark,) = context.marks(student)
    total = "There is no total yet." if mark.total is None else f"The total is {mark.total:g} of {mark.max_total:g}."
    return context.done(f"{confirmation} {total}", context.staff_address("/student", id=student, split=context.split))


def override(context: RequestContext) -> Response:
    book, assignment, student = context.book, context.assignment, named_student(context)
    total = None if context.text("remove") else context.number("total", "a total")
    marker = context.site.queue.marker(assignment, "quiz")
    worth = None if total is None else worth_before_grading(book, assignment, marker.maximum)
    with book.transaction():
        context.require_unchanged("the override", overrides.overrides(book, assignment.name).get(student))
        extra = bool(context.text("extra_credit"))
        overrides.override(
            book, assignment.name, student, total, context.text("reason"), extra_credit=extra, checks_worth=worth
        )
    return _back_to(context, student, f"The override was {'removed' if total is None else 'saved'}.")


def extension(context: RequestContext) -> Response:
    student = named_student(context)
    return _back_to(context, student, save_extension(context, student))


def save_extension(context: RequestContext, student: str) -> str:
    """Returns a confirmation. A time with no zone is taken to be in the place of the due date."""
    book, name, new = context.book, context.assignment.name, None
    with book.transaction():
        schedule = lateness.Schedule(book, name)
        context.require_unchanged("the extension", schedule.extensions.get(student))
        if not context.text("remove"):
            until = None if context.text("waive") else zoned(context.text("until"), place_of(schedule.due))
            new = lateness.Extension(until, context.text("reason"))
        new = lateness.set_extension(book, name, student, new)
    said = f"Saved for {student}: {new or 'no extension'}."
    others = [one for one in teammates(book, context.assignment, student) if schedule.extensions.get(one) != new]
    return said + f" It does not hold for the rest of their team: {', '.join(others)}." * bool(others)


def choose(context: RequestContext) -> Response:
    student, attempt = named_student(context), context.book.attempt(row_id(context.text("attempt")))
    if not attempt or (attempt.assignment, attempt.student) != (context.assignment.name, student) or attempt.problem:
        raise HTTPException(400, "That attempt cannot count. Choose another.")
    context.book.choose(attempt, by_staff=True)
    context.now_count([attempt])
    return _back_to(context, student, f"Attempt {context.book.number(attempt)} counts now.")


def retry(context: RequestContext) -> Response:
    """Grade all that lacks a mark on the half that is shown, however it was handed in."""
    split = context.split
    unmarked = (mark.attempt for mark in context.marks() if mark.state in ("not graded", "grader error"))
    jobs = {(attempt, split) for attempt in unmarked if attempt}
    context.site.queue.add(jobs | set(uploads.ungraded(context.book, context.assignment.name, after_errors=True)))
    return context.done("The work without a mark was queued for grading.", context.staff_address(split=split))
