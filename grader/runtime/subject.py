"""The stand-in for a student's class or function, and what an assignment asks of it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Protocol

from .cases import Case
from .rpc.proxy import Process
from .rpc.server import Handle

Kind = Literal["regressor", "classifier", "transformer", "function"]


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What an assignment asks of one class or function."""

    name: str
    kind: Kind
    # How results are asked for; the last one is the most informative.
    methods: tuple[str, ...] = ()
    args: dict[str, Any] = field(default_factory=dict)
    settings: tuple[dict[str, Any], ...] = ()
    fitted: tuple[str, ...] = ()
    tolerance: float = 1e-4
    cases: tuple[Case, ...] = ()


class ProcessSet(Protocol):
    """The source of processes for one submission."""

    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> AbstractContextManager[Process]: ...

    def shared(self, role: Literal["main", "control"]) -> Process: ...


class Subject:
    """The student's class or function under test. Call it as you would the real one."""

    def __init__(self, spec: Spec, processes: ProcessSet, process: Callable[[], Process] | None = None) -> None:
        self.spec, self.name, self.processes = spec, spec.name, processes
        self.handle = Handle(spec.name)
        self.memo: dict[object, Any] = {}
        # The latest call and its result, for feedback on a bare `assert`.
        self.last_call: deque[list[Any]] = deque(maxlen=1)
        self._process = process or partial(processes.shared, "main")

    def __repr__(self) -> str:
        return self.name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.with_global_seed(0, *args, **kwargs)

    def with_global_seed(self, seed: int, /, *args: Any, **kwargs: Any) -> Any:
        """Call it with the global random generators in another state, which seeded code does not notice."""
        self.last_call.append(call := [args, kwargs])
        kwargs = kwargs if args else self.spec.args | kwargs
        if self.spec.kind == "function":
            call.append(self.ask("call", self.handle, args, kwargs, seed=seed))
        else:
            call.append(self._process().build(self.name, args, kwargs, seed))
        return call[-1]

    def ask(self, action: str, *args: Any, seed: int = 0) -> Any:
        return self._process().ask(action, *args, seed=seed)

    @contextmanager
    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> Iterator["Subject"]:
        """The same subject in a new process and scratch folder, where nothing has happened yet."""
        with self.processes.fresh(swapped_data=swapped_data, load_seed=load_seed) as process:
            yield Subject(self.spec, self.processes, lambda: process)

    @property
    def control(self) -> "Subject":
        """The subject in a second, shared process with another history, other seeds and swapped data.

        Agreement with it clears many suspicions at once. Disagreement proves nothing until `fresh` confirms it.
        """
        return Subject(self.spec, self.processes, partial(self.processes.shared, "control"))
