"""What staff see: the class, each student's work, and the report."""

from collections import Counter

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.course.files import zipped
from grader.course.folder import Assignment
from grader.gradebook import uploads
from grader.gradebook.history import read_log
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import Mark, attempt_marks, class_marks
from grader.gradebook.pseudonyms import pseudonyms
from grader.gradebook.roster import Directory
from grader.platforms import GRADEBOOK_FILES
from grader.reports.class_report import ClassReport, report_page
from grader.reports.feedback import page_name
from grader.web.listing import listings
from grader.web.request_context import RequestContext, download
from grader.web.student_pages import frame

_ORDERS = {
    "name": lambda mark: mark.name.casefold(),
    "total": lambda mark: (mark.total is not None, mark.total),
    "status": lambda mark: (mark.state == "graded", mark.state, not mark.lateness.is_late),
}


def home(context: RequestContext) -> Response:
    book, course = context.book, context.site.course
    assignments = context.assignments()
    rows = [
        {
            "assignment": assignment,
            "released": assignment.release_zip.is_file(),
            "closed": uploads.closed_at(book, assignment.name),
            "due": Schedule(book, assignment.name).due,
            "handed_in": len(book.counting(assignment.name)),
        }
        for assignment in assignments
    ]
    unreadable = sorted(set(course.assignment_names()) - {assignment.name for assignment in assignments})
    return context.page("staff_home.html", rows=rows, unreadable=unreadable, trouble=dict(context.site.queue.errors))


def class_page(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment()
    marks = class_marks(book, assignment.name, context.split(assignment))
    states = Counter(mark.state for mark in marks)
    search = context.request.query_params.get("find", "").strip()
    marks = [mark for mark in marks if search.casefold() in f"{mark.student}\n{mark.name}\n{mark.status}".casefold()]
    if order := _ORDERS.get(context.request.query_params.get("sort", "")):
        marks.sort(key=order)
    return context.page(
        "class.html",
        **frame(context, assignment),
        marks=marks,
        states=states,
        search=search,
        attempts=Counter(attempt.student for attempt in book.attempts(assignment.name)),
        in_queue=context.site.queue.size(assignment.name),
        trouble=context.site.queue.errors.get(assignment.name),
    )


def named_student(context: RequestContext, assignment: Assignment) -> str:
    """The student that the URL names. The id is in the query string because it may hold any character."""
    student = context.request.query_params.get("id", "")
    if not context.book.attempts(assignment.name, student) and student not in Directory(context.book).ids:
        raise HTTPException(404, "There is no such student.")
    return student


def _named_mark(context: RequestContext, assignment: Assignment) -> tuple[Mark, list[Mark]]:
    """The mark of the attempt asked for, by default the one that counts; and those of all the student's attempts."""
    book, split, student = context.book, context.split(assignment), named_student(context, assignment)
    history = attempt_marks(book, assignment.name, split, book.attempts(assignment.name, student))
    asked = [
        mark for mark in history if mark.attempt and str(mark.attempt.id) == context.request.query_params.get("attempt")
    ]
    return (asked or class_marks(book, assignment.name, split, student))[0], history


def student_page(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment()
    mark, history = _named_mark(context, assignment)
    whose = assignment.name, mark.student
    code, is_cut = listings(book.work(mark.attempt)) if mark.attempt else ([], False)
    return context.page(
        "student.html",
        **frame(context, assignment),
        mark=mark,
        history=history,
        counting=book.counting(*whose).get(mark.student),
        receipts=uploads.receipts(book, *whose),
        code=code,
        is_cut=is_cut,
        pseudonym=pseudonyms(book, assignment.name, ()).get(mark.student),
        extension=Schedule(book, assignment.name).extensions.get(mark.student),
        log=[entry for entry in read_log(book, *whose) if entry.student],
    )


def work_zip(context: RequestContext) -> Response:
    mark, _ = _named_mark(context, context.assignment())
    if mark.attempt is None:
        raise HTTPException(404, "This student has handed in nothing.")
    return download(zipped(context.book.work(mark.attempt).files), page_name(mark.student).removesuffix("html") + "zip")


def report(context: RequestContext) -> Response:
    assignment = context.assignment()
    split = context.split(assignment)
    marks = class_marks(context.book, assignment.name, split)
    if "download" in context.request.query_params:
        return download(report_page(assignment, split, marks).encode(), f"{assignment.name}-{split}-report.html")
    return context.page("staff_report.html", **frame(context, assignment), report=ClassReport(marks))


def manage(context: RequestContext) -> Response:
    book, assignment = context.book, context.assignment()
    schedule = Schedule(book, assignment.name)
    dues = [mark.lateness.due for mark in class_marks(book, assignment.name, "quiz")]
    return context.page(
        "manage.html",
        **frame(context, assignment),
        schedule=schedule,
        platforms=GRADEBOOK_FILES,
        daily_limit=uploads.daily_limit(book, assignment.name),
        still_in_time=sum(due > context.arrived for due in dues if due),
        log=[entry for entry in read_log(book, assignment.name) if not entry.student],
    )
