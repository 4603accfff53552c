"""Start and stop the site: its socket, its web server and its grading workers."""

import logging
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn

from grader.course.folder import Assignment, Course, Split
from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.gradebook.uploads import closed_at
from grader.grading.pool import Pool
from grader.web.app import build_app
from grader.web.grading_queue import GradingQueue
from grader.web.leaderboard import ranked_subjects
from grader.web.request_context import Site
from grader.workflows.marking import Marker

_log = logging.getLogger(__name__)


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
    """Serve until interrupted. Uploads are accepted at once, while the workers are still starting."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    fatal: list[Exception] = []
    with (
        suppress(KeyboardInterrupt),
        Pool(jobs) as pool,
        GradingQueue(course, marker := partial(Marker, pool=pool, sandbox=sandbox), pool.jobs) as queue,
    ):
        server = web_server(Site(course, queue))

        def warm_up() -> None:
            ready, failures = _warm(course, marker)
            if server.should_exit:
                return
            if failures and not ready:
                fatal.extend(failures.values())
                server.should_exit = True
                return
            for name, error in failures.items():
                queue.errors[name] = str(error)
                _log.error("%s cannot be graded: %s", name, error)
            tell(f"Ready to grade {', '.join(ready)}." if ready else "No assignment is open. Run `grader release`.")

        threading.Thread(target=warm_up, daemon=True).start()
        server.run([listener])
    if fatal:
        raise fatal[0]


def _warm(course: Course, marker: Callable[[Assignment, Split], Marker]) -> tuple[list[str], dict[str, Exception]]:
    """Prepare the open assignments for grading. Returns the names that are ready, and the others' errors."""
    with Gradebook(course) as book:
        names = [name for name in course.assignment_names() if not closed_at(book, name)]
    ready, failures = [], {}
    for name in (name for name in names if course.release_zip(name).is_file()):
        try:
            quiz = marker(course.assignment(name), "quiz")
            quiz.warm()
            if ranked_subjects(quiz.assignment):
                quiz.anchors()
            ready.append(name)
        except Exception as error:
            failures[name] = error
    return ready, failures
