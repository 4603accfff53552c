"""A state machine that plays a term through the commands and the site, beside a simple model of it.

Grading itself is scripted, so that a history takes a moment. For many histories: python -m tests.slips.term 2000 SEED
"""

import copy
import csv
import io
import json
import os
import re
import shutil
import sqlite3
import sys
import tempfile
import warnings
from concurrent.futures import Future
from contextlib import ExitStack, chdir, nullcontext
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import count
from pathlib import Path
from unittest.mock import patch

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from starlette.testclient import TestClient
from typer.main import get_command
from typer.testing import CliRunner

from grader.cli.main import build_app
from grader.course.folder import Course
from grader.datasets.making import read_dataset
from grader.datasets.source import Options
from grader.errors import UsageError
from grader.gradebook.access import User, issue_token
from grader.gradebook.store import Gradebook
from grader.gradebook.uploads import ungraded
from grader.web.grading_queue import GradingQueue
from grader.web.request_context import Site
from grader.web.server import site_marker, web_server
from grader.workflows.sealing import replace_data
from tests.datasets.courses import houses, saved
from tests.gradebook.marked import result
from tests.helpers import bare_course, written

STUDENTS = ("s1", "s2", "s3", "s4")
TEAM = ("s1", "s2")
REFERENCE = "def Model():\n    ### BEGIN SOLUTION\n    return 9\n    ### END SOLUTION\n"
students, qualities = st.sampled_from(STUDENTS), st.integers(0, 2)
# The SQL statement at which the process is killed, before the same thing is done again.
kills = st.none() | st.none() | st.integers(1, 150)


def score(source, versions, split):
    """Scripted, and different for other work, other checks, other data and the other half."""
    drift = int(versions["checks"][:2], 16) + int(versions["data"][:2], 16)
    return round(int(re.search(r"return (\d)", source)[1]) + (split == "test") + drift / 100, 2)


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


@dataclass
class Model:
    state: str = "open"
    roster: tuple = STUDENTS[:3]
    has_teams: bool = False
    # By student: (when, source, whether it was uploaded) for all that was acknowledged.
    work: dict = field(default_factory=lambda: {student: [] for student in STUDENTS})
    # By student: earlier work that they uploaded once more, which counts until newer work arrives.
    resent: dict = field(default_factory=dict)
    extended: set = field(default_factory=set)
    overrides: dict = field(default_factory=dict)
    tokens: dict = field(default_factory=dict)
    downloads: list = field(default_factory=list)
    is_broken: bool = False

    def add(self, student, when, source, is_upload):
        self.work[student].append((when, source, is_upload))
        self.resent.pop(student, None)

    def counting(self, student):
        return self.resent.get(student) or max(self.work[student], default=(0, None))[1]

    def is_open_to(self, student):
        return self.state == "open" or student in self.extended


@cache
def app():
    """Building the commands takes longer than running one."""
    return get_command(build_app())


