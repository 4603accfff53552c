"""Handle the forms on the staff pages. Each change is logged under the name on their token."""

from typing import TypeVar
from urllib.parse import quote, urlencode

from starlette.responses import Response

from grader.course.folder import Assignment
from grader.errors import UsageError
from grader.gradebook import by_hand, lateness, uploads
from grader.web.request_context import RequestContext, redirect
from grader.web.staff_pages import named_student
from grader.workflows.feedback import refresh_pages

_Number = TypeVar("_Number", int, float)


def _number(context: RequestContext, name: str, kind: type[_Number]) -> _Number:
    try:
        return kind(context.text(name))
    except ValueError:
        wanted = "a whole number" if kind is int else "a number, such as 12.5"
        raise UsageError(f"{context.text(name)!r} cannot be the {name}. Give {wanted}.") from None


def _back(context: RequestContext, assignment: Assignment, page: str = "", **query: str) -> Response:
    """Update the feedback pages after a change, and redirect to a staff page."""
    refresh_pages(context.book, assignment, query.get("id"))
    return redirect(f"/staff/{quote(assignment.name)}{page}?{urlencode(query | {'split': context.split(assignment)})}")


def override(context: RequestContext) -> Response:
    assignment = context.assignment()
    whose = assignment.name, named_student(context, assignment)
    if context.text("remove"):
        by_hand.remove_override(context.book, *whose)
    else:
        total, extra = _number(context, "total", float), bool(context.text("extra_credit"))
        by_hand.override(context.book, *whose, total, context.text("reason"), extra_credit=extra)
    return _back(context, assignment, "/student", id=whose[1])


def extension(context: RequestContext) -> Response:
    assignment = context.assignment()
    whose = assignment.name, named_student(context, assignment)
    if context.text("remove"):
        lateness.remove_extension(context.book, *whose)
    elif context.text("waive"):
        lateness.waive_lateness(context.book, *whose, context.text("reason"))
    else:
        lateness.grant_extension(context.book, *whose, context.text("until"), context.text("reason"))
    return _back(context, assignment, "/student", id=whose[1])


def settings(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment()
    with book.transaction():
        lateness.set_due(book, assignment.name, context.text("due") or None)
        uploads.set_daily_limit(book, assignment.name, _number(context, "limit", int))
    return _back(context, assignment, "/manage")


def close(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment()
    if context.text("confirm") != assignment.name:
        raise UsageError(f"Nothing was closed. To close the assignment, type its name: {assignment.name}")
    uploads.close_assignment(book, assignment.name)
    # Attempts that already have a final result are queued too, because the checks may have changed since.
    context.site.queue.add((attempt, "test") for attempt in book.counting(assignment.name).values())
    return _back(context, assignment)


def retry(context: RequestContext) -> Response:
    assignment = context.assignment()
    context.site.queue.add(uploads.ungraded(context.book, assignment.name, after_errors=True))
    return _back(context, assignment)
