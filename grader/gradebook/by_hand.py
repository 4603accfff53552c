"""Marks that staff give: hand-marked parts, and overrides of a total."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import get_args

from grader.course.folder import Split
from grader.errors import UsageError
from grader.gradebook.states import class_split
from grader.gradebook.store import Gradebook, log_change, of_assignment
from grader.grading.result import add_points

_MAX_POINTS = 1e6


@dataclass(frozen=True, slots=True)
class Part:
    """One student's mark for something that staff mark by hand, such as a written answer."""

    name: str
    max_points: float
    # None until it has been marked.
    points: float | None = None
    comment: str = ""

    def __str__(self) -> str:
        mark = "not marked" if self.points is None else f"{self.points:g} of {self.max_points:g}"
        return f"{self.name}: {mark}" + (f" ({self.comment})" if self.comment else "")


@dataclass(frozen=True, slots=True)
class Override:
    total: float
    reason: str
    # The maximum that it was set under. None if nothing had been graded by then.
    out_of: float | None = None
    extra_credit: bool = False

    def fits(self, maximum: float) -> bool:
        """A total means something else under another maximum, and only staff can say what it should be."""
        if self.out_of is None:
            return self.total <= maximum or self.extra_credit
        return self.out_of == maximum

    def __str__(self) -> str:
        return f"{self.total:g} ({self.reason})"


def part_maxima(book: Gradebook, assignment_name: str) -> dict[str, float]:
    query = "SELECT name, max_points FROM parts WHERE assignment = ? ORDER BY id"
    return dict(book.db.execute(query, (assignment_name,)))


def marked_parts(book: Gradebook, assignment_name: str, student: str | None = None) -> dict[tuple[str, str], Part]:
    """The hand marks given so far, keyed by student and part name."""
    rows = book.db.execute(
        "SELECT student, name, max_points, points, comment FROM parts JOIN part_marks ON part = id"
        f" WHERE {of_assignment(student)}",
        {"assignment": assignment_name, "student": student},
    )
    return {(who, name): Part(name, *rest) for who, name, *rest in rows}


def mark_part(
    book: Gradebook,
    assignment_name: str,
    name: str,
    max_points: float,
    marks: Mapping[str, tuple[float, str | None]],
) -> int:
    """Store each student's points and comment (None keeps the old one), all or none. Returns how many changed."""
    if not 0 < max_points <= _MAX_POINTS:
        raise UsageError(f"The part {name!r} cannot be worth {max_points:g} points. Give a maximum above 0.")
    max_points = add_points([max_points])
    with book.transaction():
        old_maximum = part_maxima(book, assignment_name).get(name)
        old = {who: part for (who, title), part in marked_parts(book, assignment_name).items() if title == name}
        kept = {student: (part.points or 0.0, part.comment) for student, part in old.items()}
        for student, (points, _) in {**kept, **marks}.items():
            if not 0 <= points < max_points + 0.005:
                raise UsageError(
                    f"{student} has {points:g} points for {name!r}, which is marked from 0 to {max_points:g}."
                    " Correct the mark or the maximum."
                )
        key, this_part = (assignment_name, name), "WHERE assignment = ? AND name = ?"
        book.db.execute("INSERT OR IGNORE INTO parts VALUES (NULL, ?, ?, 0)", key)
        book.db.execute(f"UPDATE parts SET max_points = ? {this_part}", (max_points, *key))
        (part_id,) = book.db.execute(f"SELECT id FROM parts {this_part}", key).fetchone()
        log_change(book, assignment_name, "part", _worth(name, old_maximum), _worth(name, max_points))
        changed = 0
        for student, (points, comment) in marks.items():
            before = old.get(student)
            if comment is None:
                comment = before.comment if before else ""
            part = Part(name, max_points, add_points([points]), comment)
            book.db.execute("REPLACE INTO part_marks VALUES (?, ?, ?, ?)", (part_id, student, part.points, comment))
            log_change(book, assignment_name, "hand mark", before, part, student)
            changed += before != part
        return changed


def declare_parts(book: Gradebook, assignment_name: str, maxima: Mapping[str, float]) -> None:
    """Add the parts that the assignment announces. A part that has marks already keeps its maximum."""
    known = part_maxima(book, assignment_name)
    for name, max_points in maxima.items():
        is_current = known.get(name) == add_points([max_points])
        if not is_current and all(title != name for _, title in marked_parts(book, assignment_name)):
            mark_part(book, assignment_name, name, max_points, {})


def remove_part(book: Gradebook, assignment_name: str, name: str) -> None:
    """Drop a part. The log keeps every mark that it held."""
    with book.transaction():
        maxima = part_maxima(book, assignment_name)
        if name not in maxima:
            raise UsageError(f"{assignment_name} has no part {name!r}. It has: {', '.join(maxima) or 'none'}.")
        book.db.execute("DELETE FROM parts WHERE assignment = ? AND name = ?", (assignment_name, name))
        log_change(book, assignment_name, "part", _worth(name, maxima[name]), None)


def _worth(name: str, max_points: float | None) -> str | None:
    return None if max_points is None else f"{name}, out of {max_points:g}"


def automatic_maximum(book: Gradebook, assignment_name: str, split: Split) -> float | None:
    """What the checks are worth on this half, or failing that on the other. None before anything has been graded."""
    query = (
        "SELECT max_score FROM results CROSS JOIN attempts ON attempts.id = attempt"
        " WHERE assignment = ? AND split = ? AND applied AND {} ORDER BY results.id DESC LIMIT 1"
    )
    halves = sorted(get_args(Split), key=lambda half: half != split)
    # A grader error may have been made with other versions, so it is the last resort.
    found = (
        book.value(query.format(rows), assignment_name, half) for rows in ("score IS NOT NULL", 1) for half in halves
    )
    return next((maximum for maximum in found if maximum is not None), None)


def overrides(book: Gradebook, assignment_name: str) -> dict[str, Override]:
    query = "SELECT student, total, reason, out_of, extra_credit FROM overrides WHERE assignment = ?"
    rows = book.db.execute(query, (assignment_name,))
    return {who: Override(total, reason, out_of, bool(extra)) for who, total, reason, out_of, extra in rows}


def override(
    book: Gradebook, assignment: str, student: str, total: float | None, reason: str = "", *, extra_credit: bool = False
) -> None:
    """Set a student's total by hand, for both splits. No late penalty is taken from it. None removes the override."""
    with book.transaction():
        old, new = overrides(book, assignment).get(student), None
        if total is not None:
            if not reason.strip():
                raise UsageError("An override needs a reason. Say why the total changes.")
            if not 0 <= total <= _MAX_POINTS:
                raise UsageError(f"{total:g} cannot be a total. Give a number of points, 0 or more.")
            automatic = automatic_maximum(book, assignment, class_split(book, assignment))
            maximum = add_points([automatic or 0, *part_maxima(book, assignment).values()])
            new = Override(add_points([total]), reason.strip(), None if automatic is None else maximum, extra_credit)
            if automatic is not None and new.total > maximum and not extra_credit:
                raise UsageError(
                    f"{total:g} is above the maximum of {maximum:g}. Correct it, or give it with --extra-credit."
                )
        elif not old:
            raise UsageError(f"{student} has no override for {assignment}, so there is none to remove.")
        book.put("overrides", astuple(new) if new else None, assignment=assignment, student=student)
        log_change(book, assignment, "override", old, new, student)
