"""Worker processes on this machine's cores. A worker that dies is replaced, and its work is handed out again."""

import multiprocessing
import multiprocessing.util
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.connection import Connection
from typing import Any, Self, TypeVar

from grader.grading import worker
from grader.sandbox.parent import ONE_THREAD

_T = TypeVar("_T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Thread-safe. Workers start when first needed; each is a fresh interpreter that serves every assignment."""

    # What a task's future raises when its worker ended before it answered.
    lost: tuple[type[BaseException], ...] = (BrokenProcessPool,)

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs or usable_cores()
        self._lock = threading.Lock()
        self._executor: ProcessPoolExecutor | None = None
        self._lifeline: tuple[Connection, Connection] | None = None

    def submit(self, function: Callable[..., _T], *args: Any) -> "Future[_T]":
        with self._lock:
            try:
                return self._running().submit(function, *args)
            except BrokenProcessPool:
                self._stop(wait=False)
                return self._running().submit(function, *args)

    def _running(self) -> ProcessPoolExecutor:
        if self._executor is None:
            context = multiprocessing.get_context("spawn")
            self._lifeline = context.Pipe(duplex=False)
            self._executor = ProcessPoolExecutor(self.jobs, context, _start_worker, (self._lifeline[0],))
        return self._executor

    def _stop(self, *, wait: bool) -> None:
        if self._executor and self._lifeline:
            if not wait:
                self._lifeline[1].close()
            self._executor.shutdown(cancel_futures=True)
            for end in self._lifeline:
                end.close()
        self._executor = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        with self._lock:
            self._stop(wait=kind is None)


def _start_worker(lifeline: Connection) -> None:
    os.environ.update(ONE_THREAD)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the grader's to handle.

    def end_with_grader() -> None:
        lifeline.poll(None)
        os._exit(1)  # The warm parent notices, and clears up.

    threading.Thread(target=end_with_grader, daemon=True).start()
    multiprocessing.util.Finalize(None, _finish, exitpriority=0)


def _finish() -> None:
    worker.shut_down()
    os._exit(0)  # Unloading the scientific stack takes a quarter of a second, and serves nobody.
