"""Load the course's own code: the reference, the anchors behind score tiers, and the known-wrong variants."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from grader.course.config import config_error
from grader.course.folder import Assignment
from grader.course.starter import reference_source
from grader.course.variants import read_variants, variant_source
from grader.errors import UsageError
from grader.runtime.faults import Mistake
from grader.runtime.rpc.local import LocalProcessSet
from grader.runtime.subject import Spec, Subject


class Reference:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment = assignment
        with self._own_folder():
            self.module = _execute(reference_source(assignment), assignment.reference_path)

    @contextmanager
    def _own_folder(self) -> Iterator[None]:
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
        with self._own_folder():
            if self.assignment.name not in sys.modules:
                sys.modules[self.assignment.name] = self.module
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
            return _execute(path.read_text("utf-8-sig") if path.exists() else "", path)

    def subject(self, spec: Spec, module: ModuleType | None = None) -> Subject:
        """The reference behind the same stand-in as a student's code, so that results have the same form."""
        return Subject(
            spec, LocalProcessSet(self.assignment.reference_path, [spec.name], namespace=vars(module or self.module))
        )

    def known_mistakes(self, spec: Spec) -> list[tuple[Subject, str]]:
        """The known-wrong variants of one subject that come with a hint."""
        found = []
        for name, variant in read_variants(self.assignment).variants.items():
            if variant.hint and any(fnmatchcase(spec.name, pattern.partition(".")[0]) for pattern in variant.fails):
                path = self.assignment.reference_path
                with self._own_folder():
                    module = _execute(variant_source(self.assignment, name, variant), path)
                found.append((self.subject(spec, module), variant.hint))
        return found


def diagnose(known: list[tuple[Subject, str]], behaves_alike: Callable[[Subject], bool]) -> str:
    """The hint of the first known mistake that gives the student's results."""
    for variant, hint in known:
        try:
            if behaves_alike(variant):
                return hint
        except Mistake:
            continue
    return ""


def _execute(source: str, path: Path) -> ModuleType:
    module = ModuleType(f"course_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses look themselves up here.
    try:
        exec(compile(source, str(path), "exec", dont_inherit=True), vars(module))
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else str(path)
        raise UsageError(f"{place} cannot be loaded: {type(error).__name__}: {error}. Correct it.") from None
    finally:
        del sys.modules[module.__name__]
    return module
