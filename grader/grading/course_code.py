"""Grade the course's own code, outside the gradebook. It is confined where the machine allows, and runs anyway."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from grader.course.folder import Assignment, Split
from grader.errors import NoConfinement
from grader.grading import worker
from grader.grading.batch import Workers, ask, describe_job, grade_all
from grader.grading.result import Result
from grader.intake.submission import Work

_Key = TypeVar("_Key")


class CourseCodeGrader:
    def __init__(self, assignment: Assignment, pool: Workers) -> None:
        self.assignment, self._pool = assignment, pool

    @cached_property
    def is_confined(self) -> bool:
        try:
            ask(self._pool, worker.prepare, describe_job(self.assignment, "quiz", confine=True)[0])
        except NoConfinement:
            return False
        return True

    def work_of(self, source: str) -> Work:
        """`source` as the module, with the reference's helper modules and the release's extra files beside it."""
        assignment = self.assignment
        helpers = [
            p for p in assignment.solution_dir.glob("*.py") if not p.name.startswith(("test_", "conftest.", "anchors."))
        ]
        released = [path for name in assignment.config.release if (path := assignment.public_dir / name).is_file()]
        files = {path.name: path.read_bytes() for path in helpers}
        files |= {path.relative_to(assignment.public_dir).as_posix(): path.read_bytes() for path in released}
        return Work(files=files | {assignment.module_file: source.encode()}, entry=assignment.module_file)

    def grade(
        self, works: Iterable[tuple[_Key, Work]], split: Split = "quiz", salt: str = "", *, fail_fast: bool = False
    ) -> Iterator[tuple[_Key, Result]]:
        job, _ = describe_job(self.assignment, split, confine=self.is_confined)
        return grade_all(self._pool, replace(job, salt=salt, fail_fast=fail_fast), works)
