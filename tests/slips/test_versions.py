"""A mark knows the checks, data and libraries that made it, and never moves unseen."""

import os
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from grader.gradebook.store import Gradebook
from tests.datasets.courses import houses, saved
from tests.helpers import edit
from tests.test_docs import ROOT, commands


def loosen(grader):
    edit(grader.tiny.config_path, "points = 9", "points = 9\ntolerance = 0.02")


@pytest.fixture
def clone(grader, tmp_path, monkeypatch):
    grader("data", "tiny", saved(houses(), tmp_path / "houses.csv"))
    grader("release", "tiny")
    grader("backup", tmp_path / "backup.zip")
    git = ["git", "-c", "user.name=Ona", "-c", "user.email=ona@example.edu"]
    for command in (["init"], ["add", "."], ["commit", "-m", "A course"], ["clone", ".", tmp_path / "clone"]):
        subprocess.run([*git, *command], check=True, capture_output=True)
    monkeypatch.chdir(tmp_path / "clone")
    return tmp_path / "clone"


def test_a_clone_gives_no_marks_until_it_is_restored_or_started_on_purpose(grader, clone):
    inbox = grader.folder("inbox", ona=grader.right)
    for command in (["grade", "tiny", inbox, "--final"], ["release"], ["data", "tiny"], ["marks", "show", "tiny"]):
        assert re.search(r"(?s)\.private/ is missing.*grader restore.*grader init \.", grader.refused(*command))
    assert "0 failed" in grader("verify", "tiny", "--seeds", 2)
    assert not (clone / ".private").exists()
    grader("restore", "../backup.zip", ".")
    assert "houses.csv" in grader("data", "tiny")
    shutil.rmtree(".private")
    grader("init", ".")
    assert "generated" in grader("data", "tiny")


def test_a_late_file_after_a_changed_check_moves_the_whole_class_and_says_so(grader):
    grader("grade", "tiny", grader.folder("inbox", ona=grader.nearly, teo=grader.right), "--final")
    loosen(grader)
    said = grader("grade", "tiny", grader.folder("late", zoe=grader.nearly), "--final")
    assert grader.totals() == {"ona": 10, "teo": 10, "zoe": 10}
    assert "ona: 7.3 / 10 -> 10 / 10" in said and "teo:" not in said and "because the checks changed" in said
    assert "gave this work 7.3 / 10" in Path("feedback/tiny/test/ona.html").read_text()
    versions = [one["versions"] for one in grader.exported().values()]
    assert versions == versions[:1] * 3 and versions[0]["numpy"] == version("numpy")


def test_a_broken_check_moves_nobody_and_gives_new_work_no_mark_of_its_own_version(grader):
    grader("grade", "tiny", grader.folder("inbox", ona=grader.nearly))
    loosen(grader)
    edit(grader.tiny.solution_dir / "test_hidden.py", "    model = ", "    assert False\n    model = ")
    assert "keeps its earlier marks" in grader("grade", "tiny", grader.folder("late", zoe=grader.right))
    assert grader.totals() == {"ona": 7.3, "zoe": None}


def test_one_unconfined_file_does_not_run_the_class_unconfined(grader):
    grader("grade", "tiny", grader.folder("inbox", ona=grader.nearly))
    loosen(grader)
    assert "without the sandbox" in grader("grade", "tiny", grader.folder("mine", zoe=grader.right), "--no-sandbox")
    assert grader.exported()["ona"]["sandbox"] != "none" and grader.totals()["ona"] == 7.3


def test_new_points_and_data_while_serving_reach_every_student_at_once(grader, tmp_path):
    edit(grader.tiny.config_path, "points = 9", 'points = 9\ntiers = ["Mean"]')
    grader.write("solutions/tiny/anchors.py", "from sklearn.dummy import DummyRegressor as Mean\n")

    def scores():
        return {one["sealed"][0]["overall"]["shown"] for one in grader.exported().values() if one["total"]}

    with grader.site("ona", "teo", "zoe") as site:
        site.hand_in("ona", grader.right, "tiny")
        edit(grader.tiny.config_path, "points = 9", "points = 14")
        site.hand_in("teo", grader.right + "# teo", "tiny")
        page = site.browser("ta").get("/staff/tiny").text
        assert page.count("15 / 15") == 2 and "checks gave 10 / 10 before" in page
        assert "was 10 / 10" in site.browser("ona").get("/assignments/tiny").text
        (before,) = scores()
        grader("data", "tiny", saved(houses(), tmp_path / "houses.csv"), "--yes")
        assert "Reference: " not in site.browser("ona").get("/assignments/tiny/leaderboard").text
        site.hand_in("zoe", grader.right + "# zoe", "tiny")
        (after,) = scores()
        assert after != before and "Reference: " in site.browser("ona").get("/assignments/tiny/leaderboard").text


