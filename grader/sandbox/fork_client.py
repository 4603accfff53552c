"""Start the fork server, and ask it for processes."""

import itertools
import os
import socket
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Any

import msgspec

import grader
from grader.course.config import MAX_FILE_MB
from grader.errors import NoConfinement, UsageError
from grader.sandbox.inside.scratch import remove_tree
from grader.sandbox.inside.wire import MAX_CONTROL_BYTES, Ready, Setup, Start, Stop

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_ENVIRONMENT = {
    **ONE_THREAD,
    "PYTHONHASHSEED": "0",
    "PYTHONUTF8": "1",
    "JOBLIB_MULTIPROCESSING": "0",
    "MPLBACKEND": "agg",
    "CUDA_VISIBLE_DEVICES": "",
    # Keep freed memory instead of faulting it in again, and reserve no arena per thread.
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}
# Without these, Python or BLAS would not start or not compute rightly on some machines.
_INHERITED = ("LD_LIBRARY_PATH", "PYTHONHOME", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
_BOOT = (
    "import sys; sys.path += sys.argv[2:]; from grader.sandbox.inside.fork_server import main; main(int(sys.argv[1]))"
)
WAYS_OUT = (
    "Grade on Linux 5.13 or later with Landlock and libseccomp (WSL 2 or a container will do), or as root on any "
    "Linux. If you trust every submission with your files, pass --no-sandbox; it is recorded with the grades."
)


class SandboxFailure(Exception):
    """The sandbox itself broke. This is never the student's fault."""


def start_python(arguments: list[str], channel: socket.socket, **options: Any) -> "Popen[bytes]":
    """Start a fresh interpreter and give it `channel`, whose descriptor follows the arguments with our search path.

    It is out of reach of Ctrl-C and of a kill of the grader's group, so that it lives to clear up.
    """
    search_path = [*filter(os.path.isabs, sys.path), str(Path(grader.__file__).parents[1])]
    command = [sys.executable, "-P", *arguments, str(channel.fileno()), *search_path]
    with channel:
        return Popen(command, stdin=DEVNULL, pass_fds=[channel.fileno()], start_new_session=True, **options)


class ForkClient:
    """Starts at once and gets ready in the background. For one thread at a time."""

    def __init__(self, libraries: Sequence[str], *, confine: bool) -> None:
        # The outer folder is ours alone, so that the inner one can be opened up to a chroot.
        self.base = Path(tempfile.mkdtemp(prefix="grader-")).resolve() / "root"
        for folder in (self.base, self.base / "work", self.base / "data"):
            folder.mkdir()
            folder.chmod(0o711)
        self._numbers = itertools.count()
        kind = socket.SOCK_SEQPACKET if sys.platform == "linux" else socket.SOCK_STREAM
        self._control, theirs = socket.socketpair(type=kind)
        environment = _ENVIRONMENT | {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self._process = start_python(["-s", "-c", _BOOT], theirs, env=environment, cwd=self.base, stdout=DEVNULL)
        self._control.send(msgspec.msgpack.encode(Setup(str(self.base), list(libraries), confine)))

    @cached_property
    def _ready(self) -> Ready:
        return msgspec.convert(self._receive(), Ready)

    @property
    def mode(self) -> str:
        """Waits until the parent is ready. Raises UsageError if it cannot serve."""
        ready = self._ready
        if ready.problem.startswith(("ModuleNotFoundError", "ImportError")):
            raise UsageError(
                f"A library for the submissions is missing ({ready.problem}). Install it beside the grader."
            )
        if ready.problem:
            raise NoConfinement(f"Submissions cannot be confined on this machine: {ready.problem}. {WAYS_OUT}")
        return ready.mode

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def new_scratch(self) -> Path:
        scratch = self.base / "work" / str(next(self._numbers))
        scratch.mkdir(mode=0o700)
        return scratch

    def start(self, scratch: Path, data: Path | None, memory_mb: int) -> tuple[int, socket.socket]:
        _ = self.mode
        ours, theirs = socket.socketpair()
        readable = str(data.relative_to(self.base)) if data else ""
        start = Start(str(scratch.relative_to(self.base)), readable, memory_mb, MAX_FILE_MB)
        with theirs:
            return self._request(start, [theirs.fileno()]), ours

    def stop(self, pid: int) -> int:
        return self._request(Stop(pid), [])

    def _request(self, request: Start | Stop, descriptors: list[int]) -> int:
        try:
            socket.send_fds(self._control, [msgspec.msgpack.encode(request)], descriptors)
        except OSError as error:
            raise SandboxFailure(f"the fork server cannot be reached: {error}") from None
        return msgspec.convert(self._receive(), int)

    def _receive(self) -> object:
        try:
            return msgspec.msgpack.decode(self._control.recv(MAX_CONTROL_BYTES))
        except (OSError, msgspec.DecodeError):
            raise SandboxFailure("the fork server has ended") from None

    def close(self) -> None:
        self._control.close()
        if "_ready" not in vars(self):
            self._process.kill()  # Still importing, so it has no children to see to.
        self._process.wait()
        remove_tree(self.base.parent)
