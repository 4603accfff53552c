"""What staff change. Each change is logged under the name on their token."""

from typing import TypeVar
from urllib.parse import quote, urlencode

from starlette.responses import Response

from grader.course.folder import Assignment
from grader.errors import UsageError
from grader.gradebook import marks, uploads
from grader.web.request_context import RequestContext, redirect
from grader.web.staff_pages import named_student
from grader.workflows.feedback import refresh_pages

_Number = TypeVar("_Number", int, float)


def _number(visit: RequestContext, name: str, kind: type[_Number]) -> _Number:
    try:
        return kind(visit.text(name))
    except ValueError:
        wanted = "a whole number" if kind is int else "a number, such as 12.5"
        raise UsageError(f"{visit.text(name)!r} cannot be the {name}. Give {wanted}.") from None


def _back(visit: RequestContext, assignment: Assignment, page: str = "", **query: str) -> Response:
    """Ends every action."""
    refresh_pages(visit.book, assignment, query.get("id"))
    return redirect(f"/staff/{quote(assignment.name)}{page}?{urlencode(query | {'split': visit.split(assignment)})}")


def override(visit: RequestContext) -> Response:
    assignment = visit.assignment()
    whose = assignment.name, named_student(visit, assignment)
    if visit.text("remove"):
        marks.remove_override(visit.book, *whose, actor=visit.who)
    else:
        total, extra = _number(visit, "total", float), bool(visit.text("extra_credit"))
        marks.override(visit.book, *whose, total, visit.text("reason"), extra_credit=extra, actor=visit.who)
    return _back(visit, assignment, "/student", id=whose[1])


def extension(visit: RequestContext) -> Response:
    assignment = visit.assignment()
    whose = assignment.name, named_student(visit, assignment)
    if visit.text("remove"):
        marks.remove_extension(visit.book, *whose, actor=visit.who)
    elif visit.text("waive"):
        marks.waive_lateness(visit.book, *whose, visit.text("reason"), actor=visit.who)
    else:
        marks.grant_extension(visit.book, *whose, visit.text("until"), visit.text("reason"), actor=visit.who)
    return _back(visit, assignment, "/student", id=whose[1])


def settings(visit: RequestContext) -> Response:
    book, assignment = visit.book, visit.assignment()
    with book.transaction():
        marks.set_due(book, assignment.name, visit.text("due") or None, actor=visit.who)
        uploads.set_daily_limit(book, assignment.name, _number(visit, "limit", int), visit.who)
    return _back(visit, assignment, "/manage")


def close(visit: RequestContext) -> Response:
    book, assignment = visit.book, visit.assignment()
    if visit.text("confirm") != assignment.name:
        raise UsageError(f"Nothing was closed. To close the assignment, type its name: {assignment.name}")
    uploads.close_assignment(book, assignment.name, visit.who)
    # All of them: an earlier result on the test half stands only if the checks have not changed since.
    visit.site.backlog.add((attempt, "test") for attempt in book.counting(assignment.name).values())
    return _back(visit, assignment)


def retry(visit: RequestContext) -> Response:
    assignment = visit.assignment()
    visit.site.backlog.add(uploads.ungraded(visit.book, assignment.name, after_errors=True))
    return _back(visit, assignment)
