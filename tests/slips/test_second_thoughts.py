"""Staff change their minds, or give the wrong file. Nothing is replaced or reversed without a word."""

import zipfile
from pathlib import Path

import pytest

from tests.helpers import edit
from tests.slips.test_platforms import DUE, grade_moodle, moodle_grades


@pytest.mark.parametrize("points", [5, 20])
def test_an_override_waits_once_the_maximum_has_changed(grader, points):
    inbox = grader.folder("inbox", ann=grader.right, bob=grader.right)
    grader("grade", "tiny", inbox)
    grader("override", "tiny", "ann", 9, "--reason", "An appeal")
    edit(grader.tiny.config_path, "points = 10", f"points = {points}")
    assert "ann: 9 / 10 -> no total (override outdated: it gave 9 of 10" in grader("grade", "tiny", inbox)
    assert grader.totals() == {"ann": None, "bob": points}
    assert "to be settled" in Path("feedback/tiny/quiz/ann.html").read_text()
    grader("override", "tiny", "ann", 9, "--reason", "An appeal", "--extra-credit")
    assert grader.totals()["ann"] == 9


def test_an_override_from_before_any_grading_cannot_exceed_the_maximum_unasked(grader):
    grader("roster", grader.write("roster.csv", "id\nann\nbob\ncat\n"))
    grader("override", "tiny", "ann", 19, "--reason", "On paper")
    grader("override", "tiny", "cat", 9, "--reason", "On paper")
    grader("grade", "tiny", grader.folder("inbox", bob=grader.right))
    assert grader.totals() == {"ann": None, "bob": 10, "cat": 9}
