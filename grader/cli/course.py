"""Commands that make a course, an assignment and a release."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say
from grader.cli.options import SomeAssignment

commands = typer.Typer()


@commands.command()
def init(directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where the new course goes.")]) -> None:
    """Make a course, with four assignments and its own secret."""
    from grader.workflows.setup import init_course

    course = init_course(directory)
    say(f"Made a course in {course.root}, with {', '.join(course.assignment_names())}.")
    say("Its secret, data and gradebook live in .private/. Back that folder up, and keep it from students.")
    say("Next, inside the course: grader release")


@commands.command()
def release(assignment: SomeAssignment = None) -> None:
    """Build what students receive, as a folder and a zip."""
    from grader.course.folder import Course
    from grader.release.publish import makes_notebooks, publish

    for chosen in Course.find().assignments(assignment):
        say(f"Released {publish(chosen)}")
    if not makes_notebooks():
        say("For a notebook form as well, install the grader with its `nbgrader` extra and release again.")


@commands.command()
def new(name: Annotated[str, typer.Argument(metavar="NAME", help="Students will hand in NAME.py.")]) -> None:
    """Add a small working assignment, for you to rewrite."""
    from grader.course.folder import Course
    from grader.workflows.setup import new_assignment

    course = Course.find()
    for path in new_assignment(course, name):
        say(f"Wrote {path.relative_to(course.root)}")
    say(f"Rewrite these, then run: grader verify {name}")
