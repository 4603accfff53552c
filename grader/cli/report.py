"""`grader report`: what the class got right and wrong, as one HTML file."""

from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import warn
from grader.cli.export import default_output, save
from grader.cli.options import AssignmentName
from grader.errors import UsageError

commands = typer.Typer()


@commands.command()
def report(
    assignment: AssignmentName,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="By default it goes in exports/.")] = None,
    quiz: Annotated[
        bool, typer.Option("--quiz", help="Report on the quiz half, even once there are final marks.")
    ] = False,
) -> None:
    """Write the class report: the scores, the most common faults, and the sealed figures."""
    from grader.course.folder import Course
    from grader.gradebook.marks import class_marks, latest_split
    from grader.gradebook.store import Gradebook
    from grader.reports.class_report import report_page

    chosen = Course.find().assignment(assignment)
    if output and output.resolve().is_relative_to(chosen.course.private):
        raise UsageError(f"{output} is among the course's private files. Name a file elsewhere.")
    with Gradebook(chosen.course) as book:
        split = "quiz" if quiz else latest_split(book, assignment)
        marks = class_marks(book, assignment, split)
        if not any(mark.record for mark in marks):
            raise UsageError(f"{assignment} has no marks on the {split} half. Run `grader grade {assignment} PATH`.")
        page = report_page(chosen, split, marks)
    output = output or default_output(chosen, f"{assignment}-{split}-report.html")
    save(page.encode(), output)
    warn(f"Wrote the report on the {split} half to {output}.")
