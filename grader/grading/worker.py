"""The one grading function, and the state that a worker process keeps between submissions."""

import atexit
import gc
import hashlib
import json
import traceback
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from grader.checks.versions import changes, versions
from grader.course.files import Files
from grader.course.folder import Assignment, Course, Split
from grader.errors import UsageError
from grader.grading.result import Result, add_points
from grader.intake.answers import notes_on_answers
from grader.intake.entry import code_suffix
from grader.intake.submission import Work
from grader.runtime.faults import is_full_disk
from grader.sandbox.deadline import Deadline
from grader.sandbox.fork_client import ForkClient, SandboxFailure

if TYPE_CHECKING:
    from grader.checks.check import Check


@dataclass(frozen=True)
class Job:
    course_root: str
    assignment: str
    split: Split
    # `checks.versions.versions`, as JSON. It changes whenever anything that can move a mark does.
    versions: str
    libraries: tuple[str, ...] = ()
    confine: bool = True
    # Without code there is nothing to confine, and no fork server is started.
    has_code: bool = True
    salt: str = ""
    # Stop at the first lost check, for when only full marks or not matters.
    fail_fast: bool = False
    # An exported course has its own source of seeds and limits.
    course_class: type[Course] = Course
    deadline: Deadline | None = None

    @property
    def fingerprint(self) -> str:
        """A result may be reused for the same work and fingerprint. An unconfined one never serves a confined run."""
        return hashlib.sha256(f"{self.versions} {self.confine}".encode()).hexdigest()[:32]

    def open_assignment(self) -> Assignment:
        return self.course_class(Path(self.course_root)).assignment(self.assignment)


_MAX_GRADERS = 8
_parents: dict[tuple[tuple[str, ...], bool], ForkClient] = {}
_graders: dict[Job, "Grader"] = {}


class Grader:
    """Imports the heavy packages only once its fork server is starting, so that the two load side by side."""

    def __init__(self, job: Job, parent: ForkClient | None) -> None:
        from grader.grading.suite import Suite
        from grader.sandbox.data_files import DataFiles

        self.parent, self._job = parent, job
        self._assignment = job.open_assignment()
        self.suite = Suite(self._assignment, job.split, job.salt)
        self._passed_by_reference: dict[str, bool] = {}
        _ = self.suite.checks
        tables = parent and self.suite.tables
        self._data = DataFiles(parent, tables, self.suite.swapped_tables()) if parent and tables else None
        self._released = self.suite.reference.given_files
        # Otherwise a file that was saved a moment ago would give results under the earlier version's name.
        if changed := changes(json.loads(job.versions), versions(job.open_assignment())):
            raise UsageError(f"While {job.assignment} was being graded, {' and '.join(changed)}. Grade it again.")
        if parent and job.confine:
            self._self_test(parent)

    def _self_test(self, parent: ForkClient) -> None:
        from grader.sandbox.selftest import require_confinement

        course = self._assignment.course
        secrets = [course.private / "secret", course.gradebook_path, self._assignment.reference_path, Path(__file__)]
        require_confinement(parent, list(map(str, secrets)))

    def grade(self, work: Work) -> Result:
        from grader.grading.examination import Examination, unloadable
        from grader.sandbox.process_set import SandboxProcessSet

        if work.problem:
            return unloadable(self.suite, work.problem)
        config = self._assignment.config
        # Students' own copies come last, and so replace ours, as they do at home.
        work = Work(files=self._released | work.files, entry=work.entry)
        if not (self.parent and code_suffix(work.entry)):
            return Examination(self.suite, work, None, self._reference_passes).run("", fail_fast=self._job.fail_fast)
        definitions = [name for name, spec in self.suite.specs.items() if not spec.is_result]
        processes = SandboxProcessSet(
            self.parent,
            work,
            definitions,
            config.limits,
            config.forbidden,
            self._data,
            self.suite.reference.results,
            self._job.deadline,
        )
        with closing(processes), self.suite.reference.running():
            examination = Examination(self.suite, work, processes, self._reference_passes)
            result = examination.run(self.parent.mode, fail_fast=self._job.fail_fast)
        return replace(result, notes=[*result.notes, *notes_on_answers(self._assignment, work)])

    def _reference_passes(self, check: "Check") -> bool:
        from grader.grading.examination import attempt

        if check.id not in self._passed_by_reference:
            reference = self.suite.reference.subject(self.suite.specs[check.subject])
            self._passed_by_reference[check.id] = attempt(check.run, reference) is None
        return self._passed_by_reference[check.id]


def _parent_for(job: Job) -> ForkClient:
    key = (job.libraries, job.confine)
    if key not in _parents or not _parents[key].is_alive:
        if key in _parents:
            _parents[key].close()
        _parents[key] = ForkClient(job.libraries, confine=job.confine)
    return _parents[key]


def grader_for(job: Job) -> Grader:
    parent = _parent_for(job) if job.has_code else None
    if job not in _graders or _graders[job].parent is not parent:
        if len(_graders) >= _MAX_GRADERS:
            del _graders[next(iter(_graders))]
        with _loading_libraries():
            _graders[job] = Grader(job, parent)
    return _graders[job]


@contextmanager
def _loading_libraries() -> Iterator[None]:
    """What the first job imports stays for good, so the garbage collector need never look through it."""
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            gc.freeze()
        gc.enable()


def prepare(job: Job) -> str:
    """Get ready for `job`, and return how its submissions are confined. Raises UsageError if it cannot be done."""
    with warnings.catch_warnings(action="ignore"):
        return parent.mode if (parent := grader_for(job).parent) else ""


def grade(job: Job, work: Work) -> Result:
    """A failure of the sandbox is tried once more with a new one, and is then a grader error."""
    from grader.grading.examination import grader_failure

    prepare(job)
    for _ in range(2):
        with warnings.catch_warnings(action="ignore"):
            grader = grader_for(job)
            try:
                result = grader.grade(work)
            except (SandboxFailure, OSError) as error:
                result = grader_failure(grader.suite, traceback.format_exc(), disk_was_full=is_full_disk(error))
        if not grader.parent or grader.parent.is_alive:
            break
    return result


def anchors(job: Job) -> dict[str, float]:
    from grader.checks.sealed_split import ALL, rounded
    from grader.checks.thresholds import REFERENCE

    suite, split = grader_for(job).suite, job.split
    return {
        tier.name: rounded(
            suite.tasks[name].sealed_split(split).metric.as_reported(tier.score[split]), found.steps[split][ALL]
        )
        for name, found in suite.thresholds.items()
        for tier in found.tiers
        if tier.name != REFERENCE and ALL in found.steps[split]
    }


def known_files(job: Job, anchor: str | None) -> Files:
    suite = grader_for(job).suite
    with suite.reference.running():
        return {name: file for task in suite.tasks.values() for name, file in task.known_files(anchor).items()}


def maximum(job: Job) -> float:
    with warnings.catch_warnings(action="ignore"):
        return add_points(check.points for check in grader_for(job).suite.checks)


def failure(job: Job, cause: str) -> Result:
    from grader.grading.examination import grader_failure

    return grader_failure(grader_for(job).suite, cause)


@atexit.register
def shut_down() -> None:
    _graders.clear()
    while _parents:
        _parents.popitem()[1].close()
