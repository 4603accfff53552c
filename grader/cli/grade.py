"""`grader grade`, and `grader demo`, which runs it on a sample class."""

import statistics
import tempfile
from collections import Counter
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from grader.cli.console import say, show_table, tracked, warn
from grader.cli.options import AssignmentName, Final, Jobs, NoSandbox, Scheduler
from grader.cli.output import spare_private_files
from grader.course.folder import Assignment, Course, Split
from grader.errors import NoConfinement, UsageError
from grader.gradebook.store import Gradebook
from grader.workflows.demo import write_sample_class
from grader.workflows.grading import GradedClass, grade_class, release_has_other_data
from grader.workflows.setup import init_course

commands = typer.Typer()
_MAX_LISTED = 40


@commands.command()
def grade(
    assignment: AssignmentName,
    path: Annotated[Path, typer.Argument(help="A folder with one entry per student, one file, or a platform's zip.")],
    jobs: Jobs = None,
    final: Final = False,
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the results as JSON.")] = None,
    roster: Annotated[Path | None, typer.Option(metavar="FILE", help="A roster, or the platform's gradebook.")] = None,
    zone: Annotated[str | None, typer.Option(help="The platform's time zone, such as Asia/Hong_Kong.")] = None,
    no_sandbox: NoSandbox = False,
    scheduler: Scheduler = None,
) -> None:
    """Grade submissions, record marks and write feedback pages."""
    if json and (json.is_dir() or not json.absolute().parent.is_dir()):
        raise UsageError(f"--json {json} cannot be written. Name a file in a folder that exists.")
    chosen = Course.find().assignment(assignment)
    spare_private_files(chosen.course, json)
    split: Split = "test" if final else "quiz"
    graded = grade_class(
        chosen,
        path,
        split,
        tracked,
        jobs=jobs,
        scheduler=scheduler,
        sandbox=not no_sandbox,
        roster=roster,
        zone=zone,
        json=json,
    )
    _show_outcome(chosen, split, graded)


@commands.command()
def demo(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="[default: a temporary folder]")] = None,
) -> None:
    """Make a course and a small class, and grade it."""
    course = init_course(directory or Path(tempfile.mkdtemp(prefix="demo-course-")))
    assignment, inbox = course.assignment("baselines"), course.root / "submissions"
    write_sample_class(assignment, inbox)
    say(f"Made a course in {course.root}. Grading its sample class, as `grader grade baselines submissions` does.\n")
    try:
        graded = grade_class(assignment, inbox, "quiz", tracked)
    except NoConfinement:
        say("This machine has no sandbox. The sample class is the course's own code, so it runs without one.\n")
        graded = grade_class(assignment, inbox, "quiz", tracked, sandbox=False)
    _show_outcome(assignment, "quiz", graded)
    with Gradebook(course) as book:
        for student in ("s04", "s05"):
            result = book.result(book.counting(assignment.name)[student], "quiz")
            for check in [check for check in result.checks if check.outcome == "failed"][:1] if result else []:
                say(f"\nFrom the feedback for {student}, on {check.id}:")
                say(indent(f"{check.message}\nHint: {check.hint}", "    "))


def _show_outcome(assignment: Assignment, split: Split, graded: GradedClass) -> None:
    _summarise(graded)
    for line in graded.download.remarks:
        say(line)
    if release_has_other_data(assignment):
        say(
            f"The release of {assignment.name} was built from other data than these marks rest on. "
            f"Run `grader release {assignment.name}` and hand it out again, or go back with `grader data`."
        )
    if missing := [person.student for person in graded.download.missing]:
        say(f"Not submitted ({len(missing)}): {', '.join(missing)}")
    if copies := [mark.student for mark in graded.marks if mark.reference_copy]:
        say(f"Copies of the reference solution, marked as usual: {', '.join(copies)}")
    for student, check in graded.errors.items():
        # A built-in check leaves no traceback, and is a grader error only if the reference fails it too.
        lines = check.detail.strip().splitlines() or ["the reference fails this check too. Run `grader verify`."]
        warn(
            f"Grader error, recorded without a mark; any earlier mark stands. {student}: {check.id}: {lines[-1][:300]}"
        )
    final = split == "test"
    say("These are final marks, on the test half." if final else "These marks are provisional, on the quiz half.")
    say(f"Feedback pages: {assignment.feedback_dir(split)}")


def _summarise(graded: GradedClass) -> None:
    marks, faults = graded.marks, graded.failure_counts
    if len(marks) <= _MAX_LISTED:
        losses = {who: ", ".join(ids[:2]) + ", ..." * (len(ids) > 2) for who, ids in graded.failed.items()}
        rows: list[list[object]] = [
            [m.student, "-" if m.total is None else f"{m.total:g} / {m.max_total:g}", m.status, losses[m.student]]
            for m in marks
        ]
        show_table(["Student", "Mark", "Status", "Failed"], rows)
    if faults and len(marks) > 1:
        common = [[count, subject, title] for (subject, title), count in faults.most_common(5)]
        show_table(["Students", "Subject", "Check"], common, "\nFailed most often")
    totals = [mark.total for mark in marks if mark.total is not None]
    line = f"{len(marks)} submission{'s' * (len(marks) != 1)}"
    if totals:
        line += f": median {statistics.median(totals):g}, mean {statistics.fmean(totals):.2f}, lowest {min(totals):g},"
        line += f" highest {max(totals):g}, out of {marks[0].max_total:g}"
    say(f"\n{line}.")
    for state, count in Counter(mark.state for mark in marks if mark.total is None).items():
        say(f"{count} without a mark: {state}.")
