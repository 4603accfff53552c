"""Measure from outside what a submission's process uses. It may be changing under our eyes, or be gone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain
from pathlib import Path

import psutil

from grader.course.config import MAX_FILE_MB, MAX_SCRATCH_MB, MAX_THREADS

MAX_SCRATCH_FILES = 5000
_WORKING = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def activity(pid: int) -> tuple[float, bool]:
    """Its CPU seconds so far, and whether any thread is computing, or waiting for a core or the disk."""
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            cpu = sum(process.cpu_times()[:2])
            if process.status() in _WORKING:
                return cpu, True
            return cpu, process.num_threads() > 1 and any(_is_working(thread.id) for thread in process.threads())
    except psutil.Error:
        return 0.0, False


def _is_working(thread: int) -> bool:
    try:
        return psutil.Process(thread).status() in _WORKING
    except psutil.Error:
        return False


def excess(pid: int, scratch: Path, *, thorough: bool) -> str:
    """The limit that it has passed, in words, or nothing. `thorough` also counts deleted files that it still holds."""
    with suppress(psutil.Error):
        if psutil.Process(pid).num_threads() > MAX_THREADS:
            return f"it started more than {MAX_THREADS} threads"
    sizes = chain(_file_sizes(scratch), _deleted_file_sizes(pid, scratch) if thorough else ())
    try:
        for count, size in enumerate(accumulate(sizes), 1):
            if size > MAX_SCRATCH_MB << 20 or count > MAX_SCRATCH_FILES:
                return f"it wrote more than {MAX_SCRATCH_MB} MB or {MAX_SCRATCH_FILES:,} files"
    except OSError:
        return "it made a folder whose size cannot be measured"
    return ""


def _file_sizes(scratch: Path) -> Iterator[int]:
    folders = [str(scratch)]
    while folders:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    yield entry.stat(follow_symlinks=False).st_size
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)


def _deleted_file_sizes(pid: int, scratch: Path) -> Iterator[int]:
    """A deleted file takes up room for as long as it is open or mapped into memory."""
    sizes: dict[int, int] = {}
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/maps").read_bytes().splitlines():
            if line.endswith(b" (deleted)") and os.fsencode(scratch) in line:
                sizes[int(line.split()[4])] = MAX_FILE_MB << 20  # Its size is unknown once it is closed.
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if not (status := descriptor.stat()).st_nlink:
                    sizes[status.st_ino] = status.st_size
    yield from sizes.values()
