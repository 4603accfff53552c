"""Watch one submission process from outside: the clocks, the limits and the kill."""

import os
import select
import signal
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from grader.runtime.faults import ErrorReport, Stopped
from grader.runtime.rpc.codec import Decoder
from grader.runtime.rpc.proxy import GARBLED, Process, checked_report
from grader.sandbox import replies, usage
from grader.sandbox.deadline import Deadline
from grader.sandbox.fork_client import ForkClient, SandboxFailure
from grader.sandbox.inside.scratch import remove_tree
from grader.sandbox.inside.wire import CONFINED, MAX_CONTROL_BYTES, REQUEST_HEADER

_TICK = 0.05
# Looking for deleted files takes a millisecond, which most processes are too short-lived to pay.
_SEARCH_EVERY = 0.25
# Only a machine this overloaded, or a process stuck in the kernel, reaches the limit on plain wall time.
_WALL_FACTOR = 50
_SECONDS_TO_NAME_LINE = 1.0
_CUT_SHORT = "the autograder ran short of time, which is not one of the handout's limits"


@dataclass
class TimeBudget:
    """Seconds of computing or sleeping. Waiting for a free core is not counted, so a busy machine fails nobody."""

    per_call: float
    left: float
    total: float = field(init=False)

    def __post_init__(self) -> None:
        self.total = self.left


class SupervisedProcess(Process):
    def __init__(
        self, parent: ForkClient, scratch: Path, data: Path | None, memory_mb: int, siblings: list["SupervisedProcess"]
    ) -> None:
        super().__init__()
        self.budget = TimeBudget(30.0, 30.0)
        self.deadline: Deadline | None = None
        self.ended: Stopped | None = None
        self._parent, self._scratch, self._memory_mb, self._siblings = parent, scratch, memory_mb, siblings
        self.pid, self._socket = parent.start(scratch, data, memory_mb)
        siblings.append(self)
        if (greeting := self._socket.recv(MAX_CONTROL_BYTES)) != CONFINED:
            self.close()
            raise SandboxFailure(f"confining a process failed ({greeting.decode(errors='replace') or 'it died'})")
        self._socket.setblocking(False)
        self._poll = select.poll()
        self._poll.register(self._socket, select.POLLIN)
        self._sampled_at = self._searched_at = time.monotonic()
        self._cpu = self._call_started = self._call_spent = 0.0

    def limit_time(self, per_call: float, total: float | None = None) -> None:
        if total is not None:
            self.budget = TimeBudget(per_call, total)
        self.budget.per_call = per_call

    def exchange(self, request: bytes) -> tuple[Any, Sequence[memoryview]]:
        if self.ended:
            raise self.ended
        if self.deadline and self.deadline.cuts_now():  # Quick calls are never sampled.
            raise self._end(Stopped(_CUT_SHORT, over_limit=True))
        self._call_started, self._call_spent = time.monotonic(), 0.0
        try:
            self._send(REQUEST_HEADER.pack(len(request)) + request)
            return replies.unpack(self._receive())
        except ConnectionError:
            raise self._died() from None
        except ValueError:
            raise self._end(Stopped(f"{GARBLED}, or is too large")) from None

    def _send(self, content: bytes) -> None:
        rest = memoryview(content)
        while rest:
            try:
                rest = rest[self._socket.send(rest) :]
            except BlockingIOError:
                self._poll.modify(self._socket, select.POLLOUT)
                self._wait()
                self._poll.modify(self._socket, select.POLLIN)

    def _receive(self) -> bytearray:
        received, size = bytearray(), None
        while size is None or len(received) < size:
            self._wait()
            if not (chunk := self._socket.recv(1 << 16 if size is None else min(size - len(received), 1 << 20))):
                raise ConnectionError
            received += chunk
            size = replies.reply_size(received)
        return received

    def _wait(self) -> None:
        while True:
            now = time.monotonic()
            if now - self._sampled_at >= _TICK:
                self._sample(now)
            if self._poll.poll(1000 * _TICK):
                return

    def _sample(self, now: float) -> None:
        for process in list(self._siblings):  # An idle process may have left a thread running.
            if excess := process._excess(now):
                process._end(Stopped(excess, over_limit=True))
        if self.ended:
            raise self.ended
        cpu, is_working = usage.activity(self.pid)
        spent, self._cpu = max(cpu - self._cpu, 0.0), max(cpu, self._cpu)
        # With its reply ready, it is the process that waits for the grader.
        if not is_working and not self._poll.poll(0):
            # At most two ticks, because the grader itself may have been held up.
            spent = max(spent, min(now - max(self._sampled_at, self._call_started), 2 * _TICK))
        self._call_spent += spent
        self.budget.left -= spent
        self._sampled_at, budget = now, self.budget
        if self._call_spent > budget.per_call or now - self._call_started > _WALL_FACTOR * (budget.per_call + 1):
            raise self._time_out(f"it ran past the time limit of {budget.per_call:g} s")
        if budget.left < 0:
            stopped = self._time_out(f"its calls ran past the time limit of {budget.total:g} s in all")
            stopped.ran_out_of_total = True
            raise stopped
        if self.deadline and self.deadline.cuts_now():
            raise self._time_out(_CUT_SHORT)

    def _time_out(self, reason: str) -> Stopped:
        """Ask which line is running, and end the process whether or not it answers."""
        place = ""
        with suppress(OSError, ValueError, TypeError, LookupError):
            os.kill(self.pid, signal.SIGUSR1)
            if select.select([self._socket], [], [], _SECONDS_TO_NAME_LINE)[0]:
                (_, _, tree), buffers = replies.unpack(self._socket.recv(1 << 16))
                place = checked_report(Decoder(buffers, lambda *_: None).decode(tree)).place
        return self._end(Stopped(reason, over_limit=True, place=place))

    def _excess(self, now: float) -> str:
        if thorough := now - self._searched_at >= _SEARCH_EVERY:
            self._searched_at = now
        return usage.excess(self.pid, self._scratch, thorough=thorough)

    def _died(self) -> Stopped:
        # The socket closes a moment before the exit status is set; killing now would hide the real cause.
        with suppress(psutil.Error):
            deadline = time.monotonic() + 1
            while psutil.Process(self.pid).status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.002)
        self.ended = Stopped("")
        code = self._release()
        if code >= 0:
            reason = f"it ended the Python process with exit code {code}, as os._exit does"
        elif code == -signal.SIGKILL:
            reason = "its Python process was killed, or cut off from the grader"
        else:
            reason = f"it crashed the Python process ({signal.strsignal(-code)})"
        self.ended = Stopped(reason, killed=code == -signal.SIGKILL)
        return self.ended

    def garbled(self) -> Stopped:
        return self._end(super().garbled())

    def crashed(self, error: ErrorReport) -> BaseException:
        if error.filled_memory:
            reason = f"it used up the memory limit of {self._memory_mb} MB"
            return self._end(Stopped(reason, over_limit=True, place=error.place))
        return super().crashed(error)

    def _end(self, stopped: Stopped) -> Stopped:
        if not self.ended:
            self.ended = stopped
            self._release()
        return self.ended

    def _release(self) -> int:
        self._siblings.remove(self)
        self._socket.close()
        try:
            return self._parent.stop(self.pid)
        finally:
            remove_tree(self._scratch)

    def close(self) -> None:
        self._end(Stopped("its process was closed"))
