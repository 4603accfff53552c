"""What staff read: the class, each student's work, the report, and the work that is alike."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from grader.course.files import zipped
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import due_date
from grader.gradebook.marks import Mark, attempt_marks, better_attempt, mixes_versions
from grader.gradebook.regrade_requests import count_unanswered
from grader.gradebook.store import read_log
from grader.intake.submission import Work
from grader.platforms.base import name_words
from grader.reports.class_report import ClassReport, report_page
from grader.reports.feedback import page_name
from grader.reports.similarity import COMMON, LISTINGS, THRESHOLD
from grader.runtime.loader.source import code_texts, read_cells
from grader.web.leaderboard import pseudonyms
from grader.web.request_context import RequestContext, download, row_id

_ORDERS: dict[str, Callable[[Mark], Any]] = {
    "name": lambda mark: _plain(mark.name),
    "total": lambda mark: (mark.total is not None, mark.total),
    "status": lambda mark: (mark.state == "graded", mark.state, not mark.lateness.is_late),
}
# Letters that Unicode does not take for a plain one with an accent.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae", "œ": "oe"}
)
_MAX_CHARACTERS = 200_000
_MAX_LINES = 5_000


def home(context: RequestContext) -> Response:
    book, readable = context.book, {assignment.name: assignment for assignment in context.assignments()}
    rows = [
        (assignment, context.state(name), due_date(book, name), len(book.counting(name)), count_unanswered(book, name))
        for name, assignment in readable.items()
    ]
    unreadable = [name for name in context.site.course.assignment_names() if name not in readable]
    return context.page("staff_home.html", rows=rows, unreadable=unreadable, trouble=dict(context.site.queue.errors))


def class_page(context: RequestContext) -> Response:
    name, marks, search = context.assignment.name, context.marks(), context.query("find").strip()
    found = _matching(context, marks, search) if search else marks
    if order := _ORDERS.get(context.query("sort")):
        found = sorted(found, key=order)
    counts = "SELECT student, count(*) FROM attempts WHERE assignment = ? GROUP BY student"
    return context.tab(
        "class.html",
        marks=found,
        states=Counter(mark.state for mark in marks),
        search=search,
        unpublished=[part.name for part in marks[0].parts if not part.is_published] if marks else [],
        moved=[mark for mark in marks if mark.earlier],
        is_mixed=mixes_versions(marks),
        attempts=dict(context.book.db.execute(counts, (name,))),
        in_queue=context.site.queue.size(name),
        trouble=context.site.queue.errors.get(name),
    )


def _plain(text: str) -> str:
    return " ".join(name_words(text.casefold().translate(_PLAIN_LETTERS)))


def _matching(context: RequestContext, marks: list[Mark], search: str) -> list[Mark]:
    """Those whose name, ids or status hold every word, in any order."""
    ids, words = Directory(context.book, context.assignment.name).ids, _plain(search).split()

    def matches(mark: Mark) -> bool:
        extension = "extension" if mark.extension else ""
        text = " ".join(
            [mark.student, mark.name, mark.status, extension, *(one for _, one in ids.get(mark.student, ()))]
        )
        plain = _plain(text)
        return all(word in plain for word in words) if words else search in text

    return list(filter(matches, marks))


def named_student(context: RequestContext) -> str:
    """The student that the URL names. The id is in the query string because it may hold any character."""
    student = context.query("id")
    if not context.book.attempts(context.assignment.name, student) and student not in Directory(context.book).ids:
        raise HTTPException(404, "There is no such student.")
    return student


def _named_mark(context: RequestContext) -> Mark:
    """The mark of the attempt that is asked for, by default the one that counts."""
    book, name, student = context.book, context.assignment.name, named_student(context)
    asked = [attempt for attempt in book.attempts(name, student) if attempt.id == row_id(context.query("attempt"))]
    return (attempt_marks(book, name, context.split, asked) if asked else context.marks(student))[0]


def student_page(context: RequestContext) -> Response:
    book, name, mark = context.book, context.assignment.name, _named_mark(context)
    attempts, counting = book.attempts(name, mark.student), book.counting(name, mark.student).get(mark.student)
    provisional = attempt_marks(book, name, "quiz", attempts)
    work = book.work(mark.attempt) if mark.attempt else Work()
    code, is_cut = listings(work)
    return context.tab(
        "student.html",
        mark=mark,
        provisional=provisional,
        final=attempt_marks(book, name, "test", attempts),
        better=better_attempt(counting, provisional),
        trouble=context.site.queue.errors.get(name),
        counting=counting,
        code=code,
        is_cut=is_cut,
        pseudonym=pseudonyms(book, name, ()).get(mark.student),
        log=[entry for entry in read_log(book, name, mark.student) if entry.student],
    )


def work_zip(context: RequestContext) -> Response:
    mark = _named_mark(context)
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


def similarity(context: RequestContext) -> Response:
    from grader.reports.similar_pairs import similarity_report  # It loads scikit-learn.

    threshold, common = (
        min(row_id(context.query(name)) or usual, 100) for name, usual in (("threshold", THRESHOLD), ("common", COMMON))
    )
    listed, within_groups = row_id(context.query("listings")) or LISTINGS, bool(context.query("within_groups"))
    found = similarity_report(context.book, context.assignment, threshold, common, listed, within_groups=within_groups)
    options = {"threshold": threshold, "common": common, "listings": listed, "within_groups": within_groups}
    return context.tab("staff_similarity.html", report=found, options=options)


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
