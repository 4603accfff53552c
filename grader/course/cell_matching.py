"""Find the cells of the released notebook again in a student's, even when its ids and metadata are gone."""

import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass

from grader.course.notebook import CODE_STUB, TEXT_STUB, ReferenceNotebook, grade_id, role
from grader.runtime.loader.source import Cell

# The share of a released cell's words that an edited copy of it keeps.
_MIN_SHARE = 0.6
_MAX_WORDS = 2000
# In the headings and calls that a release adds at its end.
SELF_CHECK = re.compile(r"## Check your work|from selfcheck\.public import")


@dataclass(frozen=True)
class Answer:
    name: str
    points: float
    # The student's cells. There are none if the answer is missing or still the placeholder.
    cells: list[Cell]


def matching_cells(released: list[Cell], theirs: list[Cell]) -> dict[int, int]:
    """The number of the student's cell, by that of each released cell that can be recognised."""
    by_id = {grade_id(cell): cell.number for cell in reversed(theirs) if grade_id(cell)}
    found = {cell.number: by_id[grade_id(cell)] for cell in released if grade_id(cell) in by_id}
    words = {cell.number: _words(cell) for cell in theirs if cell.number not in found.values()}
    candidates: list[tuple[int, int, float]] = []
    for cell in released:
        if cell.number not in found and role(cell) != "answer" and (own := _words(cell)):
            shares = ((other, len(own & words[other.number])) for other in theirs if other.number in words)
            alike = [
                (count / len(own | words[other.number]), other.number)
                for other, count in shares
                if other.kind == cell.kind and count >= _MIN_SHARE * len(own)
            ]
            best = sorted(alike, key=lambda pair: -pair[0])[:8]
            candidates += [(cell.number, number, 1 + likeness) for likeness, number in best]
    return _in_order(candidates) | found


def _words(cell: Cell) -> set[str]:
    text = cell.text.replace(CODE_STUB, "").replace("raise NotImplementedError", "").replace(TEXT_STUB, "")
    return set(re.findall(r"\w+", text[: 20 * _MAX_WORDS]))


def _in_order(candidates: list[tuple[int, int, float]]) -> dict[int, int]:
    """The pairs of most weight that keep the order of both notebooks."""
    chains: list[tuple[float, list[tuple[int, int]]]] = [(0.0, [(0, 0)])]
    for ours, theirs, weight in candidates:
        earlier = (chain for chain in chains if chain[1][-1][0] < ours and chain[1][-1][1] < theirs)
        total, pairs = max(earlier, key=lambda chain: chain[0])
        chains.append((total + weight, [*pairs, (ours, theirs)]))
    return dict(max(chains, key=lambda chain: chain[0])[1][1:])


def next_match(matches: dict[int, int], number: int) -> float:
    """The student's cell for the first recognised one from this number on."""
    known = sorted(matches)
    return matches[known[place]] if (place := bisect_left(known, number)) < len(known) else float("inf")


def find_answers(notebook: ReferenceNotebook, theirs: list[Cell]) -> list[Answer]:
    """An answer is all that lies between its prompt and the next released cell, in whatever kind of cell."""
    released, matches = notebook.starter, matching_cells(notebook.starter, theirs)
    end = next((cell.number for cell in theirs if SELF_CHECK.match(cell.text)), float("inf"))
    questions = {cell.number for cell in released if cell.kind == "markdown" and role(cell) == "given"}
    sharing: dict[tuple[int, float], list[Cell]] = defaultdict(list)
    for cell in (cell for cell in released if role(cell) in ("answer", "task")):
        own = matches.get(cell.number)
        previous = [number for number in matches if number < cell.number]
        start = own or (matches[max(previous)] if previous else 0)
        # Students also write between the question and the cell that is meant for the answer.
        if role(cell) == "answer" and cell.number - 1 in questions:
            start = min(start, matches.get(cell.number - 1, start))
        stop = min(next_match(matches, cell.number + 1), end if end > start else float("inf"))
        sharing[start, max(stop, (own or start) + 1)].append(cell)
    found = {}
    for (start, stop), cells in sharing.items():
        span = [cell for cell in theirs if start <= cell.number < stop]
        # The first cell is the prompt. It counts if the student wrote in it.
        prompts = {matches[cell.number]: cell for cell in released if matches.get(cell.number) == start}
        if span and (prompt := prompts.get(span[0].number)) and role(prompt) != "answer":
            is_prose = prompt.kind != "code" and len(_words(span[0]) - _words(prompt)) >= 3
            span = span if is_prose else span[1:]
        for place, cell in enumerate(cells):
            alike = [one for one in span if one.kind == cell.kind and one.text.strip()]
            own_cells = [alike[place]] if len(alike) == len(cells) > 1 else span
            found[cell.number] = [one for one in own_cells if _words(one) and _squeezed(one) != _squeezed(cell)]
    graded = notebook.having("answer", "task")
    return [Answer(grade_id(cell), notebook.points[grade_id(cell)], found[cell.number]) for cell in graded]


def _squeezed(cell: Cell) -> str:
    return "".join(cell.text.replace("raise NotImplementedError()", "raise NotImplementedError").split())
