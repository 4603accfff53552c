"""From a platform's download to its upload file, through the real commands and real grading."""

import csv
import io

import pytest

from grader.course.folder import Course
from grader.gradebook.store import Gradebook
from grader.workflows.collect import collect
from tests.intake import downloads
from tests.intake.downloads import MEI, ONA, TEO, ZOE, Student

IRA = Student("Ira", "Holt", "0043500", "iholt", "40400", "771208")
CLASS = [ONA, TEO, MEI, ZOE, IRA]
ZONE = "Asia/Hong_Kong"
REFERENCE = """\
def double(x):
    ### BEGIN SOLUTION
    return 2 * x
    ### END SOLUTION
"""
CONFIG = 'title = "Doubling"\n[subjects.double]\npoints = 20\nexamples = [[1], [5]]\n'
RIGHT = {"doubling.py": "def double(x):\n    return x + x\n"}
NOTEBOOK = {"作业.ipynb": downloads.notebook("%matplotlib inline", "def double(x):\n    return x * 2  # 两倍")}
WRONG = {"doubling.py": "def double(x):\n    raise ValueError\n"}
PDF = {"report.pdf": "%PDF-1.7"}
# Ona hands in twice, Teo is 13 hours late, Mei's name and file are in Chinese, Zoë is missing and Ira sends a PDF.
TOTALS = ["20.00", "16.00", "20.00", "", ""]


@pytest.fixture
def grader(tmp_path, grader_cli):
    files = {
        "course.toml": 'title = "Arithmetic"\n',
        "assignments/doubling/assignment.toml": CONFIG,
        "solutions/doubling/doubling.py": REFERENCE,
    }
    downloads.write(tmp_path, files)
    Course(tmp_path).create_private()

    def run(command, *arguments):
        done = grader_cli(command, "doubling", *arguments, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done

    run("due", f"2031-03-04 23:59 {ZONE}", "--penalty", 10, "--every", 12, "--cap", 50)
    return run


def collect_earlier(roster, entries):
    """An earlier download. Its work is replaced, so the test saves the time of grading it."""
    course = Course(roster.parent)
    with Gradebook(course) as book:
        download = downloads.write(roster.with_name("earlier.zip"), entries)
        collect(course.assignment("doubling"), download, book, roster=roster, zone=ZONE)


def grade(grader, roster, entries):
    download = downloads.write(roster.with_name("download.zip"), entries)
    grader("grade", download, "--roster", roster, "--zone", ZONE, "--final", "--jobs", 1)


def upload(grader, platform, gradebook, column, encoding="utf-8-sig", delimiter=","):
    """The filled column, having checked that no other cell changed and that those left out are named."""
    output = gradebook.with_stem("upload")
    left_out = grader("export", "--format", platform, "--into", gradebook, "--output", output).stderr
    assert "Brandt" in left_out and "not submitted" in left_out
    assert "Holt" in left_out and "ungradable" in left_out
    before, after = (
        [
            [cell.strip() for cell in row]
            for row in csv.reader(io.StringIO(path.read_text(encoding)), delimiter=delimiter)
        ]
        for path in (gradebook, output)
    )
    filled = [row.pop(column) for row in after]
    assert after == [row[:column] + row[column + 1 :] for row in before]
    return filled[1:]


def test_canvas(grader, tmp_path):
    gradebook = downloads.canvas_gradebook(tmp_path / "canvas.csv", CLASS, "Doubling (310442)")
    entries = downloads.canvas_entries
    others = entries(TEO, RIGHT, late=True) | entries(MEI, NOTEBOOK) | entries(IRA, PDF)
    collect_earlier(gradebook, entries(ONA, WRONG) | others)
    grade(grader, gradebook, entries(ONA, {"doubling-1.py": RIGHT["doubling.py"]}) | others)
    assert upload(grader, "canvas", gradebook, 5)[1:3] == ["20.00", ""]
    grader("late", TEO.login, f"2031-03-05 13:00 {ZONE}")
    assert upload(grader, "canvas", gradebook, 5) == ["20.00", *TOTALS, ""]


def test_moodle(grader, tmp_path):
    entries, on_time = downloads.moodle_entries, "Tuesday, 4 March 2031, 9:07 PM"
    times = {ONA: "Monday, 3 March 2031, 8:00 AM", TEO: "Wednesday, 5 March 2031, 1:00 PM", MEI: on_time, IRA: on_time}
    others = entries(TEO, RIGHT) | entries(MEI, NOTEBOOK) | entries(IRA, PDF)
    collect_earlier(downloads.moodle_worksheet(tmp_path / "first.csv", CLASS, times), entries(ONA, WRONG) | others)
    worksheet = downloads.moodle_worksheet(tmp_path / "second.csv", CLASS, times | {ONA: on_time})
    grade(grader, worksheet, entries(ONA, RIGHT) | others)
    assert upload(grader, "moodle", worksheet, 4) == TOTALS


def test_blackboard(grader, tmp_path):
    gradebook = downloads.blackboard_gradebook(tmp_path / "gc.xls", CLASS, "Doubling [Total Pts: 20 Score] |6620417")
    entries = downloads.blackboard_entries
    twice = entries(ONA, RIGHT) | entries(ONA, WRONG, "2031-03-03-08-00-00")
    grade(
        grader,
        gradebook,
        twice | entries(TEO, RIGHT, "2031-03-05-13-00-00") | entries(MEI, NOTEBOOK) | entries(IRA, PDF),
    )
    assert upload(grader, "blackboard", gradebook, 6, "utf-16", "\t") == [total or "Needs Grading" for total in TOTALS]


def test_gradescope(grader, tmp_path):
    roster, on_time = downloads.plain_roster(tmp_path / "roster.csv", CLASS), "2031-03-04 07:58:59.120000000 -08:00"
    others = [([TEO], RIGHT, "2031-03-05 05:00:00.000000000 Z"), ([MEI], NOTEBOOK, on_time), ([IRA], PDF, on_time)]
    collect_earlier(roster, downloads.gradescope_export([*others, ([ONA], WRONG, "2031-03-03 00:00:00.000000000 Z")]))
    grade(grader, roster, downloads.gradescope_export([*others, ([ONA], RIGHT, on_time)]))
    grader("export", "--format", "csv", "--output", "marks.csv")
    with (tmp_path / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        totals = {(row["student"], row["name"]): row["total"] for row in csv.DictReader(file)}
    assert totals == {(student.sid, student.name): total for student, total in zip(CLASS, TOTALS, strict=True)}
