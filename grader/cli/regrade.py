"""Commands for settling a regrade request: explain a result, pin it, and regrade the class."""

import json
from fnmatch import fnmatchcase
from textwrap import indent
from typing import Annotated

import typer

from grader.cli.console import say
from grader.cli.options import AssignmentName, Final, Jobs, NoSandbox, Quiz, Scheduler, Student, TrustedNetwork
from grader.course.folder import Course, Split
from grader.errors import UsageError, listing
from grader.gradebook.store import Gradebook
from grader.grading.result import CheckResult
from grader.progress import tracked
from grader.workflows import regrading
from grader.workflows.marking import Marker, open_pool

commands = typer.Typer()
CheckIds = Annotated[
    list[str] | None, typer.Option(metavar="CHECK", help="An agreed change to the result; may repeat.")
]


@commands.command()
def regrade(
    assignment: AssignmentName,
    apply: Annotated[bool, typer.Option("--apply", help="Make the new marks stand.")] = False,
    final: Final = False,
    jobs: Jobs = None,
    no_sandbox: NoSandbox = False,
    scheduler: Scheduler = None,
    trusted_network: TrustedNetwork = False,
) -> None:
    """Show whose marks would move under today's checks, and why. Nothing moves without --apply."""
    chosen = Course.find().assignment(assignment)
    split: Split = "test" if final else "quiz"
    with Gradebook(chosen.course) as book, open_pool(jobs, scheduler, trusted_network) as pool:
        marker = Marker(chosen, split, pool, not no_sandbox)
        if not (attempts := regrading.graded_attempts(book, marker)):
            other = "Leave out --final" if final else "For final marks add --final"
            raise UsageError(f"{assignment} has no marks on the {split} half. {other}, or run `grader grade` first.")
        moves = list(tracked(regrading.preview(book, marker, attempts), len(attempts), "Regrading"))
        _show_moves(sorted((move for move in moves if move.checks), key=lambda move: move.student))
        count = sum(move.moves for move in moves)
        summary = f"{count} of {len(moves)} marks on the {split} half"
        if apply:
            regrading.apply(book, marker, attempts)
            say(f"{summary} moved. Earlier results stay in the history.")
        else:
            say(f"{summary} would move. Nothing was changed; --apply does that.")
            if not final and book.test_half_opened(assignment):
                say("There are final marks as well. Regrade those with --final.")


def _show_moves(moved: list[regrading.MarkChange]) -> None:
    for cause in dict.fromkeys(cause for move in moved for cause in move.causes):
        say(f"Since these were graded, {cause}.")
    for move in (move for move in moved if move.after != move.before):
        after = "a grader error, so the mark stays" if move.after is None else f"{move.after:g}"
        say(f"{move.student}: {'no mark' if move.before is None else f'{move.before:g}'} -> {after}")
        say(indent("\n".join(move.checks), "    "))
    if level := [move.student for move in moved if move.after == move.before]:
        say(f"Checks change, but the total stays, for {len(level)}: {listing(level)}.")


@commands.command()
def explain(
    assignment: AssignmentName,
    student: Student,
    check: Annotated[str, typer.Argument(help="A check's id, or a pattern. [default: every lost check]")] = "",
    quiz: Quiz = False,
) -> None:
    """Show a student's lost checks, with example and traceback. For staff: it shows secrets."""
    with Gradebook(Course.find().assignment(assignment).course) as book:
        attempt, split, result = regrading.standing_result(book, assignment, student, quiz)
        say(f"{student}, attempt {book.number(attempt)} ({attempt.origin}), {split} half. Results so far:")
        for record in (history := book.history(attempt, split)):
            score = "grader error" if record.score is None else f"{record.score:g} / {record.max_score:g}"
            say(f"    {record.graded_at[:19]} UTC  {score}{'' if record.applied else '  (not standing)'}")
        if standing := book.standing(attempt, split):
            say(f"The standing one was made with: {', '.join(map(' '.join, json.loads(standing.versions).items()))}.")
        # A grader error does not replace an earlier mark, so the standing result may not show it.
        latest = book.body(history[-1]) if history[-1] != standing else None
    shown = [one for one in result.checks if (fnmatchcase(one.id, check) if check else one.outcome != "passed")]
    errors = [one for one in latest.checks if one.outcome == "grader_error"] if latest else []
    errors = [one for one in errors if fnmatchcase(one.id, check or "*")]
    if check and not (shown or errors):
        lost = ", ".join(one.id for one in result.checks if one.outcome != "passed") or "none"
        raise UsageError(f"No check matches {check!r}. The lost ones are: {lost}.")
    _show_checks(shown)
    if errors:
        say("\nThe latest result met a grader error, so the earlier one stands.")
        _show_checks(errors)
    elif not shown:
        say("No check was lost.")


def _show_checks(checks: list[CheckResult]) -> None:
    for one in checks:
        say(f"\n{one.id}: {one.outcome}, {one.points:g} of {one.max_points:g}. {one.title}")
        for label, text in (
            ("Message", one.message),
            ("Hint", one.hint),
            ("To see it", one.code),
            ("For staff", one.detail),
        ):
            if text:
                say(f"  {label}:\n{indent(text, '    ')}")


@commands.command()
def pin(
    assignment: AssignmentName,
    student: Student,
    name: Annotated[str | None, typer.Option(help="What to call the case. [default: from the work's digest]")] = None,
    passes: CheckIds = None,
    fails: CheckIds = None,
    reason: Annotated[str, typer.Option(help="What the case is there to show.")] = "",
    quiz: Quiz = False,
) -> None:
    """Keep a submission and its agreed marks for `verify`."""
    chosen = Course.find().assignment(assignment)
    folder, loses = regrading.pin_attempt(chosen, student, name, passes or [], fails or [], reason, quiz)
    say(f"Pinned in {folder}. It is agreed to lose: {', '.join(loses) or 'nothing'}.")
    say("That folder holds the student's files as handed in. Remove personal details before you commit it.")
