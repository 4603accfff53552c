"""The staff's decisions: due dates, extensions, hand marks and overrides, and the log that keeps them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.console import say, show_table, warn
from grader.cli.options import AssignmentName, Quiz, SomeAssignment, Student
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.gradebook.spreadsheets import ImportReport
    from grader.gradebook.store import Attempt, Gradebook

commands = typer.Typer()
marks = typer.Typer(help="Show the totals, and import parts that are marked by hand.", no_args_is_help=True)
commands.add_typer(marks, name="marks")


Time = Annotated[str | None, typer.Argument(help='Such as "2031-03-04 23:59 Asia/Hong_Kong".')]
Zone = Annotated[str, typer.Option(help="For a time that names none: a place such as Europe/Paris, or an offset.")]
Reason = Annotated[str, typer.Option(help="Kept in the log.")]
Remove = Annotated[bool, typer.Option("--remove", help="Take it back.")]
SomeAttempt = Annotated[int | None, typer.Argument(help="As `marks choose` lists it. [default: all of them]")]
SkipUnknown = Annotated[bool, typer.Option("--skip-unknown", help="Pass over rows that match no student.")]


@commands.command()
def due(
    name: AssignmentName,
    time: Time = None,
    zone: Zone = "",
    penalty: Annotated[float | None, typer.Option(help="Percent off per started period; 0 for none.")] = None,
    every: Annotated[float | None, typer.Option(metavar="HOURS", help="The period; 24 at first.")] = None,
    cap: Annotated[float | None, typer.Option(help="The largest penalty, in percent; 100 at first.")] = None,
    grace: Annotated[float | None, typer.Option(metavar="MINUTES", help="Still on time; 0 at first.")] = None,
    of_maximum: Annotated[
        bool | None, typer.Option("--of-maximum/--of-earned", help="What the percentage is of; earned at first.")
    ] = None,
    remove: Remove = False,
) -> None:
    """Set or show the due date and the late policy. Lateness is recomputed at once."""
    from dataclasses import replace

    from grader.gradebook.lateness import LatePolicy, Schedule, set_due, set_late_policy
    from grader.gradebook.times import show_time, zoned

    terms = {"percent": penalty, "hours": every, "cap": cap, "grace_minutes": grace, "of_maximum": of_maximum}
    changes = {term: value for term, value in terms.items() if value is not None}
    if remove and (time or changes):
        raise UsageError("--remove takes away the due date and its late policy. Give it alone.")
    with _gradebook(name) as book:
        with book.transaction():
            if time is not None or remove:
                set_due(book, name, None if time is None else zoned(time, zone))
            if changes:
                policy = Schedule(book, name).policy
                if policy is None and penalty is None:
                    raise UsageError("There is no late policy yet. Give its percentage too, as in --penalty 10.")
                new = None if penalty == 0 else replace(policy or LatePolicy(100), **changes)  # type: ignore[arg-type]
                set_late_policy(book, name, new)
        schedule = Schedule(book, name)
        say(f"{name} is due {show_time(schedule.due)}." if schedule.due else f"{name} has no due date.")
        say(f"Late work loses {schedule.policy or 'nothing'}.")
        for student, extension in sorted(schedule.extensions.items()):
            say(f"  {student}: {extension}")
        _show_late(book, name, listed=False)


@commands.command()
def extend(
    name: AssignmentName,
    student: Student,
    time: Time = None,
    zone: Zone = "",
    hours: Annotated[float | None, typer.Option(help="In place of a time: this long after the due date.")] = None,
    waive: Annotated[bool, typer.Option("--waive", help="Never count this student's work as late.")] = False,
    reason: Reason = "",
    remove: Remove = False,
) -> None:
    """Give one student a later due date, or waive their lateness."""
    from datetime import timedelta

    from grader.gradebook import lateness
    from grader.gradebook.times import zoned

    if (time is not None) + (hours is not None) + waive + remove != 1:
        raise UsageError("Give just one of: a time, --hours, --waive or --remove.")
    with _gradebook(name) as book:
        student = _student(book, name, student, may_be_new=True)
        if remove:
            lateness.remove_extension(book, name, student)
        elif waive:
            lateness.waive_lateness(book, name, student, reason)
        elif time is not None:
            lateness.grant_extension(book, name, student, zoned(time, zone), reason)
        elif (start := lateness.Schedule(book, name).due) and hours and 0 < hours < 10_000:
            lateness.grant_extension(book, name, student, start + timedelta(hours=hours), reason)
        else:
            raise UsageError("--hours needs a due date to count from, and a number above 0 and below 10,000.")
        say(f"{student}: {lateness.Schedule(book, name).extensions.get(student, 'no extension')}.")
        _show_total(book, name, student)


@commands.command()
def late(
    name: AssignmentName,
    student: Annotated[str | None, typer.Argument(help="Whose time to state.")] = None,
    time: Time = None,
    times: Annotated[Path | None, typer.Option(metavar="FILE", help="A table of students and their times.")] = None,
    zone: Zone = "",
    skip_unknown: SkipUnknown = False,
) -> None:
    """List late work, or state when work was handed in.

    State a time where the platform gives none.
    """
    from grader.gradebook.lateness import state_submission_time
    from grader.gradebook.times import zoned

    if (student is None) != (time is None) or (student and times):
        raise UsageError("Give a student and the time of their submission, or a file of these with --times.")
    with _gradebook(name) as book:
        if student is not None and time is not None:
            student = _student(book, name, student)
            state_submission_time(book, name, student, zoned(time, zone))
            return _show_total(book, name, student)
        if times:
            from grader.gradebook.spreadsheets import import_times

            _show_import(import_times(book, name, times, zone, skip_unknown=skip_unknown))
        return _show_late(book, name, listed=True)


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
    from grader.gradebook import by_hand

    if (total is None) != remove:
        raise UsageError("Give either the new total with --reason, or --remove.")
    with _gradebook(name) as book:
        student = _student(book, name, student)
        if total is None:
            by_hand.remove_override(book, name, student)
        else:
            by_hand.override(book, name, student, total, reason, extra_credit=extra_credit)
        _show_total(book, name, student)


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
    from grader.gradebook.marks import class_marks, latest_split
    from grader.gradebook.spreadsheets import import_parts

    with _gradebook(name) as book:
        _show_import(import_parts(book, name, file, part or (), skip_unknown=skip_unknown))
        everyone = class_marks(book, name, latest_split(book, name))
    if waiting := [mark.student for mark in everyone if mark.state == "part unmarked"]:
        warn(f"No total until every part is marked: {', '.join(waiting)}.")


@marks.command("remove")
def remove_marks(name: AssignmentName, part: str) -> None:
    """Take a hand-marked part out of the assignment. The log keeps its marks."""
    from grader.gradebook.by_hand import remove_part

    with _gradebook(name) as book:
        remove_part(book, name, part)
    say(f"{part} no longer counts in {name}.")


@marks.command("choose")
def choose_attempt(
    name: AssignmentName,
    student: Student,
    attempt: Annotated[int | None, typer.Argument(help="As numbered on the site. Leave out to list them.")] = None,
) -> None:
    """List a student's attempts, or choose the one that counts."""
    from grader.gradebook.marks import attempt_marks, latest_split
    from grader.gradebook.times import show_time

    with _gradebook(name) as book:
        student = _student(book, name, student)
        attempts = book.attempts(name, student)
        if attempt is not None:
            if (chosen := _numbered(book, name, student, attempt)).withdrawn:
                raise UsageError(f"Attempt {attempt} is withdrawn. Bring it back first, with `grader marks restore`.")
            book.choose(chosen)
            return _show_total(book, name, student)
        counting = book.counting(name, student).get(student)
        rows: list[list[object]] = []
        history = attempt_marks(book, name, latest_split(book, name), attempts)
        for number, (one, mark) in enumerate(zip(attempts, history, strict=True), 1):
            when, total = mark.lateness.submitted_at, "" if mark.total is None else f"{mark.total:.2f}"
            rows.append(
                [number, "counts" * (one == counting), show_time(when) if when else "", one.origin, total, mark.status]
            )
    return show_table(["attempt", "", "handed in", "from", "total", "status"], rows)


