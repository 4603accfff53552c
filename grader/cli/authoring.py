"""Commands for the author of an assignment: release it, and test its checks."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say
from grader.cli.options import Jobs, SomeAssignment
from grader.course.folder import Course
from grader.errors import UsageError
from grader.grading.batch import CourseCodeGrader
from grader.grading.pool import Pool
from grader.progress import tracked
from grader.release.publish import makes_notebooks
from grader.verify import mutation, run, verdicts
from grader.workflows import importing, releasing
from grader.workflows.outputs import OutputFile
from grader.workflows.setup import course_for_testing, require_free_name

commands = typer.Typer()


@commands.command("import")
def import_(
    path: Annotated[Path, typer.Argument(help="An nbgrader source notebook, or a folder of them.")],
) -> None:
    """Add nbgrader's source notebooks as assignments."""
    course, notebooks = Course.find(), importing.source_notebooks(path)
    for name in notebooks:
        require_free_name(course, name)
    with Pool(1) as pool:
        for name, notebook in notebooks.items():
            say("\n  ".join(importing.import_notebook(course, name, notebook, pool)))
    say(f"Next: grader release {next(iter(notebooks))}")


@commands.command()
def release(assignment: SomeAssignment = None) -> None:
    """Build what students receive, as a folder and a zip."""
    # One worker, since each takes seconds to start and there are only three things to grade.
    with Pool(1) as pool:
        for chosen in Course.find().assignments(assignment):
            say("\n".join(releasing.release(chosen, pool)))
    if not makes_notebooks():
        say("For a notebook form as well, install the grader with its `nbgrader` extra and release again.")


@commands.command()
def verify(
    assignment: SomeAssignment = None,
    jobs: Jobs = None,
    seeds: Annotated[int, typer.Option(min=2, max=100, help="Sets of examples to try.")] = 3,
    junit: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")] = None,
) -> None:
    """Show that assignments grade right. Exits 1 on any problem."""
    course, findings = Course.find(), []
    output = junit and OutputFile(course, junit, "JUnit report")
    with _for_testing(course) as tested, Pool(jobs) as pool:
        for chosen in tested.assignments(assignment):
            say(chosen.name)
            for found in run.verify(chosen, pool, seeds):
                findings.append(found)
                remark = f" ({found.remark})" if found.remark else ""
                say(f"  {'FAIL' if found.problem else 'ok  '}  {found.name}{remark}")
                for line in found.problem.splitlines():
                    say(f"        {line}")
    if output:
        output.save(verdicts.junit(findings))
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
    course, survivors = Course.find(), 0
    if equivalent:
        if not assignment:
            raise UsageError("Name the assignment that the mutant belongs to.")
        mutation.mark_equivalent(course.assignment(assignment), equivalent, reason)
        say(f"Marked {equivalent} as equivalent.")
        return
    with _for_testing(course) as tested, Pool(jobs) as pool:
        for chosen in tested.assignments(assignment):
            if not assignment and not all(subject.match for subject in chosen.config.subjects.values()):
                say(f"{chosen.name}: skipped, because it is open-ended. Name it to try it anyway.")
                continue
            every, marked = mutation.mutants_of(chosen), mutation.read_equivalents(chosen)
            tried = [mutant for mutant in every if mutant.id not in marked]
            killed = dict(tracked(mutation.try_mutants(CourseCodeGrader(chosen, pool), tried), len(tried), chosen.name))
            alive = [mutant for mutant in tried if not killed[mutant]]
            for mutant in alive:
                say(f"{mutant.diff}\n")
            counts = f"{len(tried) - len(alive)} killed, {len(every) - len(tried)} marked equivalent"
            say(f"{chosen.name}: {len(every)} mutants: {counts}, {len(alive)} survived.")
            survivors += len(alive)
    if survivors:
        say("Add a check, or run: grader mutate ASSIGNMENT --equivalent MUTANT --reason TEXT")
    raise typer.Exit(bool(survivors))


def _for_testing(course: Course) -> AbstractContextManager[Course]:
    if not course.has_private:
        say("This folder has no .private/, so the checks are tried with a temporary secret and generated data.")
    return course_for_testing(course)
