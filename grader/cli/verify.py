"""Commands that test an assignment's own checks."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say
from grader.cli.options import Jobs, SomeAssignment, open_pool
from grader.cli.output import spare_private_files
from grader.cli.progress import tracked
from grader.errors import UsageError

commands = typer.Typer()


@commands.command()
def verify(
    assignment: SomeAssignment = None,
    jobs: Jobs = None,
    seeds: Annotated[int, typer.Option(min=2, max=100, help="Sets of examples to try.")] = 3,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
) -> None:
    """Show that assignments grade right. Exits 1 on any problem."""
    from grader.course.folder import Course
    from grader.verify import finding, run

    course, findings = Course.find(), []
    spare_private_files(course, junit)
    with open_pool(jobs) as pool:
        for chosen in course.assignments(assignment):
            say(chosen.name)
            for found in run.verify(chosen, pool, seeds):
                findings.append(found)
                remark = f" ({found.remark})" if found.remark else ""
                say(f"  {'FAIL' if found.problem else 'ok  '}  {found.name}{remark}")
                for line in found.problem.splitlines():
                    say(f"        {line}")
    if junit:
        junit.write_bytes(finding.junit(findings))
    failed = sum(bool(found.problem) for found in findings)
    say(f"{len(findings) - failed} passed, {failed} failed")
    raise typer.Exit(bool(failed))


@commands.command()
def mutate(
    assignment: SomeAssignment = None,
    jobs: Jobs = None,
    equivalent: Annotated[str | None, typer.Option(metavar="MUTANT", help="Mark this mutant as equivalent.")] = None,
    reason: Annotated[str, typer.Option(help="Why no check should kill it.")] = "",
) -> None:
    """List small changes to the reference that keep full marks. Exits 1 if there is one."""
    from grader.course.folder import Course
    from grader.grading.course_code import CourseCodeGrader
    from grader.verify import mutation

    course, survivors = Course.find(), 0
    if equivalent:
        if not assignment:
            raise UsageError("Name the assignment that the mutant belongs to.")
        mutation.mark_equivalent(course.assignment(assignment), equivalent, reason)
        say(f"Marked {equivalent} as equivalent.")
        return
    with open_pool(jobs) as pool:
        for chosen in course.assignments(assignment):
            if not assignment and not all(subject.match for subject in chosen.config.subjects.values()):
                say(f"{chosen.name}: skipped, because it is open-ended. Name it to try it anyway.")
                continue
            every, marked = mutation.mutants_of(chosen), mutation.read_equivalents(chosen)
            tried = [mutant for mutant in every if mutant.id not in marked]
            verdicts = dict(
                tracked(mutation.try_mutants(CourseCodeGrader(chosen, pool), tried), len(tried), chosen.name)
            )
            alive = [mutant for mutant in tried if not verdicts[mutant]]
            for mutant in alive:
                say(f"{mutant.diff}\n")
            counts = (
                f"{len(tried) - len(alive)} killed, {len(every) - len(tried)} marked equivalent, {len(alive)} survived"
            )
            say(f"{chosen.name}: {len(every)} mutants: {counts}.")
            survivors += len(alive)
    if survivors:
        say("Add a check, or run: grader mutate ASSIGNMENT --equivalent MUTANT --reason TEXT")
    raise typer.Exit(bool(survivors))
