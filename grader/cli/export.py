"""Commands that write a file about the whole class: `export`, `report` and `similarity`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say, warn
from grader.cli.options import AssignmentName, Page, Quiz
from grader.course.folder import Course, Split
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.environments import require_pinned_environment
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import class_marks
from grader.gradebook.states import class_split
from grader.gradebook.store import Gradebook
from grader.platforms import AUTOGRADERS, DATABASES, GRADEBOOK_FILES, PLATFORMS
from grader.platforms.base import TIMEOUT_MINUTES, ExportSummary
from grader.reports.class_report import report_page
from grader.reports.exports.gradebook_file import fill_gradebook
from grader.reports.pages import environment
from grader.reports.similarity import COMMON, LISTINGS, THRESHOLD
from grader.workflows.export import (
    PLAIN_FORMATS,
    SPLIT_NAMES,
    changes_since_grading,
    feedback_bundle,
    handed_in_bundle,
    marks_to_export,
)
from grader.workflows.outputs import STDOUT, OutputFile, require_outside_course_files

commands = typer.Typer()

Format = StrEnum("Format", [*PLAIN_FORMATS, *PLATFORMS, "feedback", "submissions"])  # type: ignore[misc]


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
    timeout: Annotated[
        int | None, typer.Option(min=1, metavar="MINUTES", help=f"Gradescope's time-out, if not {TIMEOUT_MINUTES}.")
    ] = None,
    quiz: Quiz = False,
    force: Annotated[bool, typer.Option("--force", help="Replace any file, and take marks of mixed versions.")] = False,
) -> None:
    """Write marks, feedback pages or a Gradescope autograder.

    Marks can be for a spreadsheet, a script or a platform.
    """
    for option, value, formats in (
        ("--into", into, [*GRADEBOOK_FILES, *DATABASES, "feedback"]),
        ("--column", column, [*GRADEBOOK_FILES]),
        ("--scale", scale, [*GRADEBOOK_FILES]),
        ("--zero-missing", zero_missing or None, [*GRADEBOOK_FILES, *DATABASES]),
        ("--timeout", timeout, [*AUTOGRADERS]),
    ):
        if value is not None and form not in formats:
            raise UsageError(f"{option} does not apply to --format {form}. It is for {', '.join(formats)}.")
    assignment = Course.find().assignment(name)
    course = assignment.course

    def destination(default_name: str | None) -> OutputFile:
        path = output or (course.exports / default_name if default_name else STDOUT)
        return OutputFile(course, path, f"{form} export", force=force)

    if output and form not in DATABASES:
        destination(None)  # A file that cannot be written is refused before any other work.
    if autograder := AUTOGRADERS.get(form):
        split: Split = "quiz" if quiz else "test"
        if (place := destination(f"{name}-{form}.zip")).path == STDOUT:
            raise UsageError("An autograder cannot go to standard output. Give --output the name of a zip file.")
        with Gradebook(course) as book:
            require_pinned_environment(book, assignment)
        place.save(autograder.build(assignment, split, minutes := timeout or TIMEOUT_MINUTES))
        say(f"Wrote a {autograder.name} autograder that gives {SPLIT_NAMES[split]} marks to {place}.")
        say(f"It finishes within a time-out of {minutes} min. If you set another there, export again with --timeout.")
        say(f"It holds the reference and the sealed data. Upload it to {autograder.name}, and share it with nobody.")
        return
    with Gradebook(course) as book:
        split, marks = marks_to_export(book, name, form, quiz=quiz, force=force or form == "submissions")
        if form != "submissions" and (changed := changes_since_grading(book, assignment, split)):
            warn(changed)
        what, where = f"{SPLIT_NAMES[split]} marks", None
        if database := DATABASES.get(form):
            require_outside_course_files(course, where := database.locate(assignment, into, output))
            summary = database.write(where, name, Schedule(book, name).due, marks, Directory(book, name), zero_missing)
        elif platform := GRADEBOOK_FILES.get(form):
            if into is None:
                raise UsageError(f"{platform.name} needs ids that only it knows. Give {platform.source} with --into.")
            place = destination(f"{name}-{form}{into.suffix}")
            content, summary = fill_gradebook(book, assignment, marks, platform, into, column, scale, zero_missing)
            place.save(content)
        elif form == "feedback":
            place, what = destination(f"{name}-feedback.zip"), f"{SPLIT_NAMES[split]} feedback pages"
            content, summary = feedback_bundle(book, assignment, split, marks, into)
            place.save(content)
        elif form == "submissions":
            if (place := destination(f"{name}-submissions.zip")).is_stream:
                raise UsageError(f"The submissions cannot go to {place}. Give --output the name of a zip file.")
            with place.draft() as draft, draft.open("wb") as file:
                what, summary = "the files that were handed in", handed_in_bundle(book, marks, file)
        else:
            summary = ExportSummary(written=sum(mark.total is not None for mark in marks))
            for mark in marks:
                if mark.total is None:
                    summary.leave_out(mark)
            (place := destination(None)).save(PLAIN_FORMATS[form](name, split, marks))
    tell = warn if not where and place.path == STDOUT else say
    tell(f"Wrote {what} for {summary.written} student{'s' * (summary.written != 1)} to {where or place}.")
    if summary.zeroed:
        tell(f"Given 0 for handing in nothing ({len(summary.zeroed)}): {', '.join(summary.zeroed)}")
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
    place = output and OutputFile(chosen.course, output, "class report")
    with Gradebook(chosen.course) as book:
        split = "quiz" if quiz else class_split(book, assignment)
        marks = class_marks(book, assignment, split)
        if not any(mark.record for mark in marks):
            raise UsageError(f"{assignment} has no marks on the {split} half. Run `grader grade {assignment} PATH`.")
        place = place or OutputFile(
            chosen.course, chosen.course.exports / f"{assignment}-{split}-report.html", "class report"
        )
        place.save(report_page(book, chosen, split, marks).encode())
    warn(f"Wrote the report on the {split} half to {place}.")


@commands.command()
def similarity(
    name: AssignmentName,
    output: Page = None,
    threshold: Annotated[
        int, typer.Option(min=1, max=100, help="Report pairs that share this percentage.")
    ] = THRESHOLD,
    common: Annotated[int, typer.Option(min=1, max=100, help="Ignore code that a larger percentage share.")] = COMMON,
    listings: Annotated[int, typer.Option(min=0, help="Show the code of this many pairs.")] = LISTINGS,
    within_groups: Annotated[bool, typer.Option("--within-groups", help="Pair members of a roster group too.")] = False,
) -> None:
    """Write a page of the submissions that share code. It never changes a mark."""
    from grader.reports.similar_pairs import similarity_report  # It loads scikit-learn.

    assignment = Course.find().assignment(name)
    place = OutputFile(
        assignment.course, output or assignment.course.exports / f"{name}-similarity.html", "similarity page"
    )
    with Gradebook(assignment.course) as book:
        found = similarity_report(book, assignment, threshold, common, listings, within_groups=within_groups)
    if not found:
        raise UsageError(f"{name} has no submissions to compare. Run `grader grade {name} PATH` first.")
    page = environment().get_template("similarity.html")
    place.save(page.render(report=found, title=assignment.config.title).encode())
    entries, pairs = found.comparison.entries, found.pairs
    copies = sum(entry.reference_copy for entry in entries)
    say(f"Submissions compared: {len(entries)}. Close pairs: {len(pairs)}. Copies of the reference: {copies}.")
    if assignment.prediction_files:
        say(f"Sets of files with the same predictions: {len(found.comparison.same_predictions())}.")
    say(f"The report is {place}.")
