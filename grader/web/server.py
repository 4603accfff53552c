"""Run the site: its socket, its grading workers, and a prompt stop."""

import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, TypeVar

import uvicorn

from grader.course.folder import Assignment, Course, Split
from grader.errors import UsageError
from grader.gradebook.store import Attempt, Gradebook
from grader.gradebook.uploads import closed_at
from grader.grading.batch import describe_job
from grader.grading.job import Job
from grader.grading.pool import Pool
from grader.grading.result import Result
from grader.reports.similarity import flag_reference_copies
from grader.web.app import build_app
from grader.web.backlog import Backlog
from grader.web.leaderboard import ranked_subjects
from grader.web.visit import Site, release_zip
from grader.workflows.marking import Marker

_T = TypeVar("_T")
_log = logging.getLogger(__name__)


class _SitePool(Pool):
    """Stops at once and for good. Work that it drops is graded after the next start."""

    _stopped = False

    def submit(self, function: Callable[..., _T], *args: Any) -> "Future[_T]":
        if self._stopped:
            raise RuntimeError("the site is stopping")
        return super().submit(function, *args)

    def __exit__(self, *_: object) -> None:
        self._stopped = True
        super().__exit__(KeyboardInterrupt)


class _SiteMarker(Marker):
    # Asking a worker on every visit would put the leaderboard in the queue behind the class's uploads.
    _anchors: ClassVar[dict[Job, dict[str, float]]] = {}

    def anchors(self) -> dict[str, float]:
        job, _ = describe_job(self.assignment, self.split, confine=self._sandbox)
        if job not in self._anchors:
            self._anchors[job] = super().anchors()
        return self._anchors[job]

    def mark(
        self, book: Gradebook, attempts: Iterable[Attempt], *, apply: bool = True
    ) -> Iterator[tuple[Attempt, Result]]:
        attempts = list(attempts)
        # First, so that no stop can leave a mark without its flag.
        try:
            flag_reference_copies(book, self.assignment, attempts)
        except Exception:
            _log.exception("Work could not be compared with the reference. It is graded all the same.")
        return super().mark(book, attempts, apply=apply)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Give another --port or --host.") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def web_server(site: Site) -> uvicorn.Server:
    config = uvicorn.Config(
        build_app(site), log_level="warning", server_header=False, lifespan="off", timeout_graceful_shutdown=3
    )
    return uvicorn.Server(config)


def run_site(
    course: Course, listener: socket.socket, jobs: int | None, sandbox: bool, tell: Callable[[str], None]
) -> None:
    """Until interrupted. Uploads are taken from the first moment, while the workers are still starting."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    fatal: list[Exception] = []
    with (
        suppress(KeyboardInterrupt),
        _SitePool(jobs) as pool,
        Backlog(course, marker := partial(_SiteMarker, pool=pool, sandbox=sandbox), pool.jobs) as backlog,
    ):
        server = web_server(Site(course, backlog))

        def warm_up() -> None:
            ready, failures = _warm(course, marker)
            if server.should_exit:
                return
            if failures and not ready:
                fatal.extend(failures.values())
                server.should_exit = True
                return
            for name, error in failures.items():
                backlog.trouble[name] = str(error)
                _log.error("%s cannot be graded: %s", name, error)
            tell(f"Ready to grade {', '.join(ready)}." if ready else "No assignment is open. Run `grader release`.")

        threading.Thread(target=warm_up, daemon=True).start()
        server.run([listener])
    if fatal:
        raise fatal[0]


def _warm(course: Course, marker: Callable[[Assignment, Split], Marker]) -> tuple[list[str], dict[str, Exception]]:
    """The open assignments that can be graded, and why the others cannot."""
    with Gradebook(course) as book:
        names = [name for name in course.assignment_names() if not closed_at(book, name)]
    ready, failures = [], {}
    for name in (name for name in names if release_zip(course, name).is_file()):
        try:
            quiz = marker(course.assignment(name), "quiz")
            quiz.warm()
            if ranked_subjects(quiz.assignment):
                quiz.anchors()
            ready.append(name)
        except Exception as error:
            failures[name] = error
    return ready, failures
