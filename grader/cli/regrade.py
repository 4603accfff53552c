"""Commands for settling a regrade request: explain a result, pin it, and regrade the class."""

from fnmatch import fnmatchcase
from textwrap import indent
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.console import say
from grader.cli.options import AssignmentName, Final, Jobs, NoSandbox, Quiz, Scheduler, Student, open_pool
from grader.cli.progress import tracked
from grader.errors import UsageError, listing

if TYPE_CHECKING:
    from grader.course.folder import Split
    from grader.gradebook.store import Attempt, Gradebook
    from grader.grading.result import Result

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
) -> None:
    """Show whose marks would move under today's checks, and why. Nothing moves without --apply."""
    from grader.course.folder import Course
    from grader.gradebook.marks import attempt_marks
    from grader.gradebook.store import Gradebook
    from grader.workflows.feedback import write_pages
    from grader.workflows.marking import TEST_HALF_OPENED, Marker
    from grader.workflows.regrading import graded_attempts, preview

    chosen = Course.find().assignment(assignment)
    split: Split = "test" if final else "quiz"
    with Gradebook(chosen.course) as book, open_pool(jobs, scheduler) as pool:
        marker = Marker(chosen, split, pool, not no_sandbox)
        if not (attempts := graded_attempts(book, marker)):
            other = "Leave out --final" if final else "For final marks add --final"
            raise UsageError(f"{assignment} has no marks on the {split} half. {other}, or run `grader grade` first.")
        moves = sorted(tracked(preview(book, marker, attempts), len(attempts), "Regrading"), key=lambda m: m.student)
        moved = [move for move in moves if move.checks]
        for cause in dict.fromkeys(cause for move in moved for cause in move.causes):
            say(f"Since these were graded, {cause}.")
        level = [move.student for move in moved if move.after == move.before]
        for move in (move for move in moved if move.after != move.before):
            after = "a grader error, so the mark stays" if move.after is None else f"{move.after:g}"
            say(f"{move.student}: {'no mark' if move.before is None else f'{move.before:g}'} -> {after}")
            say(indent("\n".join(move.checks), "    "))
        if level:
            say(f"Checks change, but the total stays, for {len(level)}: {listing(level)}.")
        count = sum(move.after not in (None, move.before) for move in moved)
        if not apply:
            say(
                f"{count} of {len(moves)} marks on the {split} half would move. Nothing was changed; --apply does that."
            )
            if not final and book.has_logged(assignment, TEST_HALF_OPENED):
                say("There are final marks as well. Regrade those with --final.")
            return
        for _ in marker.mark(book, attempts):
            pass
        write_pages(chosen, split, attempt_marks(book, assignment, split, attempts))
        say(f"{count} of {len(moves)} marks on the {split} half moved. Earlier results stay in the history.")


def _standing(book: "Gradebook", assignment: str, student: str, quiz: bool) -> "tuple[Attempt, Split, Result]":
    from grader.gradebook.roster import Directory

    student = Directory(book, assignment).named(student) or student
    if not (attempt := book.counting(assignment, student).get(student)):
        raise UsageError(f"No attempt of {student!r} at {assignment} is recorded. `grader marks show` lists the ids.")
    splits: list[Split] = ["quiz"] if quiz else ["test", "quiz"]
    for split in splits:
        if result := book.result(attempt, split):
            return attempt, split, result
    raise UsageError(f"The attempt of {student} has not been graded yet. Run `grader grade`.")


@commands.command()
def explain(
    assignment: AssignmentName,
    student: Student,
    check: Annotated[str, typer.Argument(help="A check's id, or a pattern. [default: every lost check]")] = "",
    quiz: Quiz = False,
) -> None:
    """Show a student's lost checks, with example and traceback. For staff: it shows secrets."""
    from grader.course.folder import Course
    from grader.gradebook.store import Gradebook

    with Gradebook(Course.find().assignment(assignment).course) as book:
        attempt, split, result = _standing(book, assignment, student, quiz)
        say(f"{student}, attempt {book.number(attempt)} ({attempt.origin}), {split} half. Results so far:")
        for record in book.history(attempt, split):
            score = "grader error" if record.score is None else f"{record.score:g} / {record.max_score:g}"
            say(f"    {record.graded_at[:19]} UTC  {score}{'' if record.applied else '  (preview)'}")
    shown = [one for one in result.checks if (fnmatchcase(one.id, check) if check else one.outcome != "passed")]
    if check and not shown:
        lost = ", ".join(one.id for one in result.checks if one.outcome != "passed") or "none"
        raise UsageError(f"No check matches {check!r}. The lost ones are: {lost}.")
    for one in shown:
        say(f"\n{one.id}: {one.outcome}, {one.points:g} of {one.max_points:g}. {one.title}")
        for label, text in (("Message", one.message), ("Hint", one.hint), ("For staff", one.detail)):
            if text:
                say(f"  {label}:\n{indent(text, '    ')}")
    if not shown:
        say("No check was lost.")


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
    from grader.course.folder import Course
    from grader.course.pins import Pin, save_pin
    from grader.gradebook.store import Gradebook

    chosen = Course.find().assignment(assignment)
    with Gradebook(chosen.course) as book:
        attempt, split, result = _standing(book, assignment, student, quiz)
        work = book.work(attempt)
    if work.problem or result.score is None:
        raise UsageError(f"The attempt of {student} has no marks to pin: {work.problem or 'it met a grader error'}.")
    ids = [check.id for check in result.checks]
    for pattern in [*(passes or []), *(fails or [])]:
        if not any(fnmatchcase(one, pattern) for one in ids):
            raise UsageError(f"No check matches {pattern!r}. `grader explain {assignment} {student} '*'` lists them.")
    loses = [
        check.id
        for check in result.checks
        if any(fnmatchcase(check.id, pattern) for pattern in fails or [])
        or (check.outcome != "passed" and not any(fnmatchcase(check.id, pattern) for pattern in passes or []))
    ]
    case = Pin(entry=work.entry, split=split, loses=loses, reason=reason)
    folder = save_pin(chosen, name or f"case-{attempt.digest[:8]}", case, work.files)
    say(f"Pinned in {folder}. It is agreed to lose: {', '.join(loses) or 'nothing'}.")
    say("That folder holds the student's files as handed in. Remove personal details before you commit it.")
