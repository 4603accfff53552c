"""Grade a download or an upload: flag copies of the reference, record the marks, and update the feedback pages."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from grader.course.folder import Assignment, Split
from grader.datasets import store
from grader.errors import UsageError
from grader.gradebook.marks import Mark, attempt_marks
from grader.gradebook.store import Attempt, Gradebook
from grader.grading.pool import Pool
from grader.grading.result import CheckResult, Result
from grader.reports.exports.plain import results_json
from grader.reports.similarity import flag_reference_copies
from grader.workflows.collect import Collected, collect
from grader.workflows.feedback import refresh_pages, write_pages
from grader.workflows.marking import Marker

# Wraps some steps in a progress display, given their number and a label.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]
_log = logging.getLogger(__name__)


@dataclass
class GradedClass:
    download: Collected
    marks: list[Mark] = field(default_factory=list)
    # By student: the ids of the failed checks, and the first check that met a grader error.
    failed: dict[str, list[str]] = field(default_factory=dict)
    errors: dict[str, CheckResult] = field(default_factory=dict)
    # How many students failed each check, by its subject and title.
    failure_counts: Counter[tuple[str, str]] = field(default_factory=Counter)


def open_pool(jobs: int | None, scheduler: str | None = None) -> Pool:
    if not scheduler:
        return Pool(jobs)
    try:
        from grader.grading.dask_pool import DaskPool
    except ModuleNotFoundError:
        raise UsageError("--scheduler needs Dask. Install the grader with its `dask` extra.") from None
    return DaskPool(scheduler, jobs)


def grade_attempts(
    book: Gradebook, assignment: Assignment, marker: Marker, attempts: list[Attempt], student: str | None = None
) -> Iterator[tuple[Attempt, Result]]:
    """Yield each result as it is recorded. Afterwards, update the existing pages of `student`, or of everyone."""
    flag_error = None
    try:
        # Copies are flagged first, so that an interruption cannot leave a mark without its flag.
        flag_reference_copies(book, assignment, attempts)
    except Exception as error:
        flag_error = error
    yield from marker.mark(book, attempts)
    if flag_error:
        message = "Work could not be compared with the reference, and was graded all the same: %s"
        _log.error(message, flag_error, exc_info=None if isinstance(flag_error, UsageError) else flag_error)
    if student or book.db.total_changes:
        refresh_pages(book, assignment, student)


def grade_class(
    assignment: Assignment,
    path: Path,
    split: Split,
    progress: Progress,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    sandbox: bool = True,
    roster: Path | None = None,
    zone: str | None = None,
    json: Path | None = None,
) -> GradedClass:
    """Store and grade the submissions at `path`, and write a feedback page for each."""
    with Gradebook(assignment.course) as book:
        graded = GradedClass(collect(assignment, path, book, roster=roster, zone=zone))
        attempts = graded.download.attempts
        with open_pool(jobs, scheduler) as pool:
            results = grade_attempts(book, assignment, Marker(assignment, split, pool, sandbox), attempts)
            for attempt, result in progress(results, len(attempts), "Grading"):
                failed = [check for check in result.checks if check.outcome == "failed"]
                graded.failed[attempt.student] = [check.id for check in failed]
                if not attempt.problem:
                    graded.failure_counts.update((check.subject or "", check.title) for check in failed)
                if result.score is None:
                    graded.errors[attempt.student] = next(c for c in result.checks if c.outcome == "grader_error")
        graded.marks = attempt_marks(book, assignment.name, split, attempts)
        write_pages(assignment, split, graded.marks)
        if json:
            json.write_bytes(results_json(assignment.name, split, graded.marks))
    return graded


def release_has_other_data(assignment: Assignment) -> bool:
    note = assignment.release_dir / "SEALED.md"
    return note.is_file() and store.current_digest(assignment).encode() not in note.read_bytes()
