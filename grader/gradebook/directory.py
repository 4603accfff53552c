"""Match the ids that platforms, rosters and folder names use to the gradebook's own id for each student."""

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import product

from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.platforms.base import Identity, names_agree
from grader.tabular.cell_parsing import name_key

# Ids that the institution issues. Systems mix these up: one's "login" may be another's "student id".
# Every other kind of id is a platform's own number.
TEXT_KINDS = ("student", "login", "email", "sid")

IdKey = tuple[str, str]


class _Evidence(Enum):
    """Reasons to believe that two equal ids belong to one person, strongest first."""

    SAME_KIND = auto()
    OTHER_KIND = auto()
    NUMBER_AND_NAME = auto()
    NUMBER = auto()
    NONE = auto()


@dataclass(frozen=True, slots=True, kw_only=True)
class Person(Identity):
    """Someone's stored ids. `student` is the gradebook's own; `moodle` and `group` hold for one assignment."""

    # False for someone whom no roster lists.
    listed: bool = True


class Directory:
    """Finds the student id under which a person's attempts are stored. It reads the gradebook once and never writes."""

    def __init__(self, book: Gradebook, assignment_name: str = "") -> None:
        self.book = book
        self.assignment = assignment_name
        self.moodle_kind = f"moodle {assignment_name}"
        self.names: dict[str, str] = dict(book.db.execute("SELECT student, name FROM people"))
        self.listed = {student for (student,) in book.db.execute("SELECT student FROM people WHERE listed")}
        self.groups: dict[str, str] = dict(
            book.db.execute(
                "SELECT student, name FROM memberships WHERE assignment IN ('', ?) ORDER BY assignment",
                (assignment_name,),
            )
        )
        # `ids` maps a student to their ids, each with the name that came with it.
        # `holders` maps an id in lower case to the students who have it.
        self.ids: dict[str, dict[IdKey, str]] = {student: {} for student in self.names}
        self.holders: dict[str, dict[str, None]] = defaultdict(dict)
        for student, kind, value, name in book.db.execute("SELECT * FROM identities ORDER BY rowid"):
            self.index(student, (kind, value), name)
        for student in book.students_with_work():
            if student not in self.ids:
                self.index(student, ("student", student), "")

    def index(self, student: str, key: IdKey, name: str) -> None:
        self.ids.setdefault(student, {})[key] = name
        self.holders[key[1].casefold()][student] = None

    def __contains__(self, value: object) -> bool:
        return bool(self.holders.get(str(value).casefold()))

    def is_on_roster(self, name: str) -> bool:
        """Whether this is an id of someone on the roster, or the name of a group."""
        return not self.listed.isdisjoint(self.holders.get(name.casefold(), ())) or bool(self.members(name))

    def person(self, student: str) -> Person:
        ids = dict(list(self.ids.get(student, {})))
        return Person(
            student=student,
            name=self.names.get(student, ""),
            moodle=ids.get(self.moodle_kind, ""),
            group=self.groups.get(student, ""),
            listed=student in self.listed,
            **{kind: ids.get(kind, "") for kind in ("email", "sid", "login", "canvas")},
        )

    def find(self, student: str = "", *, moodle: str = "", name: str = "") -> str | None:
        """The one student with these ids, or None. For a whole table, `roster.find_rows` is more reliable.

        `student` is an id of any kind. `moodle` is the number, or the worksheet's whole cell. `name` is used only to
        tell apart two people who share a number.
        """
        who = Identity(student=student, moodle=moodle[len(moodle.rstrip("0123456789")) :], name=name)
        return self.settle(who, self.matches(who))

    def named(self, given: str) -> str | None:
        """The student whom staff mean by an id that they typed."""
        return given if given in self.ids else self.find(given)

    def settle(self, who: Identity, matches: list[str]) -> str | None:
        """Pick one of a row's matches. If it matches two records that are not yet joined, pick the one with work."""
        if who.student in self.ids and not matches:
            name = self.names.get(who.student, "")
            return who.student if not (name and who.name) or names_agree(name, who.name) else None
        working = [student for student in matches if student in self._with_work] if len(matches) > 1 else matches
        if len(working) > 1:
            raise UsageError(
                f"One row stands for both {working[0]} and {working[1]}, and each has work. "
                "If they are one person, join them by giving this file to `grader roster`; if not, correct the row."
            )
        return next(iter(working or matches), None)

    @cached_property
    def _with_work(self) -> set[str]:
        rows = self.book.db.execute("SELECT student FROM attempts WHERE assignment = ?", (self.assignment,))
        return {student for (student,) in rows}

    def keys(self, who: Identity) -> list[IdKey]:
        kinds = ("student", "canvas", self.moodle_kind, "login", "email", "sid")
        values = (who.student, who.canvas, who.moodle, who.login, who.email, who.sid)
        return [(kind, value) for kind, value in zip(kinds, values, strict=True) if value]

    def has_own_id(self, student: str) -> bool:
        """Whether the student has an id from the institution, and not only a platform's number."""
        return any(kind in TEXT_KINDS for kind, _ in self.ids[student])

    def has_other_account(self, who: Identity, student: str) -> bool:
        """Whether both name and address differ, as when a student has typed someone else's number into a platform."""
        person = self.person(student)
        other_name = bool(person.name and who.name) and not names_agree(person.name, who.name)
        return other_name and bool(person.email and who.email) and person.email.casefold() != who.email.casefold()

    def match_all(self, rows: Sequence[Identity | None]) -> Iterator[list[str]]:
        """The matches of each row. A stored id that appears in another row is not used to match this one."""
        claimed = {key for who in rows if who for key in self.keys(who)}
        return (self.matches(who, claimed) if who else [] for who in rows)

    def matches(self, who: Identity, claimed: Set[IdKey] = frozenset()) -> list[str]:
        """Every student who may be this person, surest first. `claimed` holds all the ids of the person's table."""
        keys = self.keys(who)
        found: dict[str, None] = {}
        for key in keys:
            by_evidence: dict[_Evidence, dict[str, None]] = {evidence: {} for evidence in _Evidence}
            for student in self.holders.get(key[1].casefold(), ()):
                for held in self.ids[student]:
                    lent = held in claimed and held not in keys
                    if _same_value(key, held) and not lent and not self.differ(keys, who.name, student):
                        by_evidence[self._weigh(who, key, student, held, claimed)][student] = None
            found |= dict.fromkeys(self._surest(by_evidence))
        return list(found)

    def _weigh(self, who: Identity, key: IdKey, student: str, held: IdKey, claimed: Set[IdKey]) -> _Evidence:
        """How strongly the equal values of `key` and `held` suggest that `who` is `student`."""
        name = self.ids[student][held]
        if held[0] == "sid" and student not in self.listed and self.has_other_account(who, student):
            return _Evidence.NONE
        if key[0] in TEXT_KINDS and held[0] in TEXT_KINDS:
            same = key[0] == held[0] or key == ("student", student)
            return _Evidence.SAME_KIND if same else _Evidence.OTHER_KIND
        if key[0] == held[0] == "canvas":
            return _Evidence.SAME_KIND
        # A platform's number can equal another person's student number, and a Moodle team's id a participant's.
        agree = names_agree(name, who.name)
        if key[0] == held[0] and self.assignment:
            return _Evidence.SAME_KIND if agree or not (name and who.name) else _Evidence.NONE
        if agree:
            return _Evidence.NUMBER_AND_NAME
        if key[0] == "student" and held[0] == "canvas" and student in self.listed and not who.name:
            return _Evidence.NUMBER
        # A folder named by a Canvas id, where the whole gradebook shows that the number is nobody else's.
        if key[0] == "canvas" and held[0] == "student" and student not in self.listed and claimed:
            return _Evidence.NONE if any((kind, key[1]) in claimed for kind in TEXT_KINDS) else _Evidence.NUMBER
        return _Evidence.NONE

    def _surest(self, by_evidence: dict[_Evidence, dict[str, None]]) -> list[str]:
        """At most one person on the roster, and the records outside it that may be the same person's."""
        found: list[str] = []
        roster_decided = False
        for evidence, students in by_evidence.items():
            if evidence is _Evidence.NONE or (evidence is _Evidence.NUMBER and (found or roster_decided)):
                break
            listed = [student for student in students if student in self.listed]
            # An id that several people share, such as a family's address, finds none of them.
            found += listed if len(listed) == 1 and not roster_decided else []
            found += [student for student in students if student not in self.listed]
            roster_decided = roster_decided or bool(listed)
        return found

    def differ(self, keys: Sequence[IdKey], name: str, student: str) -> bool:
        """Whether `keys` belong to someone other than `student`, judging by ids that are unique, such as a login."""
        sole = ("canvas", "login", "sid", self.moodle_kind if self.assignment else "")
        values = {value for kind, value in keys if kind in TEXT_KINDS}
        conflict = False
        for key, held in product(keys, self.ids[student]):
            if key[0] == held[0] and _same_value(key, held):
                if key[0] in sole or (key[0] == "email" and names_agree(name, self.ids[student][held])):
                    return False
            elif key[0] == held[0] and key[0] in sole:
                # A roster's "Student ID" may be what a platform calls the login.
                conflict = conflict or held[0] not in TEXT_KINDS or held[1] not in values
        return conflict

    def are_two_people(self, one: str, other: str) -> bool:
        person = self.person(one)
        return self.differ(list(self.ids[one]), person.name, other) or self.has_other_account(person, other)

    def members(self, group: str) -> list[str]:
        """The members of a group, whose name a platform may have stripped of case and punctuation."""
        close = self._members.get(name_key(group), {})
        return close.get(group) or (next(iter(close.values())) if len(close) == 1 else [])

    @cached_property
    def _members(self) -> dict[str, dict[str, list[str]]]:
        members: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for student, group in sorted(self.groups.items()):
            # Under blind marking, Moodle's participants are known by number alone, and are on no roster.
            is_participant = any(kind == self.moodle_kind for kind, _ in self.ids.get(student, ()))
            if name_key(group) and (student in self.listed or (is_participant and not self.names.get(student))):
                members[name_key(group)][group].append(student)
        return members


def _same_value(one: IdKey, other: IdKey) -> bool:
    caseless = "email" in (one[0], other[0]) or one[0] == other[0] == "login"
    return one[1] == other[1] or (caseless and one[1].casefold() == other[1].casefold())
