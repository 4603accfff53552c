"""Hold a submission's objects, and answer requests about them with plain data."""

import difflib
import inspect
import itertools
import pickle
import random
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from numpy.random import seed as seed_numpy
from sklearn.exceptions import NotFittedError

from ..loader import forbidden
from ..loader.loader import Loader, describe_error, reading_notes, stub_line
from ..loader.slicer import Slicer
from . import operations
from .codec import Encoder


class Handle(NamedTuple):
    """In a request, stands for a kept object (by number) or a definition (by name)."""

    key: int | str


def seed_generators(seed: int) -> None:
    seed_numpy(seed)
    random.seed(seed)


class Server:
    def __init__(self, folder: Path, reseed: Callable[[int], None] = seed_generators) -> None:
        self.loader = Loader(folder)
        self.module = ModuleType("submission")
        self.banned: list[str] = []
        self._slicer: Slicer | None = None
        self._objects: dict[int, object] = {}
        self._numbers = itertools.count()
        self._reseed = reseed
        self._is_open = False
        self._seconds = 0.0

    def answer(self, request: bytes) -> tuple[list[Any], list[bytes]]:
        """Reply with [status, CPU seconds in the call, value] and the value's array buffers."""
        deferred, call, released = pickle.loads(request)
        encoder, status = Encoder(self._keep), "deferred"
        if not deferred:  # Before the call where possible, so that old models do not count against its memory.
            self._release(released)
        self._seconds = 0.0
        try:
            for earlier, keep_as in deferred:
                value = self._perform(*pickle.loads(earlier))
                if keep_as is not None:
                    self._objects[keep_as] = value
            status = "raised"
            tree, status = encoder.encode(self._perform(*call)), "ok"
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            encoder = Encoder(self._keep)
            tree = encoder.encode(self.report(error))
        self._release(released)
        return [status, self._seconds, tree], encoder.buffers

    def _release(self, numbers: list[int]) -> None:
        for number in numbers:
            self._objects.pop(number, None)

    def _perform(self, action: str, args: tuple[Any, ...], seed: int | None) -> Any:
        function = getattr(operations, action, None) or getattr(self, action)
        arguments = list(map(self._resolve, args))
        if seed is not None:
            self._reseed(seed)
        started = time.process_time()
        try:
            return function(*arguments)
        finally:
            self._seconds += time.process_time() - started

    def _keep(self, value: object) -> int:
        self._objects[number := next(self._numbers)] = value
        return number

    def _resolve(self, value: Any) -> Any:
        if type(value) is Handle:
            return self._objects[value.key] if isinstance(value.key, int) else getattr(self.module, value.key)
        if type(value) is dict:
            return {name: self._resolve(part) if type(part) is Handle else part for name, part in value.items()}
        if type(value) is tuple and Handle in map(type, value):
            return tuple(map(self._resolve, value))
        return value

    def report(self, error: BaseException) -> list[Any]:
        frames = traceback.format_tb(error.__traceback__, limit=-12)
        kinds = [kind.__name__ for kind in type(error).__mro__]
        if not isinstance(error, NotFittedError):  # scikit-learn's tools catch their own class, not a namesake.
            kinds = [f"{name} of its own" if name == "NotFittedError" else name for name in kinds]
        return [kinds, self.loader.explain(error), self.loader.place_of(error), "".join(frames)[-4000:]]

    def open(self, entry: str, subjects: list[str], banned: list[str]) -> dict[str, Any]:
        """Read the file and plan the load. None of the student's code has run when this returns."""
        path = self.loader.folder / entry
        self.module = ModuleType(
            path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "submission"
        )
        self.module.__file__ = str(path)
        sys.modules[self.module.__name__] = self.module
        self.loader.install()
        self._is_open = True
        self.banned = banned
        try:
            slicer = self._slicer = self.loader.slicer(path)
        except (ValueError, SyntaxError, LookupError) as error:
            self.loader.failures.update(dict.fromkeys(subjects, f"{entry} cannot be read: {describe_error(error)}"))
            return {"steps": [], "notes": [], "forbidden": {}}
        uses = {}
        if banned:
            anywhere = (forbidden.used_in(slicer, [s], banned) for s in (*slicer.statements, *slicer.guarded))
            uses[""] = next(filter(None, anywhere), "")
            with suppress(ValueError, SyntaxError):  # An unreadable helper fails when it is imported.
                if uses[""] or set(path.parent.glob("*.py")) - {path}:
                    uses.update({name: forbidden.used_by(slicer, [name], banned) for name in subjects})
        return {"steps": slicer.needed(subjects), "notes": reading_notes(slicer, subjects), "forbidden": uses}

    def run_step(self, index: int) -> None:
        assert self._slicer
        self.loader.run(self._slicer.statements[index], self.module)

    def skip_step(self, index: int, reason: str) -> None:
        assert self._slicer
        statement = self._slicer.statements[index]
        self.loader.fail(statement, self.module, f"{reason}, at {statement.unit.quote(statement.node.lineno)}")

    def inspect_definition(self, name: str, methods: list[str]) -> tuple[str, str]:
        """What keeps a definition from being graded, as (kind, particulars); ("", "") if nothing does."""
        if not hasattr(self.module, name):
            if name in self.loader.failures:
                return "broken", self.loader.failures[name]
            defined = [bound for s in self._slicer.statements for bound in s.names.binds] if self._slicer else []
            return "missing", "".join(difflib.get_close_matches(name, set(defined) - {name}, 1, 0.8))
        value = getattr(self.module, name)
        if not callable(value) or (methods and not inspect.isclass(value)):
            return "wrong_kind", type(value).__name__
        if absent := [method for method in methods if not hasattr(value, method)]:
            return "no_method", absent[0]
        for function in [getattr(value, method) for method in ("__init__", *methods)] if methods else [value]:
            if line := stub_line(function):
                code = inspect.unwrap(function).__code__
                unit = self.loader.units.get(code.co_filename)
                return "stub", f"{code.co_name}, {unit.quote(line) if unit else f'line {line}'}"
        return "", ""

    def close(self) -> None:
        if self._is_open and sys.meta_path:  # It is None once Python is shutting down.
            self._is_open = False
            self.loader.uninstall()
            sys.modules.pop(self.module.__name__, None)
