"""Find when each attempt of a download was handed in, and take in what else the platform's worksheet says."""

from dataclasses import replace
from datetime import UTC, datetime

from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.enrolment import Enrolment
from grader.gradebook.lateness import Extension, Schedule, import_extension, set_extension
from grader.gradebook.receiving import set_withdrawn
from grader.gradebook.roster import ImportedRoster
from grader.platforms.base import Download, Handin, WorksheetRow
from grader.tabular.cell_parsing import read_zone


class Timing:
    """If there is a due date and the times are unclear, making one stops the grading before work is stored."""

    def __init__(
        self, schedule: Schedule, zone: str | None, download: Download, imported: ImportedRoster | None
    ) -> None:
        self._schedule, self._download, self._remarks = schedule, download, download.remarks
        self._platform = download.platform.capitalize()
        self._granted = f"granted in {self._platform}"
        self._no_files = f"{self._platform} lists a submission, but the download has no files for it."
        self._renumbered = imported.renumbered if imported else set()
        self._has_due = bool(schedule.due or any(extension.due for extension in schedule.extensions.values()))
        self._zone = read_zone(zone) if zone else None
        self._rows: dict[str, WorksheetRow] = {}
        if imported and download.read_worksheet:
            rows = zip(imported.students, download.read_worksheet(imported.table), strict=False)
            self._rows = {student: row for student, row in rows if student}
        if self._has_due and (problem := next(filter(None, (row.time_problem for row in self._rows.values())), "")):
            raise UsageError(problem)
        times = [row.time for row in self._rows.values() if row.time]
        if download.read_worksheet and not times:
            lack = download.no_times_advice
        elif not zone and any(time and not time.tzinfo for time in [*times, *(one.time for one in download.handins)]):
            lack = "The download's times have no zone. Give the platform's with --zone, as in --zone Asia/Hong_Kong"
        else:
            return
        if self._has_due:
            raise UsageError(f"{lack}. The assignment has a due date, so lateness depends on it.")
        self._remarks.append(f"{lack}, if lateness is to count.")

    def zoned(self, time: datetime | None) -> datetime | None:
        """A time on the platform's clock, in UTC. In the hour that the clocks repeat, this takes the earlier time."""
        if time is None or time.tzinfo:
            return time
        return time.replace(tzinfo=self._zone).astimezone(UTC) if self._zone else None

    def apply_worksheet(self, directory: Enrolment) -> None:
        """Store the groups and extensions that the platform has."""
        for student, row in self._rows.items():
            if student in self._renumbered:
                self._undo_earlier_worksheet(directory, student, row)
            if row.group:
                directory.set_group(student, row.group)
            if until := self.zoned(row.extension):
                extension = Extension(until.astimezone(self._zone), self._granted)
                if remark := import_extension(directory.book, directory.assignment, student, self._schedule, extension):
                    self._remarks.append(f"{student}: {remark}")

    def _undo_earlier_worksheet(self, directory: Directory, student: str, row: WorksheetRow) -> None:
        """Take back what another assignment's worksheet said of a student, where this one does not say it too."""
        book, name, why = directory.book, directory.assignment, "it came from another assignment's worksheet"
        extension = self._schedule.extensions.get(student)
        if extension and extension.reason == self._granted and not row.extension:
            set_extension(book, name, student, None)
            book.put("platform_extensions", None, assignment=name, student=student)
            self._remarks.append(f"{student}: the extension {extension} was removed, because {why}.")
        listed = [attempt for attempt in book.attempts(name, student) if attempt.problem == self._no_files]
        if listed and not row.is_submitted:
            set_withdrawn(book, listed, True, why)
            self._remarks.append(f"{student}: the submission without files was withdrawn, because {why}.")

    def account_for(self, directory: Directory, in_download: set[str]) -> dict[str, str]:
        """Name odd submissions. Returns a problem for each student whom the platform lists, and whose work we lack."""
        self._remarks += [
            f"{who}: {row.remark}" for who, row in self._rows.items() if row.remark and who in in_download
        ]
        having = in_download | {attempt.student for attempt in directory.book.attempts(directory.assignment)}
        absent = [student for student, row in self._rows.items() if row.is_submitted and student not in having]
        self._remarks += [f"{student}: {self._no_files}" for student in absent]
        return dict.fromkeys(absent, self._no_files)

    def complete(self, handin: Handin, students: list[str]) -> Handin:
        if self._download.read_worksheet:
            times = [time for student in students if (row := self._rows.get(student)) and (time := row.time)]
            handin = replace(handin, time=max(times, key=datetime.isoformat, default=None), time_unreadable=not times)
        if handin.time_unreadable and self._has_due:
            self._remarks.append(f"{handin.origin}: its time cannot be read. State the time, or waive lateness.")
        return handin
