"""What the class as a whole got right and wrong. It lists no ids, and reads none of the staff-only fields."""

import re
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from grader.checks.sealed_score import GroupScore, SealedScore
from grader.course.folder import Assignment, Split
from grader.gradebook.marks import Mark
from grader.gradebook.store import Gradebook
from grader.grading.result import CheckResult, Result
from grader.intake.entry import code_stem, code_suffix
from grader.reports.faults import faults
from grader.reports.pages import environment

_BINS = 10


@dataclass(slots=True)
class CommonMistake:
    """One mistake, counted over all the students and subjects in which it occurs."""

    example: CheckResult
    # Whose work the example is from.
    author: Mark
    # An ordered set.
    students: dict[str, None] = field(default_factory=dict)
    subjects: Counter[str] = field(default_factory=Counter)
    points_lost: float = 0.0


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
        self._causes: dict[tuple[str, str, str], CommonMistake] = {}
        for mark in scored:
            if result := mark.result:
                self._add_faults(mark, result)
                self._add_sealed(result)
        self.causes = sorted(self._causes.values(), key=lambda cause: (-len(cause.students), -cause.points_lost))
        for cause in self.causes:
            cause.example = _anonymous(book, cause.example, cause.author)

    def _add_faults(self, mark: Mark, result: Result) -> None:
        for fault in faults(result):
            check = fault.first
            if check.outcome != "failed":
                continue
            # Group by hint too, since different mistakes can fail one check. Ignore the subject, since one mistake
            # can affect several.
            kind = check.id.removeprefix(f"{check.subject}."), check.hint, check.exception
            cause = self._causes.setdefault(kind, CommonMistake(check, mark))
            if len(check.message) < len(cause.example.message):
                cause.example, cause.author = check, mark
            cause.students[mark.student] = None
            cause.subjects.update(fault.subjects)
            cause.points_lost += fault.cost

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
