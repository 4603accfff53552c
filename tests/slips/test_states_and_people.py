"""The class has one state, and work and decisions reach the people whom they belong to."""

import io
import re
import zipfile
from pathlib import Path

import pytest

from grader.platforms.base import names_agree
from tests.helpers import edit


def test_final_grading_of_one_student_leaves_the_class_as_it_was(grader):
    inbox = grader.folder("inbox", ona=grader.nearly, teo=grader.right, zoe=grader.right)
    grader("grade", "tiny", inbox)
    said = grader("grade", "tiny", "inbox/ona", "--final")
    assert grader.totals() == {"ona": 7.3, "teo": 10, "zoe": 10} and "tiny stays open" in said
    assert "provisional marks" in grader("marks", "show", "tiny")
    assert "tiny is final" in grader("grade", "tiny", inbox, "--final")
    assert "final marks" in grader("marks", "show", "tiny")
    grader("state", "tiny", "open", "--reason", "a week too early")
    assert "provisional marks" in grader("marks", "show", "tiny")
    assert "state: open; was final (a week too early)" in grader("log", "tiny")


def test_the_site_and_the_commands_share_one_state(grader):
    grader("due", "tiny", "2001-01-01 00:00 UTC")
    with grader.site("ona", "teo", "zoe") as site:

        def half_shown_to(who):
            return site.terminal(who).get(attempts[who]).json()["split"]

        attempts = {who: site.hand_in(who, grader.right, "tiny") for who in ("ona", "teo")}
        grader("extend", "tiny", "teo", "2099-01-01 00:00 UTC")
        grader("grade", "tiny", grader.folder("inbox", ona=grader.right, teo=grader.right), "--final")
        staff = site.terminal("ta")
        assert "tiny is closed" in grader("state", "tiny") and half_shown_to("ona") == "quiz"
        assert staff.get("/staff/tiny/export/json").json()["split"] == "test"
        assert site.upload("zoe", grader.right, "tiny").status_code == 409
        staff.post("/staff/tiny/state", data={"state": "final"})
        assert "tiny is final" in grader("state", "tiny")
        assert (half_shown_to("ona"), half_shown_to("teo")) == ("test", "quiz")
        site.hand_in("teo", grader.nearly, "tiny")
        site.settle()
        assert grader.totals()["teo"] == 7.3
        staff.post("/staff/tiny/state", data={"state": "open"})
        assert half_shown_to("ona") == "quiz" and site.upload("zoe", grader.right, "tiny").status_code == 201


@pytest.mark.parametrize(("when", "total"), [("01 23:59:30", 10), ("02 00:00:00", 9), ("02 23:59:30", 9)])
def test_the_due_minute_lasts_to_its_end(grader, when, total):
    grader("due", "tiny", "2026-12-01 23:59 UTC", "--penalty", 10)
    grader("grade", "tiny", grader.folder("inbox", ona=grader.right))
    grader("late", "tiny", "ona", f"2026-12-{when} UTC")
    assert grader.totals() == {"ona": total}


@pytest.mark.parametrize("name", ["inbox/ona/tiny.py", "inbox/ona.py", "inbox/ona.zip"])
def test_a_copy_of_an_earlier_upload_is_that_attempt(grader, name):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("homework/tiny.py", grader.nearly)
    with grader.site("ona") as site:
        for source in (grader.nearly, grader.right):
            site.hand_in("ona", source, "tiny")
        grader.write(name, packed.getvalue() if name.endswith("zip") else grader.nearly)
        said = grader("grade", "tiny", "inbox")
        assert len(site.attempts("tiny")) == 2 and grader.totals() == {"ona": 10}
        assert "is attempt 1, but attempt 2" in said


def test_a_mailed_file_counts_after_earlier_work_was_uploaded_again(grader):
    with grader.site("ona") as site:
        for source in (grader.nearly, grader.nearly + "# more", grader.nearly):
            site.hand_in("ona", source, "tiny")
        grader("grade", "tiny", grader.folder("mailed", ona=grader.right))
        assert grader.totals() == {"ona": 10}


