"""Shut a forked process in. The costly preparation happens once, in the warm parent."""

import ctypes
import os
import shutil
import signal
import stat
import sys
from pathlib import Path

from . import libraries

_PR_SET_PDEATHSIG = 1
_CAPABILITY_VERSION_3 = 0x20080522
# Far above the accounts of people and services, and valid also where a container maps only 65,536 ids.
_FIRST_UID, _UIDS = 50_000, 10_000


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

        from .syscalls import build_filter

        super().__init__(base)
        self._filter = build_filter()
        self._read = FSAccess.READ_FILE | FSAccess.READ_DIR
        self._all, self._file = FSAccess.all(), FSAccess.all_file()
        standard, system = libraries.standard_library(), libraries.system_libraries()
        self._roots = [*standard, *system, *libraries.packages()]
        # Layers intersect. This fine one is built once; each process adds a coarse one with its own folder.
        self._shared = Ruleset()
        self._allow_reading(self._shared, [*libraries.without_installed_packages([*standard, *system])])
        self._allow_reading(self._shared, libraries.packages())
        self._shared.allow(*standard, rules=FSAccess.READ_DIR)
        self._shared.allow(base, rules=self._all)

    def _allow_reading(self, ruleset: "object", paths: list[Path]) -> None:
        for path in paths:
            ruleset.allow(path, rules=self._read if path.is_dir() else self._read & self._file)  # type: ignore[attr-defined]
        ruleset.allow("/dev/null", "/dev/urandom", rules=self._file)  # type: ignore[attr-defined]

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
        from .syscalls import build_filter

        super().__init__(base)
        self._filter = build_filter()
        os.umask(0o022)
        standard = libraries.without_installed_packages(libraries.standard_library())
        for path in (*standard, *libraries.packages()):
            self._mirror(path)
        (base / "dev").mkdir()
        try:
            os.mknod(base / "dev/null", stat.S_IFCHR, os.makedev(1, 3))
            (base / "dev/null").chmod(0o666)
        except PermissionError:
            pass  # Only code that opens os.devnull itself will miss it.
        base.chmod(0o711)

    def _mirror(self, path: Path) -> None:
        target = self.base / path.relative_to("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file():
            _link_or_copy(str(path), str(target))
        elif path.name != "test":
            target.mkdir(exist_ok=True)
            for child in path.iterdir():
                if child.name != "tests" and child.exists():
                    self._mirror(child)

    def enter(self, scratch: str, data: str) -> Path:
        uid = _FIRST_UID + os.getpid() % _UIDS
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


def _link_or_copy(source: str, target: str) -> None:
    if os.path.exists(target):
        return
    # A link shares its permissions with the original, so it serves only if anyone may read and nobody else write.
    if os.stat(source).st_mode & 0o006 == 0o004 and os.stat(source).st_dev == os.stat(os.path.dirname(target)).st_dev:
        os.link(os.path.realpath(source), target)
    else:
        shutil.copyfile(source, target)


def choose(base: Path) -> Unconfined:
    """The strongest confinement that this machine offers. Raises OSError or RuntimeError if it offers none."""
    if sys.platform != "linux":
        raise OSError("confinement needs Linux")
    from landlock import SyscallError, landlock_abi_version

    try:
        landlock_abi_version()
    except SyscallError:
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
