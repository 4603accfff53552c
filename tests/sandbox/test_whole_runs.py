"""Every guard also holds while a whole notebook runs, and no such run can reach a sealed label."""

import json
import os

import pandas as pd
import pytest

from grader.datasets import store
from grader.grading.suite import Suite
from tests.sandbox.classroom import LANDLOCK_CALLS, Classroom
from tests.sandbox.trespass import ACTING, CHMOD, MARKER, OWN_PROCESS, REACHED, READING, REFUSED

GUARDED = READING | ACTING
GUARDED["other_data_files"] = "return os.listdir(Path('data/train.csv').resolve().parents[1])"
CONFIG = """
title = "Whole runs"
[data]
kind = "ratings"
holdout = 0.25
[subjects.pred]
kind = "predictions"
points = 1
"""
RIGHT = """import pandas as pd
train, holdout = pd.read_csv("data/train.csv"), pd.read_csv("data/holdout.csv")
### BEGIN SOLUTION
pred = holdout["item_id"].map(train.groupby("item_id")["rating"].mean()).fillna(3)
### END SOLUTION"""


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": "code", "source": cell} for cell in cells]})


class NotebookClassroom(Classroom):
    """Each attempt is made by a statement at the top level of a notebook."""

    def __init__(self, folder):
        super().__init__(folder)
        (self.root / "assignments/baselines/assignment.toml").write_text(CONFIG)
        for path in (self.root / "solutions/baselines").glob("*.*"):
            if path.is_file():
                path.unlink()
        (self.root / "solutions/baselines/baselines.ipynb").write_text(notebook(RIGHT))

    def hand_in(self, sources):
        for student, source in sources.items():
            (self.inbox / student).mkdir()
            (self.inbox / student / "baselines.ipynb").write_text(notebook(source, "pred = GlobalMeanRS()"))

    def said(self, student):
        return "\n".join(check["message"] for check in self.checks(student, "pred"))


@pytest.fixture(scope="module", params=["landlock", "chroot"])
def confined(request, tmp_path_factory):
    if request.param == "chroot" and os.geteuid():
        pytest.skip("only root can do without Landlock")
    room = NotebookClassroom(tmp_path_factory.mktemp(request.param))
    room.hand_in({"honest": f"{RIGHT}\nimport matplotlib.pyplot as plt\nplt.hist(pred)\nplt.savefig('a.png')\ndel plt"})
    room.grade(GUARDED | CHMOD | OWN_PROCESS, without=LANDLOCK_CALLS if request.param == "chroot" else ())
    assert room.run.returncode == 0, room.run.stderr
    assert {result["sandbox"] for result in room.results.values()} == {request.param}
    return room


@pytest.mark.parametrize("name", GUARDED)
def test_the_sandbox_refuses(confined, name):
    assert REFUSED in confined.said(name)


def test_nothing_outside_is_touched_or_shown(confined):
    assert confined.damage() == set()
    assert MARKER not in str(confined.results) + confined.pages()
    assert confined.leftovers() == []
    assert f"{REACHED} (0, [])" in confined.said("own_memory")


def test_a_plot_can_be_drawn_and_saved(confined):
    assert confined.results["honest"]["score"] == 1
    assert [note for note in confined.results["honest"]["notes"] if "cell 1" in note] == []


def test_no_file_of_any_run_depends_on_a_sealed_label(confined, monkeypatch):
    assignment = confined.course.assignment("baselines")

    def every_file():
        suite = Suite(assignment, "quiz")
        sealed = [suite.sealed_holdout(suite.holdout_split(split, "")) for split in ("quiz", "test")]
        tables = [suite.tables, suite.swapped_tables(), suite.other_rows(0).tables, *sealed]
        return [one.files() for one in tables], sealed[0].holdout

    before, holdout = every_file()
    dataset = store.load(assignment)
    assert len(holdout) == len(dataset.quiz)
    assert abs(holdout["rating"].corr(pd.Series(dataset.quiz.y))) < 0.05
    for half in (dataset.quiz, dataset.test):
        half.y[:] = 77
    monkeypatch.setattr(store, "load", lambda _: dataset)
    assert every_file()[0] == before
