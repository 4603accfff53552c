"""Commands that write a file about the whole class: `export`, `report` and `similarity`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say, warn
from grader.cli.options import AssignmentName, Page, Quiz, spare_private_files
from grader.course.folder import Course, Split, write_atomically
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import class_marks, latest_split
from grader.gradebook.store import Gradebook
from grader.platforms import AUTOGRADERS, DATABASES, GRADEBOOK_FILES, PLATFORMS
from grader.platforms.base import ExportSummary
from grader.reports.class_report import report_page
from grader.reports.exports.gradebook_file import fill_gradebook
from grader.reports.pages import environment
from grader.workflows.export import PLAIN_FORMATS, SPLIT_NAMES, feedback_bundle, marks_to_export, spare_other_files

commands = typer.Typer()

Format = StrEnum("Format", [*PLAIN_FORMATS, *PLATFORMS, "feedback"])  # type: ignore[misc]
_STDOUT = Path("-")


@commands.command()
def export(
    name: AssignmentName,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False, help="What to write.")] = Format["csv"],
    output: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default csv and json are printed, and the rest go in exports/."),
    ] = None,
    into: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The platform's own exported gradebook, or nbgrader's database.")
    ] = None,
    column: Annotated[str | None, typer.Option(metavar="NAME", help="The column of --into to fill in.")] = None,
    scale: Annotated[
        bool | None, typer.Option("--scale/--no-scale", help="Convert totals to a different maximum, or do not.")
    ] = None,
    zero_missing: Annotated[
        bool, typer.Option("--zero-missing", help="Give 0 to those who handed in nothing.")
    ] = False,
    quiz: Quiz = False,
    force: Annotated[bool, typer.Option("--force", help="Let --output replace any file.")] = False,
) -> None:
    """Write marks, feedback pages or a Gradescope autograder.

    Marks can be for a spreadsheet, a script or a platform.
    """
    for option, value, formats in (
        ("--into", into, [*GRADEBOOK_FILES, *DATABASES, "feedback"]),
        ("--column", column, [*GRADEBOOK_FILES]),
        ("--scale", scale, [*GRADEBOOK_FILES]),
        ("--zero-missing", zero_missing or None, [*GRADEBOOK_FILES, *DATABASES]),
    ):
        if value is not None and form not in formats:
            raise UsageError(f"{option} does not apply to --format {form}. It is for {', '.join(formats)}.")
    assignment = Course.find().assignment(name)
    spare_private_files(assignment.course, output, into)
    if output and output != _STDOUT and not force:
        spare_other_files(output, form, into)
    if autograder := AUTOGRADERS.get(form):
        split: Split = "quiz" if quiz else "test"
        built = autograder.build(assignment, output or assignment.course.exports / f"{name}-{form}.zip", split)
        say(f"Wrote a {autograder.name} autograder that gives {SPLIT_NAMES[split]} marks to {built}.")
        advice = f"Upload it to {autograder.name}, and share it with nobody."
        say(f"It holds the reference solution and sealed data. {advice}")
        return
    with Gradebook(assignment.course) as book:
        split, marks = marks_to_export(book, name, form, quiz=quiz)
        if database := DATABASES.get(form):
            output = database.locate(assignment, into, output)
            summary = database.write(output, name, Schedule(book, name).due, marks, Directory(book, name), zero_missing)
        elif platform := GRADEBOOK_FILES.get(form):
            if into is None:
                raise UsageError(f"{platform.name} needs ids that only it knows. Give {platform.source} with --into.")
            content, summary = fill_gradebook(book, assignment, marks, platform, into, column, scale, zero_missing)
            _save(content, output := output or assignment.course.exports / f"{name}-{form}{into.suffix}")
        elif form == "feedback":
            content, summary = feedback_bundle(book, assignment, split, marks, into)
            _save(content, output := output or assignment.course.exports / f"{name}-feedback.zip")
        else:
            summary = ExportSummary(written=sum(mark.total is not None for mark in marks))
            for mark in marks:
                if mark.total is None:
                    summary.leave_out(mark)
            _save(PLAIN_FORMATS[form](name, split, marks), output := output or _STDOUT)
    tell = warn if output == _STDOUT else say
    place = "standard output" if output == _STDOUT else output
    kind = "feedback pages" if form == "feedback" else "marks"
    tell(f"Wrote {SPLIT_NAMES[split]} {kind} for {summary.written} student{'s' * (summary.written != 1)} to {place}.")
    for note in summary.notes:
        tell(note)
    if summary.left_out:
        warn(f"{'Without a total' if form in PLAIN_FORMATS else 'Left out'} ({len(summary.left_out)}):")
    for who, why in summary.left_out:
        warn(f"  {who}: {why}")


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
    _save(page.encode(), output)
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
    from grader.reports.similar_pairs import Comparison, class_entries, given_code  # It loads scikit-learn.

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
    _save(html.encode(), output)
    copies = sum(entry.reference_copy for entry in entries)
    say(f"Submissions compared: {len(entries)}. Close pairs: {len(pairs)}. Copies of the reference: {copies}.")
    say(f"The report is {output}.")


def _save(content: bytes, output: Path) -> None:
    if output == _STDOUT:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    elif output.is_dir():
        raise UsageError(f"{output} is a folder. Give --output the name of a file.")
    elif output.exists() and not output.is_file():
        output.write_bytes(content)  # A pipe or a device must not be replaced.
    else:
        write_atomically(output.resolve(), content)
