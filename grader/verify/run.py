"""All of `verify` for one assignment."""

from collections.abc import Iterator

from grader.course.folder import Assignment
from grader.grading.batch import CourseCodeGrader
from grader.grading.pool import Pool
from grader.grading.suite import Suite
from grader.verify import verdicts
from grader.verify.finding import Finding
from grader.verify.margins import margins
from grader.verify.released import release


def verify(assignment: Assignment, pool: Pool, seeds: int = 3) -> Iterator[Finding]:
    suite, course_code = Suite(assignment, "quiz"), CourseCodeGrader(assignment, pool)
    _ = suite.checks  # Mistakes in the assignment are reported here, once, and not by every worker.
    yield from verdicts.starter(course_code)
    yield from verdicts.known_solutions(course_code, seeds)
    yield from verdicts.pinned(course_code)
    yield from margins(suite)
    yield from release(suite, course_code)
