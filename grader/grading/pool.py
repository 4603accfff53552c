"""Worker processes on this machine's cores. One that dies is replaced, and takes no other's work with it."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

from grader.grading.process import WorkerProcess

_T = TypeVar("_T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Thread-safe. Workers start when first needed, and each serves every assignment. Leaving drops unfinished work.

    A future raises the UsageError or OSError that its function raised, and WorkerLost for any other failure.
    """

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs or usable_cores()
        self._threads = ThreadPoolExecutor(self.jobs)
        self._lock = threading.Lock()
        self._closed = False
        self._workers: set[WorkerProcess] = set()
        self._idle: list[WorkerProcess] = []

    def submit(self, function: Callable[..., _T], *args: Any) -> "Future[_T]":
        return self._threads.submit(self._call, function, *args)

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        process = self._borrow()
        try:
            return process.call(function, *args)
        finally:
            self._idle.append(process)

    def _borrow(self) -> WorkerProcess:
        with self._lock:
            self._require_open()
            while self._idle:
                if (process := self._idle.pop()).is_alive:
                    return process
                self._workers.remove(process)
                process.close()
            self._workers.add(process := WorkerProcess())
            self._share_out_cores()
            return process

    def _share_out_cores(self) -> None:
        """A worker and its submission take turns hundreds of times a second, which is far quicker on one core.

        With fewer workers than cores, other programs may be using any core, so the kernel is left to choose.
        """
        if hasattr(os, "sched_getaffinity") and len(cores := os.sched_getaffinity(0)) == len(self._workers):
            for core, process in zip(cores, self._workers, strict=True):
                process.keep_to(core)

    def _require_open(self) -> None:
        if self._closed:
            raise RuntimeError("the pool is closed")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers, self._workers = self._workers, set()
        for process in workers:
            process.hang_up()
        self._threads.shutdown()
        for process in workers:
            process.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
