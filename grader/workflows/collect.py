"""Store every submission of a download in the gradebook, under the right student and with the right time."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from grader.course.folder import Assignment
from grader.errors import UsageError, listing
from grader.gradebook.directory import Directory, Person
from grader.gradebook.enrolment import Enrolment
from grader.gradebook.lateness import Schedule
from grader.gradebook.receiving import hand_over, mark_untimed, receive, repeat
from grader.gradebook.roster import ImportedRoster, import_roster
from grader.gradebook.store import Attempt, Gradebook
from grader.intake.entry import MisplacedWork, Wanted
from grader.intake.files import Refusal
from grader.intake.submission import Submission, Work
from grader.intake.work import find_work, read_work
from grader.platforms.base import Download, Handin, Identity, names_agree
from grader.platforms.download import open_download
from grader.tabular.cell_parsing import name_key, read_zone

# Work is stored in batches because a commit is slow. They are small because each locks the gradebook.
_MAX_BATCH_SIZE = 250
_MAX_BATCH_BYTES = 20_000_000


@dataclass(frozen=True)
class Collected:
    # The attempt that counts for each student in the download, by student.
    attempts: list[Attempt]
    # A key of `PLATFORMS`, or "folder".
    platform: str
    # People on the roster with no attempt at this assignment.
    missing: list[Person]
    remarks: list[str]


def collect(
    assignment: Assignment, path: Path, book: Gradebook, *, roster: Path | None = None, zone: str | None = None
) -> Collected:
    """`zone` is that of the platform's clock, for a download whose times name none."""
    name, wanted = assignment.name, Wanted.of(assignment)
    if zone and not read_zone(zone):
        raise UsageError(f"--zone {zone} is not a time zone. Give a place such as Asia/Hong_Kong, or +08:00, or UTC.")
    with ExitStack() as stack:
        # If the download is refused, its roster is rolled back too, since it may be another assignment's.
        with book.transaction() if roster else nullcontext():
            imported = import_roster(book, roster, name) if roster else None
            download = stack.enter_context(open_download(path, wanted, Directory(book, name)))
            already_read = _refuse_if_misplaced(path, download.handins, wanted)
        remarks = download.remarks
        remarks += imported.remarks if imported else []
        remarks += [f"{node.name}: not a submission, so it was left out." for node in download.strays]
        timing = _Timing(Schedule(book, name), zone, download, imported)
        with book.transaction():
            directory = Enrolment(book, name)
            authors = [_students(handin, directory, remarks) for handin in download.handins]
        stored: dict[str, list[Attempt]] = defaultdict(list)
        for batch in _read_in_batches(download.handins, authors, wanted, already_read):
            with book.transaction():
                for handin, students, work in batch:
                    remarks += [f"{handin.origin}: {work.problem}"] if work.problem else []
                    handin = timing.complete(handin, students)
                    for student in students:
                        stored[student].append(_store(book, name, student, handin, work, timing))
    counting = _settle(book, name, stored, remarks)
    attempts = [counting[student] for student in sorted(stored) if student in counting]
    schedule = Schedule(book, name)
    remarks += [
        f"{attempt.student}: {attempt.origin} has no time, and replaces work that was timed or late. State the time "
        f"with `grader late {name} STUDENT TIME`, or waive it with `grader extend {name} STUDENT --waive`."
        for attempt in attempts
        if attempt.id in schedule.replacing_timed and schedule.lateness(attempt).by is None
    ]
    remarks += _unlisted(directory, [attempt.student for attempt in attempts], download.id_source)
    expected = directory.listed.intersection(imported.students) if imported else set()
    missing = [directory.person(student) for student in sorted((expected or directory.listed) - counting.keys())]
    return Collected(attempts, download.platform, missing, remarks)


def _refuse_if_misplaced(path: Path, handins: list[Handin], wanted: Wanted) -> dict[int, Work]:
    """Refuse a download that is mostly for another assignment. Returns some of the work read, by index, for reuse."""
    kept, misplaced, gradable, size = {}, [], 0, 0
    for place, handin in enumerate(handins):
        if 2 * gradable >= len(handins):
            break
        try:
            work = find_work(handin.source, wanted)
            gradable += 1
        except Refusal as refusal:
            work = Work(problem=str(refusal))
            if isinstance(refusal, MisplacedWork):
                misplaced.append(f"{handin.origin}: {refusal}")
        if (size := size + sum(map(len, work.files.values()))) <= _MAX_BATCH_BYTES:
            kept[place] = work
    if len(misplaced) > gradable:
        raise UsageError(
            f"{path} is not for {wanted.stem}, so nothing was stored. Check the path and the assignment's name. "
            f"{len(misplaced)} of its {len(handins)} submissions are like this one:\n{misplaced[0]}"
        )
    return kept


