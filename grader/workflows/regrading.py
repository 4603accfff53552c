"""Work out whose marks would move under today's checks, and why."""

from collections.abc import Iterator
from dataclasses import dataclass

from grader.gradebook.store import Attempt, Gradebook
from grader.grading.result import CheckResult, Result
from grader.workflows.marking import Marker


@dataclass(frozen=True)
class Move:
    student: str
    before: float | None
    after: float | None
    # What changed in the checks, the data or the libraries.
    causes: list[str]
    # One line for each check whose points move.
    checks: list[str]


def graded_attempts(book: Gradebook, marker: Marker) -> list[Attempt]:
    """A regrade stays within its split: it never gives anyone a first mark on the test half."""
    return [
        attempt for attempt in book.counting(marker.assignment.name).values() if book.standing(attempt, marker.split)
    ]


def preview(book: Gradebook, marker: Marker, attempts: list[Attempt]) -> Iterator[Move]:
    """The new results are stored but not applied, so that applying them runs nothing again."""
    for attempt, result in marker.mark(book, attempts, apply=False):
        standing = book.standing(attempt, marker.split)
        assert standing
        checks = _moved_checks(book.body(standing), result)
        causes = []
        if checks:
            old, new = book.versions(standing), book.versions(book.history(attempt, marker.split)[-1])
            causes = [_cause(name, old.get(name), value) for name, value in new.items() if old.get(name) != value]
        yield Move(attempt.student, standing.score, result.score, causes, checks)


def _cause(name: str, old: str | None, new: str) -> str:
    is_digest = name in ("checks", "data", "secret", "grader code")
    return f"the {name} changed" if is_digest else f"{name} went from {old} to {new}"


def _moved_checks(before: Result, after: Result) -> list[str]:
    old, new = ({check.id: check for check in result.checks} for result in (before, after))
    return [
        f"{name}: {_standing(old.get(name))} -> {_standing(new.get(name))}{_reason(new.get(name))}"
        for name in dict.fromkeys([*old, *new])
        if _standing(old.get(name)) != _standing(new.get(name))
    ]


def _standing(check: CheckResult | None) -> str:
    return f"{check.outcome} {check.points:g}/{check.max_points:g}" if check else "absent"


def _reason(check: CheckResult | None) -> str:
    """A message's last sentence says what went wrong. Its indented lines are example rows and source."""
    lines = [line for line in check.message.splitlines() if line[:1].strip()] if check else []
    return f". {lines[-1].rstrip(':')}" if lines else ""
