"""Store every submission of a download in the gradebook, under the right student and with the right time."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from grader.course.folder import Assignment
from grader.errors import UsageError, listing
from grader.gradebook.authors import students_of, with_teams_named
from grader.gradebook.directory import Directory, Person
from grader.gradebook.download_times import Timing
from grader.gradebook.enrolment import Enrolment
from grader.gradebook.lateness import Schedule
from grader.gradebook.receiving import copy_attempt, has_changed, mark_untimed, receive
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Attempt, Gradebook
from grader.gradebook.worksheets import require_worksheet_of_download
from grader.intake.entry import MisplacedWork, Wanted
from grader.intake.files import Refusal
from grader.intake.submission import Originals, Submission, Work
from grader.intake.work import find_work, read_submission
from grader.platforms.base import Handin
from grader.platforms.download import open_download
from grader.tabular.cell_parsing import read_zone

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
    # How many pieces of work it held. A group's counts once.
    size: int


@dataclass(frozen=True)
class _Received:
    attempt: Attempt
    # Where in which download it was found, and `Originals.contents`.
    place: str
    contents: str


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
            imported = import_roster(book, roster, name, renumber=True) if roster else None
            known = Directory(book, name)
            download = stack.enter_context(open_download(path, wanted, known, known.is_on_roster))
            _refuse_if_misplaced(path, download.handins, wanted)
            if roster and imported:
                require_worksheet_of_download(roster, imported.people, download)
        remarks = download.remarks
        remarks += imported.remarks if imported else []
        remarks += [f"{node.name}: not a submission, so it was left out." for node in download.strays]
        timing = Timing(Schedule(book, name), zone, download, imported)
        with book.transaction():
            directory = Enrolment(book, name)
            timing.apply_worksheet(directory)
            handins = with_teams_named(download, directory)
            authors = [students_of(handin, directory, remarks) for handin in handins]
        remarks += directory.remarks
        absent = timing.account_for(directory, {student for students in authors for student in students})
        stored: dict[str, list[_Received]] = defaultdict(list)
        for batch in _read_in_batches([*zip(handins, authors, strict=True)], wanted):
            with book.transaction():
                for handin, students, work, originals in batch:
                    remarks += [f"{handin.origin}: {work.problem}"] if work.problem else []
                    if originals.left_out:
                        remarks.append(f"{handin.origin}: graded without {listing(originals.left_out)}.")
                    handin = timing.complete(handin, students)
                    place = handin.origin if handin.origin_is_unique else f"{path.resolve()}/{handin.origin}"
                    for student in students:
                        submission = Submission(student=student, work=work, originals=originals)
                        attempt = _store(book, name, submission, handin, timing)
                        stored[student].append(_Received(attempt, ascii((place, student)), originals.contents))
    for student, problem in absent.items():
        book.add_attempt(name, Submission(student=student, work=Work(problem=problem), origin=path.name))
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
    return Collected(attempts, download.platform, missing, remarks, len(handins))


def _refuse_if_misplaced(path: Path, handins: list[Handin], wanted: Wanted) -> None:
    """Refuse a download that is mostly for another assignment."""
    misplaced, gradable = [], 0
    for handin in handins if wanted.has_code else ():
        if 2 * gradable >= len(handins):
            break
        try:
            find_work(handin.source, wanted)
            gradable += 1
        except MisplacedWork as refusal:
            misplaced.append(f"{handin.origin}: {refusal}")
        except Refusal:
            continue
    if len(misplaced) > gradable:
        raise UsageError(
            f"{path} is not for {wanted.stem}, so nothing was stored. Check the path and the assignment's name. "
            f"{len(misplaced)} of its {len(handins)} submissions are like this one:\n{misplaced[0]}"
        )


def _read_in_batches(
    handins: list[tuple[Handin, list[str]]], wanted: Wanted
) -> Iterator[list[tuple[Handin, list[str], Work, Originals]]]:
    batch, size = [], 0
    for handin, students in handins:
        work, originals = read_submission(handin.source, wanted)
        batch.append((handin, students, work, originals))
        size += sum(map(len, [*work.files.values(), *originals.files.values()]))
        if len(batch) == _MAX_BATCH_SIZE or size > _MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _store(book: Gradebook, name: str, submission: Submission, handin: Handin, timing: Timing) -> Attempt:
    when = handin.time
    if by_clock := bool(when and not when.tzinfo):
        when = timing.zoned(when)
    submission = replace(submission, submitted_at=when, flagged_late=handin.flagged_late, origin=handin.origin)
    attempt = receive(book, name, submission, fixed_time=by_clock)
    if attempt.submitted_at is None and (by_clock or handin.time_unreadable):
        mark_untimed(book, attempt)
    return attempt


def _settle(book: Gradebook, name: str, stored: dict[str, list[_Received]], remarks: list[str]) -> dict[str, Attempt]:
    """The attempt that counts for each student. Earlier work that is handed in anew becomes the latest attempt."""
    latest = {}
    with book.transaction():
        history: dict[str, list[Attempt]] = defaultdict(list)
        for attempt in book.attempts(name):
            history[attempt.student] += [] if attempt.withdrawn else [attempt]
        for student, received in stored.items():
            changed = {one.attempt.id for one in received if has_changed(book, name, one.place, one.contents)}
            if not (attempts := [one.attempt for one in received if not one.attempt.withdrawn]):
                remarks.append(f"{student}: this work was withdrawn. `grader marks restore` brings it back.")
                continue
            # Without times, the last attempt in the download is taken for the latest.
            best = max(
                reversed(attempts), key=lambda a: (not a.problem, a.submitted_at.timestamp() if a.submitted_at else 0)
            )
            latest[student] = best
            last = [attempt for attempt in history[student] if bool(attempt.problem) == bool(best.problem)][-1]
            # An old download that is graded again shows nothing new, and untimed work cannot be shown to be later.
            if best.id in changed and not best.submitted_at and not last.submitted_at and last.id != best.id:
                copy_attempt(book, best, student, as_latest=True)
                remarks.append(f"{student}: this is the work of attempt {book.number(best)} again, so that counts.")
            if len(attempts) > 1:
                remarks.append(f"{student}: {len(attempts)} attempts; the latest that can be graded is {best.origin}.")
    counting = book.counting(name)
    remarks += [
        f"{student}: the work in this download is attempt {book.number(best)}, but attempt"
        f" {book.number(counting[student])} ({counting[student].origin}) counts, as the chosen one or the latest that"
        " can be graded. `grader marks choose` changes that."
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