@marks.command()
def withdraw(name: AssignmentName, student: Student, attempt: SomeAttempt = None, reason: Reason = "") -> None:
    """Set aside attempts that were stored by mistake. Nothing is deleted."""
    _set_withdrawn(name, student, attempt, reason, withdrawn=True)


@marks.command()
def restore(name: AssignmentName, student: Student, attempt: SomeAttempt = None, reason: Reason = "") -> None:
    """Bring back withdrawn attempts."""
    _set_withdrawn(name, student, attempt, reason, withdrawn=False)


def _set_withdrawn(name: str, student: str, number: int | None, reason: str, *, withdrawn: bool) -> None:
    from grader.gradebook.withdrawal import set_withdrawn

    with _gradebook(name) as book:
        student = _student(book, name, student)
        attempts = book.attempts(name, student) if number is None else [_numbered(book, name, student, number)]
        say(f"Attempts {'withdrawn' if withdrawn else 'restored'}: {set_withdrawn(book, attempts, withdrawn, reason)}.")
        _show_total(book, name, student)


@marks.command("show")
def show_marks(
    name: AssignmentName,
    student: Annotated[str | None, typer.Argument(help="By default everyone.")] = None,
    quiz: Quiz = False,
) -> None:
    """Show how each total comes about."""
    from grader.gradebook.marks import class_marks, latest_split

    with _gradebook(name) as book:
        split = "quiz" if quiz else latest_split(book, name)
        everyone = class_marks(book, name, split, student and _student(book, name, student))
    if not everyone:
        return say(f"{name} has no marks yet.")
    header = [
        "student",
        "name",
        "checks",
        *(part.name for part in everyone[0].parts),
        "penalty",
        "total",
        "of",
        "status",
    ]
    rows: list[list[object]] = []
    for mark in everyone:
        amounts = [mark.score, *(part.points for part in mark.parts), mark.penalty or None, mark.total, mark.max_total]
        rows.append([mark.student, mark.name, *("" if one is None else f"{one:.2f}" for one in amounts), mark.status])
    return show_table(header, rows, f"{name}: {'provisional' if split == 'quiz' else 'final'} marks")


