import csv
import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from grader.errors import UsageError
from grader.gradebook import lateness
from grader.gradebook.by_hand import mark_part
from grader.gradebook.marks import class_marks
from grader.gradebook.overrides import override
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from grader.reports.exports.plain import results_csv
from tests.gradebook.marked import DUE, hand_in, run, small_course
from tests.intake import downloads
from tests.intake.downloads import MEI, ONA, TEO, ZOE
from tests.reports import samples


@pytest.fixture
def book(tmp_path, monkeypatch):
    """Ona is late, Zoë has a true zero, Mei's work cannot be graded, and Teo handed in nothing."""
    monkeypatch.chdir(tmp_path)
    with Gradebook(small_course(tmp_path)) as book:
        import_roster(book, downloads.plain_roster(tmp_path / "roster.csv"))
        lateness.set_due(book, "means", DUE)
        lateness.set_late_policy(book, "means", lateness.LatePolicy(10, 12, 50))
        hand_in(book, ONA.sid, 17.5, "2031-03-05T01:00:00+08:00", origin="quillona_LATE_40117_9930021_means.py")
        hand_in(book, ZOE.sid, 0)
        hand_in(book, MEI.sid, problem="Only report.pdf was handed in.")
        yield book


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def fill(form, path, *options):
    shown = run("export", "means", "--format", form, "--into", path, "--output", "upload", *options)
    return Path("upload").read_bytes(), shown.stderr


def canvas(**options):
    return downloads.canvas_gradebook(Path("canvas.csv"), **{"column": "Ratings 1 (310442)"} | options)


def edit(path, old, new):
    assert old.encode() in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    return path


def canvas_cells(content):
    return [list(row.values())[-1] for row in rows(content)[1:]]


def test_json_holds_the_interface_and_nothing_for_staff_only(book):
    samples.hand_in(book, "sealed", samples.result(samples.check("fit"), shown=0.99), split="test")
    text = run("export", "means", "--format", "json").stdout
    document = json.loads(text)
    assert (document["assignment"], document["split"]) == ("means", "test")
    ona, mei, _, sealed = document["submissions"]
    assert [ona[key] for key in ("student", "score", "max_score", "penalty", "total")] == [
        ONA.sid,
        17.5,
        20,
        1.75,
        15.75,
    ]
    assert ona["checks"][1].items() >= {"outcome": "failed", "points": 0, "hint": "Return self."}.items()
    assert (mei["total"], mei["state"]) == (None, "ungradable")
    assert [one["student"] for one in document["without_result"]] == [TEO.sid]
    assert sealed["sealed"][0]["overall"]["shown"] == 0.99
    assert not any(secret in text for secret in ("staff_only_marker", samples.DETAIL, str(samples.EXACT)))


def test_csv_keeps_text_as_text_and_gaps_as_gaps(book):
    hand_in(book, "=cmd()", 5)
    mark_part(book, "means", "Essay", 5, {ONA.sid: (2.5, ""), ZOE.sid: (0, ""), "=cmd()": (1, "")})
    shown = run("export", "means", "--format", "csv")
    assert [(row["student"], row["name"], row["total"], row["score"]) for row in rows(shown.stdout_bytes)] == [
        (ONA.sid, ONA.name, "18.00", "17.50"),
        (TEO.sid, TEO.name, "", ""),
        (MEI.sid, MEI.name, "", ""),
        (ZOE.sid, ZOE.name, "0.00", "0.00"),
        ("'=cmd()", "", "6.00", "5.00"),
    ]
    assert "final (test half)" in shown.stderr


def test_quiz_marks_reach_a_platform_only_on_request(book):
    book.db.execute("UPDATE results SET split = 'quiz'")
    run("state", "means", "open")
    assert "provisional" in run("export", "means", "--format", "csv").stderr
    for form in ("canvas", "moodle", "blackboard", "nbgrader"):
        with pytest.raises(UsageError, match="no final marks"):
            run("export", "means", "--format", form)
    assert canvas_cells(fill("canvas", canvas(), "--quiz")[0])[0] == "15.75"


def test_canvas_lists_everyone_left_out(book):
    hand_in(book, "dropped", 12)
    content, left_out = fill("canvas", canvas())
    assert canvas_cells(content) == ["15.75", "", "", "0.00", ""]
    assert left_out.splitlines()[-4:] == [
        "Left out (3):",
        "  0042980 (Teo Varrow): not submitted",
        "  0043001 (美 陈): ungradable: Only report.pdf was handed in.",
        "  dropped: has no row in canvas.csv",
    ]


def test_only_those_who_handed_in_nothing_can_get_a_zero(book):
    assert canvas_cells(fill("canvas", canvas(), "--zero-missing")[0]) == ["15.75", "0.00", "", "0.00", ""]


def test_an_excused_student_stays_excused(book):
    path = edit(canvas(), "t_varrow2,Section A,", "t_varrow2,Section A,EX")
    content, left_out = fill("canvas", path, "--zero-missing")
    assert canvas_cells(content)[1] == "EX" and "excused in Canvas" in left_out


def test_a_different_maximum_needs_a_decision(book):
    with pytest.raises(UsageError, match="out of 10, but 0042117's total is out of 20"):
        fill("canvas", canvas(points="10.00"))
    assert canvas_cells(fill("canvas", "canvas.csv", "--scale")[0])[0] == "7.88"
    assert canvas_cells(fill("canvas", "canvas.csv", "--no-scale")[0])[0] == "15.75"


