"""One worker process: a fresh interpreter that runs a function at a time, and clears up however its owner ends.

Both ends are trusted, so they exchange pickles. No submission runs in this process.
"""

import fcntl
import os
import pickle
import queue
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import psutil

import grader
from grader.errors import UsageError
from grader.grading import worker
from grader.sandbox.fork_client import ONE_THREAD
from grader.sandbox.inside.scratch import remove_tree

_BOOT = "import sys; sys.path[:] = sys.argv[3:]; from grader.grading.process import main; main(*sys.argv[1:3])"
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
        search_path = [*filter(os.path.isabs, sys.path), str(Path(grader.__file__).parents[1])]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, str(theirs.fileno()), self._folder, *search_path],
                env=os.environ | ONE_THREAD | {"PYTHONHASHSEED": "0"},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Out of reach of Ctrl-C and of a kill of the grader's group, so that it lives to clear up.
                start_new_session=True,
            )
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


def main(descriptor: str, folder_name: str) -> None:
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
        with suppress(OSError):
            handle = os.open(other, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                status = os.fstat(handle)
                if status.st_uid == os.getuid() and time.time() - status.st_mtime > _SECONDS_TO_LOCK:
                    fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    _remove(other)
            finally:
                os.close(handle)


def _remove(folder: Path) -> None:
    # The fork server of a killed worker is removing its own part at the same moment.
    for _ in range(5):
        if folder.exists():
            remove_tree(folder)
