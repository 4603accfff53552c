"""Commands that show totals and change them by hand, and `grader log`, which lists every such change."""

import difflib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say, show_table, warn
from grader.cli.options import AssignmentName, Quiz, Reason, Remove, SkipUnknown, SomeAssignment, Student
from grader.course.folder import Assignment, Course
from grader.errors import UsageError
from grader.gradebook import by_hand, overrides
from grader.gradebook.access import token_holders
from grader.gradebook.by_hand import prepare_marking
from grader.gradebook.directory import Directory
from grader.gradebook.lateness import due_date
from grader.gradebook.marks import attempt_marks, class_marks, mixes_versions
from grader.gradebook.parts import parts_of, publish_parts
from grader.gradebook.receiving import set_withdrawn
from grader.gradebook.spreadsheets import import_parts
from grader.gradebook.states import class_split
from grader.gradebook.store import Attempt, Gradebook, read_log
from grader.gradebook.times import in_zone_of, show_time
from grader.reports.feedback import refresh_pages
from grader.workflows.export import changes_since_grading
from grader.workflows.overriding import worth_before_grading

commands = typer.Typer()
marks = typer.Typer(help="Show the totals, and import parts that are marked by hand.", no_args_is_help=True)
commands.add_typer(marks, name="marks")


SomeAttempt = Annotated[int | None, typer.Argument(help="As `marks choose` lists it. [default: all of them]")]


@commands.command()
def override(
    name: AssignmentName,
    student: Student,
    total: Annotated[float | None, typer.Argument(help="The new total. No late penalty is taken from it.")] = None,
    reason: Annotated[str, typer.Option(help="Required. The student sees it, and the log keeps it.")] = "",
    extra_credit: Annotated[bool, typer.Option("--extra-credit", help="Allow a total above the maximum.")] = False,
    remove: Remove = False,
) -> None:
    """Set one student's total by hand. It survives a regrade."""
    if (total is None) != remove:
        raise UsageError("Give either the new total with --reason, or --remove.")
    with open_gradebook(name) as book:
        student = find_student(book, name, student)
        assignment = book.course.assignment(name)
        worth = None if remove else worth_before_grading(book, assignment, lambda: _maximum(assignment))
        overrides.override(book, name, student, total, reason, extra_credit=extra_credit, checks_worth=worth)
        show_total(book, name, student)


def _maximum(assignment: Assignment) -> float:
    from grader.workflows.marking import Marker, open_pool  # Most calls need no worker, and loading this takes time.

    with open_pool(1) as pool:
        return Marker(assignment, "quiz", pool, sandbox=False).maximum()


@marks.command("import")
def import_marks(
    name: AssignmentName,
    file: Annotated[Path, typer.Argument(help="A CSV, TSV or .xlsx file with a row for each student.")],
    part: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN[=MAX]", help='By default, each column named like "Essay / 10".')
    ] = None,
    skip_unknown: SkipUnknown = False,
) -> None:
    """Import parts that are marked by hand. They are added to the automatic score."""
    with open_gradebook(name) as book:
        prepare_marking(book, book.course.assignment(name))
        show_import(*import_parts(book, name, file, part or (), skip_unknown=skip_unknown))
        hidden = [one.name for one in parts_of(book, name).values() if not one.is_published]
        if hidden and token_holders(book, "student"):
            say(f"The site shows students their marks for {', '.join(hidden)} after `grader marks publish {name}`.")
        everyone = class_marks(book, name, class_split(book, name))
    if waiting := [mark.student for mark in everyone if mark.state == "part unmarked"]:
        warn(f"No total until every part is marked: {', '.join(waiting)}.")
    if outdated := [mark.student for mark in everyone if mark.state == "override outdated"]:
        warn(f"No total until their override is set again under the new maximum: {', '.join(outdated)}.")


@marks.command("publish")
def publish_marks(name: AssignmentName, remove: Remove = False) -> None:
    """Let students see their hand marks on the site."""
    with open_gradebook(name) as book:
        if not (parts := parts_of(book, name)):
            raise UsageError(f"{name} has no part that is marked by hand, so there is nothing to publish.")
        publish_parts(book, parts.values(), not remove)
    say(f"The site {'hides from' if remove else 'shows'} students their marks for {', '.join(parts)}.")


@marks.command("remove")
def remove_marks(name: AssignmentName, part: str) -> None:
    """Take a hand-marked part out of the assignment. The log keeps its marks."""
    with open_gradebook(name) as book:
        by_hand.remove_part(book, name, part)
    say(f"{part} no longer counts in {name}.")


@marks.command("choose")
def choose_attempt(
    name: AssignmentName,
    student: Student,
    attempt: Annotated[int | None, typer.Argument(help="As numbered on the site. Leave out to list them.")] = None,
) -> None:
    """List a student's attempts, or choose the one that counts."""
    with open_gradebook(name) as book:
        student = find_student(book, name, student)
        attempts = book.attempts(name, student)
        if attempt is not None:
            if (chosen := _numbered(book, name, student, attempt)).withdrawn:
                raise UsageError(f"Attempt {attempt} is withdrawn. Bring it back first, with `grader marks restore`.")
            book.choose(chosen, by_staff=True)
            return show_total(book, name, student)
        counting = book.counting(name, student).get(student)
        rows: list[list[object]] = []
        history = attempt_marks(book, name, class_split(book, name), attempts)
        for number, (one, mark) in enumerate(zip(attempts, history, strict=True), 1):
            when = show_time(in_zone_of(at, mark.lateness.clock)) if (at := mark.lateness.submitted_at) else ""
            total = "" if mark.total is None else f"{mark.total:.2f}"
            rows.append([number, "counts" * (one == counting), when, one.origin, total, mark.status])
    return show_table(["attempt", "", "handed in", "from", "total", "status"], rows)