def test_another_assignments_marks_are_never_overwritten_on_a_guess(book):
    assert canvas_cells(fill("canvas", canvas(column="HW 2: means (310442)"))[0])[0] == "15.75"
    path = edit(Path("canvas.csv"), "oquill7,Section A,", "oquill7,Section A,3.00")
    with pytest.raises(UsageError, match=r"--column to name one of: 'HW 2: means \(310442\)'"):
        fill("canvas", path)
    assert canvas_cells(fill("canvas", path, "--column", "hw 2: means")[0])[0] == "15.75"


def test_the_right_column_among_many_with_decimal_commas(book):
    header = "Student;ID;SIS User ID;SIS Login ID;Section;Ratings 10 (1);Ratings 1 (2);Current Score\n"
    original = f"{header}Points Possible;;;;;5,00;20,00;(read only)\nQuill, Ona;40117;0042117;oquill7;A;4,50;;90,00\n"
    Path("canvas.csv").write_text(original)
    assert fill("canvas", "canvas.csv")[0].decode() == original.replace("4,50;;", "4,50;15,75;")


def test_blackboard_gets_its_own_encoding_back(book):
    path = downloads.blackboard_gradebook(Path("gc.xls"), column="Ratings 1 [Total Pts: 20 Score] |6620417")
    before, after = path.read_text("utf-16").splitlines(), fill("blackboard", path)[0].decode("utf-16").splitlines()
    before[1], before[4] = before[1].replace("Needs Grading", "15.75"), before[4].replace("Needs Grading", "0.00")
    assert after == before


def test_moodle_lists_what_it_would_pass_over(book):
    override(book, "means", TEO.sid, 21, "bonus", extra_credit=True)
    path = edit(
        downloads.moodle_worksheet(Path("sheet.csv")),
        "zbrandt@example.edu,No submission,,20.00,Yes",
        "zbrandt@example.edu,No submission,,20.00,No",
    )
    content, left_out = fill("moodle", path)
    assert content == path.read_bytes().replace(
        b"oquill7@example.edu,No submission,", b"oquill7@example.edu,No submission,15.75"
    )
    assert "locked" in left_out and "no grade above its maximum of 20" in left_out


def test_a_moodle_worksheet_in_another_language(book):
    header = "Kennung,Vollständiger Name,E-Mail-Adresse,Status,Bewertung,Bestwertung,Zuletzt geändert (Bewertung)\n"
    row = 'Teilnehmer/in771204,Ona Quill,oquill7@example.edu,Abgegeben,{},"20,00",-\n'
    Path("sheet.csv").write_text(header + row.format(""), "utf-8")
    assert fill("moodle", "sheet.csv")[0].decode() == header + row.format('"15,75"')


def test_the_wrong_file_is_refused(book):
    with pytest.raises(UsageError, match="no Blackboard grade column"):
        fill("blackboard", canvas())
    with pytest.raises(UsageError, match=r"No row of canvas\.csv matches"):
        fill("canvas", canvas(students=[downloads.Student("Ira", "Holt", "7", "iholt", "8", "9")]))
    with pytest.raises(UsageError, match="private files"):
        run("export", "means", "--output", ".private/gradebook.sqlite")
    assert not Path("upload").exists()


def test_feedback_is_named_for_its_way_back(book):
    def pages(*options):
        run("export", "means", "--format", "feedback", *options)
        with zipfile.ZipFile("exports/means-feedback.zip") as bundle:
            return {name: bundle.read(name).decode() for name in bundle.namelist()}

    assert list(pages()) == ["0042117.html", "0043001.html", "42117.html"]
    assert list(pages("--into", canvas())) == ["student_40117_9930021_feedback.py"]
    for_moodle = pages("--into", downloads.moodle_worksheet(Path("sheet.csv")))
    assert len(for_moodle) == 3
    assert "Ona Quill" in for_moodle["Participant_771204_assignsubmission_file_/feedback.html"]


def test_canvas_names_those_whom_its_own_late_policy_would_charge_again(book):
    def said():
        return " ".join(run("export", "means", "--format", "canvas", "--into", canvas()).stdout.split())

    assert f"carry a late penalty already (1): {ONA.sid}. If the course has a late policy in Canvas, it" in said()
    override(book, "means", ONA.sid, 17.5, "Her train was late")
    assert "late penalty" not in said()


def test_given_back_has_one_place_in_the_csv_whoever_got_points_back(book):
    first, *_, last = class_marks(book, "means", "test")
    header = list(rows(results_csv("means", "test", [first, replace(last, given_back=1)]))[0])
    assert header[header.index("sandbox") + 1] == "given_back"


def test_an_export_names_what_students_could_not_yet_see_on_the_site(book):
    def said():
        forms = (["canvas", "--into", canvas(), "--no-scale"], ["feedback"])
        return " ".join(" ".join(run("export", "means", "--format", *form).stdout for form in forms).split())

    assert "extension" not in said() and "not published" not in said()
    run("extend", "means", ZOE.sid, "2099-01-01 00:00 UTC")
    mark_part(book, "means", "Essay", 5, {ZOE.sid: (1, "")})
    assert f"whose extension has not ended (1): {ZOE.sid}." in said() and "not published: Essay." in said()
