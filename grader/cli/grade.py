"""`grader grade`: from a download to marks, feedback pages and a summary."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.console import say, show_table, warn
from grader.cli.options import AssignmentName, Final, Jobs, NoSandbox, Scheduler, open_pool
from grader.cli.output import spare_private_files
from grader.cli.progress import tracked
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.course.folder import Assignment
    from grader.gradebook.marks import Mark
    from grader.grading.result import Result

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
    from grader.course.folder import Course

    if json and (json.is_dir() or not json.absolute().parent.is_dir()):
        raise UsageError(f"--json {json} cannot be written. Name a file in a folder that exists.")
    chosen = Course.find().assignment(assignment)
    spare_private_files(chosen.course, json)
    grade_class(chosen, path, jobs, final, json, roster, zone, not no_sandbox, scheduler)


def grade_class(
    assignment: "Assignment",
    path: Path,
    jobs: int | None = None,
    final: bool = False,
    json: Path | None = None,
    roster: Path | None = None,
    zone: str | None = None,
    sandbox: bool = True,
    scheduler: str | None = None,
) -> None:
    from grader.course.folder import Split
    from grader.gradebook.marks import attempt_marks
    from grader.gradebook.store import Gradebook
    from grader.reports.exports.plain import results_json
    from grader.reports.similarity import flag_reference_copies
    from grader.workflows.collect import collect
    from grader.workflows.feedback import refresh_pages, write_pages
    from grader.workflows.marking import Marker

    split: Split = "test" if final else "quiz"
    faults: Counter[tuple[str, str]] = Counter()
    losses: dict[str, str] = {}
    errors: list[str] = []
    with Gradebook(assignment.course) as book:
        found = collect(assignment, path, book, roster=roster, zone=zone)
        with open_pool(jobs, scheduler) as pool:
            marking = Marker(assignment, split, pool, sandbox).mark(book, found.attempts)
            for attempt, result in tracked(marking, len(found.attempts), "Grading"):
                failed = [check for check in result.checks if check.outcome == "failed"]
                faults.update((check.subject or "", check.title) for check in failed if not attempt.problem)
                losses[attempt.student] = ", ".join(check.id for check in failed[:2]) + ", ..." * (len(failed) > 2)
                if result.score is None:
                    errors.append(f"{attempt.student}: {_cause(result)}")
        copies = flag_reference_copies(book, assignment, found.attempts)
        marks = attempt_marks(book, assignment.name, split, found.attempts)
        folder = write_pages(assignment, split, marks)
        if book.db.total_changes:
            refresh_pages(book, assignment)
        if json:
            json.write_bytes(results_json(assignment.name, split, marks))
    _summarise(marks, losses, faults)
    for line in found.remarks:
        say(line)
    if _released_other_data(assignment):
        say(
            f"The release of {assignment.name} was built from other data than these marks rest on. "
            f"Run `grader release {assignment.name}` and hand it out again, or go back with `grader data`."
        )
    if found.missing:
        say(f"Not submitted ({len(found.missing)}): {', '.join(person.student for person in found.missing)}")
    if copies:
        say(f"Copies of the reference solution, marked as usual: {', '.join(attempt.student for attempt in copies)}")
    for line in errors:
        warn(f"Grader error, recorded without a mark; any earlier mark stands. {line}")
    say("These are final marks, on the test half." if final else "These marks are provisional, on the quiz half.")
    say(f"Feedback pages: {folder}")


def _released_other_data(assignment: "Assignment") -> bool:
    from grader.datasets.store import current_digest

    note = assignment.release_dir / "SEALED.md"
    return note.is_file() and current_digest(assignment).encode() not in note.read_bytes()


def _cause(result: "Result") -> str:
    check = next(check for check in result.checks if check.outcome == "grader_error")
    # A built-in check leaves no traceback, and is a grader error only if the reference fails it too.
    lines = check.detail.strip().splitlines() or ["the reference fails this check too. Run `grader verify`."]
    return f"{check.id}: {lines[-1][:300]}"


def _summarise(marks: "list[Mark]", losses: dict[str, str], faults: Counter[tuple[str, str]]) -> None:
    import statistics

    if len(marks) <= _MAX_LISTED:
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
