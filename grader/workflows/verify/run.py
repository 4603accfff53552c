"""All of `verify` for one assignment."""

from collections.abc import Iterator

from grader.checks.suite import Suite
from grader.course.folder import Assignment
from grader.grading.batch import Workers
from grader.workflows.rehearsal import Rehearsal
from grader.workflows.verify import verdicts
from grader.workflows.verify.finding import Finding
from grader.workflows.verify.margins import margins
from grader.workflows.verify.released import release


def verify(assignment: Assignment, pool: Workers, seeds: int = 3) -> Iterator[Finding]:
    suite, rehearsal = Suite(assignment, "quiz"), Rehearsal(assignment, pool)
    _ = suite.checks  # Mistakes in the assignment are reported here, once, and not by every worker.
    yield from verdicts.starter(rehearsal)
    yield from verdicts.known_solutions(rehearsal, seeds)
    yield from verdicts.pinned(rehearsal)
    yield from margins(suite)
    yield from release(suite, rehearsal)
