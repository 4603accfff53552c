"""Render a student's self-contained page of feedback, and keep the pages on disk up to date."""

import hashlib
import logging
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import get_args

import msgspec

from grader.course.folder import DRAFT_PREFIX, Assignment, Split
from grader.errors import listing
from grader.gradebook.marks import Mark, class_marks
from grader.gradebook.store import Gradebook

# Lower case only, because many file systems ignore case; and none of the names that Windows reserves.
_SAFE_AS_IT_IS = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[a-z0-9][a-z0-9_.@-]{0,79}")
_log = logging.getLogger(__name__)


def page_name(student: str) -> str:
    """A file name that is safe on every system, and differs for different ids."""
    if _SAFE_AS_IT_IS.fullmatch(student):
        return f"{student}.html"
    readable = "_".join(re.findall(r"[A-Za-z0-9]+", student))[:40] or "student"
    return f"{readable}~{hashlib.sha256(student.encode(errors='surrogatepass')).hexdigest()[:16]}.html"


def feedback_page(assignment: Assignment, split: Split, mark: Mark) -> str:
    """Render the page. The gradebook that the mark came from must still be open."""
    from grader.reports.pages import environment  # A run that has no page to write need not load Jinja.

    page = environment().get_template("feedback.html").render(assignment=assignment, split=split, mark=mark)
    return page + _seal(page.encode()).decode()


def _seal(page: bytes) -> bytes:
    """A page's last line. Unlike a record kept elsewhere, it stays true when runs overlap or are cut short."""
    return f"\n<!-- {hashlib.sha256(page).hexdigest()[:16]} -->\n".encode()


def _is_unedited(path: Path) -> bool:
    content, size = path.read_bytes() if path.is_file() else b"", len(_seal(b""))
    return content[-size:] == _seal(content[:-size])


def _set_aside(assignment: Assignment, paths: list[Path]) -> None:
    folder = tempfile.mkdtemp(prefix=f"{assignment.name}-from-feedback-", dir=assignment.course.exports)
    for path in paths:
        shutil.move(path, folder)
    message = "These files in %s were not as this grader writes them, so they were moved to %s: %s."
    _log.warning(message, paths[0].parent, folder, listing([path.name for path in paths]))


def write_pages(assignment: Assignment, split: Split, marks: Iterable[Mark]) -> Path:
    """Write a page for each mark, skipping pages whose mark has not changed. Returns the folder.

    A file that is in the way, and is not an unedited page, is moved to a folder in exports/.
    """
    folder = assignment.feedback_dir(split)
    folder.parents[1].mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    stamps_path, stamps = folder / ".stamps", {}
    with suppress(FileNotFoundError, msgspec.MsgspecError):
        stamps = msgspec.json.decode(stamps_path.read_bytes(), type=dict[str, str])
    outdated = {}
    for mark in marks:
        page = folder / page_name(mark.student)
        stamp = hashlib.sha256(ascii((mark, assignment.course.title)).encode()).hexdigest()[:16]
        if stamps.get(page.name) != stamp or not page.exists():
            outdated[page], stamps[page.name] = mark, stamp
    if foreign := [page for page in outdated if page.exists() and not _is_unedited(page)]:
        _set_aside(assignment, foreign)
    # Half a page would be taken for an edited one, so each appears in one step.
    draft = folder / f"{DRAFT_PREFIX}{secrets.token_hex(8)}"
    for page, mark in outdated.items():
        draft.write_bytes(feedback_page(assignment, split, mark).encode())
        draft.replace(page)
    stamps_path.write_bytes(msgspec.json.encode(stamps))
    return folder


def refresh_pages(book: Gradebook, assignment: Assignment, student: str | None = None) -> None:
    """Update the existing pages of one student, or of everyone, from the gradebook. No page is added."""
    for split in get_args(Split):
        if not (folder := assignment.feedback_dir(split)).is_dir():
            continue
        # The gradebook's lock keeps a slower writer from putting back an older total.
        with book.transaction():
            marks = class_marks(book, assignment.name, split, student)
            withdrawn = {a.student for a in book.attempts(assignment.name, student)} - {m.student for m in marks}
            marks += [class_marks(book, assignment.name, split, who)[0] for who in withdrawn]
            write_pages(assignment, split, (mark for mark in marks if (folder / page_name(mark.student)).exists()))
