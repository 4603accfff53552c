"""Start and stop the site: its socket, its web server and its grading workers."""

import gc
import logging
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from grader.course.folder import Assignment, Course, Split
from grader.errors import UsageError
from grader.gradebook.environments import require_pinned_environment
from grader.gradebook.states import state_of
from grader.gradebook.store import Gradebook
from grader.grading.pool import Pool
from grader.reports.pages import environment
from grader.web.grading_queue import GradingQueue
from grader.web.leaderboard import ranked_subjects
from grader.web.middleware import refusal
from grader.web.request_context import NO_SUCH_PAGE, TEMPLATES, Caller, Site
from grader.web.routes import ROUTES
from grader.workflows.marking import Marker

_log = logging.getLogger(__name__)


def web_server(site: Site) -> uvicorn.Server:
    def refuse(request: Request, error: Exception) -> Response:
        is_unknown = isinstance(error, HTTPException) and error.status_code == 404
        return refusal(Caller(site, request), HTTPException(404, NO_SUCH_PAGE) if is_unknown else error)

    app = Starlette(routes=ROUTES, exception_handlers={HTTPException: refuse})
    app.state.site = site
    config = uvicorn.Config(app, log_level="warning", server_header=False, lifespan="off", timeout_graceful_shutdown=3)
    return uvicorn.Server(config)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UsageError(f"Cannot listen on {host}, port {port}: {error}. Give another --port or --host.") from None
    # Connections inherit this. Without it, each reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def site_marker(pool: Pool, sandbox: bool, assignment: Assignment, split: Split) -> Marker:
    """Provisional marks follow a change to the checks by themselves. Final ones move only at a command of staff."""
    return Marker(assignment, split, pool, sandbox, may_regrade=split == "quiz")


def run_site(
    course: Course, listener: socket.socket, jobs: int | None, sandbox: bool, tell: Callable[[str], None]
) -> None:
    """Serve until interrupted. Uploads are accepted at once, while the workers are still starting."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    fatal: list[Exception] = []
    with (
        suppress(KeyboardInterrupt),
        Pool(jobs) as pool,
        GradingQueue(course, partial(site_marker, pool, sandbox), pool.jobs) as queue,
    ):
        server = web_server(Site(course, queue))
        threading.Thread(target=_warm_up, args=(queue, server, tell, fatal), daemon=True).start()
        server.run([listener])
    if fatal:
        raise fatal[0]


def _warm_up(queue: GradingQueue, server: uvicorn.Server, tell: Callable[[str], None], fatal: list[Exception]) -> None:
    """Prepare the open assignments and the pages. If no assignment works, add the errors to `fatal` and stop."""
    course, ready, failures = queue.course, [], {}
    with Gradebook(course) as book:
        names = [name for name in course.assignment_names() if state_of(book, name) == "open"]
    for name in (name for name in names if course.release_zip(name).is_file()):
        try:
            quiz = queue.marker(course.assignment(name), "quiz")
            with Gradebook(course) as book:
                require_pinned_environment(book, quiz.assignment)
            quiz.warm()
            if ranked_subjects(quiz.assignment):
                quiz.anchors()
            ready.append(name)
        except Exception as error:
            failures[name] = error
    for pages in (environment(), environment(TEMPLATES)):
        for template in pages.list_templates(["html"]):
            pages.get_template(template)
    # What is loaded by now stays for good. Left to the garbage collector, it would stall a request now and then.
    gc.freeze()
    if server.should_exit:
        return
    if failures and not ready:
        fatal.extend(failures.values())
        server.should_exit = True
        return
    for name, failure in failures.items():
        queue.errors[name] = str(failure)
        _log.error("%s cannot be graded: %s", name, failure)
    tell(f"Ready to grade {', '.join(ready)}." if ready else "No assignment is open. Run `grader release`.")
