"""Commands that write an HTML page about the whole class: `report` and `similarity`."""

from typing import Annotated

import typer

from grader.cli.console import say, warn
from grader.cli.options import AssignmentName, Page, Quiz
from grader.cli.output import save, spare_private_files
from grader.course.folder import Course
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.marks import class_marks, latest_split
from grader.gradebook.store import Gradebook
from grader.reports.class_report import report_page
from grader.reports.pages import environment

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


@commands.command()
def similarity(
    name: AssignmentName,
    output: Page = None,
    threshold: Annotated[int, typer.Option(min=1, max=100, help="Report pairs that share this percentage.")] = 60,
    common: Annotated[int, typer.Option(min=1, max=100, help="Ignore code that a larger percentage share.")] = 50,
    listings: Annotated[int, typer.Option(min=0, help="Show the code of this many pairs.")] = 100,
    within_groups: Annotated[bool, typer.Option("--within-groups", help="Pair members of a roster group too.")] = False,
) -> None:
    """Write a page of the submissions that share code. It never changes a mark."""
    from grader.reports.similar_pairs import Comparison, class_entries, given_code  # `report` needs no scikit-learn.

    assignment = Course.find().assignment(name)
    spare_private_files(assignment.course, output)
    with Gradebook(assignment.course) as book:
        directory = Directory(book, name)
        entries = class_entries(book, assignment, {} if within_groups else directory.groups)
    if not entries:
        raise UsageError(f"{name} has no submissions to compare. Run `grader grade {name} PATH` first.")
    comparison = Comparison(entries, given_code(assignment), common / 100)
    pairs = comparison.closest(threshold / 100)
    output = output or assignment.course.exports / f"{name}-similarity.html"
    page = environment().get_template("similarity.html")
    shown = {"pairs": pairs, "clusters": comparison.clusters(pairs), "listed": set(pairs[:listings])}
    html = page.render(shown, title=assignment.config.title, comparison=comparison, names=directory.names)
    save(html.encode(), output)
    copies = sum(entry.reference_copy for entry in entries)
    say(f"Submissions compared: {len(entries)}. Close pairs: {len(pairs)}. Copies of the reference: {copies}.")
    say(f"The report is {output}.")
