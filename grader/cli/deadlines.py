"""Commands for due dates, late policies, extensions and submission times."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say, show_table, warn
from grader.cli.marks import find_student, open_gradebook, show_import, show_total
from grader.cli.moves import showing_moves
from grader.cli.options import AssignmentName, Reason, Remove, SkipUnknown, Student
from grader.errors import UsageError
from grader.gradebook import lateness
from grader.gradebook.lateness import LatePolicy, Schedule
from grader.gradebook.marks import class_marks
from grader.gradebook.spreadsheets import import_times
from grader.gradebook.states import class_split
from grader.gradebook.store import Gradebook
from grader.gradebook.times import show_time, zoned

commands = typer.Typer()

Time = Annotated[str | None, typer.Argument(help='Such as "2031-03-04 23:59 Asia/Hong_Kong".')]
Zone = Annotated[str, typer.Option(help="For a time that names none: a place such as Europe/Paris, or an offset.")]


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
    terms = {"percent": penalty, "hours": every, "cap": cap, "grace_minutes": grace, "of_maximum": of_maximum}
    changes = {term: value for term, value in terms.items() if value is not None}
    if remove and (time or changes):
        raise UsageError("--remove takes away the due date and its late policy. Give it alone.")
    with open_gradebook(name) as book:
        with showing_moves(book, [name]), book.transaction():
            if time is not None or remove:
                lateness.set_due(book, name, None if time is None else zoned(time, zone))
            if changes:
                policy = Schedule(book, name).policy
                if policy is None and penalty is None:
                    raise UsageError("There is no late policy yet. Give its percentage too, as in --penalty 10.")
                new = None if penalty == 0 else replace(policy or LatePolicy(100), **changes)  # type: ignore[arg-type]
                lateness.set_late_policy(book, name, new)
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
    if (time is not None) + (hours is not None) + waive + remove != 1:
        raise UsageError("Give just one of: a time, --hours, --waive or --remove.")
    with open_gradebook(name) as book:
        student = find_student(book, name, student, may_be_new=True)
        if hours is not None:
            if not (start := Schedule(book, name).due) or not 0 < hours < 10_000:
                raise UsageError("--hours needs a due date to count from, and a number above 0 and below 10,000.")
            time = (start + timedelta(hours=hours)).isoformat()
        extension = None if remove else lateness.Extension(None if time is None else zoned(time, zone), reason.strip())
        extension = lateness.set_extension(book, name, student, extension)
        say(f"{student}: {extension or 'no extension'}.")
        show_total(book, name, student)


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
    if (student is None) != (time is None) or (student and times):
        raise UsageError("Give a student and the time of their submission, or a file of these with --times.")
    with open_gradebook(name) as book:
        if student is not None and time is not None:
            student = find_student(book, name, student)
            lateness.state_submission_time(book, name, student, zoned(time, zone))
            return show_total(book, name, student)
        if times:
            show_import(*import_times(book, name, times, zone, skip_unknown=skip_unknown))
        return _show_late(book, name, listed=True)


def _show_late(book: Gradebook, name: str, *, listed: bool) -> None:
    overdue = [mark for mark in class_marks(book, name, class_split(book, name)) if mark.lateness.is_late]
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
