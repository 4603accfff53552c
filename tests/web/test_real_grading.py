"""The real command, with the real sandbox: in a browser, from curl, and killed in the middle of a rush."""

import json
import os
import shlex
import shutil
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from grader.gradebook.store import Gradebook, read_log
from grader.workflows.setup import init_course
from tests.helpers import publish
from tests.web.harness import Visitors, enrol, serving, until

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="submissions are confined on Linux only")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    course = init_course(tmp_path_factory.mktemp("site") / "course")
    publish(course.assignment("baselines"))
    visitors = Visitors(course, enrol(course, [f"s{number}" for number in range(8)]))
    with visitors.clients:
        yield visitors


@pytest.fixture
def reference(site):
    return site.course.assignment("baselines").reference_path.read_text()


def test_a_kill_in_a_rush_loses_no_acknowledged_upload_and_counts_none_twice(site, reference):
    students, receipts = [f"s{number}" for number in range(6)], {}

    def send(who):
        return site.upload(who, f"{reference}\n# {who}\n", "baselines").json()

    def send_into_the_kill(who):
        try:
            receipts[who] = send(who)
        except httpx.TransportError:
            return
        if len(receipts) >= 3:
            server.kill()

    with serving(site.course, "--jobs", "1") as server, ThreadPoolExecutor(2) as threads:
        site.address = server.address
        list(threads.map(send_into_the_kill, students))
    assert 3 <= len(receipts) < len(students)
    with serving(site.course, "--jobs", "1", port=httpx.URL(site.address).port), Gradebook(site.course) as book:
        until(lambda: all(book.standing(attempt, "quiz") for attempt in book.attempts("baselines")))
        again = {who: send(who) for who in students}
        until(lambda: all(book.standing(attempt, "quiz") for attempt in book.attempts("baselines")))
        assert all(again[who] == receipt | {"already_received": True} for who, receipt in receipts.items())
        attempts = book.attempts("baselines")
        assert [attempt.student for attempt in attempts] == students
        for attempt in attempts:
            (record,) = book.history(attempt, "quiz")
            assert record.score == record.max_score and book.body(record).sandbox != "none"
        assert "copies the reference" in site.browser("ta").get("/staff/baselines").text


def test_a_port_in_use_is_explained(site, grader_cli):
    with serving(site.course, "--jobs", "1") as server:
        second = grader_cli("serve", "--port", httpx.URL(server.address).port, cwd=site.course.root)
    assert second.returncode == 2 and "--port" in second.stderr and "Traceback" not in second.stderr


def test_from_the_release_to_the_final_mark_in_a_browser(site, reference, open_page, tmp_path):
    with serving(site.course, "--jobs", "1") as server:
        site.address = server.address
        page = open_page(site, "s7")
        page.locator("main a").click()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        names = zipfile.ZipFile(download.value.path()).namelist()
        assert any(name.endswith("baselines.py") for name in names) and not any("hidden" in name for name in names)
        command = page.locator("pre").text_content().replace("YOUR_TOKEN", site.tokens["s6"])

        (file := tmp_path / "baselines.py").write_text(reference.replace("return self\n", "pass\n", 1))
        page.locator("input[type=file]").set_input_files(file)
        page.get_by_role("button", name="Upload and grade").click()
        page.get_by_role("heading", name="Fix this first").wait_for(timeout=120_000)
        assert "return self" in page.locator(".fault").first.inner_text()
        quiz_score = page.locator(".score").inner_text()

        if shutil.which("curl"):
            sent = subprocess.run([*shlex.split(command), "--noproxy", "*"], cwd=tmp_path, capture_output=True)
            assert json.loads(sent.stdout)["student"] == "s6"

        site.terminal("ta").post("/staff/baselines/close", data={"confirm": "baselines"})
        page.reload()
        page.get_by_text("Final: test half").wait_for(timeout=120_000)
        assert page.locator(".score").inner_text() == quiz_score
    with Gradebook(site.course) as book:
        assert book.test_half_opened("baselines")
        assert "test half opened" in [entry.kind for entry in read_log(book, "baselines")]
