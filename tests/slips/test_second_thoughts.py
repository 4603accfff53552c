"""Staff change their minds, or give the wrong file. Nothing is replaced or reversed without a word."""

import zipfile
from pathlib import Path

import pytest

from grader.errors import UsageError
from tests.helpers import edit
from tests.slips.test_platforms import DUE, grade_moodle, moodle_grades


@pytest.mark.parametrize("points", [5, 20])
def test_an_override_waits_once_the_maximum_has_changed(grader, points):
    inbox = grader.folder("inbox", ann=grader.right, bob=grader.right)
    grader("grade", "tiny", inbox)
    grader("override", "tiny", "ann", 9, "--reason", "An appeal")
    edit(grader.tiny.config_path, "points = 9", f"points = {points - 1}")
    assert "ann: 9 / 10 -> no total (override outdated: it gave 9 of 10" in grader("grade", "tiny", inbox)
    assert grader.totals() == {"ann": None, "bob": points}
    assert "to be settled" in Path("feedback/tiny/quiz/ann.html").read_text()
    grader("override", "tiny", "ann", 9, "--reason", "An appeal", "--extra-credit")
    assert grader.totals()["ann"] == 9


def test_an_override_from_before_any_grading_cannot_exceed_the_maximum_unasked(grader):
    grader("roster", grader.write("roster.csv", "id\nann\nbob\ncat\n"))
    with pytest.raises(UsageError, match="above the maximum of 10"):
        grader("override", "tiny", "ann", 19, "--reason", "On paper")
    assert "cat has 9 of 10" in grader("override", "tiny", "cat", 9, "--reason", "On paper")
    grader("grade", "tiny", grader.folder("inbox", bob=grader.right))
    assert grader.totals() == {"ann": None, "bob": 10, "cat": 9}


@pytest.mark.parametrize(
    ("platform", "header", "row"),
    [
        ("canvas", "Student,ID,SIS Login ID,Section,tiny (7)\nPoints Possible,,,,10", "{0},4{2},{0},A,{1}"),
        ("moodle", "Identifier,Username,Grade,Maximum grade", "Participant {2},{0},{1},10.00"),
        ("blackboard", "Username,tiny [Total Pts: 10 Score] |7", "{0},{1}"),
    ],
)
def test_each_grade_that_an_export_replaces_is_listed(grader, platform, header, row):
    cells = {"ann": "10", "bob": "4.00", "cat": "", "dan": "0"}
    grader("grade", "tiny", grader.folder("inbox", **dict.fromkeys(cells, grader.right)), "--final")
    rows = [row.format(*one, number) for number, one in enumerate(cells.items(), 1)]
    said = grader("export", "tiny", "--format", platform, "--into", grader.write("in.csv", "\n".join([header, *rows])))
    assert "replaced (2):\n  bob 4.00 -> 10.00\n  dan 0 -> 10.00\n" in said


def test_a_feedback_page_that_staff_wrote_or_edited_is_moved_aside(grader, caplog):
    grader("grade", "tiny", grader.folder("inbox", ann=grader.right, bob=grader.right))
    ann = Path("feedback/tiny/quiz/ann.html")
    own = {"ann.html": ann.read_text() + "<p>See me.</p>", "dan.html": "<p>By hand.</p>"}
    for name, text in own.items():
        ann.with_name(name).write_text(text)
    grader("grade", "tiny", grader.folder("inbox", ann=grader.nearly, bob=grader.nearly, dan=grader.nearly))
    assert {path.name: path.read_text() for path in Path("exports").glob("tiny-from-feedback-*/*")} == own
    assert all(name in caplog.text for name in own) and "7.3" in ann.read_text()


@pytest.mark.parametrize("start", ["", "\ufeff"])
def test_an_earlier_upload_with_other_line_endings_is_that_attempt(grader, start):
    with grader.site("ann") as site:
        for source in (grader.nearly, grader.right):
            site.hand_in("ann", source, "tiny")
        grader("grade", "tiny", grader.folder("inbox", ann=(windows := start + grader.nearly.replace("\n", "\r\n"))))
        assert len(site.attempts("tiny")) == 2 and grader.totals() == {"ann": 10}
    grader("grade", "tiny", grader.folder("inbox", bob=windows))
    grader("export", "tiny", "--format", "submissions", "--output", "all.zip")
    assert zipfile.Path("all.zip", "bob/tiny.py").read_bytes() == windows.encode()


