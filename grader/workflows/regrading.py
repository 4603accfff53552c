"""Settle regrade requests: find a student's result, pin it as a test case, and preview or apply a regrade."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from grader.checks.versions import changes
from grader.course.folder import Assignment, Split
from grader.course.variants import Pin, save_pin
from grader.errors import UsageError
from grader.gradebook.directory import Directory
from grader.gradebook.granted_points import given_back, granted_points, score_with_granted
from grader.gradebook.marks import attempt_marks
from grader.gradebook.states import class_split
from grader.gradebook.store import Attempt, Gradebook
from grader.grading.result import CheckResult, Result
from grader.reports.feedback import refresh_pages, write_pages
from grader.workflows.marking import Marker


@dataclass(frozen=True)
class MarkChange:
    student: str
    # The checks' points, with any that staff gave back.
    before: float | None
    after: float | None
    # What changed in the checks, the data or the libraries.
    causes: list[str]
    # One line for each check whose points move.
    checks: list[str]

    @property
    def moves(self) -> bool:
        return bool(self.checks) and self.after not in (None, self.before)


def graded_attempts(book: Gradebook, marker: Marker) -> list[Attempt]:
    """The attempts to regrade: those that count, and that have or should have a result on the marker's half."""
    name, split = marker.assignment.name, marker.split
    is_shown = split == class_split(book, name)
    return [attempt for attempt in book.counting(name).values() if is_shown or book.history(attempt, split)]


def preview(book: Gradebook, marker: Marker, attempts: list[Attempt]) -> Iterator[MarkChange]:
    """Grade without changing any mark. The results are stored, so that applying them need not run the work again."""
    name, split = marker.assignment.name, marker.split
    granted = granted_points(book, name)
    for attempt, result in marker.mark(book, attempts, apply=False):
        if not (standing := book.standing(attempt, split)):
            yield MarkChange(attempt.student, None, result.score, [], ["It has no mark so far."])
            continue
        results = book.body(standing), result
        was, now = (given_back(one.checks, granted[attempt.id]) for one in results)
        checks = _moved_checks(*results) + [f"Given back by staff: {was:g} -> {now:g}"] * (was != now)
        versions = (json.loads(one.versions) for one in (standing, book.history(attempt, split)[-1]))
        before, after = (score_with_granted(one, granted[attempt.id]) for one in results)
        yield MarkChange(attempt.student, before, after, changes(*versions) if checks else [], checks)


def apply(book: Gradebook, marker: Marker, attempts: list[Attempt]) -> None:
    """Make the results of today's checks stand, and rewrite the feedback pages."""
    assignment, applied = marker.assignment, [attempt for attempt, _ in marker.mark(book, attempts)]
    write_pages(assignment, marker.split, attempt_marks(book, assignment.name, marker.split, applied))
    refresh_pages(book, assignment)


def standing_result(book: Gradebook, assignment: str, student: str, quiz: bool) -> tuple[Attempt, Split, Result]:
    """The result of the attempt that counts: on the half that the class is shown, unless `quiz` is true."""
    student = Directory(book, assignment).named(student) or student
    if not (attempt := book.counting(assignment, student).get(student)):
        raise UsageError(f"No attempt of {student!r} at {assignment} is recorded. `grader marks show` lists the ids.")
    splits: list[Split] = ["quiz"] if quiz else [class_split(book, assignment), "quiz", "test"]
    for split in splits:
        if result := book.result(attempt, split):
            return attempt, split, result
    raise UsageError(f"The attempt of {student} has not been graded yet. Run `grader grade`.")


def pin_attempt(
    assignment: Assignment, student: str, name: str | None, passes: list[str], fails: list[str], reason: str, quiz: bool
) -> tuple[Path, list[str]]:
    """Save a student's work as a case for `grader verify`. Returns its folder, and the checks it is agreed to lose."""
    with Gradebook(assignment.course) as book:
        attempt, split, result = standing_result(book, assignment.name, student, quiz)
        work = book.work(attempt)
    if work.problem or result.score is None:
        raise UsageError(f"The attempt of {student} has no marks to pin: {work.problem or 'it met a grader error'}.")
    lost = {check.id: check.outcome != "passed" for check in result.checks}
    for pattern in passes + fails:
        if not (matching := [one for one in lost if fnmatchcase(one, pattern)]):
            listed_by = f"grader explain {assignment.name} {student} '*'"
            raise UsageError(f"No check matches {pattern!r}. `{listed_by}` lists them.")
        lost |= dict.fromkeys(matching, pattern in fails)
    loses = [one for one in lost if lost[one]]
    case = Pin(entry=work.entry, split=split, loses=loses, reason=reason)
    return save_pin(assignment, name or f"case-{attempt.digest[:8]}", case, work.files), loses


def _moved_checks(before: Result, after: Result) -> list[str]:
    old, new = ({check.id: check for check in result.checks} for result in (before, after))
    return [
        f"{name}: {_verdict(old.get(name))} -> {_verdict(new.get(name))}{_reason(new.get(name))}"
        for name in dict.fromkeys([*old, *new])
        if _verdict(old.get(name)) != _verdict(new.get(name))
    ]


def _verdict(check: CheckResult | None) -> str:
    return f"{check.outcome} {check.points:g}/{check.max_points:g}" if check else "absent"


def _reason(check: CheckResult | None) -> str:
    """The last unindented line of a check's message. Indented lines hold example rows and source code."""
    lines = [line for line in check.message.splitlines() if line[:1].strip()] if check else []
    return f". {lines[-1].rstrip(':')}" if lines else ""
