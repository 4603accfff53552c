"""Shut a forked process in. The costly preparation happens once, in the fork server."""

import ctypes
import os
import shutil
import signal
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from . import libraries

if TYPE_CHECKING:
    from landlock import Ruleset

_PR_SET_PDEATHSIG = 1
_CAPABILITY_VERSION_3 = 0x20080522
# Far above the accounts of people and services, and valid also where a container maps only 65,536 ids.
_UIDS = range(50_000, 60_000)


class Unconfined:
    """For the course's own code, and for --no-sandbox."""

    mode = "none"

    def __init__(self, base: Path) -> None:
        self.base = base

    def enter(self, scratch: str, data: str) -> Path:
        """Confine this process, and return its scratch folder as it now sees it."""
        if sys.platform == "linux":
            _die_with_parent()
        return self.base / scratch


class Landlocked(Unconfined):
    mode = "landlock"

    def __init__(self, base: Path) -> None:
        from landlock import FSAccess, Ruleset

        from .syscalls import Filter

        super().__init__(base)
        self._filter = Filter()
        self._read = FSAccess.READ_FILE | FSAccess.READ_DIR
        self._all, self._file = FSAccess.all(), FSAccess.all_file()
        standard, system = libraries.standard_library(), libraries.system_libraries()
        # A package's parent folder does for it, unless that would take in other processes' folders.
        parents = {path if base.is_relative_to(path.parent) else path.parent for path in libraries.packages()}
        self._roots = [*standard, *system, *parents]
        # Layers intersect. This fine one is built once; each process adds a coarse one with its own folder.
        self._shared = Ruleset()
        self._allow_reading(self._shared, [*libraries.without_installed_packages([*standard, *system])])
        self._allow_reading(self._shared, libraries.packages())
        self._shared.allow(*standard, rules=FSAccess.READ_DIR)
        self._shared.allow(base, rules=self._all)

    def _allow_reading(self, ruleset: "Ruleset", paths: list[Path]) -> None:
        for path in paths:
            ruleset.allow(path, rules=self._read if path.is_dir() else self._read & self._file)
        ruleset.allow("/dev/null", "/dev/urandom", rules=self._file)

    def enter(self, scratch: str, data: str) -> Path:
        from landlock import Ruleset

        own = Ruleset()
        self._allow_reading(own, [*self._roots, *([self.base / data] if data else [])])
        own.allow(self.base / scratch, rules=self._all)
        self._shared.apply()
        own.apply()
        _drop_capabilities()
        _die_with_parent()
        self._filter.load()
        return self.base / scratch


class Jailed(Unconfined):
    """For root without Landlock: a chroot that holds only the libraries, and an account that owns nothing else.

    Changing account alone would leave every world-readable file open, and Python unreadable under /root.
    """

    mode = "chroot"

    def __init__(self, base: Path) -> None:
        from .syscalls import Filter

        super().__init__(base)
        self._filter = Filter()
        os.chroot("/")  # Changes nothing, but fails now if this root may not.
        os.umask(0o022)
        standard = list(libraries.without_installed_packages(libraries.standard_library()))
        for path in (*standard, *libraries.packages(), libraries.TIME_ZONES):
            target = base / path.relative_to("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            _mirror(str(path), str(target))
        # The system's shared objects stay outside, so load now those that `import sqlite3` and its like would need.
        for folder in libraries.standard_library():
            for extension in folder.glob("*.so"):
                with suppress(OSError):
                    ctypes.CDLL(str(extension))
        (base / "dev").mkdir(exist_ok=True)
        with suppress(PermissionError):  # Only code that opens os.devnull itself would miss it.
            os.mknod(base / "dev/null", stat.S_IFCHR, os.makedev(1, 3))
            (base / "dev/null").chmod(0o666)

    def enter(self, scratch: str, data: str) -> Path:
        uid = _UIDS[os.getpid() % len(_UIDS)]
        for path in (self.base / scratch, *(self.base / scratch).rglob("*")):
            os.lchown(path, uid, uid)
        os.chroot(self.base)
        os.chdir("/")
        os.setgroups([])
        os.setresgid(uid, uid, uid)
        os.setresuid(uid, uid, uid)
        _die_with_parent()
        self._filter.load()
        return Path("/", scratch)


def _mirror(source: str, target: str) -> None:
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
        for name in set(os.listdir(source)) - {"test", "tests"}:
            _mirror(f"{source}/{name}", f"{target}/{name}")
    elif os.path.isfile(source) and not os.path.exists(target):
        status = os.stat(source)
        # A link shares its permissions with the original, so it serves only if the submission may read and not write.
        if status.st_mode & 0o006 == 0o004 and status.st_uid not in _UIDS and status.st_gid not in _UIDS:
            with suppress(OSError):
                return os.link(os.path.realpath(source) if os.path.islink(source) else source, target)
        shutil.copyfile(source, target)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))  # Or its bytecode would count as stale.
    return None


def choose(base: Path) -> Unconfined:
    """The strongest confinement that this machine offers. Raises OSError or RuntimeError if it offers none."""
    if sys.platform != "linux":
        raise OSError("confinement needs Linux")
    from landlock import SyscallError, landlock_abi_version

    try:
        landlock_abi_version()
    # While it words the error, the library fails on a kernel release such as 6.12.38+deb13.
    except (SyscallError, ValueError):
        if os.geteuid() == 0:
            return Jailed(base)
        raise OSError("the kernel does not offer Landlock, and the grader is not root") from None
    return Landlocked(base)


_libc = ctypes.CDLL(None)


def _drop_capabilities() -> None:
    header, nothing = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0), (ctypes.c_uint32 * 6)()
    if _libc.capset(header, nothing):
        raise OSError("capabilities could not be dropped")


def _die_with_parent() -> None:
    if _libc.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0):
        raise OSError("the parent-death signal could not be set")
