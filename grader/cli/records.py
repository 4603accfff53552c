"""What the commands that change a student's record have in common."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager

from grader.cli.console import say, warn
from grader.course.folder import Course
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.marks import class_marks, latest_split
from grader.gradebook.store import Gradebook
from grader.reports.feedback import refresh_pages


@contextmanager
def open_gradebook(name: str | None) -> Iterator[Gradebook]:
    """Open the course's gradebook. If the command changes it, update the feedback pages of assignment `name`."""
    course = Course.find()
    assignment = None if name is None else course.assignment(name)
    with Gradebook(course) as book:
        yield book
        if assignment and book.db.total_changes:
            refresh_pages(book, assignment)


def find_student(book: Gradebook, name: str, given: str, *, may_be_new: bool = False) -> str:
    """The student with any id equal to `given`. With `may_be_new` and no roster, an unknown id is accepted."""
    directory = Directory(book, name)
    if student := directory.named(given):
        return student
    if may_be_new and given and not directory.listed:
        warn(f"There is no roster, and no work from {given} so far. Check that the id is spelt as it will arrive.")
        return given
    close = difflib.get_close_matches(given, directory.ids, 3)
    remedy = f"Did you mean {' or '.join(close)}?" if close else "`grader roster` lists the class."
    raise UsageError(f"No student has the id {given!r}. {remedy}")


def show_total(book: Gradebook, name: str, student: str) -> None:
    (mark,) = class_marks(book, name, latest_split(book, name), student)
    total = "no total" if mark.total is None else f"{mark.total:g} of {mark.max_total:g}"
    say(f"{student} has {total} ({mark.status}).")


def show_import(summary: str, remarks: list[str]) -> None:
    say(summary)
    for remark in remarks:
        warn(remark)
