"""A pool whose workers belong to a Dask cluster. They are trusted with the assignment's secrets."""

import logging
import pickle
import secrets
import time
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import dask
import distributed
from dask.utils import parse_timedelta
from distributed.comm.core import CommClosedError

from grader.errors import UsageError
from grader.grading import dask_worker
from grader.grading.pool import Pool, WorkerLost
from grader.grading.worker import Job
from grader.network import keeps_secrets

_MAX_JOBS = 1024
_POLL_SECONDS = 0.5
_RESUME_ADVICE = "Recorded grades are untouched; run the command again to carry on."


class DaskPool(Pool):
    """Runs functions whose first argument is a Job. Without `jobs`, it follows the cluster's size."""

    def __init__(self, address: str, jobs: int | None = None, *, trusted_network: bool = False) -> None:
        self._trusted_network = trusted_network
        self._require_secrecy("scheduler", [address])
        super().__init__(jobs or _MAX_JOBS)
        self._address, self._max_jobs, self._session = address, self.jobs, secrets.token_hex(8)
        self._connect_timeout = float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
        self._packed: dict[Job, Any] = {}
        self._polled_at, self._workers_seen_at = 0.0, time.monotonic()
        # Each failure reaches the user once, as a UsageError, and not also as Dask's tracebacks.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            self._client: Any = distributed.Client(address, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise UsageError(
                f"No Dask scheduler can be used at {address}: {error}. "
                "Give the address that `dask scheduler` prints, and check Dask's own security settings."
            ) from None
        self._poll_workers()

    def _require_secrecy(self, role: str, addresses: Iterable[str]) -> None:
        if not self._trusted_network and (exposed := [one for one in addresses if not keeps_secrets(one)]):
            raise UsageError(
                f"The {role} at {exposed[0]} is reached over a network without TLS, so the reference solution and the"
                " sealed labels would travel unencrypted. Set up Dask's TLS and give a tls:// address. If only the"
                " course's staff can reach that network, add --trusted-network."
            )

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        job, *rest = args
        request = pickle.dumps((function, job, rest))
        try:
            address, (value, error) = self._send(request, None)
            if isinstance(error, dask_worker.AssignmentNeeded):
                near = {"workers": [address], "allow_other_workers": True}
                address, (value, error) = self._send(request, self._pack(job), **near)
        except distributed.KilledWorker:
            raise WorkerLost("The Dask worker ended.") from None
        except Exception as failure:  # Dask has many ways to say that its scheduler has gone.
            if self._client.status == "running" and not isinstance(failure, CommClosedError):
                raise
            raise UsageError(f"The connection to the scheduler at {self._address} was lost. {_RESUME_ADVICE}") from None
        if error is None:
            return value
        if isinstance(error, WorkerLost):
            raise error
        raise UsageError(f"The worker at {address} cannot grade. {error}")

    def _send(self, request: bytes, packed: object, **placement: object) -> tuple[str, tuple[Any, Exception | None]]:
        # A nested function is pickled with its code, so the scheduler and workers can load it without the grader.
        def grade(session: str, request: bytes, packed: bytes | None) -> tuple[str, bytes | str]:
            from distributed import get_worker

            worker = get_worker()
            try:
                from grader.grading.dask_worker import run_request

                return worker.address, run_request(session, worker.state.nthreads, request, packed)
            except Exception as error:
                return worker.address, repr(error)

        self._require_open()
        self._poll_workers()
        future = self._client.submit(grade, self._session, request, packed, pure=False, **placement)
        try:
            while not future.done():
                self._require_open()
                self._poll_workers()
                with suppress(TimeoutError):
                    future.exception(_POLL_SECONDS)
            address, reply = future.result()
        finally:
            future.release()
        if isinstance(reply, str):
            return address, (None, UsageError(f"Install the same version of the grader there ({reply})."))
        return address, pickle.loads(reply)

    def _pack(self, job: Job) -> Any:
        """The packed assignment as a Dask task, so that Dask can send it again if the workers that held it are gone."""
        with self._lock:
            if job not in self._packed:
                self._packed[job] = self._client.submit(bytes, dask_worker.pack_assignment(job), pure=False)
            return self._packed[job]

    def _poll_workers(self) -> None:
        """Match `jobs` to the cluster's size, and stop if it stays empty. Dask itself would wait for ever."""
        if (now := time.monotonic()) - self._polled_at < _POLL_SECONDS:
            return
        workers = self._client.nthreads()
        # A scheduler on this machine may have workers on others.
        self._require_secrecy("worker", workers)
        self._polled_at = now
        threads = sum(workers.values())
        self.jobs = min(max(threads, 1), self._max_jobs)
        if threads:
            self._workers_seen_at = now
        elif now - self._workers_seen_at > self._connect_timeout:
            raise UsageError(
                f"The cluster at {self._address} has had no workers for {self._connect_timeout:g} s. "
                f"Start some with `dask worker {self._address}`. {_RESUME_ADVICE}"
            )

    def close(self) -> None:
        def end(session: str) -> None:
            from grader.grading import dask_worker

            dask_worker.end(session)

        super().close()
        if self._client.status == "running":
            with suppress(OSError):  # A worker that cannot be told clears up once it has been idle for a while.
                self._client.run(end, self._session, on_error="ignore", callback_timeout=self._connect_timeout)
        self._packed.clear()
        self._client.close()
