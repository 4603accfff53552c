"""Let one machine at a time open the gradebook, and notice a process that never closed it.

SQLite relies on file locks and on seeing each write at once, and a network file system may give neither. So each
process that has the gradebook open keeps a file in `.private/in-use/`, which it locks and keeps rewriting. A file from
this machine has a living owner if it is locked, and one from another machine if it still changes. Any other was left
by a crash, or came with a copy of the folder.
"""

import fcntl
import os
import random
import secrets
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from grader.errors import UsageError

FOLDER_NAME = "in-use"
_BEAT_SECONDS = 0.5
# A file that stays the same for this long has no living owner.
_SILENT_SECONDS = 5.0
_MAX_WAIT_SECONDS = 15.0


class _Presence:
    """This process's file in one course."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        # Processes on one kernel and one mount share their locks and caches, even from different containers.
        self.place = f"+{_kernel_id()}-{folder.stat().st_dev}+"
        self.path = folder / f"{socket.gethostname()}{self.place}{secrets.token_hex(8)}"
        self.users = 0
        # It is locked under a hidden name, so that nobody sees it unlocked.
        draft = self.path.with_name(f".{self.path.name}")
        self._descriptor = os.open(draft, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        fcntl.flock(self._descriptor, fcntl.LOCK_EX)
        draft.rename(self.path)
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._beat, daemon=True)
        self._thread.start()

    def _beat(self) -> None:
        for number in count():
            if self._ended.wait(_BEAT_SECONDS):
                return
            with suppress(OSError):
                os.pwrite(self._descriptor, b"%d" % number, 0)
                os.fsync(self._descriptor)

    def end(self) -> None:
        self._ended.set()
        self._thread.join()
        self.path.unlink(missing_ok=True)
        os.close(self._descriptor)

    def doubtful_others(self) -> dict[Path, bytes]:
        """What the other files hold, apart from those whose owners are running on this machine."""
        found = {}
        for path in self.path.parent.iterdir():
            if path != self.path and not path.name.startswith("."):
                with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as file:
                    if self.place in path.name:
                        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    found[path] = file.read()
        return found


def _kernel_id() -> str:
    path = Path("/proc/sys/kernel/random/boot_id")
    return path.read_text("ascii")[:8] if path.exists() else socket.gethostname()


_lock = threading.RLock()
_present: dict[Path, _Presence] = {}


@contextmanager
def present(private: Path, after_crash: Callable[[], None]) -> Iterator[None]:
    """Wait until it is safe to open the gradebook. Call `after_crash` first if a process never closed it."""
    folder = private / FOLDER_NAME
    with _lock:
        presence = _present[folder] = _present.get(folder) or _arrive(folder, after_crash)
        presence.users += 1
    try:
        yield
    finally:
        with _lock:
            presence.users -= 1
            if not presence.users:
                _present.pop(folder).end()


def _arrive(folder: Path, after_crash: Callable[[], None]) -> _Presence:
    deadline = time.monotonic() + _MAX_WAIT_SECONDS
    while True:
        presence = _Presence(folder)
        try:
            living, abandoned = _sort_others(presence)
            if not living:
                if abandoned:
                    after_crash()
                for path in abandoned:
                    path.unlink(missing_ok=True)
                return presence
        except BaseException:
            presence.end()
            raise
        # Both of two processes that arrive together step back, and then return at different times.
        presence.end()
        if time.monotonic() > deadline:
            raise UsageError(
                f"The course is in use on {living.name.partition('+')[0]}. Two machines that write to it at once could"
                " lose marks, so nothing was changed. Run this command there, or wait until the grader there has ended."
            )
        time.sleep(random.SystemRandom().uniform(0.1, 1))


def _sort_others(presence: _Presence) -> tuple[Path | None, list[Path]]:
    """The file of a process that is running on another machine, if there is one, and the files that have no owner."""
    first, started = presence.doubtful_others(), time.monotonic()
    others = first
    while any(presence.place not in path.name for path in others):
        if time.monotonic() - started > _SILENT_SECONDS:
            break
        time.sleep(0.05)
        others = {path: content for path, content in presence.doubtful_others().items() if path in first}
        if living := next((path for path in others if others[path] != first[path]), None):
            return living, []
    return None, list(others)
