"""Points that staff give back on checks which an attempt lost. They hold on both halves, and through regrades."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from grader.errors import UsageError
from grader.gradebook.store import Attempt, Gradebook, log_change, of_assignment
from grader.grading.result import CheckResult, Result, add_points


def granted_points(book: Gradebook, assignment_name: str, student: str | None = None) -> dict[int, dict[str, float]]:
    """The least that each such check gives, by attempt and check."""
    granted: dict[int, dict[str, float]] = defaultdict(dict)
    rows = book.db.execute(
        "SELECT attempt, check_id, points FROM granted_points CROSS JOIN attempts ON id = attempt"
        f" WHERE {of_assignment(student)}",
        {"assignment": assignment_name, "student": student},
    )
    for attempt, check, points in rows:
        granted[attempt][check] = points
    return granted


def given_back(checks: Iterable[CheckResult], granted: Mapping[str, float]) -> float:
    return add_points(max(min(granted.get(check.id, 0), check.max_points) - check.points, 0) for check in checks)


def score_with_granted(result: Result, granted: Mapping[str, float]) -> float | None:
    return None if result.score is None else add_points([result.score, given_back(result.checks, granted)])


def give_back(book: Gradebook, attempt: Attempt, checks: list[CheckResult], points: float) -> None:
    """Give back this much of what the checks lost, in place of what was given back on them before."""
    lost = add_points(check.max_points - check.points for check in checks)
    if not 0 <= points <= lost:
        raise UsageError(f"{points:g} points cannot be given back, since {lost:g} were lost.")
    with book.transaction():
        old = given_back(checks, granted_points(book, attempt.assignment, attempt.student)[attempt.id])
        left = new = add_points([points])
        for check in checks:
            share = min(left, add_points([check.max_points, -check.points]))
            left, row = add_points([left, -share]), (add_points([check.points, share]),) if share else None
            book.put("granted_points", row, attempt=attempt.id, check_id=check.id)
        was, now = (f"{amount:g} on {checks[0].id}" if amount else None for amount in (old, new))
        log_change(book, attempt.assignment, "points given back", was, now, attempt.student)
