import base64
import csv
import io
import json
import re
import zipfile
from html import unescape

import pytest

from grader.gradebook.access import User, token_user
from grader.gradebook.lateness import Schedule
from grader.gradebook.marks import class_marks
from grader.gradebook.store import Gradebook, read_log
from grader.gradebook.uploads import daily_limit
from grader.intake.submission import Work
from grader.web.staff_pages import listings
from tests.reports.samples import check, hand_in, result


def test_decisions_take_effect_and_are_logged_under_the_staff_name(site):
    site.hand_in("s1", "quiz=1.2")
    staff = site.terminal("ta")
    staff.post("/staff/means/settings", data={"due": "2001-03-04 23:59 +08:00", "limit": "4"})
    staff.post("/staff/means/extension?id=s1", data={"until": "2999-01-01 00:00 UTC"})
    staff.post("/staff/means/override?id=s1", data={"total": "2.5", "reason": "Appeal"})
    with Gradebook(site.course) as book:
        (mark,) = class_marks(book, "means", "quiz", "s1")
        assert (mark.total, mark.lateness.is_late, daily_limit(book, "means")) == (2.5, False, 4)
        assert [entry.actor for entry in read_log(book, "means")] == ["ta"] * 4
        for action in ("override", "extension"):
            staff.post(f"/staff/means/{action}?id=s1", data={"remove": "yes"})
        (mark,) = class_marks(book, "means", "quiz", "s1")
        assert (mark.total, mark.lateness.is_late) == (4, True)


def test_bad_input_names_its_cause_and_changes_nothing(site):
    site.hand_in("s1", "quiz=1.2")
    for action, fields, cause in [
        ("override?id=s1", {"total": "nan", "reason": "x"}, "cannot be a total"),
        ("override?id=s1", {"total": "1,500", "reason": "x"}, "such as 12.5"),
        ("override?id=s1", {"total": "1"}, "needs a reason"),
        ("override?id=nobody", {"total": "1", "reason": "x"}, "no such student"),
        ("settings", {"due": "2031-03-04 23:59", "limit": "3"}, "no time zone"),
        ("settings", {"due": "2031-03-04 23:59 UTC", "limit": "0"}, "daily limit"),
    ]:
        assert cause in site.terminal("ta").post(f"/staff/means/{action}", data=fields).json()["error"]
    with Gradebook(site.course) as book:
        assert read_log(book, "means") == [] and Schedule(book, "means").due_for("s1") is None


def test_any_id_and_any_code_stay_text_and_can_be_reached(site):
    student = 'a/b\\c&d#<img src="x">陳'
    with Gradebook(site.course) as book:
        hand_in(book, student, result(check("a", "failed", message="<img>")))
    staff = site.browser("ta")
    table = staff.get("/staff/means", params={"find": "<IMG"}).text
    (link,) = re.findall(r'href="(/staff/means/student[^"]*)"', table)
    page = staff.get(unescape(link)).text
    assert f"# by {student}" in unescape(page)
    assert "<img" not in (table + page + staff.get("/staff/means/report").text).lower()
    files = zipfile.ZipFile(io.BytesIO(staff.get("/staff/means/work", params={"id": student}).content))
    assert files.read("means.py").decode() == f"# by {student}"


def test_listings_show_cells_and_helpers_and_are_cut_short():
    cells = [{"cell_type": "markdown", "source": "Hi"}, {"cell_type": "code", "source": ["a = 1\n", "b = 2"]}]
    files = {"a.py": b"x\r\n\x0cy\n", "data.csv": b"1", "m.ipynb": json.dumps({"cells": cells}).encode()}
    parts, is_cut = listings(Work(files=files, entry="m.ipynb"))
    assert parts == [
        ("m.ipynb, cell 2", ["a = 1", "b = 2"]),
        ("a.py", ["x", "\x0cy"]),
    ]
    assert not is_cut
    parts, is_cut = listings(Work(files={"m.py": b"\n" * 100_000}, entry="m.py"))
    assert is_cut and len(parts[0][1]) == 5000


def test_exports(site):
    site.hand_in("s1", "quiz=1.2 test=1.3 test_leak=failed")
    staff = site.terminal("ta")
    files = {"file": ("gc.csv", '"Username","Means [Total Pts: 4 Score] |77"\r\n"s1",""\r\n"s2",""\r\n')}

    def fill_in(platform="blackboard"):
        return staff.post("/staff/means/fill-in", data={"platform": platform}, files=files)

    assert staff.get("/staff/means/export/json").json()["submissions"][0]["total"] == 4
    assert "provisional" in fill_in().json()["error"]
    site.close()
    assert next(csv.DictReader(io.StringIO(staff.get("/staff/means/export/csv").text)))["total"] == "2.00"
    pages = zipfile.ZipFile(io.BytesIO(staff.get("/staff/means/export/feedback").content))
    assert pages.namelist() == ["left-out.txt", "s1.html"]
    assert "s2 (Student 2): not submitted" in pages.read("left-out.txt").decode()
    page = fill_in().text
    filled = base64.b64decode(unescape(re.search(r'base64,([^"]+)', page)[1])).decode()
    assert list(csv.reader(io.StringIO(filled)))[1:] == [["s1", "2.00"], ["s2", ""]]
    assert "Left out (1)" in page and "gc.csv" in fill_in("moodle").json()["error"]


def test_token_commands(stopped_site, grader_cli):
    course, old = stopped_site.course, stopped_site.tokens

    def issue(*args):
        done = grader_cli("tokens", *args, cwd=course.root)
        return {row["id"]: row["token"] for row in csv.DictReader(io.StringIO(done.stdout))}

    assert grader_cli("revoke", "s1", "--staff", "ta", cwd=course.root).returncode == 0
    missing, named = issue(), issue("s2", "--staff", "Ona")
    assert list(missing) == ["s1"] and list(named) == ["Ona", "s2"]
    with Gradebook(course) as book:
        assert [token_user(book, old[who]) for who in ("s1", "s2", "ta")] == [None] * 3
        assert token_user(book, named["Ona"]) == User("staff", "Ona")
        assert token_user(book, missing["s1"]) == User("student", "s1")


@pytest.mark.parametrize(
    "args",
    [
        ("tokens", "s1", "nobody"),
        ("tokens", "s1", "--output", "roster.csv"),
        ("tokens", "s1", "--output", "roster.csv/x"),
    ],
)
def test_a_token_command_that_fails_replaces_no_token(stopped_site, grader_cli, args):
    done = grader_cli(*args, cwd=stopped_site.course.root)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    with Gradebook(stopped_site.course) as book:
        assert token_user(book, stopped_site.tokens["s1"])