@pytest.mark.parametrize("decision", [["--remove"], ["--hours", 1]])
def test_moodles_extension_does_not_come_back_once_staff_have_cut_it(grader, decision):
    grader(*DUE)
    grade_moodle(grader, "plain")
    grader("extend", "tiny", "0042104", *decision)
    assert "here, and stays so" in grade_moodle(grader, "plain") and grader.exported()["0042104"]["penalty"]
    later = (grader.inputs / "moodle43/plain.csv").read_text().replace("Sunday, 6 Dec", "Monday, 7 Dec")
    grade_moodle(grader, "plain", grader.write("later.csv", later))
    assert not grader.exported()["0042104"]["penalty"]


@pytest.mark.parametrize(("download", "worksheet"), [("plain", "team"), ("plain", "blindteam"), ("team", "plain")])
def test_another_assignments_worksheet_is_refused(grader, download, worksheet):
    folder = grader.inputs / "moodle43"
    said = grader.refused("grade", "tiny", folder / f"{download}.zip", "--roster", folder / f"{worksheet}.csv")
    assert "another assignment's worksheet" in said and "no marks yet" in grader("marks", "show", "tiny")


def test_the_right_worksheet_undoes_a_wrong_one(grader):
    folder = grader.inputs / "moodle43"
    # A team's number is not a participant's, so this worksheet cannot be told from the right one.
    wrong = (folder / "team.csv").read_text()
    right = wrong.replace("Participant ", "Participant 7").replace("Extension granted until: Sunday, 6 December", "")
    row = '"Participant {}","Id Ler",s6@example.edu,0042106,{},Idlers,,20.00,Yes,{},,-,\n'
    wrong += row.format(7, "Submitted for grading", '"Tuesday, 1 December 2026, 10:59 PM"')
    right += row.format(77, "No submission", "-")
    grader(*DUE)
    grade_moodle(grader, "team", grader.write("wrong.csv", wrong))
    assert grader.exported()["0042106"]["state"] == "ungradable"
    grade_moodle(grader, "team", grader.write("right.csv", right))
    marks = grader.exported()
    assert marks["0042106"]["state"] == "not submitted" and marks["0042104"]["penalty"]
    for name, cause in (("blindteam", "No row"), ("plain", "another assignment's"), ("team", "another assignment's")):
        assert cause in grader.refused("export", "tiny", "--format", "moodle", "--into", folder / f"{name}.csv")


def test_a_resits_worksheet_leaves_the_first_ones_extensions(grader):
    grader(*DUE)
    grade_moodle(grader, "plain")
    before = moodle_grades(grader, "plain")[0]
    resit = "Identifier,Full name,ID number,Status,Grade,Last modified (submission)\n"
    resit += 'Participant 91,No Work,0042105,Submitted for grading,,"Tuesday, 1 December 2026, 10:59 PM"\n'
    resit += "Participant 92,Ex Tended,0042104,No submission,,-\n"
    grader.write("resit/No Work_91_assignsubmission_file/tiny.py", grader.right)
    grader("grade", "tiny", "resit", "--roster", grader.write("resit.csv", resit), "--zone", "UTC", "--final")
    assert moodle_grades(grader, "plain")[0] == [*before[:-1], "10.00"]


def test_no_final_page_is_exported_while_its_students_extension_runs(grader):
    grader(*DUE)
    grader("grade", "tiny", grader.folder("inbox", ann=grader.right, bob=grader.right), "--final")
    grader("extend", "tiny", "bob", "2099-01-01 00:00 UTC")
    said = grader("export", "tiny", "--format", "feedback", "--output", "pages.zip")
    assert [page.name for page in zipfile.Path("pages.zip").iterdir()] == ["ann.html"]
    assert "bob: their extension has not ended" in said


@pytest.mark.parametrize("roster", ["", "id\nann\nbob\ncat\ndan\n"])
def test_trying_single_files_never_ends_the_assignment(grader, roster):
    if roster:
        grader("roster", grader.write("roster.csv", roster))
    for name in ("ann.py", "bob.py"):
        assert "tiny stays open" in grader("grade", "tiny", grader.write(name, grader.right), "--final")


def test_messages_say_what_is_there(grader):
    grader.write("inbox/bob/.tiny.py", grader.right)
    assert "found .tiny.py" in grader("grade", "tiny", grader.folder("inbox", ann=grader.right))
    said = grader("export", "tiny", "--format", "submissions")
    assert "for 1 student " in said and "bob: there are no files" in said


@pytest.mark.parametrize("command", [["marks", "show"], ["export"]])
def test_marks_from_earlier_checks_are_said_to_be(grader, command):
    grader("grade", "tiny", grader.folder("inbox", ann=grader.right))
    assert "Since these marks" not in grader(*command, "tiny")
    edit(grader.tiny.config_path, "points = 9", "points = 19")
    assert "Since these marks were made, the checks changed" in grader(*command, "tiny")