@marks.command("restore", help="Bring back withdrawn attempts.")
@marks.command("withdraw", help="Set aside attempts that were stored by mistake. Nothing is deleted.")
def withdraw_or_restore(
    context: typer.Context, name: AssignmentName, student: Student, attempt: SomeAttempt = None, reason: Reason = ""
) -> None:
    withdrawn = context.info_name == "withdraw"
    with open_gradebook(name) as book:
        student = find_student(book, name, student)
        attempts = book.attempts(name, student) if attempt is None else [_numbered(book, name, student, attempt)]
        say(f"Attempts {'withdrawn' if withdrawn else 'restored'}: {set_withdrawn(book, attempts, withdrawn, reason)}.")
        show_total(book, name, student)


@marks.command("show")
def show_marks(
    name: AssignmentName,
    student: Annotated[str | None, typer.Argument(help="By default everyone.")] = None,
    quiz: Quiz = False,
) -> None:
    """Show how each total comes about."""
    with open_gradebook(name) as book:
        split = "quiz" if quiz else class_split(book, name)
        everyone = class_marks(book, name, split, student and find_student(book, name, student))
        if changed := changes_since_grading(book, book.course.assignment(name), split):
            warn(changed)
    if not everyone:
        return say(f"{name} has no marks yet.")
    if mixes_versions(everyone):
        warn(f"An earlier grader made these marks with several versions of the checks. See `grader regrade {name}`.")
    parts = [part.name for part in everyone[0].parts]
    any_given_back = any(mark.given_back for mark in everyone)
    header = ["student", "name", "checks", *["given back"] * any_given_back, *parts, "penalty", "total", "of", "status"]
    rows: list[list[object]] = []
    for mark in everyone:
        score = None if mark.attempt and mark.attempt.problem else mark.score
        amounts = [
            score,
            *[mark.given_back or None] * any_given_back,
            *(part.points for part in mark.parts),
            mark.penalty or None,
            mark.total,
            mark.max_total,
        ]
        rows.append([mark.student, mark.name, *("" if one is None else f"{one:.2f}" for one in amounts), mark.status])
    return show_table(header, rows, f"{name}: {'provisional' if split == 'quiz' else 'final'} marks")


@commands.command()
def log(
    name: SomeAssignment = None,
    student: Annotated[str | None, typer.Option(help="Only what concerns this student.")] = None,
) -> None:
    """Show every decision, who made it and what it replaced."""
    with open_gradebook(name) as book:
        entries = read_log(book, name, student and find_student(book, name or "", student, may_be_new=True))
        dues = filter(None, (due_date(book, one) for one in ([name] if name else book.course.assignment_names())))
        clock = max(dues, default=None)
    for entry in entries:
        at = in_zone_of(entry.at, clock)
        about = " ".join(filter(None, [entry.assignment, entry.student]))
        line = (
            f"{at:%Y-%m-%d %H:%M:%S} {show_time(at).split()[-1]}  {entry.actor}  {about}  {entry.kind}: {entry.detail}"
        )
        say(line.replace("\n", " "))
    if not entries:
        say("Nothing has been logged.")


def _numbered(book: Gradebook, name: str, student: str, number: int) -> Attempt:
    attempts = book.attempts(name, student)
    if not 1 <= number <= len(attempts):
        raise UsageError(f"{student} has no attempt {number}. `grader marks choose {name} STUDENT` lists them.")
    return attempts[number - 1]


@contextmanager
def open_gradebook(name: str | None) -> Iterator[Gradebook]:
    """Open the course's gradebook. If the command changes it, update the feedback pages of assignment `name`."""
    course = Course.find()
    assignment = None if name is None else course.assignment(name)
    with Gradebook(course) as book:
        yield book
        if assignment and book.db.total_changes:
            refresh_pages(book, assignment)


def find_student(book: Gradebook, name: str, given: str, *, may_be_new: bool = False) -> str:
    """The student with any id equal to `given`. With `may_be_new` and no roster, an unknown id is accepted."""
    directory = Directory(book, name)
    if student := directory.named(given):
        return student
    if may_be_new and given and not directory.listed:
        warn(f"There is no roster, and no work from {given} so far. Check that the id is spelt as it will arrive.")
        return given
    close = difflib.get_close_matches(given, directory.ids, 3)
    remedy = f"Did you mean {' or '.join(close)}?" if close else "`grader roster` lists the class."
    raise UsageError(f"No student has the id {given!r}. {remedy}")


def show_total(book: Gradebook, name: str, student: str) -> None:
    (mark,) = class_marks(book, name, class_split(book, name), student)
    total = "no total" if mark.total is None else f"{mark.total:g} of {mark.max_total:g}"
    say(f"{student} has {total} ({mark.status}).")


def show_import(summary: str, remarks: list[str]) -> None:
    say(summary)
    for remark in remarks:
        warn(remark)
