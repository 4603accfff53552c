"""Keep each student's feedback page on disk up to date."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from grader.course.folder import Assignment, Split
from grader.gradebook.marks import Mark, class_marks
from grader.gradebook.store import Gradebook
from grader.reports.feedback import feedback_page, page_name


def write_pages(assignment: Assignment, split: Split, marks: Iterable[Mark]) -> Path:
    """Write a page for each mark, skipping pages whose mark has not changed. Returns the folder."""
    folder = assignment.feedback_dir(split)
    folder.parents[1].mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    stamps_path, stamps = folder / ".stamps", {}
    with suppress(FileNotFoundError, msgspec.MsgspecError):
        stamps = msgspec.json.decode(stamps_path.read_bytes(), type=dict[str, str])
    for mark in marks:
        page = folder / page_name(mark.student)
        stamp = hashlib.sha256(ascii((mark, assignment.course.title)).encode()).hexdigest()[:16]
        if stamps.get(page.name) != stamp or not page.exists():
            page.write_text(feedback_page(assignment, split, mark), "utf-8")
            stamps[page.name] = stamp
    stamps_path.write_bytes(msgspec.json.encode(stamps))
    return folder


def refresh_pages(book: Gradebook, assignment: Assignment, student: str | None = None) -> None:
    """Update the existing pages of one student, or of everyone, from the gradebook. No page is added."""
    splits: tuple[Split, ...] = ("quiz", "test")
    for split in splits:
        if not (folder := assignment.feedback_dir(split)).is_dir():
            continue
        # The gradebook's lock keeps a slower writer from putting back an older total.
        with book.transaction():
            marks = class_marks(book, assignment.name, split, student)
            withdrawn = {a.student for a in book.attempts(assignment.name, student)} - {m.student for m in marks}
            marks += [class_marks(book, assignment.name, split, who)[0] for who in withdrawn]
            write_pages(assignment, split, (mark for mark in marks if (folder / page_name(mark.student)).exists()))
