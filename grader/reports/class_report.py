"""What the class as a whole got right and wrong. It lists no ids, and shows none of the staff-only fields."""

import re
import statistics
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.checks.sealed_score import GroupScore, SealedScore
from grader.course.folder import Assignment, Split
from grader.gradebook.marks import Mark
from grader.gradebook.store import Gradebook
from grader.grading.result import CheckResult, Result
from grader.intake.entry import code_stem, code_suffix
from grader.reports.faults import Fault, faults
from grader.reports.pages import environment

_BINS = 10


@dataclass(slots=True)
class CommonMistake:
    """One mistake, counted over all the students and subjects in which it occurs."""

    example: CheckResult
    # Whose work the example is from.
    author: Mark
    # Their names, by id.
    students: dict[str, str] = field(default_factory=dict)
    subjects: Counter[str] = field(default_factory=Counter)
    points_lost: float = 0.0
    # The titles of further checks that the same students failed with the same hint.
    also_failed: list[str] = field(default_factory=list)


@dataclass(slots=True)
class ScoreDistribution:
    """The class's figures for one definition on one group of sealed rows."""

    score: SealedScore
    group: GroupScore
    figures: list[float] = field(default_factory=list)

    @property
    def best_median_worst(self) -> tuple[float, float, float]:
        ranked = sorted(self.figures, reverse=not self.score.lower_is_better)
        # Take the median from the list. The mean of two scores would be more precise than the rounding allows.
        return ranked[0], ranked[(len(ranked) - 1) // 2], ranked[-1]


class ClassReport:
    def __init__(self, book: Gradebook, marks: Sequence[Mark]) -> None:
        self.students = len(marks)
        self.states = Counter(mark.state for mark in marks)
        self.late = sum(mark.lateness.is_late for mark in marks)
        # Work that could not be read, or that the grader failed on, has no score to count.
        scored = [mark for mark in marks if mark.score is not None and mark.attempt and not mark.attempt.problem]
        self.scores = [mark.score or 0.0 for mark in scored]
        self.median = statistics.median(self.scores or [0.0])
        self.mean = statistics.fmean(self.scores or [0.0])
        self.max_score = max((mark.max_score for mark in scored), default=0.0)
        self.spreads: dict[str, dict[str, ScoreDistribution]] = {}
        self._causes: dict[tuple[str, ...], CommonMistake] = {}
        for mark in scored:
            if result := mark.result:
                self._add_faults(mark, result)
                self._add_sealed(result)
        self.causes = sorted(
            _merged(self._causes.values()), key=lambda cause: (-len(cause.students), -cause.points_lost)
        )
        for cause in self.causes:
            cause.example = _anonymous(book, cause.example, cause.author)

    def _add_faults(self, mark: Mark, result: Result) -> None:
        by_place: dict[tuple[str | None, str], CommonMistake] = {}
        for fault in sorted(faults(result), key=lambda fault: bool(fault.first.sealed_place)):
            if fault.first.outcome != "failed":
                continue
            # To a student all crashes on the sealed rows look alike, and so they come as one fault.
            for one in _by_sealed_place(fault):
                check = one.first
                # Such a crash is usually one that a small example has shown already.
                cause = by_place.get((check.subject, check.sealed_place)) or self._cause(mark, one)
                by_place |= {(each.subject, each.place): cause for each in one.checks if each.place}
                cause.students[mark.student] = mark.name
                cause.subjects.update(one.subjects)
                cause.points_lost += one.cost

    def _cause(self, mark: Mark, fault: Fault) -> CommonMistake:
        """The hint counts, as several mistakes can fail one check. The subject does not, as one can affect several."""
        check = fault.first
        # Any bug can crash the first check that runs the code. The other checks that it stops tell bugs apart.
        met = [*fault.checks, *fault.blocked] if check.exception and check.category != "load" else [check]
        names = sorted({one.id.removeprefix(f"{one.subject}.") for one in met})
        crashing_line = "".join(check.sealed_place.rpartition("\n")[2].split())
        kind = check.hint, check.exception, crashing_line, *names
        cause = self._causes.setdefault(kind, CommonMistake(check, mark))
        if len(check.message) < len(cause.example.message):
            cause.example, cause.author = check, mark
        return cause

    def _add_sealed(self, result: Result) -> None:
        for score in result.sealed:
            groups = self.spreads.setdefault(score.subject, {})
            for group in (score.overall, *score.groups):
                spread = groups.setdefault(group.name, ScoreDistribution(score, group))
                if group.shown is not None:
                    spread.figures.append(group.shown)

    @property
    def histogram(self) -> list[int]:
        """Students in each tenth of the maximum, and last those with full marks."""
        whole = round(100 * self.max_score)
        tenths = Counter(_BINS * round(100 * score) // whole if whole else _BINS for score in self.scores)
        return [tenths[tenth] for tenth in range(_BINS + 1)]


def _by_sealed_place(fault: Fault) -> list[Fault]:
    groups: dict[str, Fault] = {}
    for check in fault.checks:
        groups.setdefault(check.sealed_place, Fault([])).checks.append(check)
    places = {check.id: check.sealed_place for check in fault.checks}
    for check in fault.blocked:
        groups[places.get(check.blocked_by, fault.first.sealed_place)].blocked.append(check)
    return list(groups.values())


def _merged(causes: Iterable[CommonMistake]) -> list[CommonMistake]:
    """Checks of one subject that just the same students fail, with the same hint, have met one mistake."""
    merged: dict[object, CommonMistake] = {}
    for cause in causes:
        check = cause.example
        alike = (check.category, check.hint, check.exception, check.sealed_place)
        first = merged.setdefault((*alike, frozenset(cause.students), frozenset(cause.subjects)), cause)
        if first is not cause:
            first.points_lost += cause.points_lost
            first.also_failed.append(check.title)
    return list(merged.values())


def _anonymous(book: Gradebook, check: CheckResult, author: Mark) -> CheckResult:
    """The check without its author's ids and names, or the names of their files, which often hold those."""
    assert author.attempt
    work = book.work(author.attempt)
    ids = [value for (value,) in book.db.execute("SELECT value FROM identities WHERE student = ?", (author.student,))]
    # Short ones would also match the numbers and variables of the example.
    personal = [text for text in (author.student, *ids, *author.name.replace(",", " ").split()) if _is_telling(text)]
    swaps = dict.fromkeys(map(str.lower, personal), "student")
    for name in (name for name in work.files if code_suffix(name)):
        stem = author.attempt.assignment if name == work.entry else "helper"
        swaps[name.rpartition("/")[2].lower()] = stem + code_suffix(name)
        if _is_telling(code_stem(name)) and (name == work.entry or re.search(r"\d", name)):
            swaps[code_stem(name).lower()] = stem
    longest_first = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![a-z0-9])(?:{longest_first})(?![a-z0-9])", re.IGNORECASE)
    texts = {"message": check.message, "hint": check.hint, "code": check.code}
    swapped = {key: pattern.sub(lambda found: swaps.get(found[0].lower(), "student"), texts[key]) for key in texts}
    return replace(check, **swapped)


def _is_telling(text: str) -> bool:
    return len(text) >= (5 if text.isdecimal() else 3 if text.isascii() else 2)


def report_page(book: Gradebook, assignment: Assignment, split: Split, marks: Sequence[Mark]) -> str:
    template = environment().get_template("report.html")
    return template.render(assignment=assignment, split=split, report=ClassReport(book, marks))
