"""Run a submission in this very process, unconfined: for a student's self-check, and for the course's own code."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..contract.loading import LoadPlan
from ..loader.forbidden import used_by
from ..loader.parsing import cell_units
from ..loader.slicer import Slicer
from .proxy import Process
from .server import Server


class LocalProcess(Process):
    def __init__(self, server: Server) -> None:
        super().__init__()
        self.server = server
        self.reading = LoadPlan()

    def exchange(self, request: bytes) -> tuple[Any, Sequence[bytes]]:
        return self.server.answer(request)


class LocalProcessSet:
    """Loading the file again stands in for a fresh process. Given a `namespace`, it uses the objects in that."""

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
        process = LocalProcess(Server(self._path.parent))
        process.server.loader.libraries = self._libraries
        try:
            if self._namespace is None:
                process.reading = LoadPlan(**process.ask("open", self._path.name, self._subjects, self._forbidden))
                for number, step in enumerate(process.reading.steps):
                    process.ask("run_step", step, seed=None if number else load_seed)
            else:
                vars(process.server.module).update(
                    {n: self._namespace[n] for n in self._subjects if n in self._namespace}
                )
                process.reading = LoadPlan(forbidden=self._forbidden_in(self._namespace.get("In", [])[1:]))
            yield process
        finally:
            process.server.close()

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

    def close(self) -> None:
        self._main = None
        self._stack.close()
