"""Compute each student's mark. Every total that the grader shows or exports comes from here."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache
from typing import Literal

from grader.course.folder import Split
from grader.gradebook.by_hand import HandMarks, PartMark, students_with_marks
from grader.gradebook.granted_points import given_back, granted_points
from grader.gradebook.lateness import Extension, Lateness, LatePolicy, Schedule
from grader.gradebook.overrides import Override, automatic_maximum, overrides
from grader.gradebook.store import Attempt, Gradebook, StoredResult, of_assignment
from grader.grading.result import Result, add_points

# Only a mark in one of the first two states has a total.
State = Literal[
    "graded",
    "overridden",
    "not submitted",
    "ungradable",
    "not graded",
    "grader error",
    "time needed",
    "part unmarked",
    "override outdated",
]


@dataclass(frozen=True, slots=True)
class EarlierScore:
    """What an attempt had before the class was graded again, and why it was."""

    score: float
    max_score: float
    cause: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Mark:
    student: str
    # From the roster; may be empty.
    name: str = ""
    attempt: Attempt | None = None
    record: StoredResult | None = None
    # What staff gave back of the points that the checks took.
    given_back: float = 0.0
    parts: tuple[PartMark, ...] = ()
    lateness: Lateness = field(default_factory=Lateness)
    policy: LatePolicy | None = None
    extension: Extension | None = None
    earlier: EarlierScore | None = None
    override: Override | None = None
    # The most that the automatic checks can give.
    max_score: float = 0.0
    # For staff: the work copies the reference solution. It never changes the mark.
    reference_copy: bool = False
    read_body: Callable[[StoredResult], Result] | None = field(default=None, repr=False, compare=False)

    def has_extension_at(self, moment: datetime) -> bool:
        return bool(self.extension and self.extension.is_running(moment))

    def for_student(self, *, with_published: bool) -> "Mark":
        """As the site shows it to its student: never with the hand marks that staff have not published."""
        parts = (p if p.is_published and with_published else PartMark(p.name, p.max_points) for p in self.parts)
        return replace(self, parts=tuple(parts))

    @property
    def result(self) -> Result | None:
        """The standing result. It is read when asked for, so the gradebook must still be open."""
        return self.read_body(self.record) if self.record and self.read_body else None

    @property
    def score(self) -> float | None:
        """The sum of the checks' points."""
        return self.record.score if self.record else None

    @property
    def earned(self) -> float:
        """The checks and the parts marked so far, before any penalty."""
        return add_points([self.score or 0, self.given_back, *(part.points or 0 for part in self.parts)])

    @property
    def max_total(self) -> float:
        if self.override and self.override.out_of and not (self.max_score or self.record):
            return self.override.out_of
        return add_points([self.max_score, *(part.max_points for part in self.parts)])

    @property
    def penalty(self) -> float:
        """The points taken off for lateness, from what is earned so far. None are taken from an override."""
        if self.policy and self.lateness.by and self.state in ("graded", "part unmarked"):
            return self.policy.penalty(self.lateness.charged, self.earned, self.max_total)
        return 0.0

    @property
    def so_far(self) -> float | None:
        """What there is of the total while hand marks or a time are awaited. None in any other state."""
        return add_points([self.earned, -self.penalty]) if self.state in ("part unmarked", "time needed") else None

    @property
    def total(self) -> float | None:
        """None if there is no mark yet, in which case `status` gives the reason. Do not treat None as zero."""
        if self.override:
            return self.override.total if self.state == "overridden" else None
        return add_points([self.earned, -self.penalty]) if self.state == "graded" else None

    @property
    def state(self) -> State:
        if self.override:
            is_maximum_known = bool(self.max_score or self.record)
            return "override outdated" if is_maximum_known and not self.override.fits(self.max_total) else "overridden"
        if self.attempt is None:
            return "not submitted"
        if self.attempt.problem:
            return "ungradable"
        if self.record is None:
            return "not graded"
        if self.record.score is None:
            return "grader error"
        if self.policy and self.lateness.by is None:
            return "time needed"
        return "part unmarked" if any(part.points is None for part in self.parts) else "graded"

    @property
    def status(self) -> str:
        """The state in words, with its cause."""
        state = self.state
        if self.override and state == "override outdated":
            out_of = "" if self.override.out_of is None else f" of {self.override.out_of:g}"
            return (
                f"override outdated: it gave {self.override.total:g}{out_of}, and the maximum is now"
                f" {self.max_total:g}; staff must set it again or remove it"
            )
        if self.override:
            return f"overridden: {self.override.reason}"
        if self.attempt and self.attempt.problem:
            return f"ungradable: {self.attempt.problem}"
        if state == "time needed":
            return f"handed in {self.lateness}: staff must state the time or waive it"
        if state == "part unmarked":
            unmarked = (part for part in self.parts if part.points is None)
            return "awaiting hand marks: " + ", ".join(
                p.name + " (answer changed)" * p.answer_changed for p in unmarked
            )
        if state != "graded" or not self.lateness.is_late:
            return state
        percent = self.policy.percent_off(self.lateness.charged) if self.policy and self.lateness.by else 0
        return f"graded, handed in {self.lateness}, " + (f"{float(percent):g}% off" if percent else "no penalty")


