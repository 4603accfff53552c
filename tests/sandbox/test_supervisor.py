"""The accounting of time, the self-test, and clearing up. Limits on a whole batch are in test_misbehaviour."""

import itertools
import os
import signal
import time
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from grader.course.config import Limits
from grader.errors import UsageError
from grader.intake.submission import Work
from grader.runtime.faults import Stopped
from grader.runtime.rpc import operations
from grader.runtime.rpc.server import Handle
from grader.sandbox import selftest, supervisor, usage
from grader.sandbox.fork_client import ForkClient, SandboxFailure
from grader.sandbox.process_set import SandboxProcessSet

SOURCE = b"""
import ctypes, os, threading, time

def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return "done"

def in_threads(count, seconds):
    for _ in range(count):
        thread = threading.Thread(target=compute, args=[seconds])
        thread.start()
        thread.join()
    return "done"

def sleep(seconds):
    time.sleep(seconds)

def hold_by_mapping():
    for _ in range(8):
        file = os.open("held", os.O_RDWR | os.O_CREAT)
        os.ftruncate(file, 60 << 20)
        ctypes.CDLL(None).mmap(None, ctypes.c_size_t(4096), 1, 1, file, ctypes.c_size_t(0))
        os.close(file)
        os.unlink("held")
    time.sleep(5)

def litter():
    os.mkdir("locked", 0)
    for _ in range(1200):
        os.mkdir("d")
        os.chdir("d")
    os._exit(0)
"""


@pytest.fixture(scope="module")
def parent():
    with closing(ForkClient([], confine=True)) as parent:
        yield parent


@pytest.fixture
def process(parent):
    names = ["compute", "in_threads", "sleep", "hold_by_mapping", "litter"]
    with closing(
        SandboxProcessSet(parent, Work(files={"work.py": SOURCE}, entry="work.py"), names, Limits())
    ) as processes:
        yield processes.shared("main")


def call(process, name, *args):
    return process.ask(operations.call, Handle(name), args, {})


@pytest.fixture
def busy_machine(monkeypatch):
    """The supervisor's clock gains a tenth of a second whenever it looks, as if everything had waited for a core."""
    readings = itertools.count(time.monotonic(), 0.1)
    monkeypatch.setattr(supervisor, "time", SimpleNamespace(monotonic=lambda: next(readings), sleep=time.sleep))
    monkeypatch.setattr(supervisor, "_TICK", 0.005)


@pytest.mark.parametrize("work", [("compute", 0.2), ("in_threads", 1, 0.2)])
def test_waiting_for_a_core_is_not_charged(process, busy_machine, work):
    process.budget, started = supervisor.TimeBudget(1, 1), supervisor.time.monotonic()
    assert call(process, *work) == "done"
    assert supervisor.time.monotonic() - started > 1
    assert 1 - process.budget.left < 0.5


def test_waiting_for_a_slow_grader_is_not_charged(process, monkeypatch):
    def late_activity(pid, measure=usage.activity):
        process._poll.poll(10_000)  # The reply is there by the time the grader gets to look.
        return measure(pid)[0], False

    monkeypatch.setattr(usage, "activity", late_activity)
    readings = itertools.count(time.monotonic(), 1)
    monkeypatch.setattr(supervisor, "time", SimpleNamespace(monotonic=lambda: next(readings)))
    process.budget = supervisor.TimeBudget(1, 1)
    assert [call(process, "compute", 0) for _ in range(30)] == ["done"] * 30


@pytest.mark.parametrize("work", [("compute", 3), ("sleep", 3), ("in_threads", 6000, 0.0005)])
def test_computing_and_sleeping_are_charged(process, work):
    process.budget = supervisor.TimeBudget(0.1, 10)
    with pytest.raises(Stopped, match=r"time limit of 0\.1 s"):
        call(process, *work)
    assert not psutil.pid_exists(process.pid)


def test_short_calls_add_up(process):
    process.budget = supervisor.TimeBudget(10, 0.1)
    with pytest.raises(Stopped, match="in all"):
        for _ in range(200):
            call(process, "compute", 0.01)


def test_deleted_files_that_are_still_mapped_count(process):
    with pytest.raises(Stopped, match="wrote more than"):
        call(process, "hold_by_mapping")


def test_locked_and_deep_folders_are_removed(parent, process):
    with pytest.raises(Stopped):
        call(process, "litter")
    assert list((parent.base / "work").iterdir()) == []


def test_submissions_share_no_writable_memory(process):
    assert [area.path for area in psutil.Process(process.pid).memory_maps(False) if area.perms[1::2] == "ws"] == []


def test_the_self_test_refuses_a_secret_among_the_libraries(parent):
    selftest.require_confinement(parent, [__file__])
    with pytest.raises(UsageError, match=f"could read {signal.__file__}"):
        selftest.require_confinement(parent, [signal.__file__])


def test_the_self_test_sees_every_breach_and_a_dead_parent_takes_its_children_along():
    with closing(ForkClient([], confine=False)) as parent:
        assert len(selftest.breaches(parent, [__file__])) == 8
        processes = SandboxProcessSet(parent, Work(files={"work.py": SOURCE}, entry="work.py"), ["sleep"], Limits())
        child = psutil.Process(processes.shared("main").pid)
        os.kill(child.ppid(), signal.SIGKILL)
        with pytest.raises(SandboxFailure):  # Which is a grader error, and never the student's.
            call(processes.shared("main"), "sleep", 5)
