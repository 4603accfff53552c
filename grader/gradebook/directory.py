"""Who is who: the ids under which platforms, rosters and folders know each student."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from grader.course.spelling import name_key
from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.intake.handin import Identity, names_agree

# The institution's ids, which one system may file under another's heading. The rest are a platform's own numbers.
TEXT_KINDS = ("student", "login", "email", "sid")

Key = tuple[str, str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Person:
    # The id used everywhere in the gradebook.
    student: str
    name: str = ""
    email: str = ""
    sid: str = ""
    login: str = ""
    canvas: str = ""
    # These two are for the directory's assignment.
    moodle: str = ""
    group: str = ""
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
        # By student, each id with the name that came with it; and by id in lower case, its holders.
        self.ids: dict[str, dict[Key, str]] = {student: {} for student in self.names}
        self.holders: dict[str, dict[str, None]] = defaultdict(dict)
        for student, kind, value, name in book.db.execute("SELECT * FROM identities ORDER BY rowid"):
            self.index(student, (kind, value), name)
        for (student,) in book.db.execute("SELECT DISTINCT student FROM attempts"):
            if student not in self.ids:
                self.index(student, ("student", student), "")

    def index(self, student: str, key: Key, name: str) -> None:
        self.ids.setdefault(student, {})[key] = name
        self.holders[key[1].casefold()][student] = None

    def __contains__(self, value: object) -> bool:
        return bool(self.holders.get(str(value).casefold()))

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

    def find(
        self,
        student: str = "",
        *,
        canvas: str = "",
        moodle: str = "",
        sid: str = "",
        login: str = "",
        email: str = "",
        name: str = "",
    ) -> str | None:
        """The one student whom these ids denote, or None. For a whole table, `roster.find_rows` is surer.

        `student` is an id of any kind. `moodle` is the number, or the worksheet's whole cell. `name` never finds
        anyone; it keeps a number that two people share from finding the wrong one.
        """
        number = moodle[len(moodle.rstrip("0123456789")) :]
        who = Identity(student=student, canvas=canvas, moodle=number, sid=sid, login=login, email=email, name=name)
        return self.settle(who, self.matches(who))

    def settle(self, who: Identity, matches: list[str]) -> str | None:
        """A row can link two records that no roster has joined yet. The one with the work is meant."""
        if not who.name and who.student in self.ids:
            matches = [who.student, *(student for student in matches if student != who.student)]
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

    def keys(self, who: Identity) -> list[Key]:
        kinds = ("student", "canvas", self.moodle_kind, "login", "email", "sid")
        values = (who.student, who.canvas, who.moodle, who.login, who.email, who.sid)
        return [(kind, value) for kind, value in zip(kinds, values, strict=True) if value]

    def match_all(self, rows: Sequence[Identity]) -> Iterator[list[str]]:
        """The matches of each row, where an id that another row holds is not lent to this one."""
        claimed = {key for who in rows for key in self.keys(who)}
        for who in rows:
            yield self.matches(who, claimed)

    def matches(self, who: Identity, claimed: set[Key] | None = None) -> list[str]:
        """Every student who may be this person, surest first. `claimed` holds all the ids of the person's table."""
        keys = self.keys(who)
        found: dict[str, None] = {}
        for key in keys:
            same_kind, other_kind = [], []
            for student in self.holders.get(key[1].casefold(), ()):
                for held, name in self.ids[student].items():
                    if not _same_value(key, held) or self.differ(keys, student):
                        continue
                    if held[0] == key[0] != "moodle ":
                        # A Moodle team's id is drawn from another sequence than the participants' numbers.
                        if key[0] != self.moodle_kind or not (name and who.name) or names_agree(name, who.name):
                            same_kind.append(student)
                    elif (held in keys or held not in (claimed or ())) and self._stands_for(
                        who, key, student, held, claimed
                    ):
                        other_kind.append(student)
            if self.listed.intersection(same_kind):
                other_kind = [student for student in other_kind if student not in self.listed]
            for students in (same_kind, other_kind):
                # An id that several people on the roster share, such as a family's address, finds none of them.
                if len(self.listed.intersection(students)) <= 1:
                    found |= dict.fromkeys(students)
        return list(found)

    def _stands_for(self, who: Identity, key: Key, student: str, held: Key, claimed: set[Key] | None) -> bool:
        """Whether two equal ids of different kinds denote one person."""
        if key[0] in TEXT_KINDS and held[0] in TEXT_KINDS:
            return True
        # A platform's number can equal another person's student number, so it needs more to go on.
        if names_agree(self.ids[student][held], who.name):
            return True
        if held[0] == "canvas":
            return key[0] == "student" and not who.name
        if key[0] == "canvas" and held[0] == "student" and not self.ids[student][held]:
            return claimed is not None and not any((kind, key[1]) in claimed for kind in TEXT_KINDS)
        return False

    def differ(self, keys: Sequence[Key], student: str) -> bool:
        """Whether the ids of which a person has only one show this to be someone else."""
        sole = ("canvas", "login", "sid", self.moodle_kind if self.assignment else "")
        pairs = [(key, held) for key in keys for held in self.ids[student] if key[0] == held[0] and key[0] in sole]
        return bool(pairs) and not any(_same_value(key, held) for key, held in pairs)

    def members(self, group: str) -> list[str]:
        """The members of a group, whose name a platform may have stripped of case and punctuation."""
        close = self._members.get(name_key(group), {})
        return close.get(group) or (next(iter(close.values())) if len(close) == 1 else [])

    @cached_property
    def _members(self) -> dict[str, dict[str, list[str]]]:
        members: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for student, group in sorted(self.groups.items()):
            if name_key(group) and student in self.listed:
                members[name_key(group)][group].append(student)
        return members


def _same_value(one: Key, other: Key) -> bool:
    caseless = "email" in (one[0], other[0]) or one[0] == other[0] == "login"
    return one[1] == other[1] or (caseless and one[1].casefold() == other[1].casefold())
