"""Read who each row of a roster or a platform's gradebook is about, and import the class list from one."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import combinations
from operator import attrgetter
from pathlib import Path

from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.enrolment import Enrolment
from grader.gradebook.reassigning import hand_over
from grader.gradebook.store import Gradebook
from grader.gradebook.worksheets import forget_other_numbers
from grader.platforms import PLATFORMS
from grader.platforms.base import ID_HEADERS, ID_KINDS, Identity, names_agree
from grader.tabular.cell_parsing import name_key
from grader.tabular.tables import Table, read_table

EXPECTED_COLUMNS = tuple(ID_HEADERS.values())
_ids = attrgetter(*ID_KINDS)


@dataclass
class ImportedRoster:
    table: Table
    # The student id of each row; None for a row that is about nobody.
    students: list[str | None] = field(default_factory=list)
    people: list[Identity] = field(default_factory=list)
    # Those whom an earlier worksheet, which must have been another assignment's, gave other participant numbers.
    renumbered: set[str] = field(default_factory=set)
    added: int = 0
    has_groups: bool = False
    remarks: list[str] = field(default_factory=list)


def find_rows(book: Gradebook, assignment_name: str, table: Table) -> list[tuple[str | None, Identity | None]]:
    """The student id and the identity of each row of a gradebook or a spreadsheet. The id is None if nobody matches."""
    directory = Directory(book, assignment_name)
    rows = _identities(table)
    matched = zip(rows, directory.match_all(rows), strict=True)
    return [(directory.settle(who, matches) if who else None, who) for who, matches in matched]


def import_roster(
    book: Gradebook, path: Path, assignment_name: str = "", *, replace: bool = False, renumber: bool = False
) -> ImportedRoster:
    """Add a file's people to the roster, and link them to stored work. On any error, nothing is imported.

    Groups and Moodle's participant numbers hold for `assignment_name` alone, if it is given.
    `replace` takes everyone else off the roster; their work stays.
    `renumber` lets the file's participant numbers take the place of those from an earlier worksheet.
    """
    table = read_class_list(path)
    imported = ImportedRoster(table)
    rows = _identities(table)
    for row, who in enumerate(rows):
        if is_about_nobody(table, row, who):
            rows[row] = None
        elif who is None:
            imported.remarks.append(f"{path}, line {table.lines[row]} has no id, and was left out.")
    if not any(rows):
        raise UsageError(f"{path} lists nobody. Give a file with one row for each student.")
    _check_distinct(table, rows)
    imported.people = list(filter(None, rows))
    with book.transaction():
        if renumber and any(who.moodle for who in imported.people):
            imported.renumbered = forget_other_numbers(book, assignment_name, imported.people)
        directory = Enrolment(book, assignment_name)
        before, groups = len(directory.listed), directory.set_groups_aside(imported.people)
        for line, who, matches in zip(table.lines, rows, directory.match_all(rows), strict=True):
            if who:
                _check_one_person(who, matches, directory, f"{path}, line {line}")
            imported.students.append(directory.enrol(who, matches) if who else None)
        imported.added = max(0, len(directory.listed) - before)
        for student in sorted(directory.listed - set(imported.students)) if replace else ():
            book.db.execute("UPDATE people SET listed = 0 WHERE student = ?", (student,))
            book.log("", "taken off the roster", f"not in {path.name}", student)
        if imported.added:
            book.log("", "roster imported", f"{imported.added} added from {path.name}")
        imported.remarks += directory.remarks + _hand_over_groups(directory, groups)
        imported.has_groups = any(who.group for who in filter(None, rows))
    return imported


def _hand_over_groups(directory: Enrolment, groups: list[str]) -> list[str]:
    book, remarks = directory.book, []
    directory_of = cache(partial(Directory, book))
    for group in groups:
        query = "SELECT DISTINCT assignment FROM attempts WHERE student = ?"
        for (assignment,) in book.db.execute(query, (group,)).fetchall():
            found = (directory_of(assignment).members(name) for name in directory.group_names(group))
            if members := next(filter(None, found), None):
                remarks += hand_over(book, assignment, group, members)
    return remarks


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


def read_class_list(path: Path) -> Table:
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Give a roster, or the gradebook that your platform exports.")
    return read_table(path, EXPECTED_COLUMNS)


def _identities(table: Table) -> list[Identity | None]:
    """The identity in each row, or None for a row that holds no id, such as Canvas's Points Possible."""
    columns = _columns(table)
    if not columns.keys() & {*ID_KINDS, "email"}:
        raise UsageError(
            f"{table.path} has no column that identifies students; its columns are {', '.join(table.header[:12])}. "
            "Name one of them student, sid, username or email."
        )
    rows = [_identity({part: row[column] for part, column in columns.items()}) for row in table.rows]
    return _without_shared_emails(rows)


