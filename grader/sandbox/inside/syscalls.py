"""The system calls that a submission may make. Every other one fails with EPERM.

Left out on purpose: sockets, new processes, signals, ptrace, namespaces, and changes to limits or identity.
"""

import ctypes
import errno
import fcntl
import os
import struct
import tempfile

import pyseccomp as seccomp

_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, _PR_SET_NO_NEW_PRIVS = 22, 2, 38
_CLONE_THREAD, _CLONE_VFORK = 0x10000, 0x4000
_ALLOWED = """
    read write readv writev pread64 pwrite64 sendfile lseek close close_range dup dup2 dup3 pipe pipe2
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir umask
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 ftruncate
    brk mmap munmap mremap mprotect madvise msync
    futex set_robust_list rseq set_tid_address sched_yield sched_getaffinity getcpu
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall alarm setitimer getitimer pause
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time times getrusage getrlimit
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    getpid gettid getppid getuid geteuid getgid getegid uname sysinfo getrandom exit exit_group
"""
# These report success and do nothing. Landlock does not stop chmod, yet shutil.copy must work.
_IGNORED = "chmod fchmod fchmodat utime utimes utimensat flock fsync fdatasync"
_FCNTL_COMMANDS = (fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL)


class Filter:
    """Compiled once, in the fork server: libseccomp would compile it again on every load."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            _rules().export_bpf(file)
            file.seek(0)
            self._code = ctypes.create_string_buffer(code := file.read())
        self._program = struct.pack("HP", len(code) // 8, ctypes.addressof(self._code))
        self._prctl = ctypes.CDLL(None).prctl

    def load(self) -> None:
        settings = ((_PR_SET_NO_NEW_PRIVS, 1, None), (_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, self._program))
        for option, value, program in settings:
            if self._prctl(option, ctypes.c_ulong(value), program, None, None):
                raise OSError("the kernel refused the seccomp filter")


def _rules() -> seccomp.SyscallFilter:
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def add(action: int, names: str, *conditions: seccomp.Arg) -> None:
        for name in names.split():
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:  # Architectures differ.
                rules.add_rule(action, name, *conditions)

    add(seccomp.ALLOW, _ALLOWED)
    add(seccomp.ERRNO(0), _IGNORED)
    # With these errors the C library and Python fall back to what is allowed.
    add(seccomp.ERRNO(errno.ENOSYS), "clone3 openat2 copy_file_range")
    add(seccomp.ERRNO(errno.ENOTTY), "ioctl")
    add(seccomp.ERRNO(errno.ENOTSUP), "listxattr llistxattr flistxattr")
    # Waiting in vfork looks like waiting for the disk, for which no time is charged.
    add(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD | _CLONE_VFORK, _CLONE_THREAD))
    add(seccomp.ALLOW, "prlimit64", seccomp.Arg(0, seccomp.EQ, 0), seccomp.Arg(2, seccomp.EQ, 0))
    for command in _FCNTL_COMMANDS:  # Not F_SETOWN, which sends signals.
        add(seccomp.ALLOW, "fcntl", seccomp.Arg(1, seccomp.EQ, command))
    for command in (fcntl.F_SETLK, fcntl.F_SETLKW):  # SQLite needs these to succeed; nobody else shares its files.
        add(seccomp.ERRNO(0), "fcntl", seccomp.Arg(1, seccomp.EQ, command))
    # Before Linux 6.2, Landlock lets a file be truncated by opening it for reading.
    for name, flags in (("open", 1), ("openat", 2)):
        add(seccomp.ALLOW, name, seccomp.Arg(flags, seccomp.MASKED_EQ, os.O_TRUNC, 0))
        for mode in (os.O_WRONLY, os.O_RDWR):
            add(seccomp.ALLOW, name, seccomp.Arg(flags, seccomp.MASKED_EQ, os.O_ACCMODE, mode))
    return rules
