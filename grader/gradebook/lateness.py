"""Due dates, extensions and the late policy. Lateness is computed from them on demand, and never stored."""

import math
from dataclasses import astuple, dataclass, field
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

from grader.errors import UsageError
from grader.gradebook.store import Attempt, Gradebook, log_change
from grader.gradebook.times import in_place, in_zone_of, place_of, show_time, zoned

_YEAR_HOURS = 366 * 24
_REPLACING_TIMED = """
    SELECT id FROM attempts AS new WHERE assignment = ? AND submitted_at IS NULL AND NOT flagged_late AND EXISTS (
        SELECT 1 FROM attempts AS old WHERE old.assignment = new.assignment AND old.student = new.student
        AND (old.id < new.id OR coalesce(old.submitted_at, old.recorded_at) < new.recorded_at)
        AND (old.submitted_at IS NOT NULL OR old.flagged_late
            OR old.id IN (SELECT attempt FROM untimed) OR old.id IN (SELECT attempt FROM stated_times))
        AND NOT old.withdrawn
    )"""


@dataclass(frozen=True, slots=True)
class LatePolicy:
    """Take off `percent` for each started period of `hours`, up to `cap` percent."""

    percent: float
    hours: float = 24.0
    cap: float = 100.0
    # Work this close to the due date is on time. Later work is counted from the due date itself.
    grace_minutes: float = 0.0
    # Whether the percentage is of the maximum, and not of the points earned.
    of_maximum: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.percent <= 100 and 0 < self.cap <= 100):
            raise UsageError("A late penalty and its cap are percentages above 0 and up to 100, such as 10 and 50.")
        if not (0.01 <= self.hours <= _YEAR_HOURS and 0 <= self.grace_minutes <= 60 * _YEAR_HOURS):
            raise UsageError("Give a late period from 0.01 hours to a year, and a grace from 0 minutes to a year.")

    def __str__(self) -> str:
        base = "maximum" if self.of_maximum else "points earned"
        grace = f", with {self.grace_minutes:g} minutes' grace" if self.grace_minutes else ""
        return f"{self.percent:g}% of the {base} per started {self.hours:g} hours, up to {self.cap:g}%{grace}"

    def percent_off(self, late_by: timedelta) -> Fraction:
        periods = -(-late_by // timedelta(hours=self.hours))
        return min(periods * Fraction(str(self.percent)), Fraction(str(self.cap)))

    def penalty(self, late_by: timedelta, earned: float, maximum: float) -> float:
        """The points to take off, rounded down to a hundredth and limited to the points earned."""
        base = round(100 * (maximum if self.of_maximum else earned))
        return min(math.floor(base * self.percent_off(late_by) / 100) / 100, earned)


@dataclass(frozen=True, slots=True)
class Extension:
    # None waives lateness altogether.
    due: datetime | None
    reason: str = ""

    def is_running(self, now: datetime) -> bool:
        """A waiver has no end, and so never keeps an assignment open."""
        return self.due is not None and time_after(self.due, now) <= timedelta(0)

    def __str__(self) -> str:
        terms = f"until {show_time(self.due)}" if self.due else "lateness waived"
        return f"{terms} ({self.reason})" if self.reason else terms


@dataclass(frozen=True, slots=True)
class Lateness:
    submitted_at: datetime | None = None
    due: datetime | None = None
    # Zero when on time. None when the platform says "late" but not when, or when its time could not be read.
    by: timedelta | None = timedelta(0)
    time_lost: bool = False
    # A time whose zone pages should use, which is the class's due date.
    clock: datetime | None = field(default=None, compare=False)

    @property
    def is_late(self) -> bool:
        return self.by != timedelta(0)

    @property
    def charged(self) -> timedelta:
        """What a penalty is counted from. Each later day's due minute lasts to its end, as the first one does."""
        return time_after(self.due, self.submitted_at) if self.by and self.due and self.submitted_at else timedelta(0)

    def __str__(self) -> str:
        if self.by is None:
            return "at an unknown time" if self.time_lost else "late by an unknown time"
        hours, minutes = divmod(math.ceil(self.by.total_seconds() / 60), 60)
        amounts = [f"{hours} h"] * bool(hours) + [f"{minutes} min"] * bool(minutes)
        return f"{' '.join(amounts)} late" if amounts else "on time"


def time_after(due: datetime, moment: datetime) -> timedelta:
    """A due time of 23:59 lasts that whole minute, as it does on a clock."""
    return (moment - due) if due.second else (moment.replace(second=0, microsecond=0) - due)


def due_date(book: Gradebook, assignment_name: str) -> datetime | None:
    rows = book.db.execute("SELECT due, place FROM due_dates WHERE assignment = ?", (assignment_name,))
    return next((in_place(datetime.fromisoformat(due), place) for due, place in rows), None)


class Schedule:
    """Everything that decides lateness for one assignment, read once."""

    def __init__(self, book: Gradebook, assignment: str) -> None:
        def rows(query: str) -> list[Any]:
            return book.db.execute(f"SELECT {query} WHERE assignment = ?", (assignment,)).fetchall()

        self.due = due_date(book, assignment)
        policies = rows("percent, hours, cap, grace_minutes, of_maximum FROM late_policies")
        self.policy = next((LatePolicy(*row) for row in policies), None)
        self.extensions: dict[str, Extension] = {
            student: Extension(due and self.local(datetime.fromisoformat(due)), reason)
            for student, due, reason in rows("student, due, reason FROM extensions")
        }
        stated = rows("attempt, stated_times.submitted_at FROM stated_times CROSS JOIN attempts ON id = attempt")
        self._stated = {attempt: datetime.fromisoformat(when) for attempt, when in stated}
        # Attempts whose platform keeps a time that was not read.
        self.untimed = {attempt for (attempt,) in rows("attempt FROM untimed CROSS JOIN attempts ON id = attempt")}
        # Untimed attempts that follow a timed or late one. Assuming that they are on time could hide lateness.
        self.replacing_timed = {attempt for (attempt,) in book.db.execute(_REPLACING_TIMED, (assignment,))}

    def local(self, moment: datetime) -> datetime:
        """All the times of an assignment are shown in the zone of its due date."""
        return in_zone_of(moment, self.due)

    def due_for(self, student: str) -> datetime | None:
        """The later of the class's due date and the student's extension. None if lateness is waived."""
        extension = self.extensions.get(student)
        if extension is None:
            return self.due
        return max(extension.due, self.due or extension.due) if extension.due else None

    def lateness(self, attempt: Attempt) -> Lateness:
        when, due = self._stated.get(attempt.id, attempt.submitted_at), self.due_for(attempt.student)
        if when and due:
            return self.lateness_at(attempt.student, when)
        time_lost = bool(due) and (attempt.id in self.untimed or attempt.id in self.replacing_timed)
        waived = due is None and attempt.student in self.extensions
        by = None if time_lost or (attempt.flagged_late and not waived) else timedelta(0)
        return Lateness(when, due, by, time_lost, self.due)

    def lateness_at(self, student: str, when: datetime) -> Lateness:
        """Of work that this student hands in at this time."""
        due, grace = self.due_for(student), timedelta(minutes=self.policy.grace_minutes if self.policy else 0)
        by = when - due if due and time_after(due, when) > grace else timedelta(0)
        return Lateness(when, due, by, clock=self.due)

    def seconds_until_late(self, student: str, now: datetime) -> int:
        """For a student who has a due date. It counts the due minute and the grace as in time."""
        due = self.due_for(student) or now
        minutes = (self.policy.grace_minutes if self.policy else 0) + (not due.second)
        return math.ceil((due - now).total_seconds() + 60 * minutes)


def set_due(book: Gradebook, assignment_name: str, due: datetime | str | None) -> None:
    """Set or move the due date. None removes it, and the late policy too."""
    moment = None if due is None else zoned(due)
    with book.transaction():
        old = due_date(book, assignment_name)
        if moment is None:
            set_late_policy(book, assignment_name, None)
        book.put("due_dates", (moment.isoformat(), place_of(moment)) if moment else None, assignment=assignment_name)
        log_change(book, assignment_name, "due date", old and show_time(old), moment and show_time(moment))


def set_late_policy(book: Gradebook, assignment_name: str, policy: LatePolicy | None) -> None:
    with book.transaction():
        schedule = Schedule(book, assignment_name)
        if policy and schedule.due is None:
            raise UsageError(f"{assignment_name} has no due date for a late policy to count from. Set one first.")
        book.put("late_policies", astuple(policy) if policy else None, assignment=assignment_name)
        log_change(book, assignment_name, "late policy", schedule.policy, policy)


def set_extension(book: Gradebook, assignment: str, student: str, new: Extension | None) -> Extension | None:
    """Grant an extension or a waiver. None takes it back. Returns it in the zone of the due date."""
    with book.transaction():
        schedule = Schedule(book, assignment)
        due, old = schedule.due, schedule.extensions.get(student)
        if new and new.due:
            if due is None:
                raise UsageError(f"{assignment} has no due date to extend. Set one first.")
            if (until := schedule.local(new.due)) <= due:
                raise UsageError(f"{show_time(until)} is not after the due date, {show_time(due)}. Give a later time.")
            new = Extension(until, new.reason)
        if not (old or new):
            raise UsageError(f"{student} has no extension for {assignment}, so there is none to remove.")
        values = (new.due and new.due.isoformat(), new.reason) if new else None
        book.put("extensions", values, assignment=assignment, student=student)
        log_change(book, assignment, "extension", old, new, student)
        return new


def import_extension(book: Gradebook, assignment: str, student: str, schedule: Schedule, new: Extension) -> str:
    """Take over a platform's extension, unless staff here have granted as much, or have since cut it or removed it.

    Returns what to tell staff, if anything.
    """
    old = schedule.extensions.get(student)
    assert new.due
    if schedule.due and new.due <= schedule.due:
        return ""
    row = (assignment, student, new.due.replace(tzinfo=None).isoformat())
    new = Extension(until := schedule.local(new.due), new.reason)
    is_news = book.db.execute("INSERT OR IGNORE INTO platform_extensions VALUES (?, ?, ?)", row).rowcount
    by_staff = old is None or old.reason != new.reason
    if old == new or (old and by_staff and (old.due is None or old.due >= until)):
        return ""
    if by_staff and not is_news:
        return f"the extension {new} was {'shortened' if old else 'removed'} here, and stays so."
    book.put("extensions", (until.isoformat(), new.reason), assignment=assignment, student=student)
    log_change(book, assignment, "extension", old, new, student)
    return f"has an extension {new}."


def state_submission_time(book: Gradebook, assignment_name: str, student: str, when: datetime | str) -> None:
    """Say when the attempt that counts was handed in, where the platform did not say or was wrong."""
    moment = zoned(when)
    with book.transaction():
        attempt = book.counting(assignment_name, student).get(student)
        if attempt is None:
            raise UsageError(f"{student} has no submission for {assignment_name}. Grade their work first.")
        stated = book.value("SELECT submitted_at FROM stated_times WHERE attempt = ?", attempt.id)
        old = datetime.fromisoformat(stated) if stated else attempt.submitted_at
        book.db.execute("REPLACE INTO stated_times VALUES (?, ?)", (attempt.id, moment.isoformat()))
        due = due_date(book, assignment_name)
        was, now = (one and show_time(in_zone_of(one, due)) for one in (old, moment))
        log_change(book, assignment_name, "submission time", was, now, student)
