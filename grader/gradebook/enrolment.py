"""Add people to the gradebook, and join two records that turn out to be one person."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, count

from grader.gradebook.directory import TEXT_KINDS, Directory, IdKey
from grader.gradebook.reassigning import move_decisions
from grader.gradebook.store import Gradebook
from grader.platforms.base import Identity
from grader.tabular.cell_parsing import name_key


class Enrolment(Directory):
    """A `Directory` that can also add and merge people. Use it inside one transaction."""

    def __init__(self, book: Gradebook, assignment_name: str = "") -> None:
        super().__init__(book, assignment_name)
        # What staff should be told of the records that were joined.
        self.remarks: list[str] = []

    def set_groups_aside(self, rows: Sequence[Identity]) -> list[str]:
        """The records that turn out to be groups of these people. They lose their platform's number, which is a
        team's own or one member's, so that no row is matched to them by it."""
        groups = {name_key(who.group) for who in rows} - {""}
        claimed = {value for who in rows for kind, value in self.keys(who) if kind in TEXT_KINDS}
        found = []
        for student in [student for student in self.ids if student not in self.listed]:
            own_ids = {value for kind, value in self.ids[student] if kind in TEXT_KINDS}
            if groups & set(map(name_key, self.group_names(student))) and not own_ids & claimed:
                if not own_ids:
                    for _, value in self.ids[student]:
                        self.holders[value.casefold()].pop(student, None)
                    self.ids[student] = {}
                    self._rename(student, student := self._variant(self.names[student], "group"))
                found.append(student)
        return found

    def group_names(self, student: str) -> list[str]:
        """The names under which a record that is not on the roster may stand for a group."""
        ids = (value for kind, value in self.ids.get(student, ()) if kind in ("student", "login"))
        return list(filter(None, [self.names.get(student), *ids]))

    def set_group(self, student: str, group: str) -> None:
        self.book.db.execute("REPLACE INTO memberships VALUES (?, ?, ?)", (student, self.assignment, group))
        self.groups[student] = group

    def admit(self, who: Identity) -> str:
        """The student id for the author of a submission. Someone unknown is added, but not to the roster."""
        holders = self.holders.get(who.sid.casefold(), ())
        if who.email and any(self.has_other_account(who, student) for student in holders):
            who = replace(who, sid="")
        if matches := self.matches(who):
            return who.student if who.student in matches else matches[0]
        student = self._free_id(who)
        if who == Identity(student=student):
            self.index(student, ("student", student), "")
        else:
            self._save(student, who, listed=False)
        return student

    def enrol(self, who: Identity, matches: list[str]) -> str:
        """Add a row to the roster, merging all the records that it matches. Returns the student id."""
        # Students keep their id, unless it is only a platform's number, or a student number that the row corrects.
        wrong = [student for student in matches if self._corrects(who, student)]
        for student in wrong:
            del self.ids[student]["sid", student]
        settled = [student for student in matches if self.has_own_id(student) and student not in wrong]
        if settled or not _own_id(who):
            student = min(settled or matches or [self._free_id(who)], key=lambda student: student not in self.listed)
        else:
            student = _own_id(who) if _own_id(who) in matches else self._free_id(who)
        for other in matches:
            if other != student:
                self._rename(other, student)
        # A row of a blind-marking worksheet has only a participant number, so it adds nobody to the roster.
        self._save(student, who, listed=bool(_own_id(who) or who.canvas or who.name) or student in self.listed)
        return student

    def _corrects(self, who: Identity, student: str) -> bool:
        given = who.sid or (who.student if student not in self.listed else "")
        return bool(given) and ("sid", student) in self.ids[student] and student not in dict(self.keys(who)).values()

    def _free_id(self, who: Identity) -> str:
        wanted = _own_id(who) or who.canvas or who.moodle
        if wanted in self.ids and _own_id(who) and not self.has_own_id(wanted):
            self._rename(wanted, self._variant(wanted, next(iter(self.ids[wanted]))[0]))
        return self._variant(wanted, self.keys(who)[0][0]) if wanted in self.ids else wanted

    def _variant(self, student: str, kind: str) -> str:
        labels = chain([kind.strip()], (f"{kind.strip()} {number}" for number in count(2)))
        return next(variant for label in labels if (variant := f"{student} ({label})") not in self.ids)

    def _save(self, student: str, who: Identity, *, listed: bool) -> None:
        db = self.book.db
        name = who.name or self.names.get(student, "")
        db.execute("REPLACE INTO people VALUES (?, ?, ?)", (student, name, listed))
        self.names[student] = name
        if listed:
            self.listed.add(student)
        # This also stores an id that until now was known only as the folder name on some attempts.
        ids: dict[IdKey, str] = self.ids.get(student, {}) | dict.fromkeys(self.keys(who), name)
        for key in self.keys(who):
            ids[key] = ids.pop(key)
        # Drop the old student number after a correction, because it may be somebody else's.
        ids = {key: ids[key] for key in ids if key[0] != "sid" or not who.sid or key[1] == who.sid}
        db.execute("DELETE FROM identities WHERE student = ?", (student,))
        db.executemany("INSERT INTO identities VALUES (?, ?, ?, ?)", [(student, *key, ids[key]) for key in ids])
        self.ids[student] = {}
        for key, given_name in ids.items():
            self.index(student, key, given_name)
        if who.group:
            self.set_group(student, who.group)

    def _rename(self, old: str, new: str) -> None:
        """Move everything that is filed under one id to another."""
        self.remarks += move_decisions(self.book, old, [new])
        for table in self._tables_of_students:
            self.book.db.execute(f'UPDATE OR IGNORE "{table}" SET student = ? WHERE student = ?', (new, old))
        for table in ("people", "identities", "memberships", "choices"):
            self.book.db.execute(f"DELETE FROM {table} WHERE student = ?", (old,))
        for key, name in self.ids.pop(old).items():
            self.holders[key[1].casefold()].pop(old, None)
            self.index(new, key, name)
        for mapping in (self.names, self.groups):
            if old in mapping:
                mapping.setdefault(new, mapping.pop(old))
        if old in self.listed:
            self.listed.remove(old)
            self.listed.add(new)
        self.book.log("", "student id changed", f"{new}; was {old}", new)

    @cached_property
    def _tables_of_students(self) -> list[str]:
        rows = self.book.db.execute(
            "SELECT tables.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
            " WHERE tables.type = 'table' AND columns.name = 'student'"
        )
        return [name for (name,) in rows]


def _own_id(who: Identity) -> str:
    return who.student or who.sid or who.login or who.email
