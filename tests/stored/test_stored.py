"""A course as format 1 stored it, which every later version must open with the same marks.

`format-1.zip` is never regenerated. If a change breaks these tests, it needs a migration, and a new format gets a
zip of its own beside this one.
"""

import hashlib
import zipfile
from pathlib import Path

import pytest

from grader.course.folder import Course
from grader.course.variants import read_pins
from grader.database.connection import DataUsage, data_usage
from grader.datasets import store
from grader.gradebook.access import User, token_user
from grader.gradebook.by_hand import prepare_marking
from grader.gradebook.directory import Directory
from grader.gradebook.marks import class_marks
from grader.gradebook.parts import part_named
from grader.gradebook.store import Gradebook, read_log
from grader.grading.batch import CourseCodeGrader
from grader.intake.submission import Submission, Work
from grader.verify.verdicts import pinned
from grader.workflows.marking import Marker
from grader.workflows.regrading import graded_attempts
from tests.helpers import edit, lost

STORED = Path(__file__).with_name("format-1.zip")
DATA_DIGEST = "af48debb75360c1197753c30800e3a621f114dbc49b18dc83ac60eb308564d9f"
TOTALS = {"s1": 14.5, "s2": 10.16, "s3": 8.9, "s4": 7, "s5": None}


@pytest.fixture
def line(tmp_path):
    with zipfile.ZipFile(STORED) as archive:
        archive.extractall(tmp_path)
    return Course.find(tmp_path).assignment("line")


@pytest.fixture
def book(line):
    with Gradebook(line.course) as book:
        yield book


def digest(content):
    return hashlib.sha256(content).hexdigest()[:16]


def test_the_zip_is_the_one_that_format_1_wrote():
    assert digest(STORED.read_bytes()) == "168f0bad9b3ec9ff"


@pytest.mark.parametrize("split", ["quiz", "test"])
def test_marks(book, split):
    marks = class_marks(book, "line", split)
    assert {mark.student: mark.total for mark in marks} == TOTALS
    assert [(mark.score, mark.parts[0].points, mark.penalty, mark.max_total, mark.status) for mark in marks] == [
        (10, 4.5, 0, 15, "graded"),
        (9.7, 3, 2.54, 15, "graded, handed in 13 h 1 min late, 20% off"),
        (6.4, 2.5, 0, 15, "graded"),
        (2.2, 1, 0, 15, "overridden: appeal upheld"),
        (None, None, 0, 15, "not submitted"),
    ]
    assert list(lost(marks[1].result)) == ["BestLine.fit_returns_self"]


def test_the_log(book):
    entries = read_log(book)
    assert {entry.actor for entry in entries} == {"instructor"}
    opened = entries.pop(4)
    assert opened.kind == "test half opened" and DATA_DIGEST in opened.detail
    assert [(entry.student, entry.kind, entry.detail) for entry in entries] == [
        ("", "data sealed", f"{DATA_DIGEST} (sample.csv)"),
        ("", "roster imported", "5 added from roster.csv"),
        ("", "due date", "2026-03-04 23:59 +08:00"),
        ("", "late policy", "10% of the points earned per started 12 hours, up to 50%"),
        ("s2", "submission time", "2026-03-05 13:00 +08:00"),
        ("s3", "submission time", "2026-03-05 13:00 +08:00"),
        ("s3", "extension", "until 2026-03-06 23:59 +08:00 (medical note)"),
        ("", "part", "Essay, out of 5"),
        ("s1", "hand mark", "Essay: 4.5 of 5 (Clear.)"),
        ("s2", "hand mark", "Essay: 3 of 5"),
        ("s3", "hand mark", "Essay: 2.5 of 5"),
        ("s4", "hand mark", "Essay: 1 of 5"),
        ("s4", "override", "7 (appeal upheld)"),
        ("s1", "token issued", "student s1"),
    ]


def test_the_files_that_were_handed_in(book):
    attempts = book.attempts("line")
    works = [book.work(attempt) for attempt in attempts]
    assert [digest(work.files[work.entry]) for work in works] == [
        "e8a56eefe1db7109",
        "fa9f47c713daae5b",
        "03d3ab83c0ab0ecb",
        "581982d5c97b9d5c",
    ]
    assert works[0].files["notes.txt"] == b"Checked by hand on three rows.\n"
    # Otherwise the same download would be stored as new attempts.
    assert [work.digest for work in works] == [attempt.digest for attempt in attempts]


def test_the_roster_and_a_token(book):
    assert Directory(book).find("s2@example.edu") == "s2"
    assert token_user(book, "gra0b680a2b53e1a905c9369eb7ec4381bfd0a23b0") == User("student", "s1")


def test_the_sealed_data(line):
    dataset = store.load(line)
    assert (dataset.digest, dataset.source, dataset.target) == (DATA_DIGEST, "sample.csv", "target")
    assert (dataset.train.X.shape, len(dataset.quiz), len(dataset.test)) == ((240, 3), 80, 80)
    assert data_usage(line) == DataUsage(DATA_DIGEST, 4)


@pytest.mark.parametrize("split", ["quiz", "test"])
def test_it_can_be_regraded(line, book, pool, split):
    edit(line.solution_dir / "test_hidden.py", "points=1", "points=2")
    marker = Marker(line, split, pool)
    graded = {attempt.student: result for attempt, result in marker.mark(book, graded_attempts(book, marker))}
    assert list(lost(graded["s2"])) == ["BestLine.fit_returns_self"]
    totals = {mark.student: mark.total for mark in class_marks(book, "line", split)}
    # The override of s4 was set under the earlier maximum.
    assert totals == TOTALS | {"s1": 15.5, "s2": 10.96, "s3": 9.9, "s4": None}


def test_the_pinned_case_keeps_its_marks(line, pool):
    pin, _ = read_pins(line)["shrink-ignored"]
    assert pin.loses == ["BestLine.values", "BestLine.fitted_values"]
    (finding,) = pinned(CourseCodeGrader(line, pool))
    assert (finding.name, finding.problem) == ("pinned shrink-ignored keeps its agreed marks", "")


def test_hand_marks_stay_published_and_hold_for_later_work(book):
    attempt = book.add_attempt(
        "line", Submission(student="s1", work=Work(files={"line.py": b"later"}, entry="line.py"))
    )
    (mark,) = class_marks(book, "line", "quiz", "s1")
    assert mark.attempt == attempt
    assert [str(part) for part in mark.for_student(with_published=True).parts] == ["Essay: 4.5 of 5 (Clear.)"]


def test_a_part_from_before_rubrics_gets_the_first_items_once_and_keeps_its_marks(line, book):
    for _ in range(2):
        prepare_marking(book, line)
    assert [item.text for item in part_named(book, "line", "Essay").rubric.values()] == ["Correct", "No credit"]
    assert {mark.student: mark.total for mark in class_marks(book, "line", "test")} == TOTALS
