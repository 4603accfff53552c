"""Grade stored attempts, and record each result as it finishes. The command line and the site both use this."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator

from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook.by_hand import declare_parts
from grader.gradebook.store import Attempt, Gradebook
from grader.grading import worker
from grader.grading.batch import ask, describe_job, grade_all
from grader.grading.pool import Pool
from grader.grading.result import Result
from grader.grading.worker import Job
from grader.reports.feedback import refresh_pages
from grader.reports.similarity import flag_reference_copies

# Cached, because asking a worker each time would make the leaderboard wait behind the class's uploads.
_anchors: dict[Job, dict[str, float]] = {}
_log = logging.getLogger(__name__)


class Marker:
    def __init__(self, assignment: Assignment, split: Split, pool: Pool, sandbox: bool = True) -> None:
        self.assignment, self.split = assignment, split
        self._pool, self._sandbox = pool, sandbox

    def _describe(self) -> tuple[Job, str]:
        return describe_job(self.assignment, self.split, confine=self._sandbox)

    def warm(self) -> None:
        """Start the workers. Raises UsageError if the assignment is unusable, or submissions cannot be confined."""
        ask(self._pool, worker.prepare, self._describe()[0], copies=self._pool.jobs)

    def anchors(self) -> dict[str, float]:
        """The rounded scores of the reference models that set the thresholds of the tiers."""
        job, _ = self._describe()
        if job not in _anchors:
            _anchors[job] = ask(self._pool, worker.anchors, job)[0]
        return _anchors[job]

    def mark(
        self, book: Gradebook, attempts: Iterable[Attempt], *, apply: bool = True
    ) -> Iterator[tuple[Attempt, Result]]:
        """Yield each attempt's result, reusing a stored one if the checks are unchanged.

        Without `apply`, results are stored as previews and no mark changes.
        """
        name, split = self.assignment.name, self.split
        job, versions = self._describe()
        if apply:
            declare_parts(book, name, self.assignment.config.by_hand)

        def record(attempt: Attempt, result: Result) -> None:
            with book.transaction():
                if split == "test" and not book.test_half_opened(name):
                    book.log(name, "test half opened", versions)
                before = book.standing(attempt, split)
                book.record(attempt, split, result, job.fingerprint, versions, applied=apply)
                if apply and before and result.score not in (None, before.score):
                    book.log(name, "regraded", f"{split}: {before.score} to {result.score}", attempt.student)

        by_work: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in attempts:
            known = [
                r for r in book.history(attempt, split) if r.fingerprint == job.fingerprint and r.score is not None
            ]
            if not known:
                by_work[attempt.digest].append(attempt)
                continue
            result = book.body(known[-1])
            if apply and known[-1] != book.standing(attempt, split):
                record(attempt, result)
            yield attempt, result
        for same, result in grade_all(self._pool, job, ((same, book.work(same[0])) for same in by_work.values())):
            for attempt in same:
                record(attempt, result)
                yield attempt, result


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
