"""Run every check on one submission, and decide each outcome so that one mistake costs once."""

import traceback
from collections.abc import Callable
from typing import Any

from grader.checks.check import Check
from grader.checks.scoring import FIGURES
from grader.checks.sealed_split import redact_crash
from grader.grading.result import CheckResult, GroupScore, Outcome, Result, SealedScore
from grader.grading.suite import Suite
from grader.runtime.contract.loading import LoadPlan, forbidden_import
from grader.runtime.faults import CannotJudge, Crash, Mistake, Stopped
from grader.runtime.rpc.proxy import DeferredCallFailed
from grader.runtime.subject import Subject
from grader.sandbox.fork_client import SandboxFailure
from grader.sandbox.process_set import SandboxProcessSet

_CRASH_HINT = "Run this example yourself, and start from the line shown."
_STOPPED_HINT = "Look for an endless loop, a sleep, runaway memory, or a call that exits. The handout gives the limits."
_FILE_RULES = "It imports nothing forbidden, used or not"

_STUDENTS = (Mistake, Stopped, CannotJudge)

Fault = BaseException | None


class Examination:
    def __init__(self, suite: Suite, processes: SandboxProcessSet, is_sound: Callable[[Check], bool]) -> None:
        """`is_sound` says whether the reference passes a check."""
        self._suite, self._processes, self._is_sound = suite, processes, is_sound
        self._subjects = {name: Subject(spec, processes) for name, spec in suite.specs.items()}
        self._results: dict[str, CheckResult] = {}
        # By subject: why nothing more of it can be judged.
        self._halted: dict[str, str] = {}
        # The check that first reported a crash, by subject, category and origin.
        self._reported: dict[tuple[str, str, object], Check] = {}

    def run(self, mode: str, *, fail_fast: bool = False) -> Result:
        try:
            reading = self._processes.reading
        except Stopped as stopped:
            return unloadable(self._suite, f"The file could not be loaded: {stopped}.", mode)
        # A process that has seen the sealed rows says nothing more that a student reads verbatim.
        for check in sorted(self._suite.checks, key=lambda check: check.category == "rmse"):
            self._processes.charge(check.subject)
            self._results[check.id] = result = self._judge(check, reading)
            if fail_fast and result.outcome != "passed":
                return Result(checks=[result])
        return Result(
            checks=[*(self._results[check.id] for check in self._suite.checks), *_file_rules(self._suite, reading)],
            sealed=[score for subject in self._subjects.values() if (score := self._sealed_score(subject))],
            notes=reading.notes,
            sandbox=mode,
            student_seconds=self._processes.student_seconds,
        )

    def _judge(self, check: Check, reading: LoadPlan) -> CheckResult:
        name, subject = check.subject, self._subjects[check.subject]
        if check.category == "rules" and (use := reading.forbidden.get(name)):
            return self._break_rules(name, use)
        if name in self._halted:
            return verdict(check, "blocked", self._halted[name])
        fault = attempt(lambda _: self._run_in_haste(check, subject), subject)
        first_try = ""
        if self._needs_confirming(check, fault):
            first_try = f"It failed in the shared process, and passed in a fresh one: {fault}"
            fault = attempt(lambda _: self._confirm(check, subject), subject)
        if fault is None:
            return verdict(check, "passed", detail=first_try)
        use = getattr(fault, "message", "").partition("ForbiddenImport: ")[2]
        if use and self._suite.assignment.config.forbidden and check.category != "rmse":
            self._break_rules(name, use)
            return verdict(check, "blocked", self._halted[name])
        result = self._describe(check, fault)
        if check.category == "load" and result.outcome == "failed":
            self._halted[name] = f"{name} could not be loaded; see “{check.title}”."
        return result

    def _run_in_haste(self, check: Check, subject: Subject) -> None:
        process = self._processes.shared("main")
        process.defers = True
        try:
            try:
                check.run(subject)
            finally:
                process.settle()
        except DeferredCallFailed:
            check.run(subject)

    def _confirm(self, check: Check, subject: Subject) -> None:
        with subject.fresh() as fresh:
            try:
                (check.confirm or check.run)(fresh)
            finally:
                subject.memo.pop(FIGURES, None)
                subject.memo.update({key: value for key, value in fresh.memo.items() if key == FIGURES})

    def _needs_confirming(self, check: Check, fault: Fault) -> bool:
        if fault is None or isinstance(fault, (SandboxFailure, OSError)) or getattr(fault, "confirmed", False):
            return False
        if isinstance(fault, Stopped) and fault.over_limit:
            return False
        return (check.subject, check.category, _origin(fault)) not in self._reported

    def _describe(self, check: Check, fault: BaseException) -> CheckResult:
        # Where a built-in check raised its Mistake is of no interest; the student's own frames are in `detail`.
        frames = (
            [] if isinstance(fault, Mistake) and not check.is_custom else traceback.format_exception(fault, limit=-6)
        )
        detail = "".join([getattr(fault, "detail", ""), "\n", *frames]).strip()
        # The reference has loaded, and thresholds come from models of its kind. All else it must pass itself.
        must_vouch = check.is_custom or check.category not in ("rmse", "load") or not isinstance(fault, _STUDENTS)
        if isinstance(fault, (SandboxFailure, OSError)) or (must_vouch and not self._is_sound(check)):
            if isinstance(fault, _STUDENTS):
                detail += f"\n{fault}\nThe reference does not pass this check either."
            return verdict(check, "grader_error", "The grader failed here. This is not your fault.", detail=detail)
        if isinstance(fault, CannotJudge):
            return verdict(check, "blocked", f"This cannot be judged: {fault}.", detail=detail)
        if isinstance(fault, Stopped):
            return self._describe_stop(check, fault)
        if not isinstance(fault, Mistake):
            # The check works on the reference, so what broke it is what the student's code returned.
            message = "Your code returned something of the wrong type or shape, so its values could not be examined."
            outcome: Outcome = "blocked" if check.category == "leakage" else "failed"
            return verdict(check, outcome, message, check.hint or "Compare it with the handout.", detail)
        if not isinstance(fault, Crash):
            return verdict(check, "failed", fault.message, fault.hint or check.hint or _CRASH_HINT, detail)
        if check.category == "rmse":
            guarded = redact_crash(fault)
            return verdict(check, "failed", guarded.message, guarded.hint, guarded.detail)
        message = fault.message if "raised " in fault.message else f"Your code raised {fault.message}"
        return self._once(check, fault, message, fault.hint or _CRASH_HINT, detail)

    def _describe_stop(self, check: Check, stopped: Stopped) -> CheckResult:
        message = f"{check.subject} was stopped: {stopped.reason if check.category == 'rmse' else stopped}."
        if stopped.over_limit:
            self._halted[check.subject] = f"{message} See “{check.title}”."
        return self._once(check, stopped, message, _STOPPED_HINT, "")

    def _once(self, check: Check, fault: BaseException, message: str, hint: str, detail: str) -> CheckResult:
        """A crash fails the first check of a category that meets it, and blocks the rest. It is never a leak."""
        first = self._reported.setdefault((check.subject, check.category, _origin(fault)), check)
        if check.category == "leakage":
            return verdict(
                check, "blocked", f"No leak was seen, but the experiment could not finish. {message}", detail=detail
            )
        if first is not check:
            return verdict(check, "blocked", f"It meets the same fault as “{first.title}”.", detail=detail)
        return verdict(check, "failed", message, hint, detail)

    def _break_rules(self, name: str, use: str) -> CheckResult:
        """The whole definition loses its marks, also those that it has earned so far."""
        mistake = forbidden_import(name, use)
        self._halted[name] = f"{name} uses a forbidden import."
        for check in self._suite.checks:
            if check.subject == name and check.category == "rules":
                self._results[check.id] = result = verdict(check, "failed", mistake.message, mistake.hint)
            elif check.subject == name and check.points and check.id in self._results:
                self._results[check.id] = verdict(check, "blocked", self._halted[name])
        return result

    def _sealed_score(self, subject: Subject) -> SealedScore | None:
        if FIGURES not in subject.memo:
            return None
        metric = self._suite.half(self._suite.split).metric
        overall, *groups = (
            GroupScore(name=f.group, rows=f.rows, shown=f.shown, exact=f.exact) for f in subject.memo[FIGURES]
        )
        return SealedScore(
            subject=subject.name,
            metric=metric.label,
            lower_is_better=metric.lower_is_better,
            overall=overall,
            groups=groups,
        )


