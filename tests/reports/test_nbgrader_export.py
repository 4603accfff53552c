import csv
import os
import subprocess
import sys
import sysconfig

import pytest

from grader.errors import UsageError
from grader.gradebook import lateness
from grader.gradebook.by_hand import mark_part
from grader.gradebook.overrides import override
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from tests.gradebook.marked import DUE, hand_in, result, run, small_course
from tests.intake.downloads import MEI, ONA, TEO, ZOE, canvas_gradebook

api = pytest.importorskip("nbgrader.api")


@pytest.fixture
def book(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.defpath)
    (tmp_path / "theirs").mkdir()
    with Gradebook(small_course(tmp_path)) as book:
        import_roster(book, canvas_gradebook(tmp_path / "roster.csv"))
        yield book


def nbgrader_export(folder):
    subprocess.run(
        [sys.executable, "-X", "utf8", "-m", "nbgrader", "export"], cwd=folder, check=True, capture_output=True
    )
    with (folder / "grades.csv").open(encoding="utf-8") as file:
        return {row["student_id"]: row for row in csv.DictReader(file)}


def test_real_nbgrader_shows_our_marks_before_and_after_a_regrade(book, tmp_path):
    lateness.set_due(book, "means", DUE)
    lateness.set_late_policy(book, "means", lateness.LatePolicy(10, 12, 50))
    late = hand_in(book, ONA.sid, 17.3, "2031-03-05T01:00:00+08:00")
    hand_in(book, MEI.sid, 12)
    hand_in(book, ZOE.sid, problem="Only report.pdf was handed in.")
    shown = run("export", "means", "--format", "nbgrader", "--into", "theirs")
    assert ZOE.sid in shown.stderr and TEO.sid in shown.stderr
    exported = nbgrader_export(tmp_path / "theirs")
    assert {student: row["score"] for student, row in exported.items()} == {ONA.sid: "15.57", MEI.sid: "12.0"}
    ona = [exported[ONA.sid][key] for key in ("last_name", "raw_score", "max_score", "timestamp", "duedate")]
    assert ona == ["Quill", "17.3", "20.0", "2031-03-04 17:00:00", "2031-03-04 15:59:00"]

    book.record(late, "test", result(19), "regraded", "{}")
    mark_part(book, "means", "Essay", 5, {ONA.sid: (3, "Clear."), MEI.sid: (5, "")})
    override(book, "means", ZOE.sid, 9, "marked on paper")
    run("export", "means", "--format", "nbgrader", "--into", "theirs")
    assert {
        student: (row["score"], row["max_score"]) for student, row in nbgrader_export(tmp_path / "theirs").items()
    } == {
        ONA.sid: ("19.8", "25.0"),
        MEI.sid: ("17.0", "25.0"),
        ZOE.sid: ("9.0", "25.0"),
    }
    with api.Gradebook("sqlite:///theirs/gradebook.db") as theirs:
        comment = theirs.find_comment("mark", "estimator-grader", "means", ONA.sid).comment
    assert "Essay: 3 of 5 (Clear.)" in comment and "fit returned None. Return self." in comment


@pytest.mark.filterwarnings("ignore:Object of type")  # From nbgrader's own add_submission.
def test_the_courses_own_students_and_hand_marks_are_kept(book, monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    with api.Gradebook("sqlite:///theirs/gradebook.db") as theirs:
        theirs.add_assignment("means")
        theirs.add_notebook("means", "means")
        theirs.add_grade_cell("essay", "means", "means", max_score=5, cell_type="markdown")
        for student in (ONA, TEO):
            theirs.add_student(student.login)
        theirs.add_submission("means", ONA.login)
        theirs.find_grade("essay", "means", "means", ONA.login).manual_score = 4
        theirs.db.commit()
    hand_in(book, ONA.sid, 10)
    hand_in(book, MEI.sid, 11)
    hand_in(book, TEO.sid, None)
    shown = run("export", "means", "--format", "nbgrader", "--into", "theirs/gradebook.db")
    assert "worth 5 points" in shown.stdout
    assert "grader error; `nbgrader export` shows 0 for them" in shown.stderr
    with api.Gradebook("sqlite:///theirs/gradebook.db") as theirs:
        assert {one.student_id: one.score for one in theirs.assignment_submissions("means")} == {
            ONA.login: 14,
            MEI.sid: 11,
        }
        assert theirs.find_grade("essay", "means", "means", MEI.sid).needs_manual_grade


def test_a_file_that_is_no_database_is_left_alone(book, tmp_path):
    hand_in(book, ONA.sid)
    before = (tmp_path / "roster.csv").read_bytes()
    with pytest.raises(UsageError, match="nbgrader cannot write"):
        run("export", "means", "--format", "nbgrader", "--into", "roster.csv")
    assert (tmp_path / "roster.csv").read_bytes() == before
