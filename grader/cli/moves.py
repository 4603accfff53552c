"""Name every standing total that a command moves, whatever the cause."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import get_args

from grader.cli.console import say
from grader.course.folder import Split
from grader.gradebook.marks import Mark, class_marks
from grader.gradebook.store import Gradebook


@contextmanager
def showing_moves(book: Gradebook, assignment_names: Sequence[str]) -> Iterator[None]:
    halves = [(name, split) for name in assignment_names for split in get_args(Split)]
    before = {half: class_marks(book, *half) for half in halves if book.standing_versions(*half)}
    try:
        yield
    finally:
        for (name, split), marks in before.items():
            after = {mark.student: mark for mark in class_marks(book, name, split)}
            moved = [
                f"    {old.student}: {_amount(old)} -> {_amount(new) or f'no total ({new.status})'}"
                for old in marks
                if (new := after.get(old.student)) and _amount(old) not in ("", _amount(new))
            ]
            if moved:
                say(f"{'Final' if split == 'test' else 'Provisional'} marks of {name} that moved ({len(moved)}):")
                say("\n".join(moved))


def _amount(mark: Mark) -> str:
    if mark.total is not None:
        return f"{mark.total:g} / {mark.max_total:g}"
    return f"{mark.earned:g} / {mark.max_total:g} so far" if mark.state in ("part unmarked", "time needed") else ""
