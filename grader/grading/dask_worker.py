"""Grade on a machine that cannot see the course: pack what one assignment needs, and use it at the other end.

A Dask worker's threads hand each call to a local pool. Its processes keep the files in their private folders, so
the files go when those processes do, also if the Dask worker is killed.
"""

import pickle
import tempfile
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from grader.checks.versions import versions
from grader.course.files import Files, write_files
from grader.course.folder import Course
from grader.datasets import store
from grader.errors import UsageError
from grader.grading.job import Job
from grader.grading.pool import Pool
from grader.grading.process import WorkerLost

# A grader that was killed cannot say that it has finished.
IDLE_SECONDS = 30.0
_STAYS_HOME = {"pinned", "__pycache__"}

# In a Dask worker, by session: one for each `grader grade` that it serves.
_lock = threading.Lock()
_pools: dict[str, Pool] = {}
_busy: Counter[str] = Counter()
_timers: dict[str, threading.Timer] = {}
# In a process of such a pool: the unpacked courses.
_roots: dict[Job, str] = {}


class Parcel(msgspec.Struct):
    versions: dict[str, str]
    files: Files


class ParcelNeeded(UsageError):
    """This process has not been sent the assignment yet."""


def pack(job: Job) -> bytes:
    """Neither the gradebook nor any other assignment is included."""
    assignment = job.open_assignment()
    course = assignment.course
    found = versions(assignment)
    paths = [course.root / "course.toml", course.private / "secret", *assignment.data_dir.glob("*.json")]
    if digest := store.current_digest(assignment):
        paths.append(store.archive_path(assignment, digest))
    paths += assignment.public_dir.rglob("*")
    solutions = assignment.solution_dir.rglob("*")
    paths += [path for path in solutions if not _STAYS_HOME & set(path.relative_to(course.root).parts)]
    files = {path.relative_to(course.root).as_posix(): path.read_bytes() for path in paths if path.is_file()}
    return msgspec.msgpack.encode(Parcel(found, files))


def serve(session: str, threads: int, request: bytes, parcel: bytes | None) -> bytes:
    """Returns a pickled value and error. Nothing is raised, because Dask would log the arguments."""
    with _lock:
        if timer := _timers.pop(session, None):
            timer.cancel()
        if session not in _pools:
            _pools[session] = Pool(threads)
        _busy[session] += 1
        future = _pools[session].submit(_run, request, parcel)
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


def _run(request: bytes, parcel: bytes | None) -> Any:
    function: Callable[..., Any]
    function, job, args = pickle.loads(request)
    if job not in _roots:
        if parcel is None:
            raise ParcelNeeded
        _roots[job] = _unpack(job, msgspec.msgpack.decode(parcel, type=Parcel))
    return function(replace(job, course_root=_roots[job]), *args)


def _unpack(job: Job, parcel: Parcel) -> str:
    root = Path(tempfile.mkdtemp(prefix="course-")).resolve()
    write_files(root, parcel.files)
    here, there = versions(Course(root).assignment(job.assignment)), parcel.versions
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
