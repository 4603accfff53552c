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
from playwright.sync_api import expect

from grader.gradebook.store import Gradebook, read_log
from grader.workflows.setup import init_course
from tests.helpers import edit, publish, reference_with, variant
from tests.web.harness import Visitors, enrol, press, serving, until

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


def test_a_regrade_is_previewed_and_applied_and_like_work_is_found(tmp_path, open_page):
    course = init_course(tmp_path / "course")
    publish(assignment := course.assignment("baselines"))
    site, source = Visitors(course, enrol(course, ["s1", "s2", "s3"])), assignment.reference_path.read_text()
    with serving(course, "--jobs", "1") as server, site.clients:
        site.address = server.address
        refused = site.terminal("ta").post("/staff/baselines/override?id=s1", data={"total": "180", "reason": "A slip"})
        assert "above the maximum of 20" in refused.json()["error"]
        for who in ("s1", "s2", "s3"):
            site.hand_in(who, source, "baselines")
        site.terminal("ta").post("/staff/baselines/close", data={"confirm": "baselines"})
        until(lambda: site.terminal("ta").get("/staff/baselines/export/csv").is_success)
        (page := open_page(site, "ta")).goto(f"{site.address}/staff/baselines/similarity")
        expect(page.locator("main")).to_contain_text("3 submissions: s1 (Student 1); s2 (Student 2); s3 (Student 3)")

        def previewed():
            page.get_by_role("button", name="Preview a regrade").click()
            expect(page.locator("main")).to_contain_text("3 of 3 final marks would move", timeout=120_000)

        def totals():
            return [
                one["total"] for one in site.terminal("ta").get("/staff/baselines/export/json").json()["submissions"]
            ]

        edit(assignment.config_path, "points = 6", "points = 7")
        press(page, "Regrade")
        previewed()
        edit(assignment.config_path, "points = 7", "points = 8")
        page.get_by_role("button", name="Apply the regrade").click()
        expect(page.get_by_role("alert")).to_contain_text("that preview is out of date")
        previewed()
        assert totals() == [20] * 3
        page.get_by_role("button", name="Apply the regrade").click()
        expect(page.locator("main")).to_contain_text("3 of 3 final marks moved", timeout=120_000)
        assert totals() == [22] * 3


def test_the_report_gives_each_mistake_one_card_and_names_who_made_it(tmp_path, open_page):
    course = init_course(tmp_path / "course")
    publish(assignment := course.assignment("baselines"))
    crashes = {"s2": "{}['rows']", "s3": "vars(self)['mean']"}
    sources = {"s1": variant(assignment, "pandas_swapped_weights")} | {
        who: reference_with(
            assignment, ("return np.repeat(", f"if len(X) > 9000:\n            {line}\n        return np.repeat(")
        )
        for who, line in crashes.items()
    }
    site = Visitors(course, enrol(course, list(sources)))
    with serving(course, "--jobs", "1") as server, site.clients:
        site.address = server.address
        for who, source in sources.items():
            site.upload(who, source, "baselines")
        until(lambda: len(site.terminal("ta").get("/staff/baselines/export/json").json()["submissions"]) == 3)
        (page := open_page(site, "ta")).goto(f"{site.address}/staff/baselines/report")
        cards = page.locator("article.fault")
        expect(swapped := cards.filter(has_text="swapped")).to_have_count(1)
        swapped.get_by_text("Who", exact=True).click()
        expect(swapped.get_by_role("link")).to_have_text(["Student 1 s1"])
        for number, line in enumerate(crashes.values(), 2):
            expect(card := cards.filter(has_text=line)).to_have_count(1)
            card.get_by_text("Who", exact=True).click()
            expect(card.get_by_role("link")).to_have_text([f"Student {number} s{number}"])
        expect(cards).to_have_count(3)
