"""Grade every mutant of a reference solution, except those that are marked as equivalent to it."""

from typing import NamedTuple

from grader.course.folder import Assignment
from grader.grading.batch import CourseCodeGrader
from grader.grading.pool import Pool
from grader.verify.mutants import Mutant
from grader.verify.mutation import mutants_of, read_equivalents, try_mutants
from grader.workflows.grading import Progress


class MutationRun(NamedTuple):
    total: int
    equivalent: int
    killed: int
    survivors: list[Mutant]


def run_mutants(assignment: Assignment, pool: Pool, progress: Progress) -> MutationRun:
    every, equivalent = mutants_of(assignment), read_equivalents(assignment)
    tried = [mutant for mutant in every if mutant.id not in equivalent]
    killed = dict(progress(try_mutants(CourseCodeGrader(assignment, pool), tried), len(tried), assignment.name))
    survivors = [mutant for mutant in tried if not killed[mutant]]
    return MutationRun(len(every), len(every) - len(tried), len(tried) - len(survivors), survivors)
