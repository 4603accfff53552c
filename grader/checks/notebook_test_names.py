"""The global names that a test cell sees."""

import builtins
import types
import unittest
from contextlib import suppress
from typing import Any

from grader.checks.stand_ins import BUILT_INS, Connection, Replacement
from grader.runtime.loader.loader import IPYTHON_NAMES
from grader.runtime.loader.slicer import Slicer
from grader.runtime.notebook import stand_in_operations as operations
from grader.runtime.rpc.server import LOADED_FILE

# A test asks these about the student's figures and source, so it gets the student's own.
_LOOK_INTO_THE_PROCESS = ("matplotlib.pyplot", "inspect")


class CellGlobals(dict[str, Any]):
    """A test's globals. A name that the tests and the given code do not set is looked up in the student's process."""

    def __init__(self, connection: Connection, reference: Slicer, shared: set[str]) -> None:
        super().__init__(
            __name__="__main__", __left__=Replacement(operations.same, self._note_left), **BUILT_INS, **IPYTHON_NAMES
        )
        self._connection, self._reference, self._shared = connection, reference, shared
        self.left: list[Any] = []
        self.missing = ""
        # What has been looked up since the student's code last ran.
        self.looked_up: dict[str, tuple[int, Any]] = {}

    def _note_left(self, value: Any) -> Any:
        self.left = [value]
        return value

    def __missing__(self, name: str) -> Any:
        if hasattr(builtins, name) and not self._reference.binders(name):
            raise KeyError(name)
        if self.looked_up.get(name, (-1,))[0] != self._connection.calls:
            problem, steps = self._connection.ask(operations.read_name, LOADED_FILE, name)
            if problem:
                self.missing = f"`{name}` has no value here: {problem}"
                raise KeyError(name)
            self.looked_up[name] = self._connection.calls, self._connection.value(steps, name)
        return self.looked_up[name][1]

    def __contains__(self, name: Any) -> bool:
        return self.get(name, self) is not self

    def get(self, name: str, default: Any = None) -> Any:
        with suppress(KeyError):
            return self[name]
        return default

    def __setitem__(self, name: str, value: Any) -> None:
        self.keep(name, value)
        if name in self._shared:
            self.send(name, [value])

    def keep(self, name: str, value: Any) -> None:
        is_code = type(value) in (types.ModuleType, types.FunctionType)
        if is_code and getattr(value, "__module__", value.__name__) in _LOOK_INTO_THE_PROCESS:
            value = self._connection.perform(operations.same, [value], {}, name)
        super().__setitem__(name, value)

    def __delitem__(self, name: str) -> None:
        _ = self[name]
        self.pop(name, None)
        self.looked_up.pop(name, None)
        if name in self._shared:
            self.send(name, [])

    def send(self, name: str, value: list[Any]) -> None:
        if value and type(value[0]) is type and issubclass(value[0], unittest.TestCase):
            return  # Unpickling it where the reference runs would tie its methods to the reference's names.
        with suppress(Exception):  # Not everything can travel.
            self._connection.ask(operations.set_name, LOADED_FILE, name, value)


def unittest_main(namespace: CellGlobals, module: object = None, *args: Any, **options: Any) -> None:
    """The real one would look for tests in the grader's own script, and would not raise if one failed."""
    classes: Any = types.SimpleNamespace(**{name: one for name, one in namespace.items() if type(one) is type})
    result = unittest.TestProgram(classes, *args, **{"argv": [""], **options, "exit": False}).result
    for case, text in result.failures + result.errors:
        raise AssertionError(f"{case.id().rpartition('.')[2]}: {text.strip().splitlines()[-1]}")
