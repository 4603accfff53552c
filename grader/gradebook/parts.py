"""The parts of an assignment that staff mark by hand, such as written answers, and the rubric of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.grading.result import add_points

MAX_POINTS = 1e6


class RubricItem(NamedTuple):
    id: int
    text: str
    points: float
    # Otherwise it gives its points.
    takes_off: bool
    # It is no longer offered, but the marks that use it keep it.
    retired: bool = False

    @property
    def amount(self) -> str:
        return f"{'−' if self.takes_off else '+'}{self.points:g}"  # noqa: RUF001

    def __str__(self) -> str:
        return f"{self.amount} {self.text}"


class Decision(NamedTuple):
    """What a marker decided about an answer. Its points follow from the rubric."""

    items: tuple[int, ...] = ()
    # Added to what the items give. With no item, it is the whole mark.
    adjustment: float | None = None
    comment: str = ""


@dataclass(frozen=True, slots=True)
class Part:
    id: int
    assignment: str
    name: str
    max_points: float
    # Whether the site shows students their marks for it.
    is_published: bool
    rubric: dict[int, RubricItem]

    @property
    def opposites(self) -> set[int]:
        """The ids of "Correct" and "No credit", however they are worded, while they mean full marks and none."""
        first = list(self.rubric.values())[:2]
        are_as_made = [(item.points, item.takes_off) for item in first] == [(0, True), (0, False)]
        return {item.id for item in first if are_as_made}

    def rubric_points(self, items: Iterable[int]) -> float:
        """Items that give points add up from 0. If there is none, those that take points off start from the maximum."""
        chosen = [self.rubric[item] for item in items]
        given = [item.points for item in chosen if not item.takes_off]
        start = given or [self.max_points] * bool(chosen)
        return self._in_range([min(add_points(start), self.max_points), *(-i.points for i in chosen if i.takes_off)])

    def points(self, decision: Decision) -> float:
        return self._in_range([self.rubric_points(decision.items), decision.adjustment or 0])

    def _in_range(self, amounts: list[float]) -> float:
        return min(max(add_points(amounts), 0.0), self.max_points)


def parts_of(book: Gradebook, assignment_name: str) -> dict[str, Part]:
    query = "SELECT id, name, max_points, published FROM parts WHERE assignment = ? ORDER BY id"
    items = "SELECT id, text, points, takes_off, retired FROM rubric_items WHERE part = ? ORDER BY id"
    return {
        name: Part(
            *(number, assignment_name, name, max_points, bool(published)),
            rubric={row[0]: RubricItem(*row) for row in book.db.execute(items, (number,))},
        )
        for number, name, max_points, published in book.db.execute(query, (assignment_name,)).fetchall()
    }


def part_named(book: Gradebook, assignment_name: str, name: str) -> Part:
    if name not in (parts := parts_of(book, assignment_name)):
        raise UsageError(f"{assignment_name} has no part {name!r}. It has: {', '.join(parts) or 'none'}.")
    return parts[name]


def part_maxima(book: Gradebook, assignment_name: str) -> dict[str, float]:
    return {name: part.max_points for name, part in parts_of(book, assignment_name).items()}


def publish_parts(book: Gradebook, parts: Iterable[Part], published: bool) -> None:
    """Show students their marks for these parts on the site, or hide them again."""
    with book.transaction():
        for part in parts:
            query = "UPDATE parts SET published = :new WHERE id = :id AND published != :new"
            if book.db.execute(query, {"new": published, "id": part.id}).rowcount:
                book.log(part.assignment, f"hand marks {'published' if published else 'hidden'}", part.name)
