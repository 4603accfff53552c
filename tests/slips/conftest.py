"""An instructor's slips, made through the commands and the site. One worker serves them all, to save time."""

import csv
import io
import json
import threading
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import pytest
from typer.testing import CliRunner

from grader.cli.main import build_app
from grader.datasets import store
from grader.errors import UsageError
from grader.web.grading_queue import GradingQueue
from grader.web.request_context import Site
from grader.web.server import listen, site_marker, web_server
from grader.workflows.setup import new_assignment
from tests.helpers import reference_with
from tests.web.harness import Visitors, enrol, until


class Instructor:
    """Works in a course that has the assignment `tiny`, as `grader new` makes it."""

    inputs = Path(__file__).with_name("inputs")

    def __init__(self, course, pool):
        self.course, self.pool = course, pool
        self.tiny = course.assignment("tiny")
        self.right = reference_with(self.tiny)
        # Worth 7.3 of 10, or everything once the tolerance is 0.02.
        self.nearly = reference_with(self.tiny, ("return self.intercept_ +", "return 0.03 + self.intercept_ +"))

    def __call__(self, *arguments):
        outcome = CliRunner().invoke(build_app(), list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        self.stdout = outcome.stdout
        return outcome.output

    def refused(self, *arguments):
        with pytest.raises(UsageError) as refusal:
            self(*arguments)
        return str(refusal.value)

    def write(self, name, content):
        (path := Path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def folder(self, name, **sources):
        for student, source in sources.items():
            self.write(f"{name}/{student}/tiny.py", source)
        return name

    def exported(self, *options, assignment="tiny"):
        self("export", assignment, "--format", "json", *options)
        document = json.loads(self.stdout)
        return {one["student"]: one for one in document["submissions"] + document["without_result"]}

    def totals(self, *options, assignment="tiny"):
        return {student: one["total"] for student, one in self.exported(*options, assignment=assignment).items()}

    def filled(self, platform, into, column, *options):
        """The cells of one column of a platform's upload file, and what the command said."""
        said = self("export", "tiny", "--format", platform, "--into", into, "--output", "up.csv", "--force", *options)
        rows = csv.DictReader(io.StringIO(Path("up.csv").read_text("utf-8-sig")))
        return [row[column] for row in rows], said

    @contextmanager
    def site(self, *students):
        """The site with real grading."""
        store.current_digest(self.tiny)
        self.write("release/tiny.zip", "the release")
        visitors = Visitors(self.course, enrol(self.course, students))
        marker = partial(site_marker, self.pool, True)
        with listen("127.0.0.1", 0) as listener, GradingQueue(self.course, marker, 1) as queue, visitors.clients:
            visitors.address = f"http://127.0.0.1:{listener.getsockname()[1]}"
            visitors.settle = lambda: until(lambda: not queue.size("tiny"))
            server = web_server(Site(self.course, queue))
            (thread := threading.Thread(target=server.run, args=([listener],))).start()
            try:
                yield visitors
                visitors.settle()
            finally:
                server.should_exit = server.force_exit = True
                thread.join()


@pytest.fixture
def grader(course, pool, monkeypatch):
    for name in ("grade.open_pool", "regrade.open_pool", "authoring.Pool"):
        monkeypatch.setattr(f"grader.cli.{name}", lambda *_: nullcontext(pool))
    monkeypatch.chdir(course.root)
    new_assignment(course, "tiny")
    return Instructor(course, pool)
