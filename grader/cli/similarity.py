"""`grader similarity`: which submissions share code."""

from typing import Annotated

import typer

from grader.cli.console import say
from grader.cli.options import AssignmentName, Page
from grader.cli.output import save, spare_private_files
from grader.course.folder import Course
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.store import Gradebook
from grader.reports.similar_pairs import Comparison, class_entries, given_code, similarity_page

commands = typer.Typer()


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
    save(similarity_page(assignment, comparison, pairs, directory.names, listings).encode(), output)
    copies = sum(entry.reference_copy for entry in entries)
    say(f"Submissions compared: {len(entries)}. Close pairs: {len(pairs)}. Copies of the reference: {copies}.")
    say(f"The report is {output}.")
