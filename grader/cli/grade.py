"""Commands that grade: `grade`, `state`, `demo`, and the two that the scripts of a Gradescope autograder call."""

import statistics
import tempfile
from collections import Counter
from contextlib import chdir
from datetime import UTC, datetime
from enum import StrEnum
from json import loads
from pathlib import Path
from textwrap import indent
from typing import Annotated, cast

import typer

from grader.checks.versions import changes
from grader.cli.console import say, show_table, warn
from grader.cli.moves import showing_moves
from grader.cli.options import AssignmentName, Final, Jobs, NoSandbox, Reason, Scheduler, TrustedNetwork
from grader.course.folder import Assignment, Course, Split
from grader.datasets import store
from grader.errors import NoConfinement, UsageError, listing
from grader.gradebook.marks import Mark, attempt_marks, class_marks
from grader.gradebook.states import STATE_MEANINGS, AssignmentState, set_state, state_of
from grader.gradebook.store import Attempt, Gradebook
from grader.grading.result import CheckResult
from grader.platforms.gradescope import autograder
from grader.progress import tracked
from grader.reports.exports.plain import results_json
from grader.reports.feedback import write_pages
from grader.workflows.closing import state_after_final_grading, without_final_marks
from grader.workflows.collect import Collected, collect
from grader.workflows.marking import Marker, MarksHeldBack, grade_attempts, open_pool
from grader.workflows.outputs import OutputFile
from grader.workflows.setup import init_course, write_sample_class

commands = typer.Typer()
State = StrEnum("State", list(STATE_MEANINGS))  # type: ignore[misc]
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
    trusted_network: TrustedNetwork = False,
) -> None:
    """Grade submissions, record marks and write feedback pages."""
    if json and (json.is_dir() or not json.absolute().parent.is_dir()):
        raise UsageError(f"--json {json} cannot be written. Name a file in a folder that exists.")
    chosen = Course.find().assignment(assignment)
    output = json and OutputFile(chosen.course, json, "json export")
    split: Split = "test" if final else "quiz"
    with Gradebook(chosen.course) as book, open_pool(jobs, scheduler, trusted_network) as pool:
        marker = Marker(chosen, split, pool, not no_sandbox)
        with showing_moves(book, [assignment]):
            download = collect(chosen, path, book, roster=roster, zone=zone)
            lost = _grade_attempts(book, marker, download.attempts)
            if final and (state := state_after_final_grading(book, assignment, download.size)) != state_of(
                book, assignment
            ):
                _change_state(book, marker, state, "graded with --final", without_final_marks(book, assignment))
            marks = attempt_marks(book, assignment, split, download.attempts)
            write_pages(chosen, split, marks)
            if output:
                output.save(results_json(assignment, split, marks))
            _summarise(marks, lost)
            _show_remarks(chosen, download, marks, lost)
        _show_standing(book, marker, download.attempts)
    say(f"Feedback pages: {chosen.feedback_dir(split)}")


