"""Commands that grade: `grade`, `demo`, and the two that the scripts of a Gradescope autograder call."""

import statistics
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from grader.cli.console import say, show_table, tracked, warn
from grader.cli.options import AssignmentName, Final, Jobs, NoSandbox, Scheduler, spare_private_files
from grader.course.folder import Assignment, Course, Split
from grader.datasets import store
from grader.errors import NoConfinement, UsageError
from grader.gradebook.marks import Mark, attempt_marks
from grader.gradebook.store import Gradebook
from grader.grading.result import CheckResult
from grader.platforms.gradescope import autograder
from grader.reports.exports.plain import results_json
from grader.reports.feedback import write_pages
from grader.workflows.collect import Collected, collect
from grader.workflows.marking import Marker, grade_attempts, open_pool
from grader.workflows.setup import init_course, write_sample_class

commands = typer.Typer()
_MAX_LISTED = 40
# By student: the checks that failed, or met a grader error.
_LostChecks = dict[str, list[CheckResult]]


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
    with Gradebook(chosen.course) as book:
        download = collect(chosen, path, book, roster=roster, zone=zone)
        with open_pool(jobs, scheduler) as pool:
            results = grade_attempts(book, chosen, Marker(chosen, split, pool, not no_sandbox), download.attempts)
            lost = {
                attempt.student: [check for check in result.checks if check.outcome in ("failed", "grader_error")]
                for attempt, result in tracked(results, len(download.attempts), "Grading")
            }
        marks = attempt_marks(book, assignment, split, download.attempts)
        write_pages(chosen, split, marks)
        if json:
            json.write_bytes(results_json(assignment, split, marks))
    _summarise(marks, lost)
    _show_remarks(chosen, download, marks, lost)
    say("These are final marks, on the test half." if final else "These marks are provisional, on the quiz half.")
    say(f"Feedback pages: {chosen.feedback_dir(split)}")


@commands.command()
def demo(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="[default: a temporary folder]")] = None,
) -> None:
    """Make a course and a small class, and grade it."""
    course = init_course(directory or Path(tempfile.mkdtemp(prefix="demo-course-")))
    assignment, inbox = course.assignment("baselines"), course.root / "submissions"
    write_sample_class(assignment, inbox)
    say(f"Made a course in {course.root}. Grading its sample class, as `grader grade baselines submissions` does.\n")
    with chdir(course.root):
        try:
            grade(assignment.name, inbox)
        except NoConfinement:
            say("This machine has no sandbox. The sample class is the course's own code, so it runs without one.\n")
            grade(assignment.name, inbox, no_sandbox=True)
    with Gradebook(course) as book:
        for student in ("s04", "s05"):
            result = book.result(book.counting(assignment.name)[student], "quiz")
            for check in [check for check in result.checks if check.outcome == "failed"][:1] if result else []:
                say(f"\nFrom the feedback for {student}, on {check.id}:")
                say(indent(f"{check.message}\nHint: {check.hint}", "    "))


@commands.command("gradescope-setup", hidden=True)
def setup(root: Path) -> None:
    """Prepare the exported course in ROOT/source."""
    autograder.set_up(root.resolve())
    say("The autograder is ready.")


@commands.command("gradescope-run", hidden=True)
def run(root: Path) -> None:
    """Grade ROOT/submission, and write ROOT/results/results.json."""
    say(f"Graded. Confinement: {autograder.grade_submission(root.resolve()) or 'no code was run'}.")


def _show_remarks(assignment: Assignment, download: Collected, marks: list[Mark], lost: _LostChecks) -> None:
    for line in download.remarks:
        say(line)
    note = assignment.release_dir / "SEALED.md"
    if note.is_file() and store.current_digest(assignment).encode() not in note.read_bytes():
        say(
            f"The release of {assignment.name} was built from other data than these marks rest on. "
            f"Run `grader release {assignment.name}` and hand it out again, or go back with `grader data`."
        )
    if missing := [person.student for person in download.missing]:
        say(f"Not submitted ({len(missing)}): {', '.join(missing)}")
    if copies := [mark.student for mark in marks if mark.reference_copy]:
        say(f"Copies of the reference solution, marked as usual: {', '.join(copies)}")
    for student, checks in lost.items():
        if error := next((check for check in checks if check.outcome == "grader_error"), None):
            # A built-in check leaves no traceback, and is a grader error only if the reference fails it too.
            lines = error.detail.strip().splitlines() or ["the reference fails this check too. Run `grader verify`."]
            cause = f"{student}: {error.id}: {lines[-1][:300]}"
            warn(f"Grader error, recorded without a mark; any earlier mark stands. {cause}")


def _summarise(marks: list[Mark], lost: _LostChecks) -> None:
    failed = {who: [check for check in checks if check.outcome == "failed"] for who, checks in lost.items()}
    gradable = {mark.student for mark in marks if mark.attempt and not mark.attempt.problem}
    faults = Counter((check.subject or "", check.title) for who in failed if who in gradable for check in failed[who])
    if len(marks) <= _MAX_LISTED:
        losses = {who: ", ".join(one.id for one in own[:2]) + ", ..." * (len(own) > 2) for who, own in failed.items()}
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
