"""Worker processes on this machine's cores. One that dies is replaced, and takes no other's work with it.

Each is a fresh interpreter that runs a function at a time, and clears up however its owner ends. Both ends are
trusted, so they exchange pickles. No submission runs in a worker.
"""

import fcntl
import os
import pickle
import queue
import secrets
import signal
import socket
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn, Self, TypeVar

import psutil

from grader.errors import UsageError
from grader.grading import worker
from grader.sandbox.fork_client import ONE_THREAD, start_python
from grader.sandbox.inside.scratch import remove_tree

_T = TypeVar("_T")
_BOOT = "import sys; sys.path[:] = sys.argv[3:]; from grader.grading.pool import main; main(*sys.argv[1:3])"
_PREFIX = "grader-worker-"
_SECONDS_TO_END = 10
_SECONDS_TO_LOCK = 60


class WorkerLost(Exception):
    """A worker ended or broke before it answered. Another may succeed."""


class WorkerProcess:
    """For one thread at a time, except that any thread may hang up."""

    def __init__(self) -> None:
        # Only named here: the worker makes it, so that it never exists without a process that will remove it.
        self._folder = Path(tempfile.gettempdir(), _PREFIX + secrets.token_hex(8))
        self._socket, theirs = socket.socketpair()
        environment = os.environ | ONE_THREAD | {"PYTHONHASHSEED": "0"}
        # Our own working directory may be a temporary one, which the worker would outlive.
        self._process = start_python(["-c", _BOOT, str(self._folder)], theirs, env=environment, cwd="/")
        self._channel = Connection(os.dup(self._socket.fileno()))

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        try:
            self._channel.send((function, args))
            value, error = self._channel.recv()
        except (EOFError, OSError):
            self.close()
            code = self._process.returncode
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            raise WorkerLost(f"The worker process ended ({cause}).") from None
        if isinstance(error, WorkerLost):
            self.close()  # Whatever broke may have left its state unsound.
        if error:
            raise error
        return value

    def keep_to(self, core: int) -> None:
        """What the worker starts from now on inherits this."""
        with suppress(psutil.Error):
            own = psutil.Process(self._process.pid)
            for process in (own, *own.children(recursive=True)):
                process.cpu_affinity([core])

    def hang_up(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        self._process.wait()
        self._channel.close()
        self._socket.close()
        _remove(self._folder)


class Pool:
    """Thread-safe. Workers start when first needed, and each serves every assignment. Leaving drops unfinished work.

    A future raises the UsageError or OSError that its function raised, and WorkerLost for any other failure.
    """

    def __init__(self, jobs: int | None = None) -> None:
        self._cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
        self.jobs = jobs or len(self._cores) or os.cpu_count() or 1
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
        if len(self._cores) == len(self._workers):
            for core, process in zip(self._cores, self._workers, strict=True):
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


def main(folder_name: str, descriptor: str) -> None:
    channel, folder = Connection(int(descriptor)), Path(folder_name)
    os.set_inheritable(channel.fileno(), False)
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def end(*_: object) -> NoReturn:
        # As a signal handler this runs in the main thread, which therefore makes no more files meanwhile.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        try:
            worker.shut_down()
        finally:
            _remove(folder)
            os._exit(0)  # Unloading the scientific stack takes a quarter of a second, and serves nobody.

    def listen() -> None:
        with suppress(EOFError, OSError):
            while True:
                requests.put(channel.recv_bytes())
        signal.alarm(_SECONDS_TO_END)  # Fatal, for when the main thread is deep in compiled code.
        signal.pthread_kill(main_thread, signal.SIGTERM)

    main_thread = threading.get_ident()
    signal.signal(signal.SIGTERM, end)
    threading.Thread(target=listen, daemon=True).start()
    while True:
        reply = _answer(requests.get(), folder)
        with suppress(OSError):
            channel.send_bytes(reply)


def _answer(request: bytes, folder: Path) -> bytes:
    try:
        if tempfile.tempdir != str(folder):
            _move_in(folder)
        function, args = pickle.loads(request)
        return pickle.dumps((function(*args), None))
    except (UsageError, OSError) as error:
        return pickle.dumps((None, error))
    except BaseException:
        return pickle.dumps((None, WorkerLost(traceback.format_exc())))


def _move_in(folder: Path) -> None:
    """All temporary files go in one private folder, which stays locked for as long as this process lives."""
    folder.mkdir(mode=0o700)
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    tempfile.tempdir = str(folder)
    # These are left only when a grader and its workers were all killed at once.
    for other in folder.parent.glob(f"{_PREFIX}*"):
        with suppress(OSError), ExitStack() as stack:
            handle = os.open(other, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            stack.callback(os.close, handle)
            status = os.fstat(handle)
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _SECONDS_TO_LOCK:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _remove(other)


def _remove(folder: Path) -> None:
    # The fork server of a killed worker is removing its own part at the same moment.
    for _ in range(5):
        if folder.exists():
            remove_tree(folder)