def test_the_site_never_moves_final_marks_by_itself(grader):
    grader("due", "tiny", "2001-01-01 00:00 UTC")
    with grader.site("ona", "teo") as site:
        site.hand_in("ona", grader.nearly, "tiny")
        grader("extend", "tiny", "teo", "2099-01-01 00:00 UTC")
        grader("state", "tiny", "final")
        loosen(grader)
        site.hand_in("teo", grader.nearly, "tiny")
        site.settle()
        assert grader.totals() == {"ona": 7.3, "teo": None}
        assert "grader regrade tiny --final" in site.browser("ta").get("/staff/tiny").text
    grader("regrade", "tiny", "--final", "--apply")
    assert grader.totals() == {"ona": 10, "teo": 10}


def test_marks_that_an_earlier_grader_mixed_are_kept_but_not_exported_unasked(grader):
    grader("grade", "tiny", grader.folder("inbox", ona=grader.nearly, teo=grader.right))
    with Gradebook(grader.course) as book:
        book.db.execute("UPDATE results SET versions = '{}' WHERE id = 1")
    assert "more than one version" in grader.refused("export", "tiny")
    assert grader.totals("--force") == {"ona": 7.3, "teo": 10}


@pytest.fixture
def other_numpy(tmp_path):
    """The environment of a process in which NumPy says that it is 9.9."""
    (folder := tmp_path / "newer/numpy-9.9.dist-info").mkdir(parents=True)
    (folder / "METADATA").write_text("Name: numpy\nVersion: 9.9\n")
    return {"PYTHONPATH": str(folder.parent)}


def test_the_release_pins_the_libraries_for_the_grader_and_tells_the_student(grader, grader_cli, other_numpy):
    grader("release", "tiny")
    assert f"numpy=={version('numpy')}\n" in Path("release/tiny/selfcheck/requirements.txt").read_text()
    assert (
        "Python {}.{}, numpy {}".format(*sys.version_info[:2], version("numpy"))
        in Path("release/tiny/handout.md").read_text()
    )
    for env, is_told in ((None, False), (other_numpy, True)):
        command = [sys.executable, "-m", "pytest", "-k", "loads"]
        checked = subprocess.run(command, cwd="release/tiny", env=env, capture_output=True, text=True, check=False)
        assert (f"numpy 9.9 in place of {version('numpy')}" in checked.stdout) == is_told
    done = grader_cli("grade", "tiny", grader.folder("inbox", ona=grader.right), "--final", cwd=".", env=other_numpy)
    assert done.returncode == 2 and f"numpy=={version('numpy')}" in done.stderr and "numpy 9.9" in done.stderr
    assert "not graded" in grader("marks", "show", "tiny")


def test_the_documented_step_grades_under_colabs_versions(grader, tmp_path):
    (command,) = (words for words in commands("docs/versions.md") if words[:3] == ["uv", "tool", "install"])
    places = {"UV_TOOL_DIR": str(tmp_path / "tools"), "UV_TOOL_BIN_DIR": str(tmp_path / "bin")}
    env = os.environ | places | {"UV_PYTHON_DOWNLOADS": "never", "UV_COMPILE_BYTECODE": "0"}
    env["PATH"] = os.pathsep.join([env["PATH"], *map(str, Path.home().glob(".pyenv/versions/3.13*/bin"))])
    if (
        not shutil.which("uv")
        or subprocess.run(["uv", "python", "find", "3.13"], env=env, cwd=tmp_path, check=False).returncode
    ):
        pytest.skip("this needs uv and Python 3.13")
    subprocess.run([word.removesuffix("[nbgrader]") for word in command], cwd=ROOT, env=env, check=True)
    imports = grader.right.partition("class BestLine")[0]
    grader.folder("inbox", **{path.stem: imports + path.read_text() for path in grader.inputs.glob("versions/*.py")})
    for arguments in (["release", "tiny"], ["grade", "tiny", "inbox", "--jobs", "1"]):
        subprocess.run([tmp_path / "bin/grader", *arguments], check=True)
    assert grader.totals() == {"chained_fillna": 10, "nested_quotes": 10}
    assert "Python 3.13, numpy 2.1.3, scipy 1.16.3, pandas 2.2.3" in Path("release/tiny/handout.md").read_text()
