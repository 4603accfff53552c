"""Add and change the items of a part's rubric. Every mark that uses an item follows it, and the log says how."""

from grader.errors import UsageError
from grader.gradebook.by_hand import stored_decision
from grader.gradebook.parts import Part, RubricItem, part_named
from grader.gradebook.store import Gradebook, log_change
from grader.grading.result import add_points

MAX_ITEM_CHARACTERS = 500
MAX_ITEMS = 100


def _checked(part: Part, item: RubricItem) -> RubricItem:
    if not 0 < len(text := " ".join(item.text.split())) <= MAX_ITEM_CHARACTERS:
        raise UsageError(f"Say what the rubric item is for, in up to {MAX_ITEM_CHARACTERS} characters.")
    if not 0 <= item.points <= part.max_points:
        raise UsageError(f"A rubric item of {part.name} gives or takes off 0 to {part.max_points:g} points.")
    return item._replace(text=text, points=add_points([item.points]))


def add_item(book: Gradebook, part: Part, text: str, points: float, *, takes_off: bool) -> int:
    """Returns the item's id. An item that the rubric offers already is not added twice."""
    with book.transaction():
        part = part_named(book, part.assignment, part.name)
        new = _checked(part, RubricItem(0, text, points, takes_off))
        if same := [item.id for item in part.rubric.values() if item._replace(id=0) == new]:
            return same[0]
        if len(part.rubric) >= MAX_ITEMS:
            raise UsageError(f"A rubric can have {MAX_ITEMS} items. Change one that is not in use.")
        added = book.db.execute("INSERT INTO rubric_items VALUES (NULL, ?, ?, ?, ?, ?)", (part.id, *new[1:]))
        book.log(part.assignment, "rubric", f"{part.name}: {new}")
        return added.lastrowid or 0


def change_item(book: Gradebook, part: Part, item: RubricItem) -> int:
    """Returns how many marks moved."""
    with book.transaction():
        before, new = part_named(book, part.assignment, part.name), _checked(part, item)
        query = "UPDATE rubric_items SET text = ?, points = ?, takes_off = ?, retired = ? WHERE id = ?"
        book.db.execute(query, (*new[1:], new.id))
        old, now = (f"{part.name}: {one}{' (no longer offered)' * one.retired}" for one in (before.rubric[new.id], new))
        log_change(book, part.assignment, "rubric", old, now)
        after, moved = part_named(book, part.assignment, part.name), set()
        query = "SELECT student, items, adjustment, comment FROM hand_marks WHERE part = ?"
        for student, *row in book.db.execute(query, (part.id,)).fetchall():
            was, points = (one.points(stored_decision(*row)) for one in (before, after))
            if was != points:
                detail = f"{part.name}: {points:g} of {part.max_points:g}, as the rubric changed; was {was:g}"
                book.log(part.assignment, "hand mark", detail, student)
                moved.add(student)
        return len(moved)