@commands.command()
def state(
    assignment: AssignmentName,
    new: Annotated[State | None, typer.Argument(metavar="[open|closed|final]", case_sensitive=False)] = None,
    reason: Reason = "",
    jobs: Jobs = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Show or change whether an assignment is open, closed or final.

    Closing grades the attempts that count on the test half. Every change is logged, and can be taken back.
    """
    chosen = Course.find().assignment(assignment)
    with Gradebook(chosen.course) as book, open_pool(jobs) as pool:
        if new == "open":
            set_state(book, assignment, "open", reason)
        elif new:
            # Those who have a final mark are graded again only when the assignment was open.
            is_open = state_of(book, assignment) == "open"
            attempts = [*book.counting(assignment).values()] if is_open else without_final_marks(book, assignment)
            with showing_moves(book, [assignment]):
                _change_state(
                    book,
                    Marker(chosen, "test", pool, not no_sandbox),
                    cast(AssignmentState, new.value),
                    reason,
                    attempts,
                )
        current = state_of(book, assignment)
        say(f"{assignment} is {current}. {STATE_MEANINGS[current]}")
        if current != "open":
            marks, now = class_marks(book, assignment, "test"), datetime.now(UTC)
            if extended := [mark.student for mark in marks if mark.has_extension_at(now)]:
                say(f"It stays open until their extensions end for: {', '.join(extended)}.")
            if waiting := [mark.student for mark in marks if mark.state in ("not graded", "grader error")]:
                say(f"Without a final mark: {listing(waiting)}. `grader state {assignment} {current}` grades them.")


def _grade_attempts(book: Gradebook, marker: Marker, attempts: list[Attempt]) -> _LostChecks:
    lost = {}
    try:
        for attempt, result in tracked(
            grade_attempts(book, marker.assignment, marker, attempts), len(attempts), "Grading"
        ):
            lost[attempt.student] = [check for check in result.checks if check.outcome in ("failed", "grader_error")]
    except MarksHeldBack as held_back:
        warn(held_back)
    return lost


def _change_state(book: Gradebook, marker: Marker, new: AssignmentState, reason: str, attempts: list[Attempt]) -> None:
    """Grade first, so that an error or an interruption leaves the state as it was."""
    name = marker.assignment.name
    if attempts:
        list(tracked(grade_attempts(book, marker.assignment, marker, attempts), len(attempts), "Grading"))
    set_state(book, name, new, reason)
    # Work may have been uploaded in the meantime.
    if latest := without_final_marks(book, name):
        list(grade_attempts(book, marker.assignment, marker, latest))
    write_pages(marker.assignment, "test", [mark for mark in class_marks(book, name, "test") if mark.attempt])


def _show_standing(book: Gradebook, marker: Marker, attempts: list[Attempt]) -> None:
    """Say what these marks are, and whether they are the ones that are shown and exported."""
    name, current = marker.assignment.name, state_of(book, marker.assignment.name)
    if marker.causes:
        say(f"The whole class was graded again, because {' and '.join(marker.causes)}.")
    if marker.split == "quiz":
        say("These marks are provisional, on the quiz half.")
        if current != "open" and set(attempts).intersection(without_final_marks(book, name)):
            say(f"{name} is {current}, so exports need final marks. Add --final, or run `grader state {name} open`.")
        return
    quiz, test = (book.standing_versions(name, half) for half in ("quiz", "test"))
    if quiz and test and (causes := changes(loads(quiz), loads(test))):
        say(f"Since the provisional marks were made, {' and '.join(causes)}. That may explain a difference.")
    say("These are final marks, on the test half.")
    if current == "open":
        say(f"{name} stays open, and its class keeps its provisional marks, until `grader state {name} final`.")
    else:
        say(f"{name} is {current}. {STATE_MEANINGS[current]} `grader state {name}` can change that.")


@commands.command()
def demo(
    directory: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="[default: a temporary folder]")] = None,
) -> None:
    """Make a course and a small class, and grade it."""
    if directory and directory.is_dir() and any(directory.iterdir()):
        raise UsageError(f"{directory} is not empty, and nothing is overwritten. Name a new folder, or none.")
    course = init_course(directory or Path(tempfile.mkdtemp(prefix="demo-course-")))
    say(f"Made a course in {course.root}. Its sample class is made from the bundled solutions, and so is flagged.")
    for name, folder, shown in (("baselines", "submissions", ("s04", "s05")), ("first_models", "notebooks", ("s03",))):
        write_sample_class(course.assignment(name), course.root / folder)
        say(f"\nGrading it, as `grader grade {name} {folder}` does.\n")
        with chdir(course.root):
            try:
                grade(name, course.root / folder)
            except NoConfinement:
                say("This machine has no sandbox. The sample class is the course's own code, so it runs without one.\n")
                grade(name, course.root / folder, no_sandbox=True)
        _show_first_faults(course, name, shown)


def _show_first_faults(course: Course, name: str, students: tuple[str, ...]) -> None:
    with Gradebook(course) as book:
        for student in students:
            result = book.result(book.counting(name)[student], "quiz")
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
        say(f"Copies of the reference or another of the course's solutions, marked as usual: {', '.join(copies)}")
    for student, checks in lost.items():
        if error := next((check for check in checks if check.outcome == "grader_error"), None):
            # A built-in check leaves no traceback, and is a grader error only if the reference fails it too.
            lines = error.detail.strip().splitlines() or ["the reference fails this check too. Run `grader verify`."]
            cause = f"{student}: {error.id}: {lines[-1][:300]}"
            warn(f"Grader error, recorded without a mark; any earlier mark stands. {cause}")


def _shown_mark(mark: Mark) -> str:
    if mark.total is not None:
        return f"{mark.total:g} / {mark.max_total:g}"
    return f"checks: {mark.score:g} / {mark.max_score:g}" if mark.state == "part unmarked" else "-"


def _summarise(marks: list[Mark], lost: _LostChecks) -> None:
    failed = {who: [check for check in checks if check.outcome == "failed"] for who, checks in lost.items()}
    gradable = {mark.student for mark in marks if mark.attempt and not mark.attempt.problem}
    faults = Counter((check.subject or "", check.title) for who in failed if who in gradable for check in failed[who])
    if len(marks) <= _MAX_LISTED:
        losses = {
            who: ", ".join(one.id for one in own[:2]) + ", ..." * (len(own) > 2)
            for who, own in failed.items()
            if who in gradable
        }
        rows: list[list[object]] = [
            [
                m.student,
                _shown_mark(m),
                m.status,
                losses.get(m.student, ""),
            ]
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
