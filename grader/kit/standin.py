"""Stand-ins for a student's classes, functions and objects. Using one sends a request to the Host."""

import pickle
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, Protocol

from .cases import Case
from .faults import Crash, Stopped
from .host import Handle
from .values import Decoder

Kind = Literal["regressor", "classifier", "transformer", "function"]
_METHODS = {"predict", "predict_proba", "transform", "fit_transform", "get_params", "score"}
GARBLED = "it sent the grader a reply that makes no sense"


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


def _serialise(request: object) -> bytes:
    try:
        return pickle.dumps(request, 4)  # Protocol 5 would keep arrays read-only.
    except (pickle.PicklingError, AttributeError):
        import cloudpickle  # Classes and functions written in a check can only travel by value.

        return bytes(cloudpickle.dumps(request, 4))


class Process(ABC):
    """One loaded copy of a submission."""

    def __init__(self) -> None:
        self.released: list[int] = []
        self.student_seconds = 0.0

    @abstractmethod
    def exchange(self, request: bytes) -> tuple[Any, Sequence[bytes | memoryview]]: ...

    def ask(self, action: str, *args: Any, seed: int | None = 0) -> Any:
        """Run a probe or a Host method. The global random generators are first set to `seed`, unless it is None."""
        released, self.released = self.released, []
        reply, buffers = self.exchange(_serialise((action, args, seed, released)))
        try:
            status, seconds, tree = reply
            value = Decoder(buffers, self._stand_in).decode(tree)
            if action not in ("open", "inspect_definition") and 0 <= seconds < 1e6:
                self.student_seconds += seconds
            if status == "ok":
                return value
            kinds, message, place, detail = value
            crash = Crash([str(kind)[:100] for kind in kinds[:20]], str(message)[:3000], str(place), str(detail)[:5000])
        except (ValueError, TypeError, LookupError):
            raise self.garbled() from None
        raise self.crashed(crash)

    def garbled(self) -> Stopped:
        return Stopped(GARBLED)

    def crashed(self, crash: Crash) -> BaseException:
        return crash

    def _stand_in(self, number: int, type_name: str, plain: Any) -> object:
        remote = Remote(self, number, type_name)
        if not isinstance(plain, (tuple, dict)):
            return remote
        record = _TupleRecord(plain) if isinstance(plain, tuple) else _DictRecord(plain)
        record.remote = remote
        return record


class Remote:
    """An object that stayed in the student's process. Read its attributes and call its methods as usual."""

    def __init__(self, process: Process, number: int, type_name: str) -> None:
        self._process, self._number, self._type_name = process, number, type_name

    def __del__(self) -> None:
        self._process.released.append(self._number)

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self._number,)

    def __repr__(self) -> str:
        return f"<{self._type_name} object>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _METHODS:
            return partial(self._call_method, name)
        exists, value = self._process.ask("get", self, name)
        if not exists:
            raise AttributeError(f"the {self._type_name} object has no attribute {name!r}")
        return value

    def __iter__(self) -> Iterator[Any]:
        yield from self._process.ask("listed", self)

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        return self._process.ask("call_method", self, name, args, kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._process.ask("call", self, args, kwargs)

    def fit(self, *args: Any) -> "Remote":
        """Returns the stand-in whatever the student's fit returns, so a missing `return self` costs only once."""
        self._process.ask("fit", self, *args)
        return self

    def set_params(self, **settings: Any) -> "Remote":
        self._call_method("set_params", **settings)
        return self


class _Record:
    """A named tuple or a Bunch: its items are here, and its attributes are read from the original."""

    remote: Remote | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.remote, name)


class _TupleRecord(_Record, tuple[Any, ...]):
    pass


class _DictRecord(_Record, dict[Any, Any]):
    pass


class Lab(Protocol):
    """The source of processes for one submission."""

    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> AbstractContextManager[Process]: ...

    def shared(self, role: Literal["main", "control"]) -> Process: ...


class Subject:
    """The student's class or function under test. Call it as you would the real one."""

    def __init__(self, spec: Spec, lab: Lab, process: Callable[[], Process] | None = None) -> None:
        self.spec, self.name, self.lab = spec, spec.name, lab
        self.handle = Handle(spec.name)
        self.memo: dict[object, Any] = {}
        # The latest call and its result, for feedback on a bare `assert`.
        self.last_call: deque[list[Any]] = deque(maxlen=1)
        self._process = process or partial(lab.shared, "main")

    def __repr__(self) -> str:
        return self.name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.with_global_seed(0, *args, **kwargs)

    def with_global_seed(self, seed: int, /, *args: Any, **kwargs: Any) -> Any:
        """Call it with the global random generators in another state, which seeded code does not notice."""
        self.last_call.append(call := [args, kwargs])
        call.append(self.ask("call", self.handle, args, kwargs if args else self.spec.args | kwargs, seed=seed))
        return call[-1]

    def ask(self, action: str, *args: Any, seed: int = 0) -> Any:
        return self._process().ask(action, *args, seed=seed)

    @contextmanager
    def fresh(self, *, swapped_data: bool = False, load_seed: int = 0) -> Iterator["Subject"]:
        """The same subject in a new process and scratch folder, where nothing has happened yet."""
        with self.lab.fresh(swapped_data=swapped_data, load_seed=load_seed) as process:
            yield Subject(self.spec, self.lab, lambda: process)

    @property
    def control(self) -> "Subject":
        """The subject in a second, shared process with another history, other seeds and swapped data.

        Agreement with it clears many suspicions at once. Disagreement proves nothing until `fresh` confirms it.
        """
        return Subject(self.spec, self.lab, partial(self.lab.shared, "control"))
