"""Commands that set up a course: its folder, its assignments and its class list."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say, show_table, warn
from grader.cli.moves import showing_moves
from grader.course.folder import Course
from grader.errors import UsageError, listing
from grader.gradebook.directory import Directory
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from grader.gradebook.teams import declare_teams
from grader.reports.feedback import refresh_pages
from grader.workflows.backup import back_up, restore_course
from grader.workflows.outputs import OutputFile
from grader.workflows.setup import init_course, new_assignment

commands = typer.Typer()


@commands.command()
def init(directory: Annotated[Path, typer.Argument(metavar="DIR", help="Where the new course goes.")]) -> None:
    """Make a course, with five assignments and its own secret."""
    if (directory / "course.toml").is_file() and not (course := Course.find(directory)).has_private:
        course.create_private()
        return say(f"{course.root} is now a course of its own, with a new secret and no marks. Next: grader release")
    course = init_course(directory)
    say(f"Made a course in {course.root}, with {', '.join(course.assignment_names())}.")
    say("Its secret, data and gradebook live in .private/. Keep that from students, and run `grader backup`.")
    return say("Next, inside the course: grader release")


@commands.command()
def new(name: Annotated[str, typer.Argument(metavar="NAME", help="Students will hand in NAME.py.")]) -> None:
    """Add a small working assignment, for you to rewrite."""
    course = Course.find()
    for path in new_assignment(course, name):
        say(f"Wrote {path.relative_to(course.root)}")
    say(f"Rewrite these, then run: grader verify {name}")


@commands.command()
def roster(
    file: Annotated[Path | None, typer.Argument(help="A roster, or the gradebook that a platform exports.")] = None,
    assignment: Annotated[str, typer.Option(help="The assignment that the file's groups or worksheet are for.")] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Take everyone else off the roster. Work is kept.")
    ] = False,
) -> None:
    """Import the class list, or with no file, show it."""
    course = Course.find()
    if assignment:
        course.assignment(assignment)
    if replace and not file:
        raise UsageError("--replace needs a file to replace the roster with.")
    with Gradebook(course) as book:
        imported = None
        if file:
            with showing_moves(book, course.assignment_names()), book.transaction():
                imported = import_roster(book, file, assignment, replace=replace)
                if (
                    assignment
                    and imported.has_groups
                    and (chosen := course.assignment(assignment)).config.group_work is None
                ):
                    declare_teams(book, chosen)
                    say(f"{assignment} is group work: an upload to the site counts for its sender's whole group.")
        for name in course.assignment_names() if imported else ():
            with suppress(UsageError):  # An assignment that is being edited must not fail the import.
                refresh_pages(book, course.assignment(name))
        directory = Directory(book, assignment)
        with_work = set(book.students_with_work())
    listed = [directory.person(student) for student in sorted(directory.listed)]
    if imported:
        for remark in imported.remarks:
            warn(remark)
        read = len(set(filter(None, imported.students)))
        say(f"People in {file}: {read}, of whom {imported.added} new. On the roster: {len(listed)}.")
    elif listed:
        parts = ("student", "name", "email", "sid", "login", "canvas", "moodle", "group")
        shown = [part for part in parts if any(getattr(person, part) for person in listed)]
        show_table(shown, [[getattr(person, part) for part in shown] for person in listed])
    else:
        say("The roster is empty. Import one with `grader roster FILE`.")
    if listed and (strangers := sorted(with_work - directory.listed)):
        warn(f"Not on the roster, but with work in the gradebook: {', '.join(strangers)}.")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="The zip file to write, best on another disk.")]) -> None:
    """Write the whole course to one file. It is safe while the site is running."""
    course = Course.find()
    others = back_up(course, OutputFile(course, file, "backup"))
    say(f"Backed up the course to {file}. It holds every secret and every mark, so keep it from students.")
    if others:
        say(f"These are no part of the course, and are not in it: {listing(others)}.")


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `grader backup` wrote.")],
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or a clone of the course.")],
) -> None:
    """Bring a course back from a backup. Nothing is overwritten."""
    if restore_course(file, directory):
        say(f"Restored .private/ in {directory}, and left its other files alone. Next, inside it: grader release")
    else:
        say(f"Restored the course in {directory}.")