class _Timing:
    """Finds the times of a download. If there is a due date and they are unclear, it stops before work is stored."""

    def __init__(
        self, schedule: Schedule, zone: str | None, download: Download, imported: ImportedRoster | None
    ) -> None:
        self.has_due = bool(schedule.due or any(extension.due for extension in schedule.extensions.values()))
        self.zone = read_zone(zone) if zone else None
        self.remarks = download.remarks
        self.time_column = download.time_column
        self.worksheet = self._read_worksheet(imported) if imported and self.time_column else {}
        times = [*self.worksheet.values(), *(handin.time for handin in download.handins)]
        if self.time_column and not self.worksheet:
            lack = download.no_times_advice
        elif not zone and any(time and not time.tzinfo for time in times):
            lack = "The download's times have no zone. Give the platform's with --zone, as in --zone Asia/Hong_Kong"
        else:
            return
        if self.has_due:
            raise UsageError(f"{lack}. The assignment has a due date, so lateness depends on it.")
        self.remarks.append(f"{lack}, if lateness is to count.")

    def _read_worksheet(self, imported: ImportedRoster) -> dict[str, datetime]:
        times = {}
        column = imported.table.column(self.time_column)
        for row, student in enumerate(imported.students):
            try:
                if student and column is not None and (time := imported.table.time(row, column)):
                    times[student] = time
            except UsageError:
                if self.has_due:
                    raise
        return times

    def complete(self, handin: Handin, students: list[str]) -> Handin:
        if self.time_column:
            times = [self.worksheet[student] for student in students if student in self.worksheet]
            handin = replace(handin, time=max(times, key=datetime.isoformat, default=None), time_unreadable=not times)
        if handin.time_unreadable and self.has_due:
            self.remarks.append(f"{handin.origin}: its time cannot be read. State the time, or waive lateness.")
        return handin


def _read_in_batches(
    handins: list[Handin], authors: list[list[str]], wanted: Wanted, already_read: dict[int, Work]
) -> Iterator[list[tuple[Handin, list[str], Work]]]:
    batch, size = [], 0
    for place, (handin, students) in enumerate(zip(handins, authors, strict=True)):
        work = already_read.pop(place, None) or read_work(handin.source, wanted)
        batch.append((handin, students, work))
        size += sum(map(len, work.files.values()))
        if len(batch) == _MAX_BATCH_SIZE or size > _MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _students(handin: Handin, directory: Enrolment, remarks: list[str]) -> list[str]:
    """The students who get this attempt: its authors, or the members of the group that it is named after."""
    students = []
    for author in handin.authors:
        matches = directory.matches(author) if directory.listed else []
        listed = [student for student in matches if student in directory.listed]
        group = author.student or author.name or author.login
        members = [] if listed or handin.name_may_be_group else directory.members(group)
        if handin.name_may_be_group and listed:
            students += _student_or_group(author, listed[0], directory, remarks)
        elif members:
            for student in matches:
                hand_over(directory.book, directory.assignment, student, members[0])
            students += members
        else:
            students.append(directory.admit(author))
    return list(dict.fromkeys(students))


def _student_or_group(author: Identity, student: str, directory: Directory, remarks: list[str]) -> list[str]:
    """The whole group of `student` if the files are named after it, and otherwise the student alone."""
    person = directory.person(student)
    if person.group and name_key(person.group) == name_key(author.name):
        return directory.members(person.group)
    if person.name and author.name and not names_agree(person.name, author.name):
        remarks.append(
            f"{student}: the files are named after {author.name}. If that is a group, give a roster with a "
            "group column, so that every member gets the attempt."
        )
    return [student]


def _store(book: Gradebook, name: str, student: str, handin: Handin, work: Work, timing: _Timing) -> Attempt:
    when = handin.time
    if by_clock := bool(when and not when.tzinfo):
        # In the hour that the clocks repeat, this takes the earlier time.
        when = when.replace(tzinfo=timing.zone).astimezone(UTC) if when and timing.zone else None
    late, origin = handin.flagged_late, handin.origin
    submission = Submission(student=student, work=work, submitted_at=when, flagged_late=late, origin=origin)
    attempt = receive(book, name, submission, fixed_time=by_clock)
    if attempt.submitted_at is None and (by_clock or handin.time_unreadable):
        mark_untimed(book, attempt)
    return attempt


def _settle(book: Gradebook, name: str, stored: dict[str, list[Attempt]], remarks: list[str]) -> dict[str, Attempt]:
    """The attempt that counts for each student. Earlier work that is handed in again becomes the latest attempt."""
    history: dict[str, list[Attempt]] = defaultdict(list)
    for attempt in book.attempts(name):
        history[attempt.student] += [] if attempt.withdrawn else [attempt]
    latest = {}
    with book.transaction():
        for student, received in stored.items():
            if not (attempts := [attempt for attempt in received if not attempt.withdrawn]):
                remarks.append(f"{student}: this work was withdrawn. `grader marks restore` brings it back.")
                continue
            # Without times, the last attempt in the download is taken for the latest.
            best = max(
                reversed(attempts), key=lambda a: (not a.problem, a.submitted_at.timestamp() if a.submitted_at else 0)
            )
            latest[student] = best
            rivals = [a for a in history[student] if not a.submitted_at and bool(a.problem) == bool(best.problem)]
            if not best.submitted_at and rivals[-1].id != best.id:
                repeat(book, best)
            if len(attempts) > 1:
                remarks.append(f"{student}: {len(attempts)} attempts; the latest that can be graded is {best.origin}.")
    counting = book.counting(name)
    remarks += [
        f"{student}: the work in this download is kept, but attempt {book.number(counting[student])} "
        f"({counting[student].origin}) counts, as the chosen one or the latest that can be graded."
        for student, best in latest.items()
        if counting[student].digest != best.digest
    ]
    return counting


def _unlisted(directory: Directory, students: list[str], id_source: str) -> list[str]:
    strangers = [directory.person(student) for student in sorted(students) if student not in directory.listed]
    if not (directory.listed and strangers):
        return []
    lines = [
        f"{person.student}{f' ({person.name})' if person.name else ''}: matches nobody on the roster; graded anyway."
        for person in strangers
    ]
    if id_source:
        lines.append(f"To match {listing([p.student for p in strangers], 3)}, give {id_source} with --roster.")
    return lines
