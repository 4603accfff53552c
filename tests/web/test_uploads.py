"""Handing in: receipts, retries, limits, the attempt that counts, and closing."""

import hashlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from grader.gradebook.lateness import LatePolicy, set_due, set_late_policy
from grader.gradebook.marks import class_marks
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from grader.gradebook.teams import declare_teams
from grader.gradebook.uploads import LimitReached, set_daily_limit
from grader.intake.submission import Work
from grader.web import middleware
from tests.helpers import publish, upload_work
from tests.notebooks.homework import notebook, prose
from tests.web.harness import ScriptedSite, enrol, until


def counting(site, who="s1"):
    with Gradebook(site.course) as book:
        return f"/attempts/{book.counting('means')[who].id}"


def limit_to(site, uploads):
    with Gradebook(site.course) as book:
        set_daily_limit(book, "means", uploads)


def test_the_receipt_comes_before_the_mark_and_holds_the_files_digest(site):
    site.may_grade.clear()
    before = datetime.now(UTC)
    reply = site.upload("s1", b"Model = 0 # quiz=1.2\r\n", name="Means (1).PY")
    receipt = reply.json()
    assert reply.status_code == 201 and receipt["sha256"] == hashlib.sha256(b"Model = 0 # quiz=1.2\r\n").hexdigest()
    assert before <= datetime.fromisoformat(receipt["received_at"]) == site.attempts()[0].submitted_at
    assert site.terminal("s1").get(receipt["feedback"]).json()["score"] is None
    site.may_grade.set()
    assert site.terminal("s1").get(f"{receipt['feedback']}?wait").json()["score"] == 4


def test_time_in_the_queue_is_not_lateness(site):
    site.may_grade.clear()
    site.upload("s1", "quiz=1.2")
    with Gradebook(site.course) as book:
        set_due(book, "means", datetime.now(UTC))
        set_late_policy(book, "means", LatePolicy(50))
        assert site.upload("s2", "quiz=1.2").json()["lateness"] == "1 min late"
        site.may_grade.set()
        site.settle()
        assert [mark.total for mark in class_marks(book, "means", "quiz")[:2]] == [4, 2]


def test_a_busy_server_makes_nobody_late(site, monkeypatch):
    def slowly(book, token):
        reached.append(datetime.now(UTC))
        time.sleep(1)
        return token_user(book, token)

    reached, token_user = [], middleware.token_user
    monkeypatch.setattr(middleware, "token_user", slowly)
    site.upload("s1", "x = 1")
    assert site.attempts()[0].submitted_at < reached[0] + timedelta(seconds=1)


def test_an_upload_held_open_is_timed_from_its_last_byte(site):
    def body():
        yield b'--b\r\nContent-Disposition: form-data; name="file"; filename="means.py"\r\n\r\n'
        time.sleep(1)
        yield b"Model = 1\r\n--b--\r\n"

    began, headers = datetime.now(UTC), {"content-type": "multipart/form-data; boundary=b"}
    site.terminal("s1").post("/assignments/means/upload", content=body(), headers=headers)
    assert site.attempts()[0].submitted_at > began + timedelta(seconds=0.2)


def test_a_retry_gets_the_same_receipt_even_at_the_limit_or_after_closing(site):
    limit_to(site, 1)
    first = site.upload("s1", "quiz=1.2").json()
    site.settle()
    assert site.upload("s1", "quiz=1.2").json() == first | {"already_received": True}
    site.close()
    assert site.upload("s1", "quiz=1.2").json() == first | {"already_received": True}
    assert len(site.attempts()) == 1 and site.graded == [("s1", "quiz"), ("s1", "test")]