@commands.command()
def log(
    name: SomeAssignment = None,
    student: Annotated[str | None, typer.Option(help="Only what concerns this student.")] = None,
) -> None:
    """Show every decision, who made it and what it replaced."""
    from grader.gradebook.history import read_log

    with _gradebook(name) as book:
        entries = read_log(book, name, student and _student(book, name or "", student, may_be_new=True))
    for entry in entries:
        about = " ".join(filter(None, [entry.assignment, entry.student]))
        say(
            f"{entry.at:%Y-%m-%d %H:%M:%S} UTC  {entry.actor}  {about}  {entry.kind}: {entry.detail}".replace("\n", " ")
        )
    if not entries:
        say("Nothing has been logged.")


@contextmanager
def _gradebook(name: str | None) -> "Iterator[Gradebook]":
    from grader.course.folder import Course
    from grader.gradebook.store import Gradebook
    from grader.workflows.feedback import refresh_pages

    course = Course.find()
    assignment = None if name is None else course.assignment(name)
    with Gradebook(course) as book:
        yield book
        if assignment and book.db.total_changes:
            refresh_pages(book, assignment)


def _numbered(book: "Gradebook", name: str, student: str, number: int) -> "Attempt":
    attempts = book.attempts(name, student)
    if not 1 <= number <= len(attempts):
        raise UsageError(f"{student} has no attempt {number}. `grader marks choose {name} STUDENT` lists them.")
    return attempts[number - 1]


def _student(book: "Gradebook", name: str, given: str, *, may_be_new: bool = False) -> str:
    """With no roster, someone who has yet to hand in is unknown, but may still need an extension."""
    import difflib

    from grader.gradebook.roster import Directory

    directory = Directory(book, name)
    if student := directory.named(given):
        return student
    if may_be_new and given and not directory.listed:
        warn(f"There is no roster, and no work from {given} so far. Check that the id is spelt as it will arrive.")
        return given
    close = difflib.get_close_matches(given, directory.ids, 3)
    remedy = f"Did you mean {' or '.join(close)}?" if close else "`grader roster` lists the class."
    raise UsageError(f"No student has the id {given!r}. {remedy}")


def _show_total(book: "Gradebook", name: str, student: str) -> None:
    from grader.gradebook.marks import class_marks, latest_split

    (mark,) = class_marks(book, name, latest_split(book, name), student)
    total = "no total" if mark.total is None else f"{mark.total:g} of {mark.max_total:g}"
    say(f"{student} has {total} ({mark.status}).")


def _show_late(book: "Gradebook", name: str, *, listed: bool) -> None:
    from grader.gradebook.marks import Schedule, class_marks, latest_split

    overdue = [mark for mark in class_marks(book, name, latest_split(book, name)) if mark.lateness.is_late]
    if overdue and listed:
        rows: list[list[object]] = [[mark.student, mark.name, mark.lateness, f"{mark.penalty:.2f}"] for mark in overdue]
        show_table(["student", "name", "handed in", "penalty"], rows)
    lost = [mark.attempt.id for mark in overdue if mark.attempt and mark.lateness.time_lost]
    say(f"Late submissions: {len(overdue) - len(lost)}." + f" Handed in at an unknown time: {len(lost)}." * bool(lost))
    if Schedule(book, name).untimed.intersection(lost):
        warn(
            f"The platform's times were not read. Grade the download again with `grader grade {name} PATH --zone ZONE`"
            " (for Moodle, also --roster with its worksheet)."
        )
    if unknown := [mark.student for mark in overdue if mark.state == "time needed"]:
        warn(f"No total until the time is known: {', '.join(unknown)}.")
        warn(
            f"State it with `grader late {name} STUDENT TIME`, or waive it with `grader extend {name} STUDENT --waive`."
        )


def _show_import(imported: "ImportReport") -> None:
    for line in imported.summary:
        say(line)
    for remark in imported.remarks:
        warn(remark)
