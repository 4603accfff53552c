"""Find every standing total that a change moves, whatever the cause, so that staff can be told."""

from typing import get_args

from grader.course.folder import Split
from grader.gradebook.marks import Mark, class_marks
from grader.gradebook.store import Gradebook


class TotalsBefore:
    """The marks of an assignment as they are now, to compare with later."""

    def __init__(self, book: Gradebook, assignment_name: str, splits: tuple[Split, ...] = get_args(Split)) -> None:
        self._book, self._name = book, assignment_name
        halves = [split for split in splits if book.standing_versions(assignment_name, split)]
        self._marks = {split: class_marks(book, assignment_name, split) for split in halves}

    def moves(self, split: Split) -> list[str]:
        """A line for each student whose total on this half is no longer what it was."""
        if split not in self._marks:
            return []
        after = {mark.student: mark for mark in class_marks(self._book, self._name, split)}
        return [
            f"{old.student}: {_amount(old)} -> {_amount(new) or f'no total ({new.status})'}"
            for old in self._marks[split]
            if (new := after.get(old.student)) and _amount(old) not in ("", _amount(new))
        ]


def _amount(mark: Mark) -> str:
    if mark.total is not None:
        return f"{mark.total:g} / {mark.max_total:g}"
    return "" if mark.so_far is None else f"{mark.so_far:g} / {mark.max_total:g} so far"
