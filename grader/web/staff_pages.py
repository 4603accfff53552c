"""What staff see: the class, each student's work, and the report."""

from collections import Counter
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.course.files import zipped
from grader.gradebook import uploads
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import Mark, attempt_marks, class_marks, mixes_versions
from grader.gradebook.states import STATE_MEANINGS
from grader.gradebook.store import read_log
from grader.intake.answers import answers_in
from grader.intake.submission import Work
from grader.platforms import GRADEBOOK_FILES
from grader.reports.class_report import ClassReport, report_page
from grader.reports.feedback import page_name
from grader.runtime.loader.source import code_texts, read_cells
from grader.web.leaderboard import pseudonyms
from grader.web.request_context import RequestContext, download

_ORDERS = {
    "name": lambda mark: mark.name.casefold(),
    "total": lambda mark: (mark.total is not None, mark.total),
    "status": lambda mark: (mark.state == "graded", mark.state, not mark.lateness.is_late),
}
_MAX_CHARACTERS = 200_000
_MAX_LINES = 5_000


def home(context: RequestContext) -> Response:
    book, readable = context.book, {assignment.name: assignment for assignment in context.assignments()}
    rows = [
        (assignment, context.state(name), Schedule(book, name).due, len(book.counting(name)))
        for name, assignment in readable.items()
    ]
    unreadable = [name for name in context.site.course.assignment_names() if name not in readable]
    return context.page("staff_home.html", rows=rows, unreadable=unreadable, trouble=dict(context.site.queue.errors))


def class_page(context: RequestContext) -> Response:
    name, marks, search = context.assignment.name, context.marks(), context.query("find").strip()
    found = [mark for mark in marks if search.casefold() in f"{mark.student}\n{mark.name}\n{mark.status}".casefold()]
    if order := _ORDERS.get(context.query("sort")):
        found.sort(key=order)
    return context.tab(
        "class.html",
        marks=found,
        states=Counter(mark.state for mark in marks),
        search=search,
        moved=[mark for mark in marks if mark.earlier],
        is_mixed=mixes_versions(marks),
        attempts=Counter(attempt.student for attempt in context.book.attempts(name)),
        in_queue=context.site.queue.size(name),
        trouble=context.site.queue.errors.get(name),
    )


def named_student(context: RequestContext) -> str:
    """The student that the URL names. The id is in the query string because it may hold any character."""
    student = context.query("id")
    if not context.book.attempts(context.assignment.name, student) and student not in Directory(context.book).ids:
        raise HTTPException(404, "There is no such student.")
    return student


def _named_mark(context: RequestContext) -> tuple[Mark, list[Mark]]:
    """The mark of the attempt asked for, by default the one that counts; and those of all the student's attempts."""
    book, name, student = context.book, context.assignment.name, named_student(context)
    history = attempt_marks(book, name, context.split, book.attempts(name, student))
    asked = [mark for mark in history if mark.attempt and str(mark.attempt.id) == context.query("attempt")]
    return (asked or context.marks(student))[0], history


def student_page(context: RequestContext) -> Response:
    book, name = context.book, context.assignment.name
    mark, history = _named_mark(context)
    work = book.work(mark.attempt) if mark.attempt else Work()
    code, is_cut = listings(work)
    return context.tab(
        "student.html",
        mark=mark,
        history=history,
        counting=book.counting(name, mark.student).get(mark.student),
        answers=answers_in(context.assignment, work),
        code=code,
        is_cut=is_cut,
        pseudonym=pseudonyms(book, name, ()).get(mark.student),
        log=[entry for entry in read_log(book, name, mark.student) if entry.student],
    )


def work_zip(context: RequestContext) -> Response:
    mark, _ = _named_mark(context)
    if mark.attempt is None:
        raise HTTPException(404, "This student has handed in nothing.")
    return download(zipped(context.book.originals(mark.attempt)), page_name(mark.student).removesuffix("html") + "zip")


def report(context: RequestContext) -> Response:
    assignment, split, marks = context.assignment, context.split, context.marks()
    if "download" in context.request.query_params:
        return download(
            report_page(context.book, assignment, split, marks).encode(), f"{assignment.name}-{split}-report.html"
        )
    return context.tab("staff_report.html", report=ClassReport(context.book, marks))


def manage(context: RequestContext) -> Response:
    book, name = context.book, context.assignment.name
    dues = [mark.lateness.due for mark in class_marks(book, name, "quiz") if not mark.has_extension_at(context.arrived)]
    return context.tab(
        "manage.html",
        platforms=GRADEBOOK_FILES,
        meanings=STATE_MEANINGS,
        daily_limit=uploads.daily_limit(book, name),
        still_in_time=sum(due > context.arrived for due in dues if due),
        log=[entry for entry in read_log(book, name) if not entry.student],
    )


def listings(work: Work) -> tuple[list[tuple[str, list[str]]], bool]:
    """The title and lines of each file or cell, the entry first; and whether the end was cut to keep the page small."""
    parts = []
    characters, lines = _MAX_CHARACTERS, _MAX_LINES
    for name in sorted(work.files, key=lambda name: (name != work.entry, name)):
        for title, text in _texts(name, work.files[name]) if name.endswith((".py", ".ipynb")) else ():
            # Not `splitlines`, which also splits at form feeds and would not match the feedback's line numbers.
            shown = text[:characters].removesuffix("\n").split("\n")
            parts.append((title, shown[:lines]))
            characters, lines = characters - len(text), lines - len(shown)
            if characters < 0 or lines < 0:
                return parts, True
    return parts, False


def _texts(name: str, content: bytes) -> list[tuple[str, str]]:
    if name.endswith(".ipynb"):
        with suppress(ValueError):
            return [(f"{name}, cell {cell.number}", cell.text) for cell in read_cells(content) if cell.kind == "code"]
    return [(name, code_texts(content, is_notebook=False)[0])]
