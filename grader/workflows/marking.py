"""Grade stored attempts, and record each result as it finishes. The command line and the site both use this."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from grader.course.folder import Assignment, Split
from grader.gradebook.store import Attempt, Gradebook, StoredResult
from grader.grading import worker
from grader.grading.batch import ask, describe_job, grade_all
from grader.grading.job import Job
from grader.grading.pool import Pool
from grader.grading.result import Result

# Cached, because asking a worker each time would make the leaderboard wait behind the class's uploads.
_anchors: dict[Job, dict[str, float]] = {}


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
        job, versions = self._describe()
        by_work: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in attempts:
            known = _latest(book, attempt, self.split, job.fingerprint)
            if known is None:
                by_work[attempt.digest].append(attempt)
                continue
            result = book.body(known)
            if apply and known != book.standing(attempt, self.split):
                self._record(book, attempt, result, job.fingerprint, versions, apply)
            yield attempt, result
        for same, result in grade_all(self._pool, job, ((same, book.work(same[0])) for same in by_work.values())):
            for attempt in same:
                self._record(book, attempt, result, job.fingerprint, versions, apply)
                yield attempt, result

    def _record(
        self, book: Gradebook, attempt: Attempt, result: Result, fingerprint: str, versions: str, apply: bool
    ) -> None:
        name = self.assignment.name
        with book.transaction():
            if self.split == "test" and not book.test_half_opened(name):
                book.log(name, "test half opened", versions)
            before = book.standing(attempt, self.split)
            book.record(attempt, self.split, result, fingerprint, versions, applied=apply)
            if apply and before and result.score not in (None, before.score):
                book.log(name, "regraded", f"{self.split}: {before.score} to {result.score}", attempt.student)


def _latest(book: Gradebook, attempt: Attempt, split: Split, fingerprint: str) -> StoredResult | None:
    usable = [r for r in book.history(attempt, split) if r.fingerprint == fingerprint and r.score is not None]
    return usable[-1] if usable else None