class Term(RuleBasedStateMachine):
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

    def source(self, quality):
        return f"def Model():\n    return {quality}\n"

    @rule(student=students, quality=qualities, kill=kills)
    def upload(self, student, quality, kill):
        model, source, when = self.model, self.source(quality), next(self.clock)
        if student not in model.roster:
            return
        reply = self.after_kill(
            kill, lambda: self.request(student, "POST", "/assignments/hw/upload", files={"file": ("hw.py", source)})
        )

        def has_uploaded(who):
            return any(one[1:] == (source, True) for one in model.work[who])

        if has_uploaded(student) and model.counting(student) == source:
            assert reply.status_code == 200
            return
        assert reply.is_success == model.is_open_to(student), reply.text
        members = TEAM if model.has_teams and student in TEAM else [student]
        for member in filter(model.is_open_to, members) if reply.is_success else ():
            if has_uploaded(member):
                model.resent[member] = source
            else:
                model.add(member, when, source, True)

    @rule(
        entries=st.dictionaries(students, qualities, min_size=1),
        copies=st.sets(students),
        final=st.booleans(),
        kill=kills,
    )
    def grade_a_new_download(self, entries, copies, final, kill):
        """It holds new work, and copies of what was uploaded."""
        model, when = self.model, next(self.clock)
        sources = {student: f"{self.source(quality)}# {when}\n" for student, quality in entries.items()}
        uploads = {who: next((one[1] for one in model.work[who] if one[2]), None) for who in sorted(copies)}
        for student, source in (uploads | sources).items():
            if source:
                (path := self.folder / f"inbox{when}" / student).mkdir(parents=True)
                (path / "hw.py").write_text(source)
        self.grade(self.folder / f"inbox{when}", final, kill)
        model.downloads.append(self.folder / f"inbox{when}")
        for student, source in sources.items():
            model.add(student, when, source, False)

    @precondition(lambda self: self.model.downloads)
    @rule(which=st.integers(0, 9), final=st.booleans(), kill=kills)
    def grade_an_old_download_again(self, which, final, kill):
        self.grade(self.model.downloads[which % len(self.model.downloads)], final, kill)

    def grade(self, path, final, kill):
        try:
            said = self.command("grade", "hw", path, *["--final"] * final, kill=kill)
        except UsageError as error:
            assert self.model.is_broken, error
            return
        if final and self.model.state == "open" and "hw is closed" in said:
            self.model.state = "closed"

    @rule(apply=st.booleans(), kill=kills)
    def regrade(self, apply, kill):
        before, final = self.shown, ["--final"] * (self.model.state != "open")
        try:
            self.command("regrade", "hw", *final, *["--apply"] * apply, kill=kill)
        except UsageError as error:
            assert self.model.is_broken or "has no marks" in str(error)
        assert apply or self.agreed_marks() == before

    @rule()
    def edit_the_checks(self):
        Path("solutions/hw/test_hidden.py").write_text(f"# {next(self.clock) % 3}")
        self.model.is_broken = False

    @rule()
    def break_the_checks(self):
        Path("solutions/hw/test_hidden.py").write_text("# broken")
        self.model.is_broken = True

    @rule(which=st.integers(0, 1))
    def seal_new_data(self, which):
        replace_data(self.course.assignment("hw"), self.datasets[which], lambda _: None)

    @rule(kill=kills)
    def enrol_a_latecomer(self, kill):
        self.command("roster", saved_roster(self.folder, STUDENTS), kill=kill)
        self.model.roster = STUDENTS
        with Gradebook(self.course) as book:
            self.model.tokens["s4"] = issue_token(book, User("student", "s4"))

    @rule(kill=kills)
    def form_a_team(self, kill):
        (path := self.folder / "teams.csv").write_text("id,group\ns1,Owls\ns2,Owls\n")
        self.command("roster", path, "--assignment", "hw", kill=kill)
        if not self.model.has_teams:
            self.model.has_teams, own = True, copy.deepcopy(self.model.work)
            for member, other in (TEAM, TEAM[::-1]):
                for one in (one for one in own[other] if one[2]):
                    self.model.add(member, *one)

    @rule(student=st.sampled_from(STUDENTS[:3]))
    def extend_or_take_it_back(self, student):
        self.run("extend", "hw", student, "--remove" if student in self.model.extended else "2999-01-01 00:00 UTC")
        self.model.extended ^= {student}

    @rule(student=st.sampled_from(STUDENTS[:3]), total=st.integers(0, 20))
    def override(self, student, total):
        self.run("override", "hw", student, total, "--reason", "An appeal")
        self.model.overrides[student] = total

    @rule(state=st.sampled_from(["open", "closed", "final"]), on_site=st.booleans(), kill=kills)
    def change_the_state(self, state, on_site, kill):
        if not on_site:
            try:
                self.command("state", "hw", state, kill=kill)
            except UsageError as error:
                assert self.model.is_broken, error
                return
        elif self.model.state != "open":
            self.after_kill(kill, lambda: self.request("ta", "POST", "/staff/hw/state", data={"state": state}))
        elif state != "open":
            form = {"confirm": "hw", "withhold": "yes" * (state == "closed")}
            self.after_kill(kill, lambda: self.request("ta", "POST", "/staff/hw/close", data=form))
        self.model.state = state

    @rule()
    def let_the_site_catch_up(self):
        with Gradebook(self.course) as book:
            self.queue.add(ungraded(book, "hw", after_errors=True))

    @rule()
    def back_up(self):
        self.run("backup", path := self.folder / f"backup{next(self.clock)}.zip")
        self.backups.append((path, copy.deepcopy(self.model), self.shown))

    @precondition(lambda self: self.backups)
    @rule()
    def restore(self):
        path, self.model, marks = self.backups.pop()
        self.run("restore", path, root := self.folder / f"restored{next(self.clock)}")
        self.enter(root)
        assert self.agreed_marks() == marks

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
        rows = re.findall(r'(?s)">(s\d)</a></th>(?:(?!</tr>).)*?<td class="number">([\d.]+) /', page)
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

    @invariant()
    def the_course_is_as_the_model_says(self):
        model = self.model
        self.nothing_acknowledged_is_lost()
        self.shown = shown = self.agreed_marks()
        assert shown["split"] == ("quiz" if model.state == "open" else "test")
        assert f'<span class="tag">{model.state}</span>' in self.request("ta", "GET", "/staff/hw/manage").text
        for student in STUDENTS:
            # One set of versions and the work alone give each score, so identical work has one mark.
            if (found := shown["scores"].get(student)) is not None:
                assert found == score(model.counting(student), shown["versions"][0], shown["split"]), student
            assert shown["totals"].get(student) == model.overrides.get(student, found)
        for student in model.roster:
            home = self.request(student, "GET", "/").text
            sees_final = model.state == "final" and student not in model.extended
            assert '"tag">final' not in home or sees_final
            if (total := shown["totals"][student]) is not None and (sees_final or model.state == "open"):
                assert f"<b>{total:g} / " in home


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
            Term.run(None, "roster", saved_roster(root, self.model.roster))
            Term.run(None, "due", "hw", "2001-01-01 00:00 UTC")
        with Gradebook(course) as book:
            book.db.execute("INSERT INTO daily_limits VALUES ('hw', 1000)")
            for who in (*self.model.roster, "ta"):
                self.model.tokens[who] = issue_token(book, User("staff" if who == "ta" else "student", who))


def play(histories, seed, steps=20):
    with ExitStack() as stack:
        for name in ("grade", "regrade"):
            stack.enter_context(patch(f"grader.cli.{name}.open_pool", lambda *_: nullcontext(ScriptedPool())))
        stack.enter_context(patch("typer.testing._get_command", lambda _: app()))
        stack.enter_context(patch("grader.cli.main._LazyCommands.__getitem__", _cached_commands()))
        stack.enter_context(patch("grader.web.grading_queue._log"))
        template = Template(Path(stack.enter_context(tempfile.TemporaryDirectory()), "course"))
        settings = hypothesis.settings(
            max_examples=histories,
            stateful_step_count=steps,
            deadline=None,
            database=None,
            report_multiple_bugs=False,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        run_state_machine_as_test(hypothesis.seed(seed)(lambda: Term(template)), settings=settings)


def _cached_commands():
    build, built = type(app().commands).__getitem__, {}
    return lambda commands, name: built.get(name) or built.setdefault(name, build(commands, name))


if __name__ == "__main__":
    play(int(sys.argv[1]), int(sys.argv[2]))
    print(f"{sys.argv[1]} histories agree with the model.")
