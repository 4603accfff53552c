"""The class list: import it, and find the student whom a row of any table is about."""

from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path

from grader.errors import UsageError
from grader.gradebook.class_list import check_distinct, identities, is_about_nobody, read_class_list
from grader.gradebook.directory import Directory, Person
from grader.gradebook.enrolment import Enrolment
from grader.gradebook.store import Gradebook
from grader.platforms.base import Identity
from grader.tabular.tables import Table

__all__ = ["Directory", "ImportedRoster", "Person", "find_rows", "import_roster"]


@dataclass
class ImportedRoster:
    table: Table
    # The student id of each row; None for a row that is about nobody.
    students: list[str | None] = field(default_factory=list)
    added: int = 0
    remarks: list[str] = field(default_factory=list)


def find_rows(book: Gradebook, assignment_name: str, table: Table) -> list[str | None]:
    """The student id of each row of a gradebook, a worksheet or a marks spreadsheet; None where nobody matches."""

    directory = Directory(book, assignment_name)
    rows = identities(table)
    matches = directory.match_all([who for who in rows if who])
    return [directory.settle(who, next(matches)) if who else None for who in rows]


def import_roster(book: Gradebook, path: Path, assignment_name: str = "", *, replace: bool = False) -> ImportedRoster:
    """Add a file's people to the roster, and link them to stored work. On any error, nothing is imported.

    Groups and Moodle's participant numbers hold for `assignment_name` alone, if it is given.
    `replace` takes everyone else off the roster; their work stays.
    """

    table = read_class_list(path)
    imported = ImportedRoster(table)
    rows = identities(table)
    for row, who in enumerate(rows):
        if is_about_nobody(table, row, who):
            rows[row] = None
        elif who is None:
            imported.remarks.append(f"{path}, line {table.lines[row]} has no id, and was left out.")
    if not any(rows):
        raise UsageError(f"{path} lists nobody. Give a file with one row for each student.")
    check_distinct(table, rows)
    with book.transaction():
        directory = Enrolment(book, assignment_name)
        before = len(directory.listed)
        all_matches = directory.match_all([who for who in rows if who])
        for line, who in zip(table.lines, rows, strict=True):
            matches = next(all_matches) if who else []
            if who:
                _check_one_person(who, matches, directory, f"{path}, line {line}")
            imported.students.append(directory.enrol(who, matches) if who else None)
        imported.added = max(0, len(directory.listed) - before)
        for student in sorted(directory.listed - set(imported.students)) if replace else ():
            book.db.execute("UPDATE people SET listed = 0 WHERE student = ?", (student,))
            book.log("", "taken off the roster", f"not in {path.name}", student)
        if imported.added:
            book.log("", "roster imported", f"{imported.added} added from {path.name}")
    return imported


def _check_one_person(who: Identity, matches: list[str], directory: Directory, place: str) -> None:
    for one, other in combinations(matches, 2):
        if directory.are_two_people(one, other):
            raise UsageError(f"{place} mixes the ids of two people, {one} and {other}. Correct it.")
    # An id of no stated kind may be a row's number, which another section's file uses again.
    only_id = who.student in matches and not (who.sid or who.login or who.canvas)
    if only_id and directory.has_other_account(who, who.student):
        raise UsageError(
            f"{place} gives {who.name} the id {who.student!r}, which {directory.names[who.student]} has. "
            "Change the id or, if they are one person, keep the old address."
        )
