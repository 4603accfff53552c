"""Run a submission in this very process, unconfined: for a student's self-check, and for the course's own code."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..loader.forbidden import used_by
from ..loader.parsing import cell_units
from ..loader.slicer import Slicer
from .proxy import Process
from .server import LOADED_FILE, Server
from .submission import LoadedFile, LoadPlan


class LocalProcess(Process):
    def __init__(self, file: LoadedFile) -> None:
        super().__init__()
        self.file, self._server = file, Server(file)
        self.plan = LoadPlan([], [], {})

    def exchange(self, request: bytes) -> tuple[Any, Sequence[bytes]]:
        return self._server.answer(request)


class LocalProcessSet:
    """Imitates a fresh process by loading the file again. Given a `namespace`, it uses the objects in that instead."""

    def __init__(
        self,
        path: Path,
        subjects: Sequence[str],
        forbidden: Sequence[str] = (),
        namespace: dict[str, Any] | None = None,
        libraries: Collection[str] | None = None,
    ) -> None:
        self._libraries = libraries
        self._path, self._subjects, self._forbidden, self._namespace = path, subjects, forbidden, namespace
        self._main: LocalProcess | None = None
        self._stack = ExitStack()

    @contextmanager
    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> Iterator[LocalProcess]:
        process = LocalProcess(LoadedFile(self._path.parent))
        process.file.loader.libraries = self._libraries
        try:
            if self._namespace is None:
                process.plan = process.file.open(self._path.name, list(self._subjects), list(self._forbidden))
                for number, step in enumerate(process.plan.steps):
                    process.ask(LoadedFile.run_step, LOADED_FILE, step, seed=None if number else load_seed)
            else:
                vars(process.file.module).update(
                    {n: self._namespace[n] for n in self._subjects if n in self._namespace}
                )
                process.plan = LoadPlan([], [], self._forbidden_in(self._namespace.get("In", [])[1:]))
            yield process
        finally:
            process.file.close()

    def _forbidden_in(self, cells: list[str]) -> dict[str, str]:
        """Judged from the cells that a notebook has run so far."""
        if not self._forbidden:
            return {}
        slicer = Slicer(self._path, cell_units(self._path, cells))
        return {name: used_by(slicer, [name], list(self._forbidden)) for name in self._subjects}

    def shared(self, role: str = "main") -> LocalProcess:
        if self._main is None:
            self._main = self._stack.enter_context(self.fresh())
        return self._main

    @property
    def plan(self) -> LoadPlan:
        return self.shared().plan

    def close(self) -> None:
        self._main = None
        self._stack.close()