def attempt(run: Callable[[Subject], Any], subject: Subject) -> Fault:
    try:
        run(subject)
    except (Exception, Stopped) as fault:
        return fault
    return None


def _origin(fault: BaseException) -> object:
    return fault.reason if isinstance(fault, Stopped) else getattr(fault, "origin", id(fault))


def verdict(check: Check, outcome: Outcome, message: str = "", hint: str = "", detail: str = "") -> CheckResult:
    return CheckResult(
        id=check.id,
        subject=check.subject,
        category=check.category,
        title=check.title,
        outcome=outcome,
        points=check.points if outcome == "passed" else 0.0,
        max_points=check.points,
        message=message[:6000],
        hint=hint,
        detail=detail[:60_000],
    )


def _file_rules(suite: Suite, reading: LoadPlan) -> list[CheckResult]:
    if not suite.assignment.config.forbidden:
        return []
    use = reading.forbidden.get("")
    return [
        CheckResult(
            id="file.imports",
            subject=None,
            category="rules",
            title=_FILE_RULES,
            outcome="failed" if use else "passed",
            points=0.0,
            max_points=0.0,
            message=f"The file imports {use}" if use else "",
            hint="Remove it. It costs the marks of every definition that uses it." if use else "",
        )
    ]


def unloadable(suite: Suite, problem: str, mode: str = "") -> Result:
    hint = f"Hand in {suite.assignment.module_file}, or one notebook that defines the same names."
    checks = [
        verdict(check, "failed", problem, hint) if check.category == "load" else verdict(check, "blocked", problem)
        for check in suite.checks
    ]
    return Result(checks=[*checks, *_file_rules(suite, LoadPlan())], sandbox=mode)


def grader_failure(suite: Suite, cause: str) -> Result:
    checks = [
        verdict(check, "grader_error", "The grader failed. This is not your fault.", detail=cause)
        for check in suite.checks
    ]
    return Result(checks=[*checks, *_file_rules(suite, LoadPlan())])
