"""Commands that make a course, an assignment and a release."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say

commands = typer.Typer()


@commands.command()
def init(directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where the new course goes.")]) -> None:
    """Make a course with the four bundled assignments and its own secret."""
    from grader.workflows.setup import init_course

    course = init_course(directory)
    say(f"Made a course in {course.root}, with {', '.join(course.assignment_names())}.")
    say("Its secret, data and gradebook live in .private/. Back that folder up, and keep it from students.")
    say("Next, inside the course: grader release")


@commands.command()
def release(assignment: Annotated[str | None, typer.Argument(help="[default: every assignment]")] = None) -> None:
    """Build what students receive: release/ASSIGNMENT/ and a zip of it."""
    from grader.course.folder import Course
    from grader.workflows.publish import makes_notebooks, publish

    course = Course.find()
    for name in [assignment] if assignment else course.assignment_names():
        say(f"Released {publish(course.assignment(name))}")
    if not makes_notebooks():
        say("For a notebook form as well, install the grader with its `nbgrader` extra and release again.")