def test_an_old_folder_that_is_graded_again_does_not_displace_a_later_file(grader):
    inbox = grader.folder("inbox", ona=grader.nearly, teo=grader.right)
    grader("grade", "tiny", inbox)
    assert "ona: 7.3 / 10 -> 10 / 10" in grader("grade", "tiny", grader.folder("mailed", ona=grader.right))
    grader("grade", "tiny", inbox, "--final")
    assert grader.totals() == {"ona": 10, "teo": 10}


TEAMS = "id,group\nona,Owls\nteo,Owls\nzoe,Larks\n"


@pytest.mark.parametrize("how", ["own groups", "group_work", "classes"])
def test_an_upload_counts_for_the_group_only_in_group_work(grader, how):
    with grader.site("ona", "teo", "zoe") as site:
        grader("roster", grader.write("teams.csv", TEAMS), *(["--assignment", "tiny"] * (how == "own groups")))
        if how == "group_work":
            edit(grader.tiny.config_path, "[data]", "group_work = true\n[data]")
        first = site.hand_in("ona", grader.right, "tiny")
        site.settle()
        assert grader.totals() == {"ona": 10, "teo": None if how == "classes" else 10, "zoe": None}
        site.hand_in("teo", grader.nearly, "tiny")
        site.settle()
        assert grader.totals() == {"ona": 10 if how == "classes" else 7.3, "teo": 7.3, "zoe": None}
        site.terminal("ona").post(f"{first}/choose")
        assert grader.totals() == {"ona": 10, "teo": 7.3 if how == "classes" else 10, "zoe": None}


@pytest.mark.parametrize("command", [["roster", "teams.csv"], ["grade", "tiny", "inbox", "--roster", "teams.csv"]])
def test_hand_marks_and_extensions_follow_a_group_to_its_members(grader, command):
    grader("due", "tiny", "2026-12-01 23:59 UTC", "--penalty", 10)
    grader("grade", "tiny", grader.folder("inbox", Owls=grader.right, zoe=grader.right))
    grader("marks", "import", "tiny", grader.write("essays.csv", "student,Essay / 5\nOwls,4\nzoe,3\n"))
    grader("late", "tiny", "Owls", "2026-12-04 12:00 UTC")
    grader("extend", "tiny", "Owls", "--hours", 48)
    grader.write("teams.csv", TEAMS)
    grader(*command)
    assert grader.totals() == {"ona": 12.6, "teo": 12.6, "zoe": 13}


def test_when_two_records_turn_out_to_be_one_person_marks_follow_and_a_clash_is_reported(grader):
    grader("grade", "tiny", grader.folder("inbox", **{"0042117": grader.right, "oquill7": grader.right}))
    essays = "student,Essay / 5,Plot / 2\n0042117,4,\noquill7,1,2\n"
    grader("marks", "import", "tiny", grader.write("essays.csv", essays))
    said = grader("roster", grader.write("roster.csv", "sid,login\n0042117,oquill7\n"))
    ((student, total),) = grader.totals().items()
    kept, dropped = (4, 1) if student == "0042117" else (1, 4)
    assert total == 12 + kept
    assert f"the mark {kept} for Essay stands, and the mark {dropped} for Essay" in said


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ("Chan Tai Man", "Chan Siu Man", False),
        ("Amy Lee", "May Lee", False),
        ("Ona Quill", "Ona Varrow", False),
        ("陳 大文", "陳 小文", False),
        ("Ona B. Quill", "Ona Marie Quill", False),
        ("Ona M. Quill", "Quill, Ona Marie", True),
        ("quillona", "Ona Quill", True),
        ("Teo OVarrow", "O'Varrow, Teo", True),
        ("大文 陳", "陳大文", True),
        ("Zoë Brandt", "BRANDT, Zoe Anna", True),
    ],
)
def test_names(one, other, agree):
    assert names_agree(one, other) == names_agree(other, one) == agree


def test_the_report_names_nobody(grader):
    crash = grader.right.replace("        check_is_fitted(self)\n", "        print('by Mira Wolf'); 1 / 0\n")
    grader.write("inbox/0042108/0042108_mwolf_tiny.py", crash)
    grader("grade", "tiny", "inbox", "--roster", grader.write("r.csv", "sid,login,name\n0042108,mwolf,Mira Wolf\n"))
    grader("report", "tiny", "--output", "report.html")
    page = Path("report.html").read_text()
    assert "tiny.py, line" in page and not re.search("(?i)0042108|wolf|mira", page)
