"""A pool whose workers belong to a Dask cluster. They are trusted with the assignment's secrets."""

import logging
import pickle
import secrets
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dask
import distributed
from dask.utils import parse_timedelta
from distributed.comm.core import CommClosedError

from grader.errors import UsageError
from grader.grading import dask_worker
from grader.grading.job import Job
from grader.grading.pool import Pool
from grader.grading.process import WorkerLost

_MAX_JOBS = 1024
_SECONDS_BETWEEN_LOOKS = 0.5
_CARRY_ON = "Recorded grades are untouched; run the command again to carry on."


class DaskPool(Pool):
    """Runs functions whose first argument is a Job. Without `jobs`, it follows the cluster's size."""

    def __init__(self, address: str, jobs: int | None = None) -> None:
        super().__init__(jobs or _MAX_JOBS)
        self._address, self._most_jobs, self._session = address, self.jobs, secrets.token_hex(8)
        self._patience = float(parse_timedelta(dask.config.get("distributed.comm.timeouts.connect")))
        self._parcels: dict[Job, Any] = {}
        self._looked_at, self._workers_seen_at = 0.0, time.monotonic()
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
        self._look()

    def _call(self, function: Callable[..., Any], *args: Any) -> Any:
        job, *rest = args
        request = pickle.dumps((function, job, rest))
        try:
            address, (value, error) = self._send(request, None)
            if isinstance(error, dask_worker.ParcelNeeded):
                near = {"workers": [address], "allow_other_workers": True}
                address, (value, error) = self._send(request, self._parcel(job), **near)
        except distributed.KilledWorker:
            raise WorkerLost("The Dask worker ended.") from None
        except Exception as failure:  # Dask has many ways to say that its scheduler has gone.
            if self._client.status == "running" and not isinstance(failure, CommClosedError):
                raise
            raise UsageError(f"The connection to the scheduler at {self._address} was lost. {_CARRY_ON}") from None
        if error is None:
            return value
        if isinstance(error, WorkerLost):
            raise error
        raise UsageError(f"The worker at {address} cannot grade. {error}")

    def _send(self, request: bytes, parcel: object, **placement: object) -> tuple[str, tuple[Any, Exception | None]]:
        # Defined here so that it travels by value: the scheduler needs no grader, and a worker without one can say so.
        def grade(session: str, request: bytes, parcel: bytes | None) -> tuple[str, bytes | str]:
            from distributed import get_worker

            worker = get_worker()
            try:
                from grader.grading.dask_worker import serve

                return worker.address, serve(session, worker.state.nthreads, request, parcel)
            except Exception as error:
                return worker.address, repr(error)

        self._require_open()
        future = self._client.submit(grade, self._session, request, parcel, pure=False, **placement)
        try:
            while not future.done():
                self._require_open()
                self._look()
                with suppress(TimeoutError):
                    future.exception(_SECONDS_BETWEEN_LOOKS)
            address, reply = future.result()
        finally:
            future.release()
        if isinstance(reply, str):
            return address, (None, UsageError(f"Install the same version of the grader there ({reply})."))
        return address, pickle.loads(reply)

    def _parcel(self, job: Job) -> Any:
        """As a task, so that Dask can make it again when the workers that held it are gone."""
        with self._lock:
            if job not in self._parcels:
                self._parcels[job] = self._client.submit(bytes, dask_worker.pack(job), pure=False)
            return self._parcels[job]

    def _look(self) -> None:
        """Follow the cluster's size. Dask itself would wait for a worker for ever."""
        if (now := time.monotonic()) - self._looked_at < _SECONDS_BETWEEN_LOOKS:
            return
        self._looked_at = now
        threads = sum(self._client.nthreads().values())
        self.jobs = min(max(threads, 1), self._most_jobs)
        if threads:
            self._workers_seen_at = now
        elif now - self._workers_seen_at > self._patience:
            raise UsageError(
                f"The cluster at {self._address} has had no workers for {self._patience:g} s. "
                f"Start some with `dask worker {self._address}`. {_CARRY_ON}"
            )

    def close(self) -> None:
        def end(session: str) -> None:
            from grader.grading import dask_worker

            dask_worker.end(session)

        super().close()
        if self._client.status == "running":
            with suppress(OSError):  # A worker that cannot be told clears up once it has been idle for a while.
                self._client.run(end, self._session, on_error="ignore", callback_timeout=self._patience)
        self._parcels.clear()
        self._client.close()
