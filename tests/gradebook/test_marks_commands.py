from pathlib import Path

import openpyxl
import pytest

from grader.errors import UsageError
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook, read_log
from tests.gradebook.marked import DUE, hand_in, mark, run, small_course, totals
from tests.intake.downloads import MEI, ONA, TEO, ZOE, plain_roster


@pytest.fixture
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Gradebook(small_course(tmp_path)) as book:
        import_roster(book, plain_roster(tmp_path / "roster.csv"))
        hand_in(book, ONA.sid, 10, "2031-03-05T13:00:00+08:00")
        hand_in(book, ZOE.sid, 20, flagged_late=True)
        yield book


def marked(book):
    return {student: total for student, total in totals(book).items() if total is not None}


def sheet(text, name="marks.csv", encoding="utf-8"):
    Path(name).write_text(text, encoding)
    return name


def test_a_term_of_decisions(book):
    shown = run("due", "means", DUE, "--penalty", 10, "--every", 12, "--cap", 50)
    assert "10% of the points earned per started 12 hours, up to 50%" in shown.stdout
    assert f"No total until the time is known: {ZOE.sid}." in shown.stderr
    assert totals(book) == {ONA.sid: 8, TEO.sid: None, MEI.sid: None, ZOE.sid: None}
    run("due", "means", "--penalty", 20)
    run("late", "means", ZOE.email, "2031-03-05 00:30", "--zone", "Asia/Hong_Kong")
    assert marked(book) == {ONA.sid: 6, ZOE.sid: 16}
    run("extend", "means", ONA.sid, "--hours", 12, "--reason", "ill")
    run("override", "means", TEO.sid, 11.5, "--reason", "oral \x1b[31mexam")
    assert marked(book) == {ONA.sid: 8, ZOE.sid: 16, TEO.sid: 11.5}
    assert "1 h 1 min late" in run("late", "means").stdout
    table = run("marks", "show", "means").stdout
    assert "陈" in table and "not submitted" in table and "11.50" in table
    log = run("log", "means", "--student", TEO.sid).stdout
    assert "override: 11.5 (oral \\x1b[31mexam)" in log and "ill" not in log
    run("override", "means", TEO.sid, "--remove")
    run("due", "means", "--penalty", 0)
    assert marked(book) == {ONA.sid: 10, ZOE.sid: 20}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["due", "means", "2031-03-04 23:59"], "no time zone"),
        (["due", "means", DUE, "--penalty", "150"], "percentages"),
        (["due", "means", DUE, "--penalty", "10", "--every", "nan"], "late period"),
        (["due", "means", DUE, "--cap", "50"], "--penalty"),
        (["due", "means", "--penalty", "10"], "no due date"),
        (["extend", "means", ONA.sid], "just one"),
        (["extend", "means", "0042118", "--waive"], "Did you mean"),
        (["override", "means", ONA.sid, "12"], "reason"),
        (["late", "means", TEO.sid, DUE], "no submission"),
    ],
)
def test_a_wrong_call_changes_nothing(book, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        run(*arguments)
    assert read_log(book, "means") == []


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("student,Essay / 5,Total (25)\n0042117,4.5,1\n42117,0,1\n0042980,,\n", []),
        ("Marks for week 3\n\nEmail;Essay (out of 5)\nOQUILL7@example.edu;4,5\n;\nzbrandt@example.edu;0\n", []),
        ("学号,论文\uff085分\uff09\n0042117,4.5\n42117,0\n", []),
        ("Student ID\tessay\n0042117\t4.50\n0042117\t\n42117\t0\n0042980\t-\n", ["--part", "Essay=5"]),
        (
            "Student,ID,SIS User ID,SIS Login ID,Section,Essay (310443),Quiz (310444)\n    Points Possible,,,,,5,9\n"
            '"Quill, Ona",40117,0042117,oquill7,A,4.50,3\n"Brandt, Zoë",40300,42117,zbrandt,A,0.00,3\n',
            ["--part", "Essay=5"],
        ),
    ],
)
def test_hand_marks_as_people_save_them(book, text, options):
    run("marks", "import", "means", sheet(text), *options)
    assert marked(book) == {ONA.sid: 14.5, ZOE.sid: 20}
    assert mark(book, ZOE.sid).max_total == 25


def test_two_markers_and_a_workbook(book):
    first = run("marks", "import", "means", sheet("student,Essay / 5,Essay comment\n0042117,4,Clear.\n42117,,\n"))
    assert f"No total until every part is marked: {ZOE.sid}." in first.stderr
    workbook = openpyxl.Workbook()
    for row in (["student", "essay"], [42117, 2.25], ["0042117", None]):
        workbook.active.append(row)
    workbook.save("second.xlsx")
    run("marks", "import", "means", "second.xlsx")
    assert marked(book) == {ONA.sid: 14, ZOE.sid: 22.25}
    assert mark(book, ONA.sid).parts[0].comment == "Clear."


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("42117,2,45", "line 3, column 'Plot / 5': 45 is not from 0 to 5"),
        ("42117,2,good", "line 3.*'good' is not a number"),
        ("0042117,4,2", "line 2 gives this student another value"),
        ("42980,2,2", r"no student matches line 3 \(42980.*leading zeros"),
        (",2,2", "no student matches line 3"),
    ],
)
def test_a_doubtful_sheet_is_refused_whole(book, rows, cause):
    with pytest.raises(UsageError, match=cause):
        run("marks", "import", "means", sheet(f"student,Essay / 5,Plot / 5\n0042117,4,3\n{rows}\n"))
    assert mark(book, ONA.sid).parts == ()


def test_unknown_rows_can_be_passed_over(book):
    name = sheet("student,Essay / 5,Plot\n0042117,4,1\nvisitor,4,1\n")
    remarks = run("marks", "import", "means", name, "--skip-unknown").stderr
    assert "line 3 (visitor" in remarks and "Columns not read: Plot" in remarks
    assert marked(book) == {ONA.sid: 14}


def test_times_from_a_sheet_need_a_zone(book):
    run("due", "means", DUE, "--penalty", 10)
    name = sheet('sid,Submitted at\n42117,"Mar 6, 2031 1:05 PM"\n')
    with pytest.raises(UsageError, match="--zone"):
        run("late", "means", "--times", name)
    run("late", "means", "--times", name, "--zone", "Asia/Hong_Kong")
    assert mark(book, ZOE.sid).total == 16


def test_staff_choose_among_a_students_own_attempts(book):
    hand_in(book, ONA.sid, 3, "2031-03-09T13:00:00+08:00")
    listed = run("marks", "choose", "means", ONA.sid).stdout.splitlines()
    assert ["3.00" in line for line in listed if "counts" in line] == [True]
    with pytest.raises(UsageError, match="has no attempt"):
        run("marks", "choose", "means", ONA.sid, 3)
    run("marks", "choose", "means", ONA.sid, 1)
    assert mark(book, ONA.sid).total == 10


def test_the_log_is_in_the_zone_of_the_due_date(book):
    run("due", "means", "2031-03-04 23:59 America/New_York")
    book.db.execute("UPDATE log SET at = '2031-07-01T12:00:00+00:00'")
    for arguments in (["means"], []):
        times = {line.partition("  ")[0] for line in run("log", *arguments).stdout.splitlines()}
        assert times == {"2031-07-01 08:00:00 America/New_York"}
