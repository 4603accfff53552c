"""Arrange a result's checks as the few things to fix, most pressing first."""

import re
from dataclasses import dataclass, field

from grader.grading.result import CheckResult, Result, add_points

# Nothing else can pass until the code loads; a missed score usually follows from some other fault.
_URGENCY = {"load": 0, "rules": 1, "rmse": 3}
_CRASH = re.compile(r"raised (\w+)[^\n]*, at ([^\n]{1,200}?, line \d+)")


@dataclass(slots=True)
class Fault:
    """Checks that met the same mistake, and those that they kept from running."""

    checks: list[CheckResult]
    blocked: list[CheckResult] = field(default_factory=list)

    @property
    def first(self) -> CheckResult:
        return self.checks[0]

    @property
    def subjects(self) -> list[str]:
        return list(dict.fromkeys(check.subject for check in self.checks if check.subject))

    @property
    def exception(self) -> str:
        """The name of the exception, if the mistake is a crash."""
        return crash[1] if (crash := _CRASH.search(self.first.message)) else ""

    @property
    def cost(self) -> float:
        return add_points(check.max_points - check.points for check in (*self.checks, *self.blocked))


@dataclass(frozen=True, slots=True)
class SubjectTotal:
    name: str
    points: float
    max_points: float
    passed: list[CheckResult]
    judged: bool


def faults(result: Result) -> list[Fault]:
    found: dict[tuple[str, ...], Fault] = {}

    def fault_of(check: CheckResult) -> Fault:
        # One exception from one line is one mistake, whichever examples ran into it.
        crash = _CRASH.search(check.message) if check.outcome == "failed" else None
        return found.setdefault((check.outcome, *(crash.groups() if crash else (check.message, check.hint))), Fault([]))

    failed = [check for check in result.checks if check.outcome == "failed"]
    for check in result.checks:
        if check.outcome == "blocked" and (cause := _cause(check, failed)):
            fault_of(cause).blocked.append(check)
        elif check.outcome != "passed":
            fault_of(check).checks.append(check)
    return sorted(
        found.values(), key=lambda f: (f.first.outcome != "failed", _URGENCY.get(f.first.category, 2), -f.cost)
    )


def _cause(blocked: CheckResult, failed: list[CheckResult]) -> CheckResult | None:
    """The failure that the blocked check's message names or repeats, or else one that stops all its kind."""
    own = [check for check in failed if check.subject == blocked.subject]
    causes = (
        [check for check in own if f"“{check.title}”" in blocked.message]
        or [check for check in own if check.message and check.message in blocked.message]
        or [
            check
            for check in own
            if check.category in ("load", "rules") or check.category == blocked.category == "rmse"
        ]
    )
    return causes[0] if causes else None


def subject_totals(result: Result) -> list[SubjectTotal]:
    return [
        SubjectTotal(
            name or "The file",
            add_points(check.points for check in checks),
            add_points(check.max_points for check in checks),
            [check for check in checks if check.outcome == "passed"],
            all(check.outcome != "grader_error" for check in checks),
        )
        for name, checks in result.by_subject().items()
    ]
