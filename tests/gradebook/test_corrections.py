"""Slips that staff make, and what follows a correction."""

import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from grader.errors import UsageError
from grader.gradebook.marks import class_marks
from grader.gradebook.receiving import mark_untimed, receive
from grader.gradebook.states import set_state
from grader.gradebook.store import Gradebook
from grader.gradebook.uploads import ungraded
from grader.intake.submission import Submission, Work
from grader.reports.feedback import feedback_page, write_pages
from grader.workflows import regrading
from tests.gradebook.marked import hand_in, mark, result, run, small_course, totals
from tests.helpers import upload_work


@pytest.fixture
def course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return small_course(tmp_path)


@pytest.fixture
def book(course):
    with Gradebook(course) as book:
        hand_in(book, "ona", 20, "2021-03-04T13:00:00+08:00")
        hand_in(book, "teo", 10, "2021-03-05T13:00:00+08:00")
        run("due", "means", "2021-03-04 23:59 +08:00", "--penalty", 10)
        yield book


def test_withdrawing_and_restoring_by_the_students_own_numbers(book):
    hand_in(book, "teo", 0, "2021-03-05T14:00:00+08:00")
    hand_in(book, "mail", 3)
    run("marks", "choose", "means", "teo", 2)
    run("marks", "withdraw", "means", "teo", 2, "--reason", "not his")
    run("marks", "withdraw", "means", "mail")
    assert totals(book) == {"ona": 20, "teo": 9}
    for command in ("choose", "withdraw"):
        with pytest.raises(UsageError, match="withdraw"):
            run("marks", command, "means", "teo", 2)
    assert "(not his)" in run("log", "means").stdout
    run("marks", "restore", "means", "teo")
    run("marks", "restore", "means", "mail")
    assert totals(book) == {"ona": 20, "teo": 0, "mail": 3}


@pytest.mark.parametrize(
    ("remedy", "total"),
    [
        (("late", "means", "teo", "2021-03-06 13:00 +08:00"), 16),
        (("extend", "means", "teo", "--waive"), 20),
        (("marks", "withdraw", "means", "teo", 2), 9),
    ],
)
def test_untimed_work_cannot_wipe_out_a_penalty(book, remedy, total):
    hand_in(book, "teo", 20)
    assert (mark(book, "teo").state, mark(book, "teo").total) == ("time needed", None)
    run(*remedy)
    assert mark(book, "teo").total == total


def test_pages_on_disk_follow_every_decision(course, book):
    means = course.assignment("means")
    hand_in(book, "mail", 3)
    folder = write_pages(means, "test", class_marks(book, "means", "test")[::2])
    Path("essays.csv").write_text("student,Essay / 5\nteo,4\n")
    for command in (
        "due means --penalty 20",
        "extend means teo --waive",
        "marks import means essays.csv",
        "marks remove means Essay",
        "override means teo 7 --reason appeal",
    ):
        before = (folder / "teo.html").read_text()
        run(*command.split())
        assert before != (folder / "teo.html").read_text() == feedback_page(means, "test", mark(book, "teo"))
        assert "13:00 +08:00" in (folder / "teo.html").read_text()
    run("marks", "withdraw", "means", "mail")
    assert "Nothing was handed in" in (folder / "mail.html").read_text()
    assert not (folder / "ona.html").exists()


def test_due_tells_unknown_times_from_late_ones(book):
    mark_untimed(book, hand_in(book, "zoe"))
    shown = run("due", "means")
    assert "Late submissions: 1. Handed in at an unknown time: 1." in shown.stdout and "--zone" in shown.stderr


@pytest.mark.parametrize("form", ["csv", "json", "feedback"])
def test_an_export_replaces_only_its_own_kind(book, form):
    Path("out").write_text(sheet := "student,Essay / 5\nteo,4\n")
    export = ("export", "means", "--format", form, "--output", "out")
    with pytest.raises(UsageError, match="--force"):
        run(*export)
    assert Path("out").read_text() == sheet
    run(*export, "--force")
    run(*export)
    if form == "csv":
        Path("out").write_bytes(Path("out").read_bytes().replace(b"\r\n", b",Essay / 5\r\n", 1))
        with pytest.raises(UsageError, match="--force"):
            run(*export)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not on PATH")
@pytest.mark.parametrize("command", ["tokens --staff Ona", "export means"])
def test_git_ignores_the_documented_outputs(book, command):
    run(*command.split(), "--output", "exports/out.csv")
    subprocess.run(["git", "init", "-q"], check=True)
    assert subprocess.run(["git", "check-ignore", "-q", "exports/out.csv"], check=False).returncode == 0


def test_regrade_gives_one_line_to_totals_that_stay(book, monkeypatch):
    moves = [regrading.MarkChange("ona", 20, 20, [], ["level"]), regrading.MarkChange("teo", 10, 12, [], ["gained"])]
    monkeypatch.setattr(regrading, "preview", lambda *_: iter(moves))
    shown = run("regrade", "means", "--final", "--jobs=1").stdout
    assert "teo: 10 -> 12\n    gained" in shown and "the total stays, for 1: ona." in shown and "level" not in shown


def test_grade_remarks_on_a_release_of_other_data(course, monkeypatch):
    monkeypatch.setattr("grader.datasets.store.current_digest", lambda _: "abc123")
    monkeypatch.setattr("grader.workflows.marking.Marker.mark", lambda *_: iter(()))
    monkeypatch.setattr("grader.workflows.marking.flag_reference_copies", lambda *_: [])
    monkeypatch.setattr("grader.cli.grade._summarise", lambda *_: None)
    Path("ona.py").write_text("class Model: ...")
    Path("release/means").mkdir(parents=True)
    for digest, remarked in (("abc123", False), ("def456", True)):
        Path("release/means/SEALED.md").write_text(f"its digest is {digest}")
        assert ("other data" in run("grade", "means", "ona.py", "--jobs=1").stdout) == remarked


def test_explain_shows_a_later_grader_error_beside_the_mark_that_stands(book):
    attempt = hand_in(book, "zoe")
    book.record(attempt, "test", result(None), "other checks", "{}")
    shown = run("explain", "means", "zoe").stdout
    assert "Model.second: failed" in shown and "the earlier one stands" in shown
    assert "staff_only_marker" in shown.partition("Model.second: grader_error")[2]
    assert "Model.second" not in run("explain", "means", "zoe", "Model.first").stdout


def test_a_download_entry_named_site_is_not_taken_for_an_upload(book):
    work, now = Work(files={"means.py": b"# mine"}, entry="means.py"), datetime.now(UTC)
    set_state(book, "means", "open")
    upload, _ = upload_work(book, "means", "zoe", work, now)
    entry = Submission(student="zoe", work=work, submitted_at=now - timedelta(days=1), origin="site")
    assert receive(book, "means", entry, fixed_time=True).id != upload.id
    assert ungraded(book, "means", after_errors=True) == [(upload, "quiz")]
