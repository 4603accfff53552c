"""The marks that staff give by hand. Each belongs to the answer that was read, and follows its part's rubric."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache

from grader.course.folder import Assignment
from grader.errors import UsageError
from grader.gradebook.answers import BLANK, answer_digests, store_answers
from grader.gradebook.parts import MAX_POINTS, Decision, Part, RubricItem, part_named, parts_of
from grader.gradebook.store import Attempt, Gradebook, log_change, of_assignment, timestamp
from grader.grading.result import add_points

_FIRST_ITEMS = (("Correct", True), ("No credit", False))


@dataclass(frozen=True, slots=True)
class PartMark:
    """One student's mark for one part."""

    name: str
    max_points: float
    # None until it has been marked.
    points: float | None = None
    comment: str = ""
    # The rubric items that apply, in words.
    rubric: tuple[str, ...] = ()
    is_published: bool = False
    # It is unmarked, but another answer of this student's had a mark.
    answer_changed: bool = False

    @classmethod
    def of(cls, part: Part, decision: Decision | None = None) -> "PartMark":
        if decision is None:
            return cls(part.name, part.max_points, is_published=part.is_published)
        rubric = [str(part.rubric[item]) for item in decision.items]
        if rubric and decision.adjustment:
            rubric.append(str(RubricItem(0, "Adjustment", abs(decision.adjustment), decision.adjustment < 0)))
        return cls(part.name, part.max_points, part.points(decision), decision.comment, (*rubric,), part.is_published)

    def __str__(self) -> str:
        mark = "not marked" if self.points is None else f"{self.points:g} of {self.max_points:g}"
        reasons = "; ".join(filter(None, [*self.rubric, self.comment]))
        return f"{self.name}: {mark}" + (f" ({reasons})" if reasons else "")


@lru_cache(4096)
def stored_decision(items: str, adjustment: float | None, comment: str) -> Decision:
    return Decision(tuple(json.loads(items)), adjustment, comment)


class HandMarks:
    """The hand marks of a class, or of one student, for these attempts."""

    def __init__(self, book: Gradebook, assignment_name: str, student: str | None, attempts: Iterable[Attempt]) -> None:
        self.parts = parts_of(book, assignment_name)
        self._given: dict[tuple[str, str], dict[str, Decision]] = defaultdict(dict)
        rows = book.db.execute(
            "SELECT student, name, answer, items, adjustment, comment FROM parts JOIN hand_marks ON part = id"
            f" WHERE {of_assignment(student)}",
            {"assignment": assignment_name, "student": student},
        )
        for who, name, answer, *decision in rows:
            self._given[who, name][answer] = stored_decision(*decision)
        self._answers = answer_digests(book, (attempt.id for attempt in attempts)) if self.parts else {}
        self._mark = lru_cache(None)(lambda name, decision: PartMark.of(self.parts[name], decision))

    def answer(self, name: str, attempt: Attempt | None) -> str:
        """The digest of the attempt's answer. It is empty if none is stored, as for a part that was only imported."""
        return self._answers.get((attempt.id, name), "") if attempt else ""

    def decision(self, name: str, student: str, attempt: Attempt | None) -> Decision | None:
        given = self._given.get((student, name), {})
        return given.get(self.answer(name, attempt)) or given.get("") or (None if attempt else given.get(BLANK))

    def of(self, student: str, attempt: Attempt | None) -> tuple[PartMark, ...]:
        marks = (self._mark(name, self.decision(name, student, attempt)) for name in self.parts)
        return tuple(
            replace(mark, answer_changed=True)
            if mark.points is None and (student, mark.name) in self._given and self.answer(mark.name, attempt)
            else mark
            for mark in marks
        )


def students_with_marks(book: Gradebook, assignment_name: str) -> set[str]:
    query = "SELECT DISTINCT student FROM parts JOIN hand_marks ON part = id WHERE assignment = ?"
    return {student for (student,) in book.db.execute(query, (assignment_name,))}


def stored_mark(book: Gradebook, part: Part, student: str, answer: str) -> tuple[str, Decision | None]:
    """Who marked the student's answer with this digest, and what they decided."""
    query = "SELECT marker, items, adjustment, comment FROM hand_marks WHERE part = ? AND student = ? AND answer = ?"
    row = book.db.execute(query, (part.id, student, answer)).fetchone()
    return (row[0], stored_decision(*row[1:])) if row else ("", None)


def earlier_mark(book: Gradebook, part: Part, student: str) -> tuple[str, Decision] | None:
    """The digest of the student's answer that was marked last, and the decision about it."""
    query = "SELECT answer, items, adjustment, comment FROM hand_marks WHERE part = ? AND student = ?"
    row = book.db.execute(f"{query} ORDER BY marked_at DESC", (part.id, student)).fetchone()
    return row and (row[0], stored_decision(*row[1:]))


