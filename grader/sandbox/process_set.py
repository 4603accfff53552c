"""Give checks the processes that they need for one submission, each with its own scratch copy."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from grader.course.config import Limits
from grader.intake.submission import Work
from grader.runtime.faults import Crash, Stopped
from grader.runtime.notebook.runs import NotebookRuns
from grader.runtime.notebook.tables import Tables
from grader.runtime.rpc.proxy import Process
from grader.runtime.rpc.server import LOADED_FILE
from grader.runtime.rpc.submission import LoadedFile, LoadPlan
from grader.sandbox.data_files import DataFiles
from grader.sandbox.deadline import Deadline
from grader.sandbox.fork_client import ForkClient
from grader.sandbox.inside.scratch import remove_tree
from grader.sandbox.supervisor import SupervisedProcess, TimeBudget

_MAX_STOPPED_STATEMENTS = 10


class SandboxProcessSet:
    """`subjects` are definitions, which are loaded alone. `results` are the names that a whole run is asked for."""

    def __init__(
        self,
        parent: ForkClient,
        work: Work,
        subjects: Sequence[str],
        limits: Limits,
        forbidden: Sequence[str] = (),
        data: DataFiles | None = None,
        results: Sequence[str] = (),
        deadline: Deadline | None = None,
    ) -> None:
        self._parent, self._work, self._limits, self._data = parent, work, limits, data
        self._opening = (work.entry, list(subjects), list(forbidden), list(results))
        self._budgets: dict[tuple[str, bool], TimeBudget] = defaultdict(
            lambda: TimeBudget(limits.seconds, limits.total_seconds)
        )
        self._budget = self._budgets[subjects[0] if subjects else "", False]
        self._copies = data.copies(work.files) if data else {}
        released = data.released if data else None
        self.runs = NotebookRuns(
            self._unloaded,
            work.entry,
            work.files[work.entry],
            results,
            released,
            forbidden,
            limits.seconds,
            limits.run_seconds,
        )
        self._running: list[SupervisedProcess] = []
        self._started: list[SupervisedProcess] = []
        self._shared: dict[str, SupervisedProcess] = {}
        self._skipped: dict[int, str] = {}
        self._plan: LoadPlan | None = None
        self._deadline = deadline
        if deadline:
            deadline.give_turn("")

    @property
    def plan(self) -> LoadPlan:
        self.shared("main")
        assert self._plan
        return self._plan

    @property
    def student_seconds(self) -> float:
        return sum(process.student_seconds for process in self._started)

    @property
    def met_full_disk(self) -> bool:
        return any(process.met_full_disk for process in self._started)

    def charge(self, subject: str, *, is_sealed: bool = False) -> None:
        """From now on, time counts against this subject. The examples cannot use up the time of its sealed run."""
        self._budget = self._budgets[subject, is_sealed]
        for process in self._running:
            process.budget = self._budget
        if self._deadline:
            self._deadline.give_turn(subject)

    def shared(self, role: str) -> Process:
        if role not in self._shared or self._shared[role].ended:
            self._shared[role] = self._load(swapped_data=role == "control", seed=int(role == "control"))
        return self._shared[role]

    @contextmanager
    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> Iterator[Process]:
        process = self._load(swapped_data, load_seed)
        try:
            yield process
        finally:
            process.close()

    @contextmanager
    def _unloaded(self, tables: Tables | None) -> Iterator[Process]:
        with closing(self._start(tables)) as process:
            yield process

    def _load(self, swapped_data: bool, seed: int) -> SupervisedProcess:
        """The first load drops each statement that hangs or kills the process, and starts again without it."""
        is_first = not self._shared
        # Later loads have slack, so that a slow file does not load once and then time out.
        seconds = self._limits.load_seconds * (1 if is_first else 3)
        while True:
            process = self._start(self._data.swapped if self._data and swapped_data else self.runs.tables)
            process.budget = TimeBudget(seconds, seconds)
            step = None
            try:
                plan = LoadPlan(*process.ask(LoadedFile.open, LOADED_FILE, *self._opening, seed=seed))
                self._plan = self._plan or plan
                for step in plan.steps:
                    process.ask(LoadedFile.run_step, LOADED_FILE, step, self._skipped.get(step, ""), seed=None)
            except (Stopped, Crash) as fault:
                process.close()
                if not is_first or step is None or len(self._skipped) >= _MAX_STOPPED_STATEMENTS:
                    killed = isinstance(fault, Stopped) and fault.killed
                    raise Stopped(f"loading failed: {fault}", over_limit=True, killed=killed) from None
                self._skipped[step] = f"While the file was loading, {fault}"
                continue
            process.budget = self._budget
            return process

    def _start(self, tables: Tables | None) -> SupervisedProcess:
        data = self._data.folder(tables) if self._data and tables else None
        scratch, files = self._parent.new_scratch(), self._work.files
        copies = {name: name for name in tables.frames} | self._copies if tables else {}
        try:
            for name in dict.fromkeys([*copies, *files]):
                path = scratch / name
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    if data and name in copies:
                        path.symlink_to(os.path.relpath(data / Path(copies[name]).name, path.parent))
                    else:
                        path.write_bytes(files[name])
                except (FileExistsError, NotADirectoryError, IsADirectoryError):
                    continue  # A file named `data`, say, is in the way of ours.
        except OSError:
            remove_tree(scratch)
            raise
        process = SupervisedProcess(self._parent, scratch, data, self._limits.memory_mb, self._running)
        process.deadline = self._deadline
        self._started.append(process)
        return process

    def close(self) -> None:
        for process in list(self._running):
            process.close()
