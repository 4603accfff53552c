"""Drive a course through its commands and its site, with scripted grading, and read its marks from every view."""

import copy
import csv
import io
import json
import os
import re
import shutil
import sqlite3
import tempfile
import warnings
from concurrent.futures import Future
from contextlib import ExitStack, chdir, contextmanager, nullcontext
from functools import cache, partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

from starlette.testclient import TestClient
from typer.main import get_command
from typer.testing import CliRunner

from grader.cli.main import build_app
from grader.course.folder import Course
from grader.datasets.making import read_dataset
from grader.datasets.source import Options
from grader.gradebook.access import User, issue_token
from grader.gradebook.store import Gradebook
from grader.web.grading_queue import GradingQueue
from grader.web.request_context import Site
from grader.web.server import site_marker, web_server
from grader.workflows.sealing import replace_data
from tests.datasets.courses import houses, saved
from tests.gradebook.marked import result
from tests.helpers import bare_course, written
from tests.slips.term_model import STUDENTS, Model, score

REFERENCE = "def Model():\n    ### BEGIN SOLUTION\n    return 9\n    ### END SOLUTION\n"


class ScriptedPool:
    jobs = 1

    def submit(self, _, job, work):
        is_broken = "broken" in Path(job.course_root, "solutions/hw/test_hidden.py").read_text()
        source = work.files[work.entry].decode()
        (future := Future()).set_result(
            result(None if is_broken else score(source, json.loads(job.versions), job.split))
        )
        return future


class InstantQueue(GradingQueue):
    def add(self, jobs):
        with Gradebook(self.course) as book:
            for attempt, split in jobs:
                self._grade(book, attempt, split)


@cache
def app():
    """Building the commands takes longer than running one."""
    return get_command(build_app())


def _cached_commands():
    build, built = type(app().commands).__getitem__, {}
    return lambda commands, name: built.get(name) or built.setdefault(name, build(commands, name))


@contextmanager
def scripted_commands():
    with ExitStack() as stack:
        for name in ("grade", "regrade"):
            stack.enter_context(patch(f"grader.cli.{name}.open_pool", lambda *_: nullcontext(ScriptedPool())))
        stack.enter_context(patch("grader.cli.marks._maximum", lambda _: 20.0))
        stack.enter_context(patch("typer.testing._get_command", lambda _: app()))
        stack.enter_context(patch("grader.cli.main._LazyCommands.__getitem__", _cached_commands()))
        stack.enter_context(patch("grader.web.grading_queue._log"))
        yield