def test_concurrent_uploads_keep_to_the_limit_and_concurrent_retries_count_once(site):
    limit_to(site, 3)
    uploads = [("s1", f"x = {n}") for n in range(16)] + [("s2", "x = 0")] * 16
    with ThreadPoolExecutor(32) as threads:
        statuses = list(threads.map(lambda upload: site.upload(*upload).status_code, uploads))
    assert sorted(statuses[:16]) == [201] * 3 + [429] * 13
    assert sorted(statuses[16:]) == [200] * 15 + [201]
    assert [attempt.student for attempt in site.attempts()] == ["s1", "s1", "s1", "s2"]


def test_the_limit_is_on_any_24_hours(stopped_site):
    limit_to(stopped_site, 2)
    with Gradebook(stopped_site.course) as book:

        def upload(hour):
            work, when = Work(files={"m.py": b"%d" % hour}, entry="m.py"), datetime(2031, 1, 1, tzinfo=UTC)
            return upload_work(book, "means", "s1", work, when + timedelta(hours=hour))

        upload(20), upload(23)
        with pytest.raises(LimitReached, match="after 2031-01-02 20:00 UTC"):
            upload(25)
        upload(44)
        with pytest.raises(LimitReached, match="after 2031-01-02 23:00 UTC"):
            upload(45)


def test_what_was_sent_last_counts_unless_the_student_chose(site):
    first, second = site.hand_in("s1", "x = 1"), site.hand_in("s1", "x = 2")
    assert counting(site) == second
    assert site.hand_in("s1", "x = 1") == first == counting(site)
    assert site.hand_in("s1", "x = 3") == counting(site)
    site.terminal("s1").post(f"{second}/choose")
    assert [site.upload("s1", source).json()["counts"] for source in ("x = 4", "x = 1", "x = 2")] == [
        False,
        False,
        True,
    ]
    assert counting(site) == second and len(site.attempts()) == 4


def test_closing_scores_each_chosen_attempt_once_and_ends_changes(site):
    chosen, other = site.hand_in("s1", "quiz=1.2 test=1.21"), site.hand_in("s1", "quiz=1.1 test=1.99")
    site.terminal("s1").post(f"{chosen}/choose")
    assert site.terminal("ta").post("/staff/means/close", data={"confirm": "yes"}).status_code == 400
    site.close()
    assert site.graded[2:] == [("s1", "test")] and "1.21" in site.browser("s1").get(chosen).text
    assert site.upload("s1", "x = 1").status_code == site.upload("s1", "quiz=1.1 test=1.99").status_code == 409
    assert site.terminal("s1").post(f"{other}/choose").status_code == 409
    assert counting(site) == chosen


def test_an_unusable_upload_is_refused_with_its_cause_and_costs_nothing(site):
    client, address = site.terminal("s1"), "/assignments/means/upload"
    assert "essay.pdf" in site.upload("s1", b"%PDF", name="essay.pdf").json()["error"]
    assert "is empty" in site.upload("s1", b"").json()["error"]
    assert "file=@means.py" in client.post(address, data={"file": "means.py"}).json()["error"]
    assert "into a zip" in client.post(address, files=[("file", ("a.py", "")), ("file", ("b.py", ""))]).json()["error"]
    for kind in ("multipart/form-data", "multipart/form-data; boundary=b", "text/plain"):
        assert client.post(address, content=b"\xff\x00", headers={"content-type": kind}).status_code == 400
    assert site.attempts() == []


@pytest.mark.parametrize("declared", [True, False])
def test_an_oversized_upload_is_refused_before_it_is_read_in_full(site, monkeypatch, declared):
    """The request is never finished, so a server that waited for all of it would never answer."""
    monkeypatch.setattr(middleware, "MAX_UPLOAD_BYTES", 1000)
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="means.py"\r\n\r\n' + b"#" * 70_000
    with socket.create_connection(("127.0.0.1", httpx.URL(site.address).port), timeout=20) as connection:
        connection.sendall(
            b"POST /assignments/means/upload HTTP/1.1\r\nHost: site\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\nAuthorization: Bearer %s\r\n"
            % site.tokens["s1"].encode()
            + (
                b"Content-Length: 99000000\r\n\r\n"
                if declared
                else b"Transfer-Encoding: chunked\r\n\r\nffffff\r\n" + start
            )
        )
        reply = connection.recv(4096)
    assert reply.startswith(b"HTTP/1.1 413") and b"connection: close" in reply
    assert site.attempts() == []


