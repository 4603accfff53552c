"""The fork server: import the libraries once, then fork a process on each request.

A fork copies memory, so this process is started afresh and is never told a label, a check or a submission.
"""

import gc
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

import msgspec

from . import confine, libraries
from .scratch import remove_tree
from .wire import MAX_CONTROL_BYTES, Ready, Setup, Start, Stop


def main(control_fd: int) -> None:
    control = socket.socket(fileno=control_fd)
    setup = msgspec.msgpack.decode(control.recv(MAX_CONTROL_BYTES), type=Setup)
    children: set[int] = set()
    try:
        with suppress(ConnectionError):  # The grader has gone, however it ended.
            _serve(control, setup, children)
    finally:
        for pid in children:
            _stop(pid)
        remove_tree(Path(setup.base).parent)
    os._exit(0)


def _serve(control: socket.socket, setup: Setup, children: set[int]) -> None:
    gc.disable()
    try:
        libraries.preload(setup.libraries)
        import psutil

        from . import child, interpreter_patches

        confinement = confine.choose(Path(setup.base)) if setup.confine else confine.Unconfined(Path(setup.base))
    except (ImportError, OSError, RuntimeError) as error:
        control.send(msgspec.msgpack.encode(Ready("", f"{type(error).__name__}: {error}")))
        control.recv(1)  # The grader is using our folder until it has read this and hung up.
        return
    randomness = interpreter_patches.SeededRandomness()
    interpreter_patches.run_pools_in_threads()
    interpreter_patches.remember_machine_facts()
    sys.path[:] = map(str, libraries.standard_library())
    sys.dont_write_bytecode = True
    os.environ.clear()
    os.environ["OMP_NUM_THREADS"] = "1"  # scikit-learn reads this before each use of OpenMP.
    own_bytes = psutil.Process().memory_info().vms
    # A collection in a child would write to every page that it shares with this process.
    gc.freeze()
    gc.enable()
    control.send(msgspec.msgpack.encode(Ready(confinement.mode)))
    decoder = msgspec.msgpack.Decoder(Start | Stop)
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, MAX_CONTROL_BYTES, 1)
        if not message:
            return
        request = decoder.decode(message)
        if isinstance(request, Stop):
            children.discard(request.pid)
            control.send(msgspec.msgpack.encode(_stop(request.pid)))
            continue
        if not (pid := os.fork()):
            try:
                os.close(control.detach())
                child.run_child(request, descriptors[0], confinement, randomness, own_bytes)
            finally:
                os._exit(1)
        os.close(descriptors[0])
        children.add(pid)
        control.send(msgspec.msgpack.encode(pid))


def _stop(pid: int) -> int:
    """Kill a child and all it started. Returns its exit code, or minus the signal that ended it."""
    for kill in (os.killpg, os.kill):
        with suppress(ProcessLookupError, PermissionError):
            kill(pid, signal.SIGKILL)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
