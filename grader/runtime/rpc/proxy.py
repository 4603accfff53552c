"""Send operations to a student's process, and stand in for the objects that stay there."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, TypeVarTuple

import numpy as np

from ..compare import flattened
from ..faults import Crash, ErrorReport, ForbiddenImport, Stopped
from ..mends import Mends
from ..pytorch.library import as_numpy
from . import operations
from .codec import Decoder
from .requests import serialise
from .server import Handle, Status

if TYPE_CHECKING:
    from .tensor_links import TensorLinks

# Set while an author's check runs, in an assignment that has torch.
LINKS: "ContextVar[TensorLinks | None]" = ContextVar("links", default=None)
GARBLED = "it sent the grader a reply that makes no sense"
_METHODS = {"predict", "predict_proba", "transform", "fit_transform", "get_params", "score"}
_MAX_DEFERRED = 4
_MAX_DESCRIBED_DEPTH = 4
# Deferring copies a call once more, which for arrays this large costs more than it saves.
_LARGE_BYTES = 1 << 16
_Args = TypeVarTuple("_Args")
_T = TypeVar("_T")


class DeferredCallFailed(BaseException):
    """A deferred call failed, and the check did not see it happen. It must be run again without deferring."""


def _is_large(value: Any) -> bool:
    return (
        any(map(_is_large, value))
        if type(value) is tuple
        else type(value) is np.ndarray and value.nbytes > _LARGE_BYTES
    )


def checked_report(value: Any) -> ErrorReport:
    (kind, *bases), *texts, sandbox_refused, filled_memory, disk_is_full = value
    text, place, frames, forbidden_import, missing_module = (str(part)[:4000] for part in texts)
    kinds = [str(name)[:100] for name in (kind, *bases[:20])]
    flags = bool(sandbox_refused), bool(filled_memory), bool(disk_is_full)
    return ErrorReport(kinds, text, place, frames, forbidden_import, missing_module, *flags)


class Process(ABC):
    """One loaded copy of a submission.

    While `defers` is set, building and fitting a model wait for the next request and travel with it: switching
    processes costs more than most small calls. Whoever sets it must call `settle`, and handle DeferredCallFailed.
    """

    def __init__(self) -> None:
        self.defers = False
        self._deferred: list[tuple[bytes, int | None]] = []
        self._own_numbers = itertools.count(-1, -1)
        self.released: list[int] = []
        self.student_seconds = 0.0
        self.met_full_disk = False

    @abstractmethod
    def exchange(self, request: bytes) -> tuple[Any, Sequence[bytes | memoryview]]: ...

    def limit_time(self, per_call: float, total: float | None = None) -> None:  # noqa: B027
        """Set the limit on each call, and with `total` a new one on all together. Only the sandbox keeps them."""

    def ask(self, operation: Callable[[*_Args], _T], *args: *_Args, seed: int | None = 0) -> _T:
        """Run `operation(*args)` there. The global random generators are first set to `seed`, unless it is None.

        The result is whatever that process says it is. Its type says what an honest process sends.
        """
        released, self.released, deferred, self._deferred = self.released, [], self._deferred, []
        request = deferred, (operation, args, seed), released
        if link := (links.to(self) if (links := LINKS.get()) else None):
            reply, buffers = self.exchange(
                serialise((link.check, link.check_state(seed), serialise(request, link.send)))
            )
        else:
            reply, buffers = self.exchange(serialise(request))
        try:
            status, seconds, tree = reply
            value: _T = Decoder(buffers, self._stand_in, link.rebuild if link else None).decode(tree)
            if 0 <= seconds < 1e6:
                self.student_seconds += seconds
            if status == Status.RETURNED:
                return link.settle(value) if link else value
            if status == Status.DEFERRED_RAISED and deferred:
                raise DeferredCallFailed
            error = checked_report(value)
        except (ValueError, TypeError, LookupError, OverflowError, RuntimeError):
            raise self.garbled() from None
        self.met_full_disk |= error.disk_is_full
        raise self.crashed(error)

    def tell(self, operation: Callable[[*_Args], object], *args: *_Args) -> None:
        """Like `ask`, where the answer is of no interest."""
        if self._may_defer() and not _is_large(args):
            self._deferred.append((serialise((operation, args, 0)), None))
        else:
            self.ask(operation, *args)

    def build(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], seed: int) -> Any:
        if not self._may_defer():
            return self.ask(operations.call, Handle(name), args, kwargs, seed=seed)
        call = serialise((operations.call, (Handle(name), args, kwargs), seed))
        self._deferred.append((call, number := next(self._own_numbers)))
        return Proxy(self, number, name)

    def _may_defer(self) -> bool:
        return self.defers and len(self._deferred) < _MAX_DEFERRED and not LINKS.get()

    def settle(self) -> None:
        self.defers = False
        if self._deferred:
            self.ask(int)

    def garbled(self) -> Stopped:
        return Stopped(GARBLED)

    def crashed(self, error: ErrorReport) -> BaseException:
        return ForbiddenImport(error.forbidden_import) if error.forbidden_import else Crash(error)

    def _stand_in(self, number: int, type_name: str, plain: Any) -> object:
        remote = Proxy(self, number, type_name)
        if not isinstance(plain, (tuple, dict)):
            return remote
        record = _TupleRecord(plain) if isinstance(plain, tuple) else _DictRecord(plain)
        record.remote = remote
        return record


class Proxy:
    """An object that stayed in the student's process. Read its attributes and call its methods as usual."""

    # What the global random generators are set to before it is called or read.
    _seed: int | None = 0

    def __init__(self, process: Process, number: int, type_name: str) -> None:
        self._process, self._number, self._type_name = process, number, type_name
        # Set for an instance of a subject, whose slips of convention are mended on the way.
        self._mends = Mends()

    def __del__(self) -> None:
        self._process.released.append(self._number)

    def __reduce__(self) -> tuple[Any, ...]:
        return Handle, (self._number,)

    def __repr__(self) -> str:
        return f"<{self._type_name} object>"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name in _METHODS or name in self._mends.columns:
            return partial(self._call_method, name)
        exists, value = self._process.ask(operations.get, self, self._mends.names.get(name, name), seed=self._seed)
        if not exists:
            raise AttributeError(f"the {self._type_name} object has no attribute {name!r}")
        return value

    def __iter__(self) -> Iterator[Any]:
        yield from self._process.ask(iter, self, seed=self._seed)

    def _call_method(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        result = self._process.ask(operations.call_method, self, name, args, kwargs)
        return flattened(result) if name in self._mends.columns else result

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._process.ask(operations.call, self, args, kwargs, seed=self._seed)

    def fit(self, *args: Any, **kwargs: Any) -> "Proxy":
        """Returns the stand-in whatever the student's fit returns, so a missing `return self` costs only once."""
        self._process.tell(operations.fit, self, args, kwargs)
        return self

    def set_params(self, **settings: Any) -> "Proxy":
        self._process.tell(operations.call_method, self, "set_params", (), self._mends.renamed(settings))
        return self


def described(value: Any, depth: int = 0) -> Any:
    """The value with each estimator or dataclass in it replaced by a dict of its fields, so that it can be compared."""
    if isinstance(value, Proxy) and depth < _MAX_DESCRIBED_DEPTH:
        fields = value._process.ask(operations.fields, value)
        if not isinstance(fields, dict):
            return value
        parts = {name: described(part, depth + 1) for name, part in fields.items()}
        # What a fitted estimator keeps in compiled objects, such as `tree_`, shows in its predictions instead.
        return {name: part for name, part in parts.items() if not isinstance(part, Proxy)}
    if isinstance(value, dict):
        return {key: described(part, depth) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        items = [described(part, depth) for part in value]
        return tuple(items) if isinstance(value, tuple) else items
    if type(value) is np.ndarray and value.dtype.hasobject and any(isinstance(part, Proxy) for part in value.flat):
        return described(value.tolist(), depth)
    return as_numpy(value)


class _Record:
    """A named tuple or a Bunch: its items are here, and its attributes are read from the original."""

    remote: Proxy | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.remote, name)


class _TupleRecord(_Record, tuple[Any, ...]):
    pass


class _DictRecord(_Record, dict[Any, Any]):
    pass
