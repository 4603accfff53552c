"""Downloads and gradebooks as the platforms write them. Those in `inputs/moodle43` are from a running Moodle 4.3."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import nbformat
import pytest

from tests.intake.downloads import write

DUE = ("due", "tiny", "2026-12-01 23:59 UTC", "--penalty", 10)
CANVAS_COLUMN = "A line through one feature (310442)"


def grade_moodle(grader, name, worksheet=None):
    folder = grader.inputs / "moodle43"
    roster = worksheet or folder / f"{name}.csv"
    download = team_download(grader, name) if "team" in name else folder / f"{name}.zip"
    return grader("grade", "tiny", download, "--roster", roster, "--zone", "UTC", "--final")


def moodle_grades(grader, name, *options):
    return grader.filled("moodle", grader.inputs / f"moodle43/{name}.csv", "Grade", "--no-scale", *options)


def test_moodles_extension_holds_and_a_draft_is_named(grader):
    grader(*DUE)
    said = grade_moodle(grader, "plain")
    extended = grader.exported()["0042104"]
    assert (extended["penalty"], extended["late"]) == (0, False) and extended["total"] == extended["score"] > 0
    assert "0042103: Moodle's status is 'Draft (not submitted)'" in said
    grader("extend", "tiny", "0042104", "--waive")
    grade_moodle(grader, "plain")
    assert "0042104: lateness waived" in grader("due", "tiny")


SCORES = {"R": 10, "T": 7.3, "D": 9.7}


def team_download(grader, name):
    """Moodle's own entries. Its teams all earn full marks, so two are given work that tells them apart."""
    sources = {"R": grader.right, "T": grader.nearly, "D": grader.right.replace("return self\n", "pass\n")}
    with zipfile.ZipFile(grader.inputs / f"moodle43/{name}.zip") as archive:
        return write(Path("teams.zip"), {entry: sources[entry[0]] for entry in archive.namelist()})


@pytest.mark.parametrize("graded_before", [False, True])
@pytest.mark.parametrize(("name", "teams"), [("blindteam", "RTDTRD"), ("team", "RRTTDD")])
def test_each_member_of_a_moodle_team_gets_its_mark(grader, name, teams, graded_before):
    if graded_before:
        grader("grade", "tiny", team_download(grader, name))
    grade_moodle(grader, name)
    assert moodle_grades(grader, name, "--zero-missing")[0] == [f"{SCORES[team]:.2f}" for team in teams]
    assert len(grader.totals()) == 6


