"""Run a command on a kernel that seems to lack some system calls: `without_calls.py CALL,CALL COMMAND...`."""

import errno
import os
import sys

import pyseccomp as seccomp

if __name__ == "__main__":
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    for name in sys.argv[1].split(","):
        rules.add_rule(seccomp.ERRNO(errno.ENOSYS), name)
    rules.load()
    os.execv(sys.argv[2], sys.argv[2:])
