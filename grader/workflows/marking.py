"""Grade stored attempts, and record each result as it finishes. The command line and the site both use this."""

import json
import logging
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator

from grader.checks.versions import changes
from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.gradebook.answers import store_answers
from grader.gradebook.by_hand import declare_parts
from grader.gradebook.environments import require_pinned_environment
from grader.gradebook.overrides import overrides
from grader.gradebook.score_moves import replace_versions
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
_regrading: dict[tuple[str, str, Split], threading.Lock] = defaultdict(threading.Lock)
_log = logging.getLogger(__name__)


class MarksHeldBack(UsageError):
    """The class cannot be moved to today's checks, data and libraries, so its earlier marks stand."""


class Marker:
    """Without `may_regrade`, it refuses to grade once the standing marks were made with other versions."""

    def __init__(
        self, assignment: Assignment, split: Split, pool: Pool, sandbox: bool = True, *, may_regrade: bool = True
    ) -> None:
        self.assignment, self.split = assignment, split
        self._pool, self._sandbox, self.may_regrade = pool, sandbox, may_regrade
        # What had changed, if `mark` graded the whole class again.
        self.causes: list[str] = []

    def _describe(self) -> Job:
        return describe_job(self.assignment, self.split, confine=self._sandbox)

    @property
    def versions(self) -> str:
        return self._describe().versions

    def warm(self) -> None:
        """Start the workers. Raises UsageError if the assignment is unusable, or submissions cannot be confined."""
        ask(self._pool, worker.prepare, self._describe(), copies=self._pool.jobs)

    def anchors(self) -> dict[str, float]:
        """The rounded scores of the reference models that set the thresholds of the tiers."""
        job = self._describe()
        if job not in _anchors:
            _anchors[job] = ask(self._pool, worker.anchors, job)[0]
        return _anchors[job]

    def maximum(self) -> float:
        """What the checks are worth."""
        return ask(self._pool, worker.maximum, self._describe())[0]

    def mark(
        self, book: Gradebook, attempts: Iterable[Attempt], *, apply: bool = True
    ) -> Iterator[tuple[Attempt, Result]]:
        """Yield each attempt's result, reusing a stored one if the work and the versions are the same.

        If the class's marks were made with other versions, the rest of the class is then graded again, and all the new
        marks take effect at once. Without `apply`, results are stored as previews and no mark changes.
        """
        name, job = self.assignment.name, self._describe()
        if not apply:
            yield from self._results(book, job, attempts, apply=False)
            return
        require_pinned_environment(book, self.assignment)
        if not self.may_regrade and (causes := self._changes(book, job)):
            raise MarksHeldBack(
                f"Since the final marks were made, {' and '.join(causes)}. Change that back, or grade the whole class"
                f" again with `grader regrade {name} --final`."
            )
        declare_parts(book, name, self.assignment.config.by_hand)
        yield from self._results(book, job, attempts, apply=True)
        if self._changes(book, job):
            with _regrading[job.course_root, name, self.split]:
                self._regrade_class(book, job)

    def _changes(self, book: Gradebook, job: Job) -> list[str]:
        standing = book.standing_versions(job.assignment, self.split)
        if standing is None or standing == job.versions:
            return []
        return changes(json.loads(standing), json.loads(job.versions)) or ["the libraries changed"]

    def _results(
        self, book: Gradebook, job: Job, attempts: Iterable[Attempt], *, apply: bool
    ) -> Iterator[tuple[Attempt, Result]]:
        name, split = job.assignment, self.split

        def record(attempt: Attempt, result: Result) -> None:
            with book.transaction():
                if split == "test" and not book.test_half_opened(name):
                    book.log(name, "test half opened", ", ".join(map(" ".join, json.loads(job.versions).items())))
                book.record(attempt, split, result, job.fingerprint, job.versions, applied=apply)

        by_work: dict[str, list[Attempt]] = defaultdict(list)
        applies = apply and not self._changes(book, job)
        for attempt in attempts:
            if not (known := book.reusable(attempt, split, job.fingerprint)):
                by_work[attempt.digest].append(attempt)
                continue
            result = book.body(known)
            if known != book.standing(attempt, split) if applies else known not in book.history(attempt, split):
                record(attempt, result)
            yield attempt, result
        for same, result in grade_all(self._pool, job, ((same, book.work(same[0])) for same in by_work.values())):
            with book.transaction():
                for attempt in same:
                    record(attempt, result)
            yield from ((attempt, result) for attempt in same)

    def _regrade_class(self, book: Gradebook, job: Job) -> None:
        """Until the one transaction at the end, every standing mark stays as it is, also if this is cut short."""
        name, split = job.assignment, self.split
        # Another thread may have done it already, or have moved on to a yet newer version.
        if not self._changes(book, job) or job != self._today():
            return
        before, exempt = book.standing_records(name, split), overrides(book, name)
        marked = [a for a in book.counting(name).values() if a.id in before and before[a.id].score is not None]
        waiting = [attempt for attempt in marked if not book.reusable(attempt, split, job.fingerprint)]
        if not self._sandbox and any(book.body(before[a.id]).sandbox not in ("", "none") for a in waiting):
            raise MarksHeldBack(
                f"Since the class was graded, {' and '.join(self._changes(book, job))}. Its work is not run again"
                f" without the sandbox unless you ask, so no mark has changed. Run `grader regrade {name}`."
            )
        for attempt, result in self._results(book, job, marked, apply=True):
            if result.score is None and attempt.student not in exempt:
                raise MarksHeldBack(
                    f"Today's checks give a grader error on the work of {attempt.student}, so the class keeps its"
                    " earlier marks, and new work gets none yet. See the cause with"
                    f" `grader explain {name} {attempt.student}`, and repair it or override that student's total."
                )
        with book.transaction():
            self.causes = self._changes(book, job)
            replace_versions(book, name, split, job.versions, " and ".join(self.causes))

    def _today(self) -> Job:
        assignment = self.assignment.course.assignment(self.assignment.name)
        return describe_job(assignment, self.split, confine=self._sandbox)


def open_pool(jobs: int | None, scheduler: str | None = None, trusted_network: bool = False) -> Pool:
    if not scheduler:
        return Pool(jobs)
    try:
        from grader.grading.dask_pool import DaskPool
    except ModuleNotFoundError:
        raise UsageError("--scheduler needs Dask. Install the grader with its `dask` extra.") from None
    return DaskPool(scheduler, jobs, trusted_network=trusted_network)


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
    store_answers(book, assignment, attempts)
    yield from marker.mark(book, attempts)
    if flag_error:
        message = "Work could not be compared with the reference, and was graded all the same: %s"
        _log.error(message, flag_error, exc_info=None if isinstance(flag_error, UsageError) else flag_error)
    if student or book.db.total_changes:
        refresh_pages(book, assignment, None if marker.causes else student)
