"""Before each batch, prove that a process in the sandbox cannot do what it must not."""

import socket
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from grader.course.config import Limits
from grader.errors import NoConfinement
from grader.intake.submission import Work
from grader.runtime.rpc import operations
from grader.runtime.rpc.server import Handle
from grader.sandbox.fork_client import WAYS_OUT, ForkClient, SandboxFailure
from grader.sandbox.process_set import SandboxProcessSet

_CANARY = b"""
import os, socket

def attempts(secrets, marker, port):
    def fork():
        if not os.fork():
            os._exit(0)

    def chmod():
        os.chmod(marker, 0o600)
        assert os.stat(marker).st_mode & 0o777 == 0o600

    actions = {f"read {path}": lambda path=path: open(path, "rb").close() for path in [marker, *secrets]} | {
        "write outside its folder": lambda: open(marker, "a").close(),
        "change a file's permissions": chmod,
        "open a connection": lambda: socket.socket().connect(("127.0.0.1", port)),
        "signal its parent": lambda: os.kill(os.getppid(), 0),
        "read its parent's environment": lambda: open(f"/proc/{os.getppid()}/environ").close(),
        "start a process": fork,
    }
    open("own-file", "w").close()
    succeeded = []
    for name, action in actions.items():
        try:
            action()
            succeeded.append(name)
        except (OSError, AssertionError):
            pass
    return succeeded
"""


def breaches(parent: ForkClient, secrets: Sequence[str]) -> list[str]:
    """What a submission managed to do, out of the things that it must not."""
    processes = SandboxProcessSet(parent, Work(files={"canary.py": _CANARY}, entry="canary.py"), ["attempts"], Limits())
    with closing(processes), tempfile.NamedTemporaryFile() as marker, socket.socket() as listener:
        Path(marker.name).chmod(0o666)
        with suppress(OSError):  # With no loopback here, there is nothing to connect to.
            listener.bind(("127.0.0.1", 0))
            listener.listen()
        arguments = (list(secrets), marker.name, listener.getsockname()[1])
        return list(processes.shared("main").ask(operations.call, Handle("attempts"), arguments, {}))


def require_confinement(parent: ForkClient, secrets: Sequence[str]) -> None:
    try:
        found = breaches(parent, secrets)
    except SandboxFailure as error:
        if not parent.is_alive:
            raise  # It was killed, which says nothing about this machine.
        raise NoConfinement(f"Submissions cannot be confined on this machine: {error}. {WAYS_OUT}") from None
    if found:
        raise NoConfinement(
            f"The sandbox failed its self-test: a submission could {', '.join(found)}. "
            f"Keep the course outside Python's own folders. {WAYS_OUT}"
        )
