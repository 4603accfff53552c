"""Run the site for a test: in a thread with scripted verdicts, or as the real command."""

import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from functools import partial

import httpx

from grader.errors import UsageError
from grader.gradebook.access import User, issue_token
from grader.gradebook.by_hand import declare_parts
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from grader.web.grading_queue import GradingQueue
from grader.web.request_context import Site
from grader.web.server import listen, web_server
from tests.reports.samples import check, result

TEST_ANCHOR = 1.717
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


def enrol(course, students):
    """Tokens by id, with one for a member of staff called `ta`."""
    roster = course.root / "roster.csv"
    roster.write_text("id,name\n" + "".join(f"{who},Student {n}\n" for n, who in enumerate(students, 1)))
    with Gradebook(course) as book, book.transaction():
        import_roster(book, roster)
        return {who: issue_token(book, User("staff" if who == "ta" else "student", who)) for who in [*students, "ta"]}


def scripted(source):
    """Work in a string is made to name the subject, or the site would refuse it. Bytes are sent as they are."""
    return f"{source}\nModel = 0".encode() if isinstance(source, str) and "class " not in source else source


class ScriptedMarker:
    """Reads its verdict from the work: `quiz=1.5 test=1.6 leak=failed`. A half that is not named has no score.

    Work that says `loop=1` holds its worker until the site stops.
    """

    versions, causes = "{}", ()

    def __init__(self, site, assignment, split):
        self.site, self.assignment, self.split = site, assignment, split

    def anchors(self):
        return {"GlobalMean": TEST_ANCHOR if self.split == "test" else 1.5}

    def maximum(self):
        return 4.0

    def mark(self, book, attempts, apply=True):
        declare_parts(book, self.assignment.name, self.assignment.config.by_hand)
        self.site.may_grade.wait(60)
        if self.site.fault:
            raise UsageError(self.site.fault)
        for attempt in attempts:
            work = book.work(attempt)
            script = dict(re.findall(r"(\w+)=([\w.]+)", work.files[work.entry].decode()))
            if "loop" in script:
                self.site.has_stopped.wait(60)
            leak = script.get(f"{self.split}_leak", script.get("leak", "passed"))
            checks = [check("load", category="load"), check("leak", leak, "leakage", message="It leaks.")]
            verdicts = result(*checks, shown=float(script.get(self.split, 0)))
            book.record(attempt, self.split, verdicts, "scripted", "{}", applied=apply)
            self.site.graded.append((attempt.student, self.split))
            yield attempt, verdicts


class Visitors:
    def __init__(self, course, tokens, address=""):
        self.course, self.tokens, self.address = course, tokens, address
        self.clients = ExitStack()

    def client(self, **options):
        client = httpx.Client(base_url=self.address, trust_env=False, verify=False, timeout=60, **options)
        return self.clients.enter_context(client)

    def terminal(self, who):
        return self.client(headers={"authorization": f"Bearer {self.tokens[who]}"})

    def browser(self, who):
        """Signed in by cookie. `form_key` is what its pages put in their forms."""
        client = self.client(follow_redirects=True)
        page = client.post("/sign-in", data={"token": self.tokens[who]})
        client.form_key = re.search(r'name="form_key" value="(\w+)"', page.text)[1]
        return client

    def upload(self, who, source, assignment="means", name=None):
        files = {"file": (name or f"{assignment}.py", scripted(source) if assignment == "means" else source)}
        return self.terminal(who).post(f"/assignments/{assignment}/upload", files=files)

    def hand_in(self, who, source, assignment="means", name=None):
        """Upload, wait for the mark, and return the attempt's path."""
        path = httpx.URL(self.upload(who, source, assignment, name).json()["feedback"]).path
        self.terminal(who).get(f"{path}?wait")
        return path

    def attempts(self, assignment="means"):
        with Gradebook(self.course) as book:
            return book.attempts(assignment)


class ScriptedSite(Visitors):
    def __init__(self, course, tokens):
        super().__init__(course, tokens)
        self.graded, self.fault, self.may_grade = [], "", threading.Event()
        self.may_grade.set()
        self.has_stopped = threading.Event()

    @contextmanager
    def running(self, workers=1):
        marker = partial(ScriptedMarker, self)
        with listen("127.0.0.1", 0) as listener, GradingQueue(self.course, marker, workers) as queue:
            self.address, self.queue = f"http://127.0.0.1:{listener.getsockname()[1]}", queue
            server = web_server(site := Site(self.course, queue))
            self.cookie, self.routes = site.cookie, server.config.app.routes
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                with self.clients:
                    yield self
            finally:
                self.may_grade.set()
                self.has_stopped.set()
                server.should_exit = server.force_exit = True
                thread.join()

    def close(self):
        assert self.terminal("ta").post("/staff/means/close", data={"confirm": "means"}).status_code == 303
        self.settle()

    def settle(self):
        until(lambda: not self.queue.size("means"))


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


@contextmanager
def serving(course, *options, port=0):
    """The real `grader serve`, with its `address`."""
    command = [sys.executable, "-P", "-m", "grader", "serve", "--port", str(port), *options]
    with subprocess.Popen(command, cwd=course.root, stderr=subprocess.PIPE, text=True) as process:
        try:
            first = process.stderr.readline()
            assert first.startswith("Serving"), first + process.stderr.read()
            process.address = re.search(r"http://\S+(?=/)", first)[0]
            yield process
        finally:
            process.terminate()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    offline = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=[*offline, "--disable-sync", "--no-first-run"])


def sign_in(page, site, who):
    """By keyboard alone."""
    page.goto(site.address)
    page.wait_for_selector("input[name=token]:focus")
    page.keyboard.type(site.tokens[who])
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Sign out").wait_for()


def upload(page, source, name="means.py"):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": scripted(source)}
    )
    page.get_by_role("button", name="Upload and grade").click()


def press(page, label):
    """Tab to the control with this label, and press Enter."""
    for _ in range(30):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText") == label:
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    raise AssertionError(f"{label} cannot be reached by keyboard")
