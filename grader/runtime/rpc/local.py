"""Run a submission in this very process, unconfined: for a student's self-check, and for the course's own code."""

import io
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from ..loader.forbidden import used_by
from ..loader.parsing import cell_units
from ..loader.slicer import Slicer
from ..notebook.runs import NotebookRuns
from ..notebook.tables import Tables
from ..pytorch.library import SeparateGenerator
from .proxy import Process
from .server import LOADED_FILE, Server
from .submission import LoadedFile, LoadPlan

_MAX_COPIED_BYTES = 20_000_000


class LocalProcess(Process):
    def __init__(self, file: LoadedFile) -> None:
        super().__init__()
        self.file, self._server = file, Server(file)
        self.plan = LoadPlan([], [], {})
        self._generator = SeparateGenerator()

    def exchange(self, request: bytes) -> tuple[Any, Sequence[bytes]]:
        with self._generator.in_use():
            return self._server.answer(request)


def local_runs(
    path: Path, names: Sequence[str], tables: Tables | None, libraries: Collection[str] | None = None
) -> NotebookRuns:
    """Each run is in a temporary folder, with copies of the small files that lie beside `path`."""
    return NotebookRuns(
        partial(_in_scratch, path, libraries), path.name, path.read_bytes() if path.is_file() else b"", names, tables
    )


@contextmanager
def _in_scratch(path: Path, libraries: Collection[str] | None, tables: Tables | None) -> Iterator[LocalProcess]:
    def left_out(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if name != path.name and _is_left_out(Path(folder, name))]

    with tempfile.TemporaryDirectory() as name, chdir(name), redirect_stdout(_Silence()), redirect_stderr(_Silence()):
        scratch = shutil.copytree(path.parent, Path(name).resolve(), ignore=left_out, dirs_exist_ok=True)
        for file, content in (tables.files() if tables else {}).items():
            (scratch / file).parent.mkdir(exist_ok=True)
            (scratch / file).write_bytes(content)
        process = LocalProcess(LoadedFile(scratch))
        process.file.loader.libraries = libraries
        try:
            yield process
        finally:
            process.file.close()


def _is_left_out(path: Path) -> bool:
    if path.is_dir():
        return path.name.startswith((".", "__", "selfcheck")) or path.is_symlink() or (path / "pyvenv.cfg").exists()
    return not path.is_file() or path.suffix == ".ipynb" or path.stat().st_size > _MAX_COPIED_BYTES


class _Silence(io.StringIO):
    def write(self, text: str) -> int:
        return len(text)


class LocalProcessSet:
    """Imitates a fresh process by loading the file again. Given a `namespace`, it uses the objects in that instead."""

    def __init__(
        self,
        path: Path,
        subjects: Sequence[str],
        forbidden: Sequence[str] = (),
        namespace: dict[str, Any] | None = None,
        libraries: Collection[str] | None = None,
        runs: NotebookRuns | None = None,
    ) -> None:
        self._libraries, self.runs = libraries, runs or local_runs(path, [], None)
        self._path, self._subjects, self._forbidden, self._namespace = path, subjects, forbidden, namespace
        self._main: LocalProcess | None = None
        self._stack = ExitStack()

    @contextmanager
    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> Iterator[LocalProcess]:
        process = LocalProcess(LoadedFile(self._path.parent))
        process.file.loader.libraries = self._libraries
        try:
            if self._namespace is None:
                names = list(self._subjects), list(self._forbidden), list(self.runs.names)
                process.plan = process.file.open(self._path.name, *names)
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
