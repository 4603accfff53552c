"""Answer requests in the student's process: keep its objects, run operations on them, and reply with plain data."""

import io
import itertools
import pickle
import random
import time
from collections.abc import Callable
from contextlib import nullcontext
from enum import IntEnum
from typing import Any, NamedTuple

from numpy.random import seed as seed_numpy

from ..pytorch.library import seed_torch
from . import kept_models, operations  # noqa: F401  Requests name them, and a confined process cannot import them.
from .codec import Encoder
from .shared_tensors import CheckState, SharedTensors
from .submission import LoadedFile


class Handle(NamedTuple):
    """In a request, stands for a kept object (by number), a definition (by name), or with None the LoadedFile."""

    key: int | str | None


LOADED_FILE: Any = Handle(None)


class Status(IntEnum):
    RETURNED = 0
    RAISED = 1
    # One of the calls that were sent ahead of the main one raised.
    DEFERRED_RAISED = 2


def seed_generators(seed: int) -> None:
    seed_numpy(seed)
    random.seed(seed)
    seed_torch(seed)


class Server:
    def __init__(self, file: LoadedFile, reseed: Callable[[int], None] = seed_generators) -> None:
        self.file = file
        self._objects: dict[int, object] = {}
        self._numbers = itertools.count()
        self._reseed = reseed
        self._seconds = 0.0
        self._shared: SharedTensors | None = None

    def answer(self, request: bytes) -> tuple[list[Any], list[bytes]]:
        """Reply with [status, CPU seconds in the student's code, value] and the value's array buffers."""
        encoder, status = Encoder(self._keep), Status.DEFERRED_RAISED
        try:
            deferred, call, released, state = self._read(request)
        except Exception as error:  # A check has sent something from a module that is not on offer here.
            return [Status.RAISED.value, 0.0, encoder.encode(tuple(self.file.report(error)))], encoder.buffers
        if not deferred:  # Before the call where possible, so that old models do not count against its memory.
            self._release(released)
        self._seconds = 0.0
        try:
            for earlier, keep_as in deferred:
                value = self._perform(*pickle.loads(earlier))
                if keep_as is not None:
                    self._objects[keep_as] = value
            status = Status.RAISED
            operation, args, seed = call
            result = self._perform(operation, args, seed, state)
            if state and self._shared:
                encoder = Encoder(self._keep, self._shared.describe)
                tree = ["tuple", encoder.encode(result), encoder.encode(self._shared.news())]
            else:
                tree = encoder.encode(result)
            status = Status.RETURNED
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            encoder = Encoder(self._keep)
            tree = encoder.encode(tuple(self.file.report(error)))
        self._release(released)
        return [status.value, self._seconds, tree], encoder.buffers

    def _read(self, request: bytes) -> tuple[Any, Any, list[int], CheckState | None]:
        """A request from a check that has tensor links is wrapped in that check's number and state."""
        first, second, third = pickle.loads(request)
        if not isinstance(second, CheckState):
            return first, second, third, None
        if not self._shared or self._shared.check != first:
            self._shared = SharedTensors(first, self._keep, self._objects.__getitem__)
        reader = type("Reader", (pickle.Unpickler,), {"persistent_load": staticmethod(self._shared.receive)})
        deferred, call, released = reader(io.BytesIO(third)).load()
        return deferred, call, released, second

    def _release(self, numbers: list[int]) -> None:
        for number in numbers:
            self._objects.pop(number, None)

    def _perform(
        self, operation: Callable[..., Any], args: tuple[Any, ...], seed: int | None, state: CheckState | None = None
    ) -> Any:
        arguments = list(map(self._resolve, args))
        if seed is not None:
            self._reseed(seed)
        started = time.process_time()
        try:
            with self._shared.as_in(state) if state and self._shared else nullcontext():
                return operation(*arguments)
        finally:
            if operation not in (LoadedFile.open, LoadedFile.obstacle):
                self._seconds += time.process_time() - started

    def _keep(self, value: object) -> int:
        self._objects[number := next(self._numbers)] = value
        return number

    def _resolve(self, value: Any) -> Any:
        if type(value) is Handle:
            if value.key is None:
                return self.file
            return self._objects[value.key] if isinstance(value.key, int) else getattr(self.file.module, value.key)
        if type(value) is dict:
            return {name: self._resolve(part) if type(part) is Handle else part for name, part in value.items()}
        if type(value) is tuple and Handle in map(type, value):
            return tuple(map(self._resolve, value))
        return value
