"""The life of one forked process: limits, confinement, then answering the grader's requests."""

import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

from msgspec.json import encode

from grader.runtime.faults import ErrorReport
from grader.runtime.notebook import execution, stand_in_operations  # noqa: F401  They cannot be imported later.
from grader.runtime.pytorch import module_operations  # noqa: F401
from grader.runtime.rpc.server import Server
from grader.runtime.rpc.submission import LoadedFile

from .confine import Unconfined
from .interpreter_patches import Output, SeededRandomness, is_sandbox_refusal, refuse_computed_imports
from .wire import CONFINED, REPLY_HEADER, REQUEST_HEADER, Start

_MAX_OPEN_FILES = 32
_CHANNEL = 3


class ConfinedFile(LoadedFile):
    """Adds to each error report what only the sandbox knows: the output, and whether memory filled up."""

    def __init__(self, folder: Path, memory_mb: int) -> None:
        super().__init__(folder)
        self.output = sys.stdout = sys.stderr = Output()
        self._memory_mb = memory_mb

    def ban(self, modules: list[str]) -> None:
        refuse_computed_imports(self, modules)

    def report(self, error: BaseException) -> ErrorReport:
        report = super().report(error)
        text = report.text
        if printed := self.output.tail.strip():
            text += "\nThe last it printed:\n" + "\n".join(f"    {line}" for line in printed.split("\n")[-5:])
        # Memory that filled up, unlike one absurd request, takes seconds each time it is tried.
        is_half_full = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > 512 * self._memory_mb
        filled_memory = isinstance(error, MemoryError) and is_half_full
        return report._replace(text=text, filled_memory=filled_memory, sandbox_refused=is_sandbox_refusal(error))


def run_child(
    start: Start, channel: int, confinement: Unconfined, randomness: SeededRandomness, own_bytes: int
) -> None:
    os.setsid()
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_FSIZE, start.file_mb << 20)
    if sys.platform == "linux":
        _limit(resource.RLIMIT_AS, own_bytes + (start.memory_mb << 20))
    _limit(resource.RLIMIT_NOFILE, _MAX_OPEN_FILES)
    os.dup2(1, 2)
    try:
        folder = confinement.enter(start.scratch, start.data)
    except (OSError, RuntimeError) as error:
        os.write(channel, f"{type(error).__name__}: {error}".encode(errors="replace"))
        return
    os.dup2(channel, _CHANNEL)
    os.closerange(_CHANNEL + 1, 4096)
    os.chdir(folder)
    tempfile.tempdir = os.environ["HOME"] = os.environ["TMPDIR"] = str(folder)
    signal.signal(signal.SIGUSR1, _time_is_up)
    _serve(ConfinedFile(folder, start.memory_mb), randomness)


def _time_is_up(*_: object) -> None:
    """The supervisor sends this just before the kill, so that the reply names the line that was running."""
    raise SystemExit


def _limit(kind: int, most: int) -> None:
    _, allowed = resource.getrlimit(kind)
    most = most if allowed == resource.RLIM_INFINITY else min(most, allowed)
    resource.setrlimit(kind, (most, most))


def _serve(file: ConfinedFile, randomness: SeededRandomness) -> None:
    server = Server(file, randomness.reseed)
    with open(_CHANNEL, "rb") as requests, open(_CHANNEL, "wb", closefd=False) as replies:
        replies.write(CONFINED)
        replies.flush()
        while header := requests.read(REQUEST_HEADER.size):
            file.output.tail = ""
            value, buffers = server.answer(requests.read(*REQUEST_HEADER.unpack(header)))
            sizes = [len(buffer) for buffer in buffers]
            tree = encode([value, sizes])
            replies.write(b"".join([REPLY_HEADER.pack(len(tree), sum(sizes)), tree, *buffers]))
            replies.flush()
