"""Rank the attempts that count, under pseudonyms. Ranks use the rounded scores, so they reveal nothing more precise."""

import secrets
from bisect import bisect_left
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from grader.course.folder import Assignment, Split
from grader.gradebook.store import Gradebook

# A result's scores, by subject. None for work with a leakage check that did not pass.
_Figures = dict[str, "RankedScore"] | None
_QUALITIES = (
    "Amber Arctic Azure Brisk Bronze Calm Cobalt Copper Coral Crimson Dapper Eager Gentle Golden Hazel Indigo Ivory"
    " Jade Keen Lucky Lunar Maple Merry Misty Nimble Olive Quiet Scarlet Silver Solar Swift Violet"
)
_ANIMALS = (
    "Alpaca Badger Bison Crane Dolphin Egret Falcon Finch Fox Gazelle Gecko Heron Ibex Jaguar Kestrel Koala Lark"
    " Lynx Marten Narwhal Ocelot Orca Osprey Otter Owl Penguin Puffin Quail Robin Seal Tapir Wren"
)


@dataclass(frozen=True, slots=True)
class RankedScore:
    shown: float
    metric: str
    # 1 if lower is better, and otherwise -1. Sorting by `sign * shown` puts the best first.
    sign: int


@dataclass(frozen=True, slots=True)
class BoardRow:
    name: str
    shown: float
    # None for a reference model, which is shown for comparison and has no rank.
    student: str | None = None
    rank: int | None = None
    # On a board of the test half: where the same attempt stood on the quiz half.
    quiz: "BoardRow | None" = None


@dataclass(frozen=True, slots=True)
class Board:
    subject: str
    # One of the scores, from which pages take the metric and its direction. None while nobody is ranked.
    sample: RankedScore | None
    rows: list[BoardRow]


def ranked_subjects(assignment: Assignment) -> list[str]:
    return [name for name, subject in assignment.config.subjects.items() if subject.tiers]


class Leaderboards:
    def __init__(self) -> None:
        # A cache by result id. A stored result never changes, and reading thousands for each visit would be slow.
        self._figures: dict[int, _Figures] = {}

    def boards(self, book: Gradebook, assignment: Assignment, split: Split, anchors: dict[str, float]) -> list[Board]:
        current = self._class_figures(book, assignment, split)
        # Quiz ranks are set beside the test's only if both come from the same checks and data.
        is_alike = book.standing_versions(assignment.name, "quiz") == book.standing_versions(assignment.name, "test")
        quiz = self._class_figures(book, assignment, "quiz") if split == "test" and is_alike else {}
        # Work that fails a leakage check on either half is left off both boards.
        barred = {student for half in (quiz, current) for student, figures in half.items() if figures is None}
        names = pseudonyms(book, assignment.name, (quiz.keys() | current.keys()) - barred)

        def ranked(half: dict[str, _Figures], subject: str) -> dict[str, RankedScore]:
            return {who: own[subject] for who, own in half.items() if own and subject in own and who not in barred}

        boards = []
        for subject in ranked_subjects(assignment):
            figures = ranked(current, subject)
            earlier = _rank(ranked(quiz, subject), names, {}) if split == "test" else {}
            tiers = assignment.config.subjects[subject].tiers
            markers = [BoardRow(name, shown) for name, shown in anchors.items() if name in tiers]
            rows = [*_rank(figures, names, earlier).values(), *markers]
            if sample := next(iter(figures.values()), None):
                rows.sort(key=lambda row: (sample.sign * row.shown, row.student is None, row.name))
            else:
                rows.reverse()
            boards.append(Board(subject, sample, rows))
        return boards

    def _class_figures(self, book: Gradebook, assignment: Assignment, split: Split) -> dict[str, _Figures]:
        results, standing = (
            book.standing_records(assignment.name, split),
            book.standing_versions(assignment.name, split),
        )
        listed = {who for (who,) in book.db.execute("SELECT student FROM people WHERE listed")}
        records = {
            student: record
            for student, attempt in book.counting(assignment.name).items()
            if (record := results.get(attempt.id)) and record.versions == standing and (student in listed or not listed)
        }
        for record in records.values():
            if record.id not in self._figures:
                result = book.body(record)
                figures = {
                    score.subject: RankedScore(score.overall.shown, score.metric, 1 if score.lower_is_better else -1)
                    for score in result.sealed
                    if score.overall.shown is not None
                }
                self._figures[record.id] = figures if result.is_free_of_leaks else None
        return {student: self._figures[record.id] for student, record in records.items()}


def _rank(figures: dict[str, RankedScore], names: dict[str, str], quiz: dict[str, BoardRow]) -> dict[str, BoardRow]:
    """Each student's row. Equal scores share a rank."""
    order = sorted(figure.sign * figure.shown for figure in figures.values())
    return {
        who: BoardRow(names[who], own.shown, who, 1 + bisect_left(order, own.sign * own.shown), quiz.get(who))
        for who, own in figures.items()
    }


def pseudonyms(book: Gradebook, assignment_name: str, students: Collection[str]) -> dict[str, str]:
    """The assignment's pseudonyms, by student. Any of `students` who has none is given a random, unused one."""
    query = "SELECT student, pseudonym FROM pseudonyms WHERE assignment = ?"
    names = dict(book.db.execute(query, (assignment_name,)))
    if all(student in names for student in students):
        return names
    with book.transaction():
        names = dict(book.db.execute(query, (assignment_name,)))
        taken = set(names.values())
        for student in set(students) - names.keys():
            stem = f"{secrets.choice(_QUALITIES.split())} {secrets.choice(_ANIMALS.split())}"
            choices = (stem if number == 1 else f"{stem} {number}" for number in count(1))
            names[student] = next(name for name in choices if name not in taken)
            taken.add(names[student])
            book.db.execute("INSERT INTO pseudonyms VALUES (?, ?, ?)", (assignment_name, student, names[student]))
    return names
