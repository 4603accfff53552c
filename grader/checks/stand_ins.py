"""Stand-ins, on the trusted side, for the objects that a test cell meets in a student's process.

An object could claim to equal anything, and would see what it is compared with. So data goes to an object only through
an operation that the same test also needed on the reference's objects. Every other comparison is made here.
"""

import copy
import operator
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from grader.checks.typed_values import Lineage, known_class, rebuild
from grader.runtime.faults import Stopped
from grader.runtime.notebook import stand_in_operations as operations
from grader.runtime.notebook.stand_in_operations import Step
from grader.runtime.rpc.proxy import Process
from grader.runtime.rpc.server import LOADED_FILE

_BINARY = "add sub mul matmul truediv floordiv mod pow and or xor"
_COMPARISONS = "eq ne lt le gt ge contains"
_UNARY: dict[str, Callable[..., Any]] = {
    **{
        function.__name__: function
        for function in (len, iter, next, bool, int, float, str, repr, abs, hash, round, dir)
    },
    **{name: getattr(operator, name) for name in ("neg", "invert", "index", "getitem", "setitem", "delitem")},
    "format": format,
}


class Connection:
    """One student's process, as test cells use it. `permitted` is None for the reference, which may do anything."""

    def __init__(self, process: Process, permitted: Callable[[], set[str]] | None) -> None:
        self._process, self._permitted = process, permitted
        # The operations that have sent data to an object.
        self.used: set[str] = set()
        # Kept, since a test could catch it and carry on.
        self.stopped: Stopped | None = None
        # Whether the student's global generators are set to ours, for a test that seeds them.
        self.shares_generators = False
        self.calls = 0
        self._sent_generators = ""
        self._objects: dict[int, StandIn] = {}
        self._error_classes: dict[str, type[Exception]] = {}
        self.ask(operations.forget_all)

    def ask(self, operation: Callable[..., Any], *args: Any) -> Any:
        try:
            return self._process.ask(operation, *args, seed=None)
        except Stopped as stopped:
            self.stopped = stopped
            raise

    def value(self, steps: list[Step], label: str) -> Any:
        def stand_in(number: int, lineage: Lineage) -> StandIn:
            found = self._objects.setdefault(number, StandIn(self, number, lineage))
            object.__setattr__(found, "_label", label)
            return found

        return rebuild(steps, stand_in, self._error_class)

    def _error_class(self, lineage: Lineage) -> type[Exception]:
        """A student's own class gets a namesake here, so that a test can catch it."""
        found: type[Exception] = Exception
        for module, name in reversed(lineage[:20]):
            if (known := known_class(module, name)) is None:
                found = self._error_classes.setdefault(name, type(name, (found,), {}))
            elif issubclass(known, Exception):
                found = known
        return found

    def may_send(self, operation: str, data: list[Any]) -> bool:
        if all(type(one) is StandIn for one in data):
            return True
        self.used.add(operation)
        return self._permitted is None or operation in self._permitted()

    def _unsent_generators(self) -> tuple[Any, Any] | None:
        """The states of our global generators, if they are shared and have moved since they were last sent."""
        if not self.shares_generators:
            return None
        generators = np.random.get_state(), random.getstate()
        sent, self._sent_generators = self._sent_generators, repr(generators)
        return None if sent == self._sent_generators else generators

    def perform(self, function: Any, args: list[Any], kwargs: dict[str, Any], label: str) -> Any:
        """Call it there, and repeat here what it printed, raised or did to its arguments."""
        self.calls += 1
        steps, same, changed, printed, raised = self.ask(
            operations.perform, LOADED_FILE, function, args, kwargs, self._unsent_generators()
        )
        given = [*args, *kwargs.values()]
        sys.stdout.write(printed)
        for place, contents in changed.items():
            _overwrite(given[place], self.value(contents, label))
        if raised:
            kind = self._error_class(raised[0])
            error = kind.__new__(kind)
            error.args, vars(error)["explanation"] = (str(raised[1]),), str(raised[2])
            if isinstance(error, StopIteration):
                error.value = None  # Left unset, it crashes the interpreter at the end of a `yield from`.
            raise error
        return self.value(steps, label) if same is None else given[same]


def _overwrite(target: Any, contents: Any) -> None:
    if type(target) is not type(contents) or type(target) not in operations.CHANGEABLE:
        raise TypeError("an argument changed its type")
    if isinstance(target, (pd.DataFrame, pd.Series)):
        target.__init__(contents)
    elif isinstance(target, (dict, set)):
        target.clear()
        target.update(contents)
    else:
        target[... if isinstance(target, np.ndarray) else slice(None)] = contents


