"""`grader report`: what the class got right and wrong, as one HTML file."""

import typer

from grader.cli.console import warn
from grader.cli.options import AssignmentName, Page, Quiz
from grader.cli.output import save, spare_private_files
from grader.course.folder import Course
from grader.errors import UsageError
from grader.gradebook.marks import class_marks, latest_split
from grader.gradebook.store import Gradebook
from grader.reports.class_report import report_page

commands = typer.Typer()


@commands.command()
def report(assignment: AssignmentName, output: Page = None, quiz: Quiz = False) -> None:
    """Write a page of the class's scores and most common faults."""
    chosen = Course.find().assignment(assignment)
    spare_private_files(chosen.course, output)
    with Gradebook(chosen.course) as book:
        split = "quiz" if quiz else latest_split(book, assignment)
        marks = class_marks(book, assignment, split)
        if not any(mark.record for mark in marks):
            raise UsageError(f"{assignment} has no marks on the {split} half. Run `grader grade {assignment} PATH`.")
        page = report_page(chosen, split, marks)
    output = output or chosen.course.exports / f"{assignment}-{split}-report.html"
    save(page.encode(), output)
    warn(f"Wrote the report on the {split} half to {output}.")
