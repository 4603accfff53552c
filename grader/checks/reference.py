"""Load the course's own code: the reference, the anchors behind score tiers, and the known-wrong variants."""

import datetime
import importlib
import inspect
import io
import os
import signal
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import all_estimators

from grader.course.config import config_error
from grader.course.files import Files, helper_modules, released_files, write_files
from grader.course.folder import Assignment
from grader.course.markers import cut
from grader.course.notebook import place_in_text
from grader.course.starter import as_work_file, reference_source
from grader.course.variants import read_variants, variant_source
from grader.errors import UsageError
from grader.intake.prediction_file import contest_files
from grader.runtime.faults import Mistake
from grader.runtime.loader.loader import IPYTHON_NAMES
from grader.runtime.notebook.runs import NotebookRuns
from grader.runtime.notebook.tables import Tables
from grader.runtime.pytorch.library import seed_torch
from grader.runtime.rpc.local import LocalProcessSet, local_runs
from grader.runtime.subject import Spec, Subject


class Reference:
    def __init__(self, assignment: Assignment, tables: Callable[[], Tables | None]) -> None:
        os.environ["MPLBACKEND"] = "agg"  # A plot must not open a window and wait.
        self.assignment, self.source, self._tables = assignment, reference_source(assignment), tables
        self.torch = _prepared_torch(assignment)
        # The names that a whole run is asked for. Each task that judges one adds it.
        self.results: list[str] = []
        # It holds what a student's folder does: the released data and files.
        self._scratch = tempfile.TemporaryDirectory(prefix="reference-")
        self.folder = Path(self._scratch.name)
        released = (assignment.public_dir / name for name in assignment.config.release)
        files = {
            p.relative_to(assignment.public_dir).as_posix(): p for p in released if p.is_file() and ".." not in p.parts
        }
        write_files(self.folder, {name: path.read_bytes() for name, path in files.items()})
        if not assignment.notebook:
            _ = self.module

    @cached_property
    def module(self) -> ModuleType:
        """A notebook is run for this only if something needs its definitions."""
        sources = (path.read_bytes() for path in self.assignment.solution_dir.glob("*.py"))
        if self.assignment.notebook or any(b".csv" in source for source in sources):
            self.write_data()
        with self.own_folder():
            return self._execute(self.source, self.assignment.reference_path)

    @cached_property
    def given_files(self) -> Files:
        """What lies beside any code that is run, apart from the training data."""
        assignment = self.assignment
        return released_files(assignment) | (contest_files(assignment) if assignment.has_code else {})

    def write_data(self) -> None:
        if tables := self._tables():
            write_files(self.folder, self.given_files | tables.files())

    @cached_property
    def runs(self) -> NotebookRuns:
        return self.runs_of(self.source)

    def runs_of(self, source: str) -> NotebookRuns:
        folder = Path(tempfile.mkdtemp(prefix=".run-", dir=self.folder))
        name, content = as_work_file(self.assignment, source)
        write_files(folder, self.given_files | helper_modules(self.assignment) | {name: content})
        return local_runs(folder / name, self.results, self._tables())

    @contextmanager
    def running(self) -> Iterator[None]:
        """While the course's code runs, it has a student's working directory, and its warnings are not shown."""
        with chdir(self.folder), warnings.catch_warnings(action="ignore"):
            yield

    @contextmanager
    def time_limit(self) -> Iterator[None]:
        """An example may send the reference into an endless loop. It then fails there, as it would by crashing."""

        def give_up(*_: object) -> None:
            raise TimeoutError("the reference ran past the time limit")

        previous = signal.signal(signal.SIGVTALRM, give_up)
        signal.setitimer(
            signal.ITIMER_VIRTUAL, self.assignment.config.limits.seconds, self.assignment.config.limits.seconds
        )
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(signal.SIGVTALRM, previous)

    def is_in_starter(self, definition: Any) -> bool:
        """Whether students are given the first line of this function."""
        code = getattr(inspect.unwrap(definition), "__code__", None)
        is_own = code is not None and code.co_filename == str(self.assignment.reference_path)
        return bool(is_own and code and code.co_firstlineno not in self._solution_lines)

    def is_left_to_write(self, definition: Any) -> bool:
        """Whether the starter has this function, without some of its body."""
        if not self.is_in_starter(definition):
            return False
        return any(line in self._solution_lines for *_, line in inspect.unwrap(definition).__code__.co_lines())

    @cached_property
    def _solution_lines(self) -> frozenset[int]:
        try:
            return cut(self.source, self.assignment.reference_path).solution_lines
        except UsageError:  # `release` reports a wrong marker. It must not stop grading.
            return frozenset()

    @cached_property
    def hidden_source(self) -> str:
        return "\n".join(
            path.read_text("utf-8", "replace")
            for path in self.assignment.solution_dir.glob("*.py")
            if path.name.startswith(("test_", "conftest"))
        )

    @cached_property
    def handout(self) -> str:
        path = self.assignment.public_dir / "handout.md"
        return path.read_text("utf-8", "replace") if path.is_file() else ""

    def evaluate(self, value: Any, key: str) -> Any:
        """A value of the configuration, with each `{ python = "..." }` in it worked out."""
        if isinstance(value, list):
            return [self.evaluate(part, key) for part in value]
        if not isinstance(value, dict):
            return value
        if list(value) != ["python"]:
            return {name: self.evaluate(part, key) for name, part in value.items()}
        names = {"np": np, "pd": pd, "datetime": datetime} | ({"torch": self.torch} if self.torch else {})
        seed_torch(0)
        try:
            return eval(value["python"], names | dict(all_estimators()))
        except Exception as error:
            remedy = f"It may use {', '.join(names)} and any scikit-learn estimator."
            raise config_error(
                self.assignment.config_path, key, f"{value['python']!r} raised {error!r}", remedy
            ) from None

    @contextmanager
    def own_folder(self) -> Iterator[None]:
        """Meanwhile the modules beside the reference, and the released ones, can be imported."""
        folders, before = [self.assignment.solution_dir, self.assignment.public_dir], set(sys.modules)
        sys.path[:0] = map(str, folders)
        cached, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            yield
        finally:
            del sys.path[: len(folders)]
            sys.dont_write_bytecode = cached
            # Forgotten again, so that another assignment can use the same names.
            for name in set(sys.modules) - before:
                if Path(getattr(sys.modules[name], "__file__", None) or "/").parent in folders:
                    del sys.modules[name]

    @contextmanager
    def importable(self) -> Iterator[None]:
        """While hidden checks and anchors load, they can import the reference by its name."""
        module = self.module
        with self.own_folder():
            if self.assignment.name not in sys.modules:
                sys.modules[self.assignment.name] = module
            yield

    def anchor(self, subject: str, name: str) -> Any:
        path = self.assignment.solution_dir / "anchors.py"
        if not hasattr(self._anchors, name):
            key = f"subjects.{subject}.tiers"
            raise config_error(self.assignment.config_path, key, f"{path} does not define {name}", "Define it there.")
        return getattr(self._anchors, name)()

    @cached_property
    def _anchors(self) -> ModuleType:
        path = self.assignment.solution_dir / "anchors.py"
        with self.importable():
            return self._execute(path.read_text("utf-8-sig") if path.exists() else "", path)

    def subject(self, spec: Spec, module: ModuleType | None = None) -> Subject:
        """The reference behind the same stand-in as a student's code, so that results have the same form."""
        if spec.is_result:
            return self._result(spec, self.runs)
        names = vars(module or self.module)
        return Subject(spec, LocalProcessSet(self.assignment.reference_path, [spec.name], namespace=names))

    def _result(self, spec: Spec, runs: NotebookRuns) -> Subject:
        return Subject(spec, LocalProcessSet(self.assignment.reference_path, [], namespace={}, runs=runs))

    def known_mistakes(self, spec: Spec) -> list[tuple[Subject, str]]:
        """The known-wrong variants of one subject that come with a hint."""
        found = []
        for name, variant in read_variants(self.assignment).variants.items():
            if variant.hint and any(fnmatchcase(spec.name, pattern.partition(".")[0]) for pattern in variant.fails):
                source = variant_source(self.assignment, name, variant)
                if spec.is_result:
                    found.append((self._result(spec, self.runs_of(source)), variant.hint))
                    continue
                with self.own_folder():
                    module = self._execute(source, self.assignment.reference_path)
                found.append((self.subject(spec, module), variant.hint))
        return found

    def _execute(self, source: str, path: Path) -> ModuleType:
        module = ModuleType(f"course_{path.stem}")
        module.__file__ = str(self.folder / path.name)
        sys.modules[module.__name__] = module  # Dataclasses look themselves up here.
        seed_torch(0)
        try:
            vars(module).update(IPYTHON_NAMES if self.assignment.notebook else {})
            with self.running(), redirect_stdout(io.StringIO()):
                exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
        except Exception as error:
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
            place = f"{path}, {place_in_text(source, lines[-1] or 0)}" if lines else str(path)
            raise UsageError(f"{place} cannot be loaded: {type(error).__name__}: {error}. Correct it.") from None
        finally:
            del sys.modules[module.__name__]
        return module


def _prepared_torch(assignment: Assignment) -> Any:
    """None unless the assignment has torch. More threads would add up in another order, and so move marks."""
    packages = {name.partition(".")[0] for name in assignment.config.libraries}
    if "torch" not in packages:
        if "skorch" in packages:  # skorch does not declare that it needs torch.
            raise config_error(assignment.config_path, "libraries", "skorch needs torch", 'Add "torch" to the list.')
        return None
    torch = importlib.import_module("torch")
    torch.set_num_threads(1)
    return torch


def diagnose(known: list[tuple[Subject, str]], behaves_alike: Callable[[Subject], bool]) -> str:
    """The hint of the first known mistake that gives the student's results."""
    for variant, hint in known:
        try:
            if behaves_alike(variant):
                return hint
        except Mistake:
            continue
    return ""