def class_marks(book: Gradebook, assignment_name: str, split: Split, student: str | None = None) -> list[Mark]:
    """A mark for everyone on the roster or with work, by student id. With `student`, a list of that one mark."""
    attempts, students = book.counting(assignment_name, student), {student or ""}
    if student is None:
        listed = {who for (who,) in book.db.execute("SELECT student FROM people WHERE listed")}
        students = {*attempts, *listed, *students_with_marks(book, assignment_name), *overrides(book, assignment_name)}
    return list(_marks(book, assignment_name, split, [(who, attempts.get(who)) for who in sorted(students)]))


def attempt_marks(book: Gradebook, assignment_name: str, split: Split, attempts: Iterable[Attempt]) -> list[Mark]:
    """The mark that each of these attempts gives if it counts, in the same order."""
    return list(_marks(book, assignment_name, split, [(attempt.student, attempt) for attempt in attempts]))


def _marks(book: Gradebook, assignment: str, split: Split, wanted: list[tuple[str, Attempt | None]]) -> Iterator[Mark]:
    """The mark of each student with that attempt. It takes the same few queries for any class size."""
    students = {student for student, _ in wanted}
    only = students.pop() if len(students) == 1 else None
    whose, values = of_assignment(only), {"assignment": assignment, "student": only}
    query = f"SELECT digest FROM attempts JOIN reference_copies USING (assignment, digest) WHERE {whose} AND is_copy"
    copies = {digest for (digest,) in book.db.execute(query, values)}
    query = "SELECT student, name FROM people" + ("" if only is None else " WHERE student = :student")
    names = dict(book.db.execute(query, values))
    records, schedule = book.standing_records(assignment, split, only), Schedule(book, assignment)
    by_hand = HandMarks(book, assignment, only, (attempt for _, attempt in wanted if attempt))
    overridden, granted = overrides(book, assignment), granted_points(book, assignment, only)
    max_score = automatic_maximum(book, assignment, split) or 0.0
    query = f"SELECT attempt, score, max_score, cause FROM attempts JOIN score_moves ON attempt = id WHERE {whose}"
    rows = book.db.execute(f"{query} AND split = :split", values | {"split": split})
    earlier = {attempt: EarlierScore(*rest) for attempt, *rest in rows}
    read_body = lru_cache(maxsize=4)(book.body)
    for student, attempt in wanted:
        record, due = records.get(attempt.id) if attempt else None, schedule.due_for(student)
        least = granted.get(attempt.id) if attempt else None
        checks = read_body(record).checks if least and record and record.score is not None else []
        yield Mark(
            student=student,
            name=names.get(student, ""),
            attempt=attempt,
            record=record,
            given_back=given_back(checks, least) if least else 0.0,
            parts=by_hand.of(student, attempt),
            lateness=schedule.lateness(attempt) if attempt else Lateness(due=due, clock=schedule.due),
            policy=schedule.policy,
            extension=schedule.extensions.get(student),
            earlier=earlier.get(attempt.id) if attempt and record else None,
            override=overridden.get(student),
            max_score=record.max_score if record and record.score is not None else max_score,
            reference_copy=attempt is not None and attempt.digest in copies,
            read_body=read_body,
        )


def better_attempt(attempt: Attempt | None, history: list[Mark]) -> Mark | None:
    """The best of a student's attempts, if it would give them more than this one."""
    if not (counting := next((mark for mark in history if mark.attempt == attempt), None)):
        return None

    def worth(mark: Mark) -> float | None:
        # Until both are marked in full, their answers are taken to be equally good.
        alike = mark if None not in (mark.total, counting.total) else replace(mark, parts=counting.parts)
        return alike.so_far if alike.total is None else alike.total

    if (own := worth(counting)) is None:
        return None
    better = [(value, mark) for mark in history if (value := worth(mark)) is not None and value > own]
    return max(better, key=lambda pair: pair[0])[1] if better else None


def mixes_versions(marks: Iterable[Mark]) -> bool:
    """Only marks that were stored before format 3 can. Grading again brings them to one version."""
    scored = (mark.record for mark in marks if mark.state in ("graded", "part unmarked", "time needed"))
    return len({record.versions for record in scored if record}) > 1
