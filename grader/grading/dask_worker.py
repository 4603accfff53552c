"""Grade on a machine that cannot see the course: pack what one assignment needs, and use it at the other end.

A Dask worker's threads hand each call to a local pool. Its processes keep the files in their private folders, so
the files go when those processes do, also if the Dask worker is killed.
"""

import json
import pickle
import tempfile
import threading
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from grader.checks.versions import versions
from grader.course.files import Files, write_files
from grader.course.folder import ExportedCourse
from grader.errors import UsageError
from grader.grading.exported_course import exported_course
from grader.grading.pool import Pool, WorkerLost
from grader.grading.worker import Job

# A session's pool is closed after this long without a request, since a grader that was killed cannot close it.
IDLE_SECONDS = 30.0

# A Dask worker's state, by session. Each run of `grader grade` is one session.
_lock = threading.Lock()
_pools: dict[str, Pool] = {}
_busy: Counter[str] = Counter()
_timers: dict[str, threading.Timer] = {}
# In each process of a pool, the folders into which it has unpacked assignments.
_roots: dict[Job, str] = {}


class AssignmentNeeded(UsageError):
    """This process has not been sent the assignment yet."""


def pack_assignment(job: Job) -> bytes:
    return pickle.dumps(exported_course(job.open_assignment()))


def run_request(session: str, threads: int, request: bytes, packed: bytes | None) -> bytes:
    """Run a pickled call, and return (value, error) pickled. Raising would make Dask log the secret arguments."""
    with _lock:
        if timer := _timers.pop(session, None):
            timer.cancel()
        if session not in _pools:
            _pools[session] = Pool(threads)
        _busy[session] += 1
        future = _pools[session].submit(_run, request, packed)
    try:
        return pickle.dumps((future.result(), None))
    except (UsageError, OSError, WorkerLost) as error:
        return pickle.dumps((None, error))
    finally:
        with _lock:
            _busy[session] -= 1
            if not _busy[session]:
                del _busy[session]
                _timers[session] = timer = threading.Timer(IDLE_SECONDS, end, [session], {"if_idle": True})
                timer.daemon = True
                timer.start()


def end(session: str, *, if_idle: bool = False) -> None:
    with _lock:
        if if_idle and _busy[session]:
            return
        _timers.pop(session, None)
        pool = _pools.pop(session, None)
    if pool:
        pool.close()


def _run(request: bytes, packed: bytes | None) -> Any:
    function, job, args = pickle.loads(request)
    if job not in _roots:
        if packed is None:
            raise AssignmentNeeded
        _roots[job] = _unpack(job, pickle.loads(packed))
    return function(replace(job, course_root=_roots[job], course_class=ExportedCourse), *args)


def _unpack(job: Job, files: Files) -> str:
    root = Path(tempfile.mkdtemp(prefix="course-")).resolve()
    write_files(root, files)
    here, there = versions(ExportedCourse(root).assignment(job.assignment)), json.loads(job.versions)
    differences = [
        f"{name} {here.get(name, 'missing')} in place of {there.get(name, 'none')}"
        for name in here | there
        if here.get(name) != there.get(name)
    ]
    if differences:
        raise UsageError(
            f"It has {', '.join(differences)}, so its marks could differ. "
            "Install the same versions as beside `grader grade`, or take it out of the cluster."
        )
    return str(root)