class TermCourse:
    def __init__(self, template):
        super().__init__()
        self.stack, self.clock, self.model, self.backups = ExitStack(), count(1), copy.deepcopy(template.model), []
        self.folder = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.datasets, self.shown = template.datasets, None
        self.enter(Path(shutil.copytree(template.root, self.folder / "course")))

    def enter(self, root):
        self.stack.enter_context(chdir(root))
        self.course = Course(root)
        self.queue = InstantQueue(self.course, partial(site_marker, ScriptedPool(), True), 0)
        self.client = TestClient(web_server(Site(self.course, self.queue)).config.app, follow_redirects=False)

    def teardown(self):
        self.stack.close()

    def run(self, *arguments):
        outcome = CliRunner().invoke(None, list(map(str, arguments)), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
        return outcome

    def request(self, who, method, path, **options):
        return self.client.request(
            method, path, headers={"authorization": f"Bearer {self.model.tokens[who]}"}, **options
        )

    def after_kill(self, statement, action):
        """Do something. With `statement`, first do it in a process that is killed at that SQL statement."""
        if statement:
            with warnings.catch_warnings(action="ignore"):
                child = os.fork()
            if not child:
                try:
                    statements, connect = count(1), sqlite3.connect

                    def doomed(*args, **options):
                        db = connect(*args, **options)
                        db.set_trace_callback(lambda _: next(statements) == statement and os._exit(0))
                        return db

                    sqlite3.connect = doomed
                    action()
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            self.nothing_acknowledged_is_lost()
            self.shown = self.agreed_marks()
        return action()

    def command(self, *arguments, kill=None):
        """Run a command that may move marks, and check that it names each one that it moves."""
        said = self.after_kill(kill, lambda: self.run(*arguments).output)
        before, after = self.shown, self.agreed_marks()
        if before and after and before["split"] == after["split"]:
            for student, old in before["totals"].items():
                if old not in (None, after["totals"].get(student, old)):
                    assert re.search(rf"{student}: [\d.]+( / 20)? -> ", said), (student, said)
        return said

    def nothing_acknowledged_is_lost(self):
        with Gradebook(self.course) as book:
            for student, work in self.model.work.items():
                kept = {book.originals(attempt)["hw.py"].decode() for attempt in book.attempts("hw", student)}
                assert {source for _, source, _ in work} <= kept

    def agreed_marks(self):
        """The class's marks, once the site, `marks show` and every export are seen to agree on them."""
        document = self.request("ta", "GET", "/staff/hw/export/json").json()
        entries = {one["student"]: one for one in document["submissions"] + document["without_result"]}
        totals = {student: one["total"] for student, one in entries.items()}
        numbers = {student: total for student, total in totals.items() if total is not None}
        page = self.request("ta", "GET", "/staff/hw").text
        rows = re.findall(r'(?s)">(s\d)</bdi></a></th>(?:(?!</tr>).)*?<td class="number">([\d.]+) /', page)
        assert {student: float(total) for student, total in rows} == numbers
        shown = self.run("marks", "show", "hw").stdout
        rows = re.findall(r"(?m)^ +(s\d) .*?([\d.]+) +[\d.]+ +(?:graded|overridden)", shown)
        assert {student: float(total) for student, total in rows} == numbers
        assert ("final marks" in shown) == (document["split"] == "test")
        if document["submissions"]:
            assert json.loads(self.run("export", "hw", "--format", "json").stdout) == document
            (into := self.folder / "gc.csv").write_text(
                "Username,hw [Total Pts: 20 Score] |7\n" + ",\n".join([*STUDENTS, ""])
            )
            platform = ["--format", "blackboard", "--into", into, "--output", "-"] + ["--quiz"] * (
                document["split"] == "quiz"
            )
            for options, column in (([], 4), (platform, 1)):
                _, *rows = csv.reader(io.StringIO(self.run("export", "hw", *options).stdout))
                assert {row[0]: float(row[column]) for row in rows if row[column]} == numbers
        versions = [one["versions"] for one in document["submissions"] if one["score"] is not None]
        assert versions == versions[:1] * len(versions), "The marks mix versions."
        scores = {student: one["score"] for student, one in entries.items()}
        return {"split": document["split"], "totals": totals, "scores": scores, "versions": versions[:1]}


def saved_roster(folder, names):
    (path := folder / "roster.csv").write_text("\n".join(["id", *names]))
    return path


class Template:
    """The course on the first day of term."""

    def __init__(self, root):
        self.root, self.model, course = root, Model(), bare_course(root)
        (root / "course.toml").touch()
        (root / "release").mkdir()
        (root / "release/hw.zip").write_text("the release")
        config = '[data]\nkind = "regression"\n[subjects.Model]\npoints = 20\n'
        assignment = written(course, "hw", config, REFERENCE, hidden="# at first")
        self.datasets = [read_dataset(assignment, saved(houses(seed=n), root / "d.csv"), Options())[0] for n in (0, 1)]
        replace_data(assignment, self.datasets[0], lambda _: None)
        with chdir(root):
            TermCourse.run(None, "roster", saved_roster(root, self.model.roster))
            TermCourse.run(None, "due", "hw", "2001-01-01 00:00 UTC")
        with Gradebook(course) as book:
            book.db.execute("INSERT INTO daily_limits VALUES ('hw', 1000)")
            for who in (*self.model.roster, "ta"):
                self.model.tokens[who] = issue_token(book, User("staff" if who == "ta" else "student", who))
