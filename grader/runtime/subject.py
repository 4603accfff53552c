"""The stand-in for a student's class or function, and what an assignment asks of it."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Protocol, TypeVar, TypeVarTuple

from .cases import Case
from .rpc import operations
from .rpc.proxy import Process
from .rpc.server import Handle
from .rpc.submission import LoadPlan

_Args = TypeVarTuple("_Args")
_T = TypeVar("_T")
# What a method returns for each row: one number, one of the training labels, or several numbers.
Returns = Literal["number", "label", "numbers"]


@dataclass(frozen=True, kw_only=True)
class Spec:
    """What an assignment asks of one class or function, as data that a release can carry."""

    name: str
    # For an estimator: scikit-learn's word for its kind, and the mixin that declares it.
    estimator_type: str = ""
    mixin: str = ""
    # The methods that take X. The last one is the most informative. A function has none.
    methods: dict[str, Returns] = field(default_factory=dict)
    args: dict[str, Any] = field(default_factory=dict)
    settings: tuple[dict[str, Any], ...] = ()
    # Each fitted attribute, with the column of X whose ids index it, if any.
    fitted: dict[str, int | None] = field(default_factory=dict)
    tolerance: float = 1e-4
    cases: tuple[Case, ...] = ()

    @property
    def main_method(self) -> str:
        return list(self.methods)[-1]


class ProcessSet(Protocol):
    """The source of processes for one submission."""

    @property
    def plan(self) -> LoadPlan: ...

    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> AbstractContextManager[Process]: ...

    def shared(self, role: Literal["main", "control"]) -> Process: ...


class Subject:
    """The student's class or function under test. Call it as you would the real one."""

    def __init__(self, spec: Spec, processes: ProcessSet, process: Callable[[], Process] | None = None) -> None:
        self.spec, self.name, self.processes = spec, spec.name, processes
        self.handle = Handle(spec.name)
        # Results that several checks share, each under a key of the module that stores it.
        self.cache: dict[object, Any] = {}
        # An example that went wrong only after other fits in the same process.
        self.state_dependent_case: Case | None = None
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
        if not self.spec.methods:
            call.append(self.ask(operations.call, self.handle, args, kwargs, seed=seed))
        else:
            call.append(self._process().build(self.name, args, kwargs, seed))
        return call[-1]

    def ask(self, operation: Callable[[*_Args], _T], *args: *_Args, seed: int = 0) -> _T:
        return self._process().ask(operation, *args, seed=seed)

    @contextmanager
    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> Iterator["Subject"]:
        """The same subject in a new process and scratch folder, where nothing has happened yet."""
        with self.processes.fresh(swapped_data=swapped_data, load_seed=load_seed) as process:
            yield Subject(self.spec, self.processes, lambda: process)

    @property
    def control(self) -> "Subject":
        """The subject in a second, shared process with another history, other seeds and swapped data.

        If the two processes agree, none of those things affects the result. If they disagree, use `fresh` to find
        out which one does.
        """
        return Subject(self.spec, self.processes, partial(self.processes.shared, "control"))
