"""Read who each row is about, from a plain roster or from any platform's gradebook."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from grader.errors import UsageError
from grader.intake.handin import Identity, names_agree
from grader.tabular.cell_parsing import name_key
from grader.tabular.tables import Table, read_table

_HEADERS = {
    "student": ("student", "id", "user id", "user", "identifier"),
    "sid": (
        *("sid", "SIS User ID", "SIS ID", "student id", "student number", "student no", "ID number"),
        *("matriculation number", "学号", "學號"),
    ),
    "login": ("login", "SIS Login ID", "login id", "username", "netid"),
    "email": ("email", "email address", "mail", "student email", "邮箱", "電郵"),
    "canvas": ("canvas user id", "canvas id"),
    "name": ("name", "full name", "student name", "姓名"),
    "first": ("first name", "given name", "forename", "first"),
    "last": ("last name", "surname", "family name", "last"),
    "group": ("group", "group name", "team", "team name"),
}
EXPECTED_COLUMNS = tuple(_HEADERS.values())
_PARTICIPANT = re.compile(r"(\D{1,40}?) ?([0-9]+)")
_NOT_STUDENTS = ("Points Possible", "Muted", "Manual Posting")


def read_class_list(path: Path) -> Table:
    if not path.is_file():
        raise UsageError(f"{path} is not a file. Give a roster, or the gradebook that your platform exports.")
    return read_table(path, EXPECTED_COLUMNS)


def identities(table: Table) -> list[Identity | None]:
    """One for each row; None for a row that holds no id, such as Canvas's Points Possible."""
    columns = _columns(table)
    if not columns.keys() & {"student", "sid", "login", "email", "canvas", "moodle"}:
        raise UsageError(
            f"{table.path} has no column that identifies students; its columns are {', '.join(table.header[:12])}. "
            "Name one of them student, sid, username or email."
        )
    rows = [_identity({part: row[column] for part, column in columns.items()}) for row in table.rows]
    return _without_shared_emails(rows)


def _columns(table: Table) -> dict[str, int]:
    columns = {part: column for part, names in _HEADERS.items() if (column := table.column(*names)) is not None}
    student, number = table.column("student"), table.column("id")
    if _is_worksheet(table):
        columns.pop("student", None)
        columns["moodle"] = table.column("identifier") or 0
        # In another language the headers are unknown, but the name stands just before the ids.
        emails = [place for place in range(len(table.header)) if all("@" in row[place] for row in table.rows)]
        if emails and "email" not in columns:
            columns |= {"email": emails[0], "name": columns.get("name", 1)}
    elif number is not None and _is_canvas(table, number):
        columns.pop("student")
        columns |= {"canvas": number} | ({} if student is None else {"name": student})
    elif student is not None and number is not None:
        columns |= {"student": number, "name": columns.get("name", student)}
    elif student is not None and "name" not in columns and _holds_names(table, student) and _has_other_id(columns):
        columns["name"] = columns.pop("student")
    if number is not None and columns.get("student") == number and "sid" in columns and _numbers_rows(table, number):
        del columns["student"]
    # Blackboard goes by username, and its Student ID is optional.
    if "login" in columns and any(re.search(r"(?i)total.pts|last.?access", title) for title in table.header):
        columns["student"] = columns["login"]
    return columns


def _is_worksheet(table: Table) -> bool:
    column = table.column("identifier")
    prefixes = Counter(found[1] for row in table.rows if (found := _PARTICIPANT.fullmatch(row[column or 0])))
    prefix, rows = prefixes.most_common(1)[0] if prefixes else ("", 0)
    if 2 * rows <= len(table.rows):
        return False
    if column is not None:
        return prefix.casefold() == "participant" or table.column("Last modified (grade)") is not None
    known = table.column(*(name for names in EXPECTED_COLUMNS[:3] for name in names))
    return known != 0 and len(table.header) >= 6 and len(prefix) > 2


def _is_canvas(table: Table, number: int) -> bool:
    starts_so = [title.casefold() for title in table.header[:number]] in (["student"], ["lastname", "firstname"])
    return table.column("SIS User ID", "SIS Login ID") is not None or (
        starts_so and table.column("section") == number + 1
    )


def _holds_names(table: Table, column: int) -> bool:
    return 2 * sum(" " in row[column] or not row[column].isascii() for row in table.rows) > len(table.rows)


def _numbers_rows(table: Table, column: int) -> bool:
    return all(row[column] == str(number) for number, row in enumerate(table.rows, 1))


def _has_other_id(columns: dict[str, int]) -> bool:
    return bool(columns.keys() & {"sid", "login", "email"})


def _identity(cells: dict[str, str]) -> Identity | None:
    cells = {part: text if name_key(text) and text not in ("N/A", "#N/A") else "" for part, text in cells.items()}
    parts_of_name = f"{cells.pop('first', '')} {cells.pop('last', '')}"
    cells["name"] = " ".join((cells.get("name") or parts_of_name).split())
    found = _PARTICIPANT.fullmatch(cells.get("moodle", ""))
    cells["moodle"] = found[2] if found else ""
    # Canvas's ids are whole numbers, which a data frame with an empty cell writes as 40117.0.
    cells["canvas"] = cells.get("canvas", "").removesuffix(".0")
    who = Identity(**cells)
    return who if who.email or _has_id_besides_email(who) else None


def _without_shared_emails(rows: list[Identity | None]) -> list[Identity | None]:
    users = defaultdict(set)
    for who in filter(None, rows):
        users[who.email.casefold()].add((who.student, who.canvas, who.moodle, who.login, who.sid))
    return [
        replace(who, email="") if who and len(users[who.email.casefold()]) > 1 and _has_id_besides_email(who) else who
        for who in rows
    ]


def _has_id_besides_email(who: Identity) -> bool:
    return bool(who.student or who.canvas or who.moodle or who.login or who.sid)


def is_about_nobody(table: Table, row: int, who: Identity | None) -> bool:
    """Whether this is one of the rows that Canvas adds to the class."""
    if who:
        return bool(who.canvas and not who.sid and who.name in ("Student, Test", "Test Student"))
    return any(cell.startswith(_NOT_STUDENTS) for cell in table.rows[row])


def check_distinct(table: Table, rows: list[Identity | None]) -> None:
    """A person may be listed twice, as for two sections, but one id cannot stand for two people."""
    first_use: dict[tuple[str, str], tuple[int, Identity]] = {}
    kinds = ("student", "canvas", "moodle", "login", "sid")
    for line, who in zip(table.lines, rows, strict=True):
        for kind in (*kinds, "email"):
            if who and (value := getattr(who, kind)):
                other_line, other = first_use.setdefault((kind, value), (line, who))
                pairs = [(getattr(who, part), getattr(other, part)) for part in kinds]
                names_differ = who.name and other.name not in ("", who.name) and not names_agree(who.name, other.name)
                if names_differ or any(one and two and one != two for one, two in pairs):
                    raise UsageError(
                        f"{table.path}, lines {other_line} and {line} give {value!r} to two different people. "
                        "Correct one of them."
                    )