def test_work_that_cannot_be_graded_now_is_kept_and_graded_later(stopped_site):
    with stopped_site.running() as site:
        site.fault = "The sealed data is missing."
        path = site.hand_in("s1", "quiz=1.2 test=1.3")
        page = site.browser("s1").get(path).text
        assert "cannot be graded at the moment" in page and site.fault not in page
        assert site.fault in site.browser("ta").get("/staff/means").text
        site.close()
    site.fault = ""
    with stopped_site.running():
        until(lambda: len(site.graded) == 2)
    assert sorted(site.graded) == [("s1", "quiz"), ("s1", "test")]


def test_one_students_many_uploads_do_not_hold_up_the_rest(site):
    site.may_grade.clear()
    for number, who in enumerate(["s1", "s1", "s1", "s2"]):
        last = site.upload(who, f"x = {number}").json()["feedback"]
    assert "Next in the queue" in site.browser("s2").get(last).text
    site.may_grade.set()
    site.settle()
    assert [who for who, _ in site.graded] == ["s1", "s2", "s1", "s1"]


def test_one_student_or_team_holds_at_most_one_worker(stopped_site):
    (teams := stopped_site.course.root / "teams.csv").write_text("id,group\ns2,Owls\ns3,Owls\n")
    with Gradebook(stopped_site.course) as book:
        import_roster(book, teams, "means")
        declare_teams(book, stopped_site.course.assignment("means"))
    with stopped_site.running(workers=3) as site:
        for number, who in enumerate(["s1", "s1", "s2", "s3"]):
            site.upload(who, f"loop={number}")
        site.upload("s4", "quiz=1.2")
        until(lambda: ("s4", "quiz") in site.graded, seconds=30)
        assert len(site.graded) == 1


def test_a_file_that_is_no_attempt_never_replaces_one(course):
    for name in ("baselines", "first_models"):
        publish(course.assignment(name))
    released, homework = course.root / "release/baselines", course.root / "release/first_models/first_models.ipynb"
    starter = (released / "baselines.py").read_bytes()
    refused = {
        "is empty": [("baselines.ipynb", notebook()), ("baselines.ipynb", notebook("")), ("baselines.py", b"\n")],
        "cut short": [("baselines.ipynb", (released / "baselines.ipynb").read_bytes()[:900])],
        "PDF": [("baselines.py", b"%PDF-1.7")],
        "as it was released": [
            *((name, (released / name).read_bytes()) for name in ("test_contract.py", "baselines.ipynb")),
            ("mine.py", b"# My name\r\n" + starter.replace(b"\n", b"\r\n")),
            ("baselines.zip", course.release_zip("baselines").read_bytes()),
        ],
        "no code for anything": [
            ("Untitled.ipynb", notebook(prose("# Homework"), "import numpy")),
            ("lab.py", b"print(1)"),
        ],
    }
    with ScriptedSite(course, enrol(course, ["s1"])).running() as site:
        for cause, files in refused.items():
            for name, content in files:
                reply = site.upload("s1", content, "baselines", name)
                assert reply.status_code == 422 and cause in reply.json()["error"], (name, reply.text)
        assert site.upload("s1", homework.read_bytes(), "first_models", homework.name).status_code == 422
        assert site.attempts("baselines") == site.attempts("first_models") == []
        for begun in (starter.replace(b"raise NotImplementedError", b"return self", 1), b"class GlobalMeanRs1: ..."):
            assert site.upload("s1", begun, "baselines").status_code == 201
        only_prose = homework.read_bytes().replace(b"YOUR ANSWER HERE", b"The weight.", 1)
        assert site.upload("s1", only_prose, "first_models", homework.name).status_code == 201
