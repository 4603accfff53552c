"""Tell an assignment's Moodle worksheet from another's. It names no assignment, but its participant numbers differ."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.store import Gradebook
from grader.platforms.base import Download, Identity
from grader.platforms.moodle import is_entry_of
from grader.tabular.cell_parsing import name_key


def require_worksheet_of_download(path: Path, rows: Sequence[Identity], download: Download) -> None:
    """Refuse a worksheet that has none of the download's participants or teams."""
    participants = {who.moodle for who in rows if who.moodle}
    authors = [author for handin in download.handins for author in handin.authors if author.moodle]
    teams = {name_key(who.group) for who in rows} - {""}
    if not (participants and authors):
        return
    entry_names = {name_key(author.name or author.student) for one in download.handins for author in one.authors}
    # Under blind marking, a lone team's name is not read from its entry.
    is_for_teams = bool(teams & entry_names) or bool(teams and entry_names == {""})
    if not is_for_teams and not any(author.moodle in participants for author in authors):
        raise UsageError(
            f"{path} has none of the download's participants, such as number {authors[0].moodle}, so it seems to be"
            " another assignment's worksheet, and nothing was stored. Give this assignment's with --roster."
        )


def require_worksheet_of_assignment(
    directory: Directory, path: Path, rows: Sequence[tuple[str | None, Identity | None]]
) -> None:
    """Refuse a worksheet in which most students have other numbers than they are known by in this assignment."""
    known = [(who.moodle, _numbers(directory, student)) for student, who in rows if student and who and who.moodle]
    agree = [number in numbers for number, numbers in known if numbers]
    if 2 * sum(agree) < len(agree):
        raise UsageError(
            f"{path} has other participant numbers than {directory.assignment} has, so it seems to be another"
            " assignment's worksheet. If it is the right one, first run"
            f" `grader roster {path} --assignment {directory.assignment}`."
        )


def forget_other_numbers(book: Gradebook, assignment: str, rows: Sequence[Identity]) -> set[str]:
    """Drop each number that these rows contradict and no download has borne out. Returns whose they were."""
    directory, students = Directory(book, assignment), set()
    for who in (who for who in rows if who.moodle):
        for student in directory.matches(replace(who, moodle="")):
            for number in _numbers(directory, student) - {who.moodle}:
                name = directory.ids[student][directory.moodle_kind, number]
                if not any(is_entry_of(one.origin, number, name) for one in book.attempts(assignment, student)):
                    book.put("identities", None, student=student, kind=directory.moodle_kind, value=number)
                    students.add(student)
    return students


def _numbers(directory: Directory, student: str) -> set[str]:
    return {value for kind, value in directory.ids.get(student, ()) if kind == directory.moodle_kind}