def give_mark(book: Gradebook, part: Part, student: str, answer: str, decision: Decision, when: str = "") -> bool:
    """Store a decision about the student's answer with this digest. Returns whether that changed anything.

    Marks that are given in one step are stored with the same `when`.
    """
    if not decision.items and decision.adjustment is None:
        raise UsageError("Nothing was saved. Choose a rubric item, or type the points.")
    if not part.rubric.keys() >= set(decision.items):
        raise UsageError("Nothing was saved, because that rubric item is no longer there. Choose again.")
    points = part.rubric_points(decision.items) + (decision.adjustment or 0)
    if not -0.005 < points < part.max_points + 0.005:
        raise UsageError(f"That makes {points:g} points, and {part.name} is marked from 0 to {part.max_points:g}.")
    with book.transaction():
        if (old := stored_mark(book, part, student, answer)[1]) == decision:
            return False
        items, adjustment, comment = decision
        book.db.execute(
            "REPLACE INTO hand_marks VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (part.id, student, answer, json.dumps(items), adjustment, comment, book.actor, when or timestamp()),
        )
        log_change(
            book, part.assignment, "hand mark", old and PartMark.of(part, old), PartMark.of(part, decision), student
        )
        return True


def mark_part(
    book: Gradebook,
    assignment_name: str,
    name: str,
    max_points: float,
    marks: Mapping[str, tuple[float, str | None]],
) -> int:
    """Store each student's points and comment (None keeps the old one), all or none. Returns how many changed."""
    if not 0 < max_points <= MAX_POINTS:
        raise UsageError(f"The part {name!r} cannot be worth {max_points:g} points. Give a maximum above 0.")
    max_points = add_points([max_points])
    with book.transaction():
        counting = book.counting(assignment_name)
        before = HandMarks(book, assignment_name, None, counting.values())
        old = {who: before.decision(name, who, counting.get(who)) for who in students_with_marks(book, assignment_name)}
        kept = {who: one.adjustment or 0.0 for who, one in old.items() if one and not one.items}
        for student, points in (kept | {who: points for who, (points, _) in marks.items()}).items():
            if not 0 <= points < max_points + 0.005:
                raise UsageError(
                    f"{student} has {points:g} points for {name!r}, which is marked from 0 to {max_points:g}."
                    " Correct the mark or the maximum."
                )
        part, changed = _set_maximum(book, assignment_name, name, before.parts.get(name), max_points), 0
        for student, (points, comment) in marks.items():
            new = old.get(student) or Decision()
            # Other points are another decision, which the rubric items no longer explain.
            if not new.items or part.points(new) != add_points([points]):
                new = Decision((), add_points([points]), new.comment)
            new = new if comment is None else new._replace(comment=comment)
            changed += give_mark(book, part, student, before.answer(name, counting.get(student)), new)
        return changed


def _set_maximum(book: Gradebook, assignment_name: str, name: str, old: Part | None, max_points: float) -> Part:
    if old:
        book.db.execute("UPDATE parts SET max_points = ? WHERE id = ?", (max_points, old.id))
    else:
        added = book.db.execute("INSERT INTO parts VALUES (NULL, ?, ?, ?, 0)", (assignment_name, name, max_points))
        _start_rubric(book, added.lastrowid)
    log_change(book, assignment_name, "part", old and _worth(name, old.max_points), _worth(name, max_points))
    return part_named(book, assignment_name, name)


def _start_rubric(book: Gradebook, part_id: int | None) -> None:
    with book.transaction():
        if not book.value("SELECT 1 FROM rubric_items WHERE part = ?", part_id):
            rows = [(part_id, *item) for item in _FIRST_ITEMS]
            book.db.executemany("INSERT INTO rubric_items VALUES (NULL, ?, ?, 0, ?, 0)", rows)


def declare_parts(book: Gradebook, assignment_name: str, maxima: Mapping[str, float]) -> None:
    """Add the parts that the assignment announces. A part that has marks already keeps its maximum."""
    known = parts_of(book, assignment_name)
    for bare in (part for part in known.values() if not part.rubric):  # It is from before gradebook format 4.
        _start_rubric(book, bare.id)
    for name, max_points in maxima.items():
        part = known.get(name)
        if not part or (part.max_points != add_points([max_points]) and not _has_marks(book, part)):
            mark_part(book, assignment_name, name, max_points, {})


def prepare_marking(book: Gradebook, assignment: Assignment) -> None:
    """Grading stores each attempt's answers. This catches up on work that is ungraded, and on parts added since."""
    declare_parts(book, assignment.name, assignment.config.by_hand)
    store_answers(book, assignment, book.counting(assignment.name).values())


def _has_marks(book: Gradebook, part: Part) -> bool:
    return bool(book.value("SELECT 1 FROM hand_marks WHERE part = ?", part.id))


def remove_part(book: Gradebook, assignment_name: str, name: str) -> None:
    """Drop a part. The log keeps every mark that it held."""
    with book.transaction():
        part = part_named(book, assignment_name, name)
        book.db.execute("DELETE FROM parts WHERE id = ?", (part.id,))
        log_change(book, assignment_name, "part", _worth(name, part.max_points), None)


def _worth(name: str, max_points: float) -> str:
    return f"{name}, out of {max_points:g}"
