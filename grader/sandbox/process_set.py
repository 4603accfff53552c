"""Give checks the processes that they need for one submission, each with its own scratch copy."""

import hashlib
import hmac
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from grader.course.config import TRAINING_FILE, Limits
from grader.intake.submission import Work
from grader.runtime.faults import Crash, Stopped
from grader.runtime.rpc.proxy import Process
from grader.runtime.rpc.server import LOADED_FILE
from grader.runtime.rpc.submission import LoadedFile, LoadPlan
from grader.sandbox.fork_client import ForkClient
from grader.sandbox.inside.scratch import remove_tree
from grader.sandbox.supervisor import SupervisedProcess, TimeBudget

_MAX_STOPPED_STATEMENTS = 10
_NAMING_KEY = os.urandom(16)


@dataclass(frozen=True)
class TrainingFiles:
    """The released training file, and a stand-in of the same form with other contents."""

    released: Path
    swapped: Path
    released_digest: bytes

    @classmethod
    def stage(cls, parent: ForkClient, released: bytes, swapped: bytes) -> "TrainingFiles":
        # In a chroot, a process could open the other file if it could work out its name.
        paths = [parent.base / "data" / hmac.new(_NAMING_KEY, one, "sha256").hexdigest() for one in (released, swapped)]
        for path, content in zip(paths, (released, swapped), strict=True):
            path.write_bytes(content)
            path.chmod(0o644)
        return cls(paths[0], paths[1], hashlib.sha256(released).digest())


class SandboxProcessSet:
    def __init__(
        self,
        parent: ForkClient,
        work: Work,
        subjects: Sequence[str],
        limits: Limits,
        forbidden: Sequence[str] = (),
        training: TrainingFiles | None = None,
    ) -> None:
        self._parent, self._work, self._limits, self._training = parent, work, limits, training
        self._opening = (work.entry, list(subjects), list(forbidden))
        self._budgets = {name: TimeBudget(limits.seconds, limits.total_seconds) for name in subjects}
        self._budget = self._budgets[subjects[0]]
        self._running: list[SupervisedProcess] = []
        self._started: list[SupervisedProcess] = []
        self._shared: dict[str, SupervisedProcess] = {}
        self._skipped: dict[int, str] = {}
        self._plan: LoadPlan | None = None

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

    def charge(self, subject: str) -> None:
        """From now on, time counts against this subject."""
        self._budget = self._budgets[subject]
        for process in self._running:
            process.budget = self._budget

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

    def _load(self, swapped_data: bool, seed: int) -> SupervisedProcess:
        """The first load drops each statement that hangs or kills the process, and starts again without it."""
        is_first = not self._shared
        # Later loads have slack, so that a slow file does not load once and then time out.
        seconds = self._limits.load_seconds * (1 if is_first else 3)
        while True:
            process = self._start(swapped_data)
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

    def _start(self, swapped_data: bool) -> SupervisedProcess:
        scratch, data = self._parent.new_scratch(), None
        files = self._work.files
        copies: list[str] = []
        if self._training:
            data = self._training.swapped if swapped_data else self._training.released
            copies = [TRAINING_FILE, *(name for name in files if self._is_training_copy(name))]
        try:
            for name in dict.fromkeys([*copies, *files]):
                path = scratch / name
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    if data and name in copies:
                        path.symlink_to(os.path.relpath(data, path.parent))
                    else:
                        path.write_bytes(files[name])
                except (FileExistsError, NotADirectoryError, IsADirectoryError):
                    continue  # A file named `data`, say, is in the way of ours.
        except OSError:
            remove_tree(scratch)
            raise
        process = SupervisedProcess(self._parent, scratch, data, self._limits.memory_mb, self._running)
        self._started.append(process)
        return process

    def _is_training_copy(self, name: str) -> bool:
        """Swapping the released file would show nothing if the submission could read its own copy."""
        assert self._training
        content = self._work.files[name]
        return name.endswith(".csv") and hashlib.sha256(content).digest() == self._training.released_digest

    def close(self) -> None:
        for process in list(self._running):
            process.close()
