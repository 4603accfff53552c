"""`grader export`: marks and feedback, in the form that their next reader needs."""

from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.console import say, warn
from grader.cli.options import AssignmentName, Quiz
from grader.cli.output import STDOUT, save, spare_private_files
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.course.folder import Assignment, Split
    from grader.gradebook.marks import Mark
    from grader.gradebook.store import Gradebook
    from grader.reports.exports.outcome import ExportSummary

commands = typer.Typer()


class Format(StrEnum):
    csv = auto()
    json = auto()
    canvas = auto()
    moodle = auto()
    blackboard = auto()
    nbgrader = auto()
    gradescope = auto()
    feedback = auto()


_GRADEBOOKS = ("canvas", "moodle", "blackboard")
_SPLITS = {"quiz": "provisional (quiz half)", "test": "final (test half)"}
_FORMATS_FOR = {
    "--into": (*_GRADEBOOKS, "nbgrader", "feedback"),
    "--column": _GRADEBOOKS,
    "--scale": _GRADEBOOKS,
    "--zero-missing": (*_GRADEBOOKS, "nbgrader"),
}


@commands.command()
def export(
    name: AssignmentName,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False, help="What to write.")] = Format.csv,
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
    from grader.course.folder import Course
    from grader.gradebook.marks import class_marks
    from grader.gradebook.store import Gradebook
    from grader.reports.exports.earlier import spare_other_files

    given = {"--into": into, "--column": column, "--scale": scale, "--zero-missing": zero_missing or None}
    for option, formats in _FORMATS_FOR.items():
        if given[option] is not None and form not in formats:
            raise UsageError(f"{option} does not apply to --format {form}. It is for {', '.join(formats)}.")
    assignment = Course.find().assignment(name)
    spare_private_files(assignment.course, output, into)
    if output and output != STDOUT and not force:
        spare_other_files(output, form, into)
    if form == "gradescope":
        return _autograder(assignment, output, "quiz" if quiz else "test")
    with Gradebook(assignment.course) as book:
        split = _split(book, name, form, quiz)
        marks = class_marks(book, name, split)
        if not any(mark.record for mark in marks):
            raise UsageError(f"{name} has no {_SPLITS[split]} marks yet. Run `grader grade {name} PATH` first.")
        if form == "nbgrader":
            from grader.reports.exports.nbgrader import write_nbgrader

            output = _nbgrader_database(assignment, into, output)
            outcome = write_nbgrader(book, name, marks, output, zero_missing=zero_missing)
        else:
            if form in _GRADEBOOKS:
                from grader.reports.exports.columns import PLATFORMS
                from grader.reports.exports.platforms import fill_gradebook

                platform = PLATFORMS[form]
                if into is None:
                    raise UsageError(
                        f"{platform.name} needs ids that only it knows. Give {platform.source} with --into."
                    )
                content, outcome = fill_gradebook(
                    book, assignment, marks, platform, into, column=column, scale=scale, zero_missing=zero_missing
                )
                output = output or assignment.course.exports / f"{name}-{form}{into.suffix}"
            else:
                content, outcome = _own_format(book, assignment, split, marks, form, into)
                output = output or (
                    assignment.course.exports / f"{name}-feedback.zip" if form == "feedback" else STDOUT
                )
            save(content, output)
    tell = warn if output == STDOUT else say
    place = "standard output" if output == STDOUT else output
    kind = "feedback pages" if form == "feedback" else "marks"
    tell(f"Wrote {_SPLITS[split]} {kind} for {outcome.written} student{'s' * (outcome.written != 1)} to {place}.")
    for note in outcome.notes:
        tell(note)
    if outcome.left_out:
        warn(f"{'Without a total' if form in ('csv', 'json') else 'Left out'} ({len(outcome.left_out)}):")
    for who, why in outcome.left_out:
        warn(f"  {who}: {why}")
    return None


def _split(book: "Gradebook", name: str, form: str, quiz: bool) -> "Split":
    from grader.gradebook.marks import latest_split

    split = "quiz" if quiz else latest_split(book, name)
    if split == "quiz" and not quiz and form in (*_GRADEBOOKS, "nbgrader"):
        raise UsageError(
            f"{name} has no final marks. Grade it with --final, or export the provisional marks with --quiz."
        )
    return split


def _own_format(
    book: "Gradebook", assignment: "Assignment", split: "Split", marks: "list[Mark]", form: str, into: Path | None
) -> "tuple[bytes, ExportSummary]":
    from grader.reports.exports.outcome import ExportSummary
    from grader.reports.exports.plain import results_csv, results_json

    if form == "feedback":
        from grader.reports.exports.bundle import feedback_bundle

        return feedback_bundle(book, assignment, split, marks, into)
    outcome = ExportSummary(written=sum(mark.total is not None for mark in marks))
    for mark in marks:
        if mark.total is None:
            outcome.leave_out(mark)
    return (results_csv if form == "csv" else results_json)(assignment.name, split, marks), outcome


def _autograder(assignment: "Assignment", output: Path | None, split: "Split") -> None:
    from grader.workflows.gradescope import build_autograder

    built = build_autograder(
        assignment, output or assignment.course.exports / f"{assignment.name}-gradescope.zip", split
    )
    say(f"Wrote a Gradescope autograder that gives {_SPLITS[split]} marks to {built}.")
    say("It holds the reference solution and sealed data. Upload it to Gradescope, and share it with nobody.")


def _nbgrader_database(assignment: "Assignment", into: Path | None, output: Path | None) -> Path:
    if into and output:
        raise UsageError("nbgrader's database is updated in place. Give --into or --output, not both.")
    if into and not into.exists():
        raise UsageError(f"{into} does not exist. Give nbgrader's course folder, or make a new database with --output.")
    if output == STDOUT:
        raise UsageError("A database cannot go to standard output. Give --output a file name.")
    path = into or output or assignment.course.exports / "gradebook.db"
    return path / "gradebook.db" if path.is_dir() else path
