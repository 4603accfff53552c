"""Write Gradescope's `results.json`. Students read it, so it omits the staff-only fields `detail` and `exact`."""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from grader.checks.sealed_score import SealedScore
from grader.course.folder import Assignment
from grader.grading.result import CheckResult, Result, add_points


def gradescope_results(assignment: Assignment, quiz: Result, test: Result | None, remarks: list[str]) -> bytes:
    """Given a `test` result, that sets the mark and is hidden until grades are published; `quiz` is then feedback."""
    marked = test or quiz
    if quiz.score is None or marked.score is None:
        raise ValueError("a grader error has no score, and must not be written as a zero")
    lines = [f"Provisional mark, on the quiz half: {quiz.score:g} / {quiz.max_score:g}."]
    tests = [*_entries(quiz, "Feedback: " if test else "", "visible", scored=not test)]
    if test:
        lines.append("Your final mark comes from the test half and other examples. It shows once grades are published.")
        tests += _entries(test, "Final: ", "after_published", scored=True)
    document = {
        "score": marked.score,
        "output": "\n\n".join([*lines, *quiz.notes, *remarks]),
        **dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text"),
        "visibility": "after_published" if test else "visible",
        "stdout_visibility": "hidden",
        "tests": [entry | {"number": str(number)} for number, entry in enumerate(tests, start=1)],
        "leaderboard": _leaderboard(assignment, quiz, marked),
    }
    return json.dumps(document, allow_nan=False, indent=1).encode()


def _entries(result: Result, prefix: str, visibility: str, *, scored: bool) -> Iterator[dict[str, Any]]:
    """One entry for each definition, because a hundred separate checks would bury the few that failed."""
    for subject, checks in result.by_subject().items():
        points, most = add_points(c.points for c in checks), add_points(c.max_points for c in checks)
        figures = [_figures(score) for score in result.sealed if score.subject == subject]
        yield {
            "name": prefix + (subject or "The file") + ("" if scored or not most else f" ({points:g} / {most:g})"),
            **({"score": points, "max_score": most} if scored else {}),
            "status": "passed" if all(check.outcome == "passed" for check in checks) else "failed",
            "output": "\n\n".join([*_verdicts(checks), *figures]),
            "visibility": visibility,
        }


def _verdicts(checks: list[CheckResult]) -> Iterator[str]:
    blocked: dict[str, list[CheckResult]] = defaultdict(list)
    for check in checks:
        if check.outcome == "failed":
            yield f"Failed{_cost([check])}: {check.title}\n{check.message}\nHint: {check.hint}"
        elif check.outcome == "blocked":
            blocked[check.message].append(check)
    for message, same in blocked.items():
        what = same[0].title if len(same) == 1 else f"{len(same)} checks"
        yield f"Not judged{_cost(same)}: {what}\n{message}"
    if passed := [f"  {check.title}" for check in checks if check.outcome == "passed"]:
        yield "\n".join(["Passed:", *passed])


def _cost(checks: list[CheckResult]) -> str:
    points = add_points(check.max_points for check in checks)
    return f" (-{points:g})" if points else ""


def _figures(score: SealedScore) -> str:
    groups = [group for group in (score.overall, *score.groups) if group.shown is not None]
    shown = ", ".join(f"{group.name.replace('_', ' ')} {group.shown}" for group in groups)
    return f"{score.metric} on the sealed rows: {shown or 'too few rows to show'}"


def _leaderboard(assignment: Assignment, quiz: Result, marked: Result) -> list[dict[str, Any]]:
    """Gradescope cannot hide a leaderboard entry, so these are always the quiz half's rounded figures."""
    if not (quiz.is_free_of_leaks and marked.is_free_of_leaks):
        return []
    return [
        {"name": f"{score.subject} {score.metric}", "value": shown, "order": "asc" if score.lower_is_better else "desc"}
        for score in quiz.sealed
        if assignment.config.subjects[score.subject].tiers
        and (shown := score.overall.shown) is not None
        and math.isfinite(shown)
    ]
