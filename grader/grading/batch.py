"""Grade many pieces of work on a pool, holding only a few in memory at a time."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any, TypeVar

import msgspec

from grader.checks.versions import versions
from grader.course.config import MAX_SCRATCH_MB
from grader.course.files import Files, helper_modules
from grader.course.folder import Assignment, Split
from grader.course.starter import as_work_file
from grader.errors import NoConfinement, UsageError
from grader.grading import worker
from grader.grading.pool import Pool, WorkerLost
from grader.grading.result import Result
from grader.grading.worker import Job
from grader.intake.submission import Work

_T = TypeVar("_T")
_MAX_TRIES = 3


def describe_job(assignment: Assignment, split: Split, *, confine: bool) -> Job:
    course, libraries = assignment.course, tuple(assignment.libraries)
    spelled = msgspec.json.encode(versions(assignment)).decode()
    job = Job(str(course.root), assignment.name, split, spelled, libraries, confine, assignment.has_code)
    return replace(job, course_class=type(course))


def grade_all(pool: Pool, job: Job, works: Iterable[tuple[_T, Work]]) -> Iterator[tuple[_T, Result]]:
    """Results come as they finish. Work that loses its worker every time gets a grader error."""
    waiting = iter(works)
    running: dict[Future[Result], tuple[_T, Work, int]] = {}
    while True:
        for key, work in islice(waiting, max(2 * pool.jobs - len(running), 0)):
            running[pool.submit(_grade, job, work)] = (key, work, 1)
        if not running:
            return
        # Results first, so that an error which ends the batch discards none that is ready.
        for future in sorted(wait(running, return_when=FIRST_COMPLETED).done, key=lambda f: bool(f.exception())):
            key, work, tries = running.pop(future)
            try:
                result = future.result()
            except WorkerLost as lost:
                if tries < _MAX_TRIES:
                    running[pool.submit(_grade, job, work)] = (key, work, tries + 1)
                    continue
                (result,) = ask(pool, worker.failure, job, f"Tried {tries} times.\n{lost}")
            yield key, result


def ask(pool: Pool, function: Callable[..., _T], job: Job, *args: Any, copies: int = 1) -> list[_T]:
    """Run something that involves no submission. If that too loses its workers, nothing can be graded."""
    for _ in range(_MAX_TRIES):
        try:
            return [future.result() for future in [pool.submit(function, job, *args) for _ in range(copies)]]
        except WorkerLost as lost:
            cause = str(lost).strip().splitlines()[-1]
    raise UsageError(
        f"{_MAX_TRIES} workers in a row failed while preparing {job.assignment}: {cause}\n"
        f"Recorded grades are untouched. Check the free memory and the code in solutions/{job.assignment}."
    )


def _grade(job: Job, work: Work) -> Result:
    """A submission may write files, so a full disk could pass for its own mistake."""
    result = worker.grade(job, work)
    if result.disk_was_full:
        folder = tempfile.gettempdir()
        if result.score is None or shutil.disk_usage(folder).free < MAX_SCRATCH_MB << 20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), os.path.dirname(folder))
    return result


class CourseCodeGrader:
    """Grades the course's own code, outside the gradebook. It is confined where the machine allows, and runs anyway."""

    def __init__(self, assignment: Assignment, pool: Pool) -> None:
        self.assignment, self._pool = assignment, pool
        self._predictions: dict[str | None, Files] = {}

    @cached_property
    def is_confined(self) -> bool:
        try:
            ask(self._pool, worker.prepare, describe_job(self.assignment, "quiz", confine=True))
        except NoConfinement:
            return False
        return True

    def work_of(self, source: str, anchor: str | None = "") -> Work:
        """`source` as the module or notebook, with the reference's helper modules beside it.

        Any file of predictions is made by the model `anchor`. By default that is the top tier's; None gives the sample.
        """
        assignment, files = self.assignment, Files()
        if assignment.prediction_files:
            if anchor not in self._predictions:
                job = describe_job(assignment, "quiz", confine=self.is_confined)
                (self._predictions[anchor],) = ask(self._pool, worker.known_files, job, anchor)
            files = self._predictions[anchor]
        if not assignment.has_code:
            return Work(files=files, entry=next(iter(files)))
        name, content = as_work_file(assignment, source)
        return Work(files=helper_modules(assignment) | files | {name: content}, entry=name)

    def grade(
        self, works: Iterable[tuple[_T, Work]], split: Split = "quiz", salt: str = "", *, fail_fast: bool = False
    ) -> Iterator[tuple[_T, Result]]:
        job = describe_job(self.assignment, split, confine=self.is_confined)
        return grade_all(self._pool, replace(job, salt=salt, fail_fast=fail_fast), works)
