"""Run every check on one submission, and decide each outcome so that one mistake costs once."""

import math
import traceback
from collections.abc import Callable
from typing import Any, cast

from msgspec.structs import replace

from grader.checks.check import Check
from grader.checks.scoring import SEALED_SCORE
from grader.checks.sealed_split import redact_crash
from grader.grading.result import CheckResult, Outcome, Result
from grader.grading.suite import Suite
from grader.intake.submission import Work
from grader.runtime.contract.loading import crash_hint
from grader.runtime.faults import CannotJudge, Crash, ForbiddenImport, Mistake, Stopped, is_full_disk, origin
from grader.runtime.rpc.proxy import DeferredCallFailed
from grader.runtime.subject import ProcessSet, Subject
from grader.sandbox.fork_client import SandboxFailure
from grader.sandbox.process_set import SandboxProcessSet

_CRASH_HINT = "Run the example, and start from the last line of the error. What differs there from what you expect?"
_STOPPED_HINT = "Look for an endless loop, a sleep, runaway memory, or a call that exits. The handout gives the limits."
_GRADER_FAILED = "The grader failed here. This is not your fault."
_STUDENT_FAULTS = (Mistake, Stopped, CannotJudge)


class Examination:
    """`processes` is None if the work has no code."""

    def __init__(
        self, suite: Suite, work: Work, processes: SandboxProcessSet | None, reference_passes: Callable[[Check], bool]
    ) -> None:
        self._suite, self._processes, self._reference_passes = suite, processes, reference_passes
        # The checks of a file ask for no process.
        self._subjects = {name: Subject(spec, cast(ProcessSet, processes)) for name, spec in suite.specs.items()}
        for subject in self._subjects.values():
            subject.handed_in = work.files.get(subject.spec.file)
        self._checks = {check.id: check for check in suite.checks}
        self._results: dict[str, CheckResult] = {}
        # By subject, and by whether they see sealed rows: the check whose breach of a limit ends all such checks.
        self._over_limit: dict[tuple[str, bool], CheckResult] = {}
        # The check that first reported a crash, by subject, category and origin.
        self._reported: dict[tuple[str, str, object], Check] = {}
        self._failed: dict[str, list[Check]] = {name: [] for name in suite.specs}
        self._faults: list[BaseException] = []

    def run(self, mode: str, *, fail_fast: bool = False) -> Result:
        suite, processes, problem = self._suite, self._processes, "No module or notebook was handed in."
        try:
            plan = processes and processes.plan
        except Stopped as stopped:
            plan, processes, problem = None, None, f"The file could not be loaded: {stopped}."
            self._faults.append(stopped)
        unloaded = {
            check.id: _unloaded(suite, check, problem)
            for check in suite.checks
            if not plan and not suite.specs[check.subject].file
        }
        # Sealed rows come last, so that no text that the student is shown can come from a process that has seen them.
        for check in sorted((c for c in suite.checks if c.id not in unloaded), key=lambda c: c.sees_sealed_rows):
            if processes:
                processes.charge(check.subject, is_sealed=check.sees_sealed_rows)
            for other in self._subjects.values():  # Their models would count against this one's memory.
                if other.name != check.subject or check.sees_sealed_rows:
                    other.kept = {}
            self._results[check.id] = result = self._results.get(check.id) or self._blocked(check) or self._judge(check)
            if result.outcome == "failed":
                self._failed[check.subject].append(check)
            if fail_fast and result.outcome != "passed":
                return Result(checks=[result])
        # Asked again, because a computed forbidden import fails its check only when a later check runs into it.
        results = [
            unloaded.get(check.id) or self._unmet_need(check) or self._forfeited(check) or self._results[check.id]
            for check in suite.checks
        ]
        subjects = self._subjects.values()
        notes = [*plan.notes, *processes.runs.notes()] if plan and processes else []
        return Result(
            checks=[*results, *_file_rules(suite, plan.forbidden.get("", "") if plan else "")],
            sealed=[score for subject in subjects if (score := subject.cache.get(SEALED_SCORE))],
            notes=[*notes, *(note for subject in subjects for note in subject.notes)],
            sandbox=mode,
            student_seconds=processes.student_seconds if processes else 0.0,
            was_killed=any(isinstance(fault, Stopped) and fault.killed for fault in self._faults),
            disk_was_full=bool(processes and processes.met_full_disk) or any(map(is_full_disk, self._faults)),
        )

    def _unmet_need(self, check: Check) -> CheckResult | None:
        for needed in (self._results[name] for name in check.needs):
            if needed.outcome == "failed":
                message = f"{check.subject} must first pass “{needed.title}”."
                return verdict(check, "blocked", message, blocked_by=needed.id)
        return None

    def _forfeited(self, check: Check) -> CheckResult | None:
        if not self._results[check.id].points:
            return None
        for other in self._failed[check.subject]:
            if other is not check and other.forfeits(check):
                return verdict(check, "blocked", f"It earns nothing until “{other.title}” passes.", blocked_by=other.id)
        return None

    def _blocked(self, check: Check) -> CheckResult | None:
        if cause := self._over_limit.get((check.subject, check.sees_sealed_rows)):
            return verdict(check, "blocked", f"{cause.message} See “{cause.title}”.", blocked_by=cause.id)
        return self._unmet_need(check)

    def _judge(self, check: Check) -> CheckResult:
        subject = self._subjects[check.subject]
        fault, first_try = attempt(lambda _: self._run_deferring(check, subject), subject), ""
        if fault and self._needs_confirming(check, fault):
            first_try = f"It is flaky: it failed in the shared process, and passed in a fresh one: {fault}"
            fault = attempt(lambda _: self._confirm(check, subject), subject)
        if fault is None:
            return verdict(check, "passed", detail=first_try)
        if isinstance(fault, ForbiddenImport) and (imports := self._checks.get(f"{check.subject}.imports")):
            message = "It uses a forbidden import." if check.sees_sealed_rows else fault.message
            self._results[imports.id] = result = verdict(imports, "failed", message, fault.hint)
            return result if check is imports else verdict(check, "blocked", message, blocked_by=imports.id)
        result = self._describe(check, fault)
        self._faults.append(fault)
        if isinstance(fault, Stopped) and fault.over_limit and result.outcome != "grader_error":
            self._over_limit[check.subject, check.sees_sealed_rows] = result
            if not fault.ran_out_of_total or self._suite.specs[check.subject].is_result:
                self._over_limit[check.subject, True] = result
        return result

    def _run_deferring(self, check: Check, subject: Subject) -> None:
        if subject.spec.file or not self._processes:
            check.run(subject)
            return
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
                subject.cache[SEALED_SCORE] = fresh.cache.get(SEALED_SCORE)

    def _needs_confirming(self, check: Check, fault: BaseException) -> bool:
        if self._suite.specs[check.subject].is_result:  # Every whole run is in a fresh process.
            return False
        if isinstance(fault, (SandboxFailure, OSError)) or (isinstance(fault, Mistake) and fault.confirmed):
            return False
        if isinstance(fault, Stopped) and fault.over_limit:
            return False
        return (check.subject, check.category, origin(fault)) not in self._reported

    def _describe(self, check: Check, fault: BaseException) -> CheckResult:
        # Where a built-in check raised its Mistake is of no interest; the student's own frames are in `detail`.
        frames = (
            [] if isinstance(fault, Mistake) and not check.is_custom else traceback.format_exception(fault, limit=-6)
        )
        detail = "".join([getattr(fault, "detail", ""), "\n", *frames]).strip()
        if isinstance(fault, (SandboxFailure, OSError)) or (isinstance(fault, Crash) and fault.error.sandbox_refused):
            return verdict(check, "grader_error", _GRADER_FAILED, detail=f"{detail}\n{fault}")
        rule = check.if_reference_fails if isinstance(fault, _STUDENT_FAULTS) else "grader_error"
        if rule != "ignore" and not self._reference_passes(check):
            detail += f"\n{fault}\nThe reference does not pass this check either."
            if rule == "pass":
                return verdict(check, "passed", detail=f"{detail} Correct it, or name the rule in `skip_rules`.")
            return verdict(check, "grader_error", _GRADER_FAILED, detail=detail)
        if isinstance(fault, CannotJudge):
            message = f"This cannot be judged: {fault}."
            return verdict(check, "blocked", message, detail=detail, blocked_by=fault.blocked_by)
        if isinstance(fault, Stopped):
            message = f"{check.subject} was stopped: {fault.reason if check.sees_sealed_rows else fault}."
            if check.sees_sealed_rows:
                return self._report_once(check, fault, message, _STOPPED_HINT)
            return self._report_once(
                check, fault, f"{fault.example}\n{message}".strip(), _STOPPED_HINT, code=fault.code
            )
        if not isinstance(fault, Mistake):
            # The check works on the reference, so what broke it is what the student's code returned.
            message = "Your code returned something of the wrong type or shape, so its values could not be examined."
            outcome: Outcome = "failed" if check.fails_on_crash else "blocked"
            return verdict(check, outcome, message, check.hint or "Compare it with the handout.", detail=detail)
        if not isinstance(fault, Crash):
            code = "" if check.sees_sealed_rows else fault.code
            result = verdict(check, "failed", fault.message, fault.hint or check.hint or _CRASH_HINT, detail, code=code)
            return replace(result, points=math.floor(100 * check.points * fault.credit) / 100, cell=fault.cell)
        if check.sees_sealed_rows:
            redacted = redact_crash(fault)
            result = verdict(check, "failed", redacted.message, redacted.hint, detail=redacted.detail)
            return replace(result, sealed_place=fault.error.place)
        fields = {"detail": detail, "exception": fault.kinds[0], "place": fault.error.place, "code": fault.code}
        return self._report_once(check, fault, fault.message, crash_hint(fault) or fault.hint or _CRASH_HINT, **fields)

    def _report_once(self, check: Check, fault: BaseException, message: str, hint: str, **fields: str) -> CheckResult:
        """A crash fails the first check of a category that meets it, and blocks the others."""
        first = self._reported.setdefault((check.subject, check.category, origin(fault)), check)
        if not check.fails_on_crash:
            same = (
                one
                for (name, _, cause), one in self._reported.items()
                if (name, cause) == (check.subject, origin(fault))
            )
            cause = next((one.id for one in same if one.fails_on_crash), "")
            message = f"No leak was seen, but the experiment could not finish. {message}"
            return verdict(check, "blocked", message, blocked_by=cause, **fields)
        if first is not check:
            message = f"It meets the same fault as “{first.title}”."
            return verdict(check, "blocked", message, blocked_by=first.id, **fields)
        return verdict(check, "failed", message, hint, **fields)


