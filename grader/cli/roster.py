"""`grader roster`: import the class list, or show it."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say, show_table, warn
from grader.errors import UsageError

commands = typer.Typer()


@commands.command()
def roster(
    file: Annotated[Path | None, typer.Argument(help="A roster, or the gradebook that a platform exports.")] = None,
    assignment: Annotated[str, typer.Option(help="The assignment that the file's groups or worksheet are for.")] = "",
    replace: Annotated[
        bool, typer.Option("--replace", help="Take everyone else off the roster. Work is kept.")
    ] = False,
) -> None:
    """Import the class list, or with no file, show it."""
    from grader.course.folder import Course
    from grader.gradebook.roster import Directory, import_roster
    from grader.gradebook.store import Gradebook
    from grader.workflows.feedback import refresh_pages

    course = Course.find()
    if assignment:
        course.assignment(assignment)
    if replace and not file:
        raise UsageError("--replace needs a file to replace the roster with.")
    with Gradebook(course) as book:
        imported = import_roster(book, file, assignment, replace=replace) if file else None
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