class StandIn:
    __slots__ = ("_connection", "_label", "_lineage", "_number")
    _connection: Connection
    _number: int
    _lineage: Lineage
    # The name or attribute through which the test reached it.
    _label: str
    # Makes NumPy leave `array + stand_in` to the stand-in.
    __array_priority__ = 100

    def __init__(self, connection: Connection, number: int, lineage: Lineage) -> None:
        for name, value in (("_connection", connection), ("_number", number), ("_lineage", lineage)):
            object.__setattr__(self, name, value)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return operations.kept, (self._number,)

    def __deepcopy__(self, memo: Any) -> Any:
        return self._connection.perform(copy.deepcopy, [self], {}, self._label)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that libraries which ask `isinstance` get an answer. As a function or class it would fool pickle."""
        return next(filter(None, (known_class(*base) for base in self._lineage[:20] if base[0] != "builtins")), StandIn)

    @property
    def __doc__(self) -> Any:  # type: ignore[override]
        return self.__getattr__("__doc__")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__array_"):
            raise AttributeError(name)
        return self._connection.perform(getattr, [self, name], {}, f".{name}")

    def __setattr__(self, name: str, value: Any) -> None:
        self._connection.perform(setattr, [self, name, value], {}, "")

    def __delattr__(self, name: str) -> None:
        self._connection.perform(delattr, [self, name], {}, "")

    def __enter__(self) -> Any:
        return self.__getattr__("__enter__")()

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> Any:
        return self.__getattr__("__exit__")(kind, error, None)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        label = f"{self._label}()"
        if not self._connection.may_send(label, [*args, *kwargs.values()]):
            raise TypeError(f"`{self._label}` belongs to an object of another type than the test expects")
        return self._connection.perform(self, list(args), kwargs, label)

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.asarray(self._connection.perform(np.asarray, [self], {}, self._label), dtype)

    def _combine(self, name: str, operands: list[Any]) -> Any:
        function, connection = getattr(operator, f"__{name}__"), self._connection
        plain = [_as_plain(one) for one in operands]
        if StandIn not in map(type, plain):
            return function(*plain)
        if connection.may_send(name, operands):
            return connection.perform(function, operands, {}, name)
        return False if name == "contains" else NotImplemented


def _as_plain(value: Any) -> Any:
    return (
        value._connection.perform(operations.as_plain, [value], {}, value._label) if type(value) is StandIn else value
    )


def _forwarding(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *args: self._connection.perform(function, [self, *args], {}, f"{self._label}[]")


def _combining(name: str, step: int) -> Callable[..., Any]:
    return lambda self, other: self._combine(name, [self, other][::step])


for _name in f"{_BINARY} {_COMPARISONS}".split():
    setattr(StandIn, f"__{_name}__", _combining(_name, 1))
for _name in _BINARY.split():
    setattr(StandIn, f"__r{_name}__", _combining(_name, -1))
for _name, _function in _UNARY.items():
    setattr(StandIn, f"__{_name}__", _forwarding(_function))


class Replacement:
    """Takes the place of a function in a test. In code that travels to the student's process, it is `original`."""

    def __init__(self, original: Callable[..., Any], function: Callable[..., Any] | None = None) -> None:
        self._original, self._function = original, function or self._ask

    def __reduce__(self) -> tuple[Any, ...]:
        return operations.same, (self._original,)

    def __call__(self, *args: Any) -> Any:
        return self._function(*args)

    def _ask(self, *args: Any) -> Any:
        parts = (part for arg in args for part in (arg if type(arg) is tuple else [arg]))
        if (stand_in := next((part for part in parts if type(part) is StandIn), None)) is None:
            return self._original(*args)
        return stand_in._connection.perform(self._original, list(args), {}, self._original.__name__)


def _type_of(value: Any) -> Any:
    """A class that is known here is given as itself, so that `is` works."""
    return (known_class(*value._lineage[0]) or Replacement(type)(value)) if type(value) is StandIn else type(value)


# Built-ins that a stand-in cannot answer for itself. Tests are rewritten to call `__type_of__(x)` for `type(x)`.
BUILT_INS = {function.__name__: Replacement(function) for function in (isinstance, issubclass, callable)}
BUILT_INS["__type_of__"] = Replacement(type, _type_of)
