"""`grader demo`: the main job, with no set-up."""

from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from grader.cli.console import say
from grader.cli.grade import grade_class
from grader.errors import NoConfinement

commands = typer.Typer()


@commands.command()
def demo(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="[default: a temporary folder]")] = None,
) -> None:
    """Make a course and a small class, and grade it."""
    import tempfile

    from grader.gradebook.store import Gradebook
    from grader.workflows.demo import write_sample_class
    from grader.workflows.setup import init_course

    course = init_course(directory or Path(tempfile.mkdtemp(prefix="demo-course-")))
    assignment, inbox = course.assignment("baselines"), course.root / "submissions"
    write_sample_class(assignment, inbox)
    say(f"Made a course in {course.root}. Grading its sample class, as `grader grade baselines submissions` does.\n")
    try:
        grade_class(assignment, inbox)
    except NoConfinement:
        say("This machine has no sandbox. The sample class is the course's own code, so it runs without one.\n")
        grade_class(assignment, inbox, sandbox=False)
    with Gradebook(course) as book:
        for student in ("s04", "s05"):
            result = book.result(book.counting(assignment.name)[student], "quiz")
            for check in [check for check in result.checks if check.outcome == "failed"][:1] if result else []:
                say(f"\nFrom the feedback for {student}, on {check.id}:")
                say(indent(f"{check.message}\nHint: {check.hint}", "    "))