def attempt(run: Callable[[Subject], Any], subject: Subject) -> BaseException | None:
    """Run a check, and return what it raised."""
    try:
        run(subject)
    except (Exception, Stopped) as fault:
        return fault
    return None


def verdict(
    check: Check, outcome: Outcome, message: str = "", hint: str = "", detail: str = "", **fields: Any
) -> CheckResult:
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
        **(fields if outcome == "failed" else fields | {"code": ""}),
    )


def _file_rules(suite: Suite, use: str = "") -> list[CheckResult]:
    if not suite.assignment.config.forbidden:
        return []
    title = "It imports nothing forbidden, used or not"
    result = CheckResult(id="file.imports", subject=None, category="rules", title=title, outcome="passed")
    hint = "Remove it. It costs the marks of every definition that uses it."
    return [replace(result, outcome="failed", message=f"The file imports {use}", hint=hint) if use else result]


def _unloaded(suite: Suite, check: Check, problem: str) -> CheckResult:
    if check.needs:
        return verdict(check, "blocked", problem, blocked_by=check.needs[0])
    code = f"{suite.assignment.work_file}, or one module or notebook that defines the same names"
    return verdict(check, "failed", problem, f"Hand in {suite.specs[check.subject].file or code}.")


def unloadable(suite: Suite, problem: str) -> Result:
    return Result(checks=[*(_unloaded(suite, check, problem) for check in suite.checks), *_file_rules(suite)])


def grader_failure(suite: Suite, cause: str, *, disk_was_full: bool = False) -> Result:
    checks = [verdict(check, "grader_error", _GRADER_FAILED, detail=cause) for check in suite.checks]
    return Result(checks=[*checks, *_file_rules(suite)], disk_was_full=disk_was_full)
