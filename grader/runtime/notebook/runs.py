"""Run one notebook or script from top to bottom, as often as the checks ask, each time in a new process."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from ..faults import Crash, Stopped
from ..rpc.proxy import Process
from ..rpc.server import LOADED_FILE
from .execution import Execution, RunPlan
from .tables import Tables

_T = TypeVar("_T")
_MAX_STOPS = 4
_MAX_NOTED_FAILURES = 3
# A notebook that only just ran in time on the released data must not run out of it in an experiment.
_SLACK = 3


@dataclass
class Run:
    values: dict[str, Any] = field(default_factory=dict)
    # Why a name has no value.
    problems: dict[str, str] = field(default_factory=dict)
    # Why a statement failed, by its number.
    failures: dict[int, str] = field(default_factory=dict)
    # By statement and name, the fingerprints that were asked for.
    watched: dict[int, Any] = field(default_factory=dict)


@dataclass
class _Omissions:
    """What has had to be left out for a run to finish."""

    skipped: dict[int, str] = field(default_factory=dict)
    # Why only the statements that the graded names need are run, if that is so.
    only_needed: str = ""
    # Whether any statement may be needed, as it may by a test cell.
    needs_all: bool = False


class StartAgain(Exception):
    """The process was stopped, and what stopped it will be left out next time."""


class NotebookRuns:
    """`seconds` limits a statement that no graded name needs, and `total_seconds` one whole run."""

    def __init__(
        self,
        start: Callable[[Tables | None], AbstractContextManager[Process]],
        entry: str,
        content: bytes,
        names: Sequence[str],
        tables: Tables | None,
        forbidden: Sequence[str] = (),
        seconds: float = math.inf,
        total_seconds: float = math.inf,
    ) -> None:
        self._start, self.entry, self.names, self.tables, self.forbidden = start, entry, names, tables, list(forbidden)
        self.content, self.seconds, self.total_seconds = content, seconds, total_seconds
        self.plan = RunPlan([], [], {})
        self._omissions, self._omissions_in_tests = _Omissions(), _Omissions(needs_all=True)
        self._kept: dict[object, Run] = {}

    @cached_property
    def released(self) -> Run:
        """The run on the released data."""
        return self._finished(self.tables, lambda running: running.finish(self.names), self._omissions)

    def on(self, tables: Tables, *, only: tuple[str, ...] = (), restarted: bool = False) -> Run:
        """A run on other data. `only` leaves out what those names seem not to need, which is quick but may be wrong.

        With `restarted`, its random numbers do not depend on how many were drawn earlier.
        """
        if (key := (tables, only, restarted)) not in self._kept:
            self._kept[key] = self.again(tables, only=only, restarted=restarted)
        return self._kept[key]

    def again(
        self, tables: Tables, *, only: tuple[str, ...] = (), restarted: bool = False, watch: str = "", seed: int = 0
    ) -> Run:
        """As `on`, but always run afresh. `watch` also records the values that lead to that name."""
        _ = self.released
        omissions = _Omissions(dict(self._omissions.skipped), self._omissions.only_needed)
        return self._finished(
            tables, lambda running: running.finish(only or self.names, bool(only), watch), omissions, restarted, seed
        )

    def _finished(
        self,
        tables: Tables | None,
        work: Callable[["Running"], Run],
        omissions: _Omissions,
        restarted: bool = False,
        seed: int = 0,
    ) -> Run:
        try:
            return self._drive(tables, work, omissions, restarted, seed)
        except Stopped as stopped:
            if stopped.killed:
                raise
            return Run(problems=dict.fromkeys(self.names, f"The run was stopped: {stopped.reason}."))
        except Crash as crash:
            return Run(problems=dict.fromkeys(self.names, f"{self.entry} could not be run: {crash.error.text}"))

    def drive(self, work: Callable[["Running"], _T]) -> _T:
        """Let `work` take a run on the released data forward as it likes. It is called anew after each stop."""
        return self._drive(self.tables, work, self._omissions_in_tests, False, 0)

    def _drive(
        self, tables: Tables | None, work: Callable[["Running"], _T], omissions: _Omissions, restarted: bool, seed: int
    ) -> _T:
        while True:
            with self._start(tables) as process:
                total = self.total_seconds * (1 if omissions is self._omissions or omissions.needs_all else _SLACK)
                process.limit_time(total, total)
                execution = process.ask(Execution, LOADED_FILE, self.entry, self.forbidden, restarted, seed=seed)
                if not self.plan.cells:
                    self.plan = RunPlan(*process.ask(Execution.plan, execution, list(self.names)))
                try:
                    return work(Running(self, process, execution, omissions, total, restarted))
                except StartAgain:
                    continue

    def needed(self, names: Collection[str]) -> set[int]:
        return {step for name in names for step in self.plan.needs.get(name, ())}

    def notes(self) -> list[str]:
        """What a student should know about the run on the released data, if there was one."""
        failures = list(self.released.failures.values()) if "released" in vars(self) else []
        notes = [f"A statement failed, and the rest went on. {cause}" for cause in failures[:_MAX_NOTED_FAILURES]]
        if (more := len(failures) - _MAX_NOTED_FAILURES) > 0:
            notes.append(f"{more} more statement{'s' * (more > 1)} failed.")
        if cause := self._omissions.only_needed:
            notes.append(f"Only the statements that the graded names need were run. {cause}")
        return notes


class Running:
    """One run that is under way."""

    def __init__(
        self, runs: NotebookRuns, process: Process, execution: Any, omissions: _Omissions, total: float, restarted: bool
    ) -> None:
        self.process, self.execution, self.run = process, execution, Run()
        self._runs, self._omissions, self._total, self._restarted = runs, omissions, total, restarted
        self._needed = set(range(len(runs.plan.cells))) if omissions.needs_all else runs.needed(runs.names)

    def finish(self, names: Sequence[str], only_needed: bool = False, watch: str = "") -> Run:
        plan = self._runs.plan
        for step in sorted(self._runs.needed(names)) if only_needed else range(len(plan.cells)):
            self.step(step, plan.needs.get(watch, {}).get(step, []))
        for name in names:
            problem, value = self._value(name)
            if problem:
                self.run.problems[name] = str(problem)
            else:
                self.run.values[name] = value
        return self.run

    def _value(self, name: str) -> tuple[str, Any]:
        try:
            problem, value = self.process.ask(Execution.value, self.execution, name, seed=None)
        except Crash as crash:
            return f"`{name}` cannot be read: {crash.error.text}", None
        return problem, value

    def step(self, step: int, watched: Sequence[str] = ()) -> None:
        omissions, is_needed = self._omissions, step in self._needed
        if omissions.only_needed and not is_needed:
            return
        self.process.limit_time(self._total if is_needed else self._runs.seconds)
        asked = (self.execution, step, omissions.skipped.get(step, ""), list(watched))
        try:
            failure, parts = self.process.ask(Execution.run, *asked, seed=step if self._restarted else None)
        except Stopped as stopped:
            if len(omissions.skipped) >= _MAX_STOPS:
                raise
            cause = f"The statement was stopped, since {stopped.reason}, at {self._runs.plan.quotes[step]}"
            # When time is short, what no mark needs goes first.
            is_short = stopped.ran_out_of_total or (stopped.over_limit and not is_needed and omissions.skipped)
            if is_short and not omissions.only_needed and not self._needed.issuperset(range(step + 1)):
                omissions.only_needed = cause
            else:
                omissions.skipped[step] = cause
            raise StartAgain from None
        if failure:
            self.run.failures[step] = str(failure)[:2000]
        if watched:
            self.run.watched[step] = parts