def test_nobody_whom_moodle_lists_as_having_submitted_gets_a_zero(grader):
    with zipfile.ZipFile(grader.inputs / "moodle43/plain.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist() if "Ona" not in name}
    worksheet = grader.inputs / "moodle43/plain.csv"
    grader("grade", "tiny", write(Path("part.zip"), files), "--roster", worksheet, "--final")
    grades, said = moodle_grades(grader, "plain", "--zero-missing")
    assert (grades[0], grades[-1]) == ("", "0.00")
    assert "Moodle lists a submission" in said and "Given 0 for handing in nothing (1): 0042105" in said


def test_nobody_gets_a_zero_while_some_work_matches_nobody_or_their_extension_runs(grader):
    gradebook = grader.inputs / "canvas/gradebook.csv"
    inbox = grader.folder("inbox", **{"0042117": grader.right, "42980": grader.right})
    grader("grade", "tiny", inbox, "--roster", gradebook, "--final")

    def varrow():
        cells, said = grader.filled("canvas", gradebook, CANVAS_COLUMN, "--zero-missing")
        return cells[3], said

    assert varrow()[0] == "" and "42980 matches nobody" in varrow()[1]
    grader("marks", "withdraw", "tiny", "42980")
    assert varrow()[0] == "0.00"
    grader(*DUE)
    grader("extend", "tiny", "0042980", "2099-01-01 00:00 UTC")
    assert varrow()[0] == ""


@pytest.mark.parametrize(("due", "penalty"), [("23:59", 0), ("22:00", 0.1)])
def test_a_german_worksheet_is_read_with_its_times(grader, due, penalty):
    grader("due", "tiny", f"2026-12-01 {due} UTC", "--penalty", 10)
    folder = grader.inputs / "moodle_de"
    grader("grade", "tiny", folder / "download.zip", "--roster", folder / "worksheet.csv", "--zone", "UTC", "--final")
    marks = grader.exported()
    assert {mark["name"]: mark["submitted_at"] for mark in marks.values()} == dict.fromkeys(
        ["Ona Quill", "Teo Varrow"], "2026-12-01T22:59:00Z"
    )
    expected = [f"{mark['score'] * (1 - penalty):.2f}".replace(".", ",") for mark in marks.values()]
    assert grader.filled("moodle", folder / "worksheet.csv", "Bewertung")[0] == expected


def test_a_blind_team_worksheet_in_french(grader):
    text = (grader.inputs / "moodle43/blindteam.csv").read_text("utf-8-sig")
    header = (
        "Identifiant,Statut,Groupe,Note,Note maximale,Modifiable,Modification (travail),Texte,Modification (note),X"
    )
    for english, french in {
        text.partition("\n")[0]: header,
        "Submitted for grading": "Remis pour évaluation",
        "Extension granted until": "Prolongation accordée jusqu'au ",
        "Tuesday, 1 December 2026, 10:59 PM": "mardi 1 décembre 2026, 22:59",
        "Thursday, 3 December 2026, 11:59 PM": "jeudi 3 décembre 2026, 23:59",
        "Sunday, 6 December 2026, 11:59 PM": "dimanche 6 décembre 2026, 23:59",
    }.items():
        text = text.replace(english, french)
    grader(*DUE)
    grade_moodle(grader, "blindteam", worksheet := grader.write("feuille.csv", text))
    expected = [SCORES[team] for team in "RTDTR"] + [SCORES["D"] * 0.8]
    assert list(map(float, grader.filled("moodle", worksheet, "Note", "--no-scale")[0])) == pytest.approx(
        expected, abs=0.01
    )


def test_moodles_exports_say_to_upload_the_grades_first(grader):
    grade_moodle(grader, "plain")
    feedback = grader("export", "tiny", "--format", "feedback", "--into", grader.inputs / "moodle43/plain.csv")
    assert "Upload the grades first" in feedback and "Upload the grades first" in moodle_grades(grader, "plain")[1]


@pytest.fixture
def canvas(grader):
    folder = grader.inputs / "canvas"
    grader.said = grader("grade", "tiny", folder / "submissions.zip", "--roster", folder / "gradebook.csv", "--final")
    return grader


def test_letter_grades_stop_the_guess_of_a_column(canvas):
    other = canvas.inputs / "canvas/gpa_other_assignment.csv"
    assert "--column" in canvas.refused("export", "tiny", "--format", "canvas", "--into", other)


def test_points_are_not_written_to_a_percentage_column(canvas):
    percentages = canvas.inputs / "blackboard/percentage.csv"
    assert "Percentage" in canvas.refused("export", "tiny", "--format", "blackboard", "--into", percentages)


def test_canvas_keeps_file_names_and_marks_only_its_students(canvas):
    cells, _ = canvas.filled("canvas", canvas.inputs / "canvas/gradebook.csv", CANVAS_COLUMN, "--zero-missing")
    assert cells[2:] == ["10.00", "10.00", "N/A", ""]
    assert set(canvas.totals()) == {"0042117", "0042980", "0042981"} and "Test Student" in canvas.said


def test_canvas_feedback_opens_under_the_students_own_file_name(grader):
    wrong = grader.right.replace("return self\n", "pass\n")
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": wrong}]})
    files = {
        "quillona_40117_9930020_essay.pdf": "%PDF",
        "quillona_40117_9930021_tiny.py": wrong,
        "varrowteo_40152_9930388_tiny.ipynb": notebook,
        "othersec_40153_9930400_work.zip": write(Path("work.zip"), {"tiny.py": wrong}).read_bytes(),
    }
    gradebook = grader.inputs / "canvas/gradebook.csv"
    grader("grade", "tiny", write(Path("download.zip"), files), "--roster", gradebook, "--final")
    grader("export", "tiny", "--format", "feedback", "--into", gradebook, "--output", "feedback.zip")
    with zipfile.ZipFile("feedback.zip") as archive:
        module = archive.read("student_40117_9930021_feedback.py").decode()
        (cell,) = nbformat.reads(archive.read("student_40152_9930388_feedback.ipynb").decode(), 4).cells
        assert zipfile.ZipFile(archive.open("student_40153_9930400_feedback.zip")).namelist() == ["feedback.html"]
    assert all(line.startswith("#") for line in module.splitlines())
    for text in (module, cell.source):
        assert "9.7 / 10" in text and "return self" in text and "<div" not in text


def test_accented_names_in_an_ascii_locale(grader, grader_cli):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    ascii_only.pop("PYTHONIOENCODING", None)
    grader("roster", grader.write("roster.csv", "id,name\nzoë,Zoë Brandt\n"))
    grader.write("inbox/zoë/übung.py", grader.right)
    for command, expected in ((["roster"], "Zoë Brandt"), (["grade", "tiny", "inbox/zoë/übung.py"], "10 / 10")):
        done = grader_cli(*command, cwd=".", env=ascii_only)
        assert done.returncode == 0 and expected in done.stdout, done.stderr


WITHOUT_LANDLOCK = """
import errno, os, platform, pyseccomp
from grader.sandbox.inside import confine
rules = pyseccomp.SyscallFilter(pyseccomp.ALLOW)
rules.add_rule(pyseccomp.ERRNO(errno.ENOSYS), 444)
rules.load()
platform.release, os.geteuid, confine.Jailed = lambda: "6.12.38+deb13-amd64", lambda: 0, lambda base: "chroot"
print(confine.choose(None))
"""


def test_root_gets_the_chroot_whatever_the_kernel_is_called():
    done = subprocess.run([sys.executable, "-c", WITHOUT_LANDLOCK], capture_output=True, text=True, check=False)
    assert done.stdout == "chroot\n", done.stderr
