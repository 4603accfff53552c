"""Arrange a result's checks as the few things to fix, most pressing first."""

from dataclasses import dataclass, field

from grader.grading.result import CheckResult, Result, add_points

# Nothing else can pass until the code loads; a missed score usually follows from some other fault.
_URGENCY = {"load": 0, "rules": 1, "rmse": 3}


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
        is_crash = check.outcome == "failed" and check.place
        key = (check.exception, check.place) if is_crash else (check.message, check.hint)
        return found.setdefault((check.outcome, *key), Fault([]))

    failed = {check.id: check for check in result.checks if check.outcome == "failed"}
    for check in result.checks:
        # Results of gradebook format 1 have no `blocked_by`. There, the usual cause is a failure to load.
        if check.outcome == "blocked" and (cause := failed.get(check.blocked_by or f"{check.subject}.load")):
            fault_of(cause).blocked.append(check)
        elif check.outcome != "passed":
            fault_of(check).checks.append(check)
    return sorted(
        found.values(), key=lambda f: (f.first.outcome != "failed", _URGENCY.get(f.first.category, 2), -f.cost)
    )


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