def _columns(table: Table) -> dict[str, int]:
    columns = {part: column for part, names in ID_HEADERS.items() if (column := table.column(*names)) is not None}
    student, number = table.column("student"), table.column("id")
    has_other_id = columns.keys() & {"sid", "login", "email"}
    if student is not None and number is not None:
        columns |= {"student": number, "name": columns.get("name", student)}
    elif student is not None and "name" not in columns and _holds_names(table, student) and has_other_id:
        columns["name"] = columns.pop("student")
    if number is not None and columns.get("student") == number and "sid" in columns and _numbers_rows(table, number):
        del columns["student"]
    for platform in PLATFORMS.values():
        platform.amend_id_columns(table, columns)
    return columns


def _holds_names(table: Table, column: int) -> bool:
    return 2 * sum(" " in row[column] or not row[column].isascii() for row in table.rows) > len(table.rows)


def _numbers_rows(table: Table, column: int) -> bool:
    return all(row[column] == str(number) for number, row in enumerate(table.rows, 1))


def _identity(cells: dict[str, str]) -> Identity | None:
    cells = {part: text if name_key(text) and text not in ("N/A", "#N/A") else "" for part, text in cells.items()}
    parts_of_name = f"{cells.pop('first', '')} {cells.pop('last', '')}"
    cells["name"] = " ".join((cells.get("name") or parts_of_name).split())
    cells |= {key: PLATFORMS[key].read_id(cells[key]) for key in cells.keys() & PLATFORMS.keys()}
    who = Identity(**cells)
    return who if who.email or any(_ids(who)) else None


def _without_shared_emails(rows: list[Identity | None]) -> list[Identity | None]:
    users = defaultdict(set)
    for who in filter(None, rows):
        users[who.email.casefold()].add(_ids(who))
    return [
        replace(who, email="") if who and len(users[who.email.casefold()]) > 1 and any(_ids(who)) else who
        for who in rows
    ]


def is_about_nobody(table: Table, row: int, who: Identity | None) -> bool:
    """Whether a platform added this row to the class, as Canvas does with Points Possible and its test student."""
    return any(platform.is_extra_row(table.rows[row], who) for platform in PLATFORMS.values())


def _check_distinct(table: Table, rows: list[Identity | None]) -> None:
    """Refuse a table that gives one id to two people. One person may be listed twice, as for two sections."""
    first_use: dict[tuple[str, str], tuple[int, Identity]] = {}
    for line, who in zip(table.lines, rows, strict=True):
        for kind in (*ID_KINDS, "email"):
            if who and (value := getattr(who, kind)):
                other_line, other = first_use.setdefault((kind, value), (line, who))
                pairs = zip(_ids(who), _ids(other), strict=True)
                names_differ = who.name and other.name not in ("", who.name) and not names_agree(who.name, other.name)
                if names_differ or any(one and two and one != two for one, two in pairs):
                    raise UsageError(
                        f"{table.path}, lines {other_line} and {line} give {value!r} to two different people. "
                        "Correct one of them."
                    )
