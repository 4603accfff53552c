"""What the class as a whole got right and wrong. It lists no ids, and reads none of the staff-only fields."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from grader.checks.sealed_score import GroupScore, SealedScore
from grader.course.folder import Assignment, Split
from grader.gradebook.marks import Mark
from grader.grading.result import CheckResult, Result
from grader.reports.faults import faults
from grader.reports.pages import environment

_BINS = 10


@dataclass(slots=True)
class CommonMistake:
    """One mistake, counted over all the students and subjects in which it occurs."""

    example: CheckResult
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
    def __init__(self, marks: Sequence[Mark]) -> None:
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
                self._add_faults(mark.student, result)
                self._add_sealed(result)
        self.causes = sorted(self._causes.values(), key=lambda cause: (-len(cause.students), -cause.points_lost))

    def _add_faults(self, student: str, result: Result) -> None:
        for fault in faults(result):
            check = fault.first
            if check.outcome != "failed":
                continue
            # Group by hint too, since different mistakes can fail one check. Ignore the subject, since one mistake
            # can affect several.
            kind = check.id.removeprefix(f"{check.subject}."), check.hint, check.exception
            cause = self._causes.setdefault(kind, CommonMistake(check))
            cause.example = min(cause.example, check, key=lambda example: len(example.message))
            cause.students[student] = None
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


def report_page(assignment: Assignment, split: Split, marks: Sequence[Mark]) -> str:
    """Render the report. The gradebook that the marks came from must still be open."""
    template = environment().get_template("report.html")
    return template.render(assignment=assignment, split=split, report=ClassReport(marks))
