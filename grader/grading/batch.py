"""Grade many pieces of work on a pool, holding only a few in memory at a time."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any, Protocol, TypeVar

import msgspec

from grader.checks.versions import versions
from grader.course.folder import Assignment, Split
from grader.grading import worker
from grader.grading.job import Job
from grader.grading.result import Result
from grader.intake.submission import Work

_Key = TypeVar("_Key")
_MOST_TRIES = 4


class Workers(Protocol):
    jobs: int
    lost: tuple[type[BaseException], ...]

    def submit(self, function: Callable[..., Any], *args: Any) -> "Future[Any]": ...


def describe_job(assignment: Assignment, split: Split, *, confine: bool) -> tuple[Job, str]:
    """The job, and the versions behind its fingerprint as JSON."""
    spelled = msgspec.json.encode(versions(assignment) | {"confined": str(confine)})
    fingerprint = hashlib.sha256(spelled).hexdigest()[:32]
    libraries = tuple(assignment.config.libraries)
    return Job(str(assignment.course.root), assignment.name, split, fingerprint, libraries, confine), spelled.decode()


def grade_all(pool: Workers, job: Job, works: Iterable[tuple[_Key, Work]]) -> Iterator[tuple[_Key, Result]]:
    """Results come as they finish."""
    waiting = iter(works)
    running: dict[Future[Result], tuple[_Key, Work, int]] = {}
    while True:
        for key, work in islice(waiting, 2 * pool.jobs - len(running)):
            running[pool.submit(worker.grade, job, work)] = (key, work, 1)
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            key, work, tries = running.pop(future)
            try:
                result = future.result()
            except pool.lost:
                if tries < _MOST_TRIES:
                    running[pool.submit(worker.grade, job, work)] = (key, work, tries + 1)
                    continue
                result = pool.submit(worker.failure, job, f"Its worker died {tries} times.").result()
            yield key, result
