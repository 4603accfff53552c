"""A contest through folders, platform downloads, the site and Gradescope."""

import json
import shutil
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect

from grader.platforms.gradescope.build import build_autograder
from tests.contests.contest import as_csv, as_workbook, released_contest, three_means
from tests.intake import downloads
from tests.intake.downloads import MEI, ONA, TEO, ZOE
from tests.web.conftest import browser, open_page  # noqa: F401
from tests.web.harness import Visitors, enrol, serving, upload


def each(entries):
    return lambda work: {
        name: file for student, files in work.items() for name, file in entries(student, files).items()
    }


LAYOUTS = {
    "folders": each(lambda s, files: {f"{s.sid}/{name}": file for name, file in files.items()}),
    "loose.zip": lambda work: (
        {"roster.csv": "id,name\n1,Ann\n"}
        | {
            f"{s.sid}.{name.rpartition('.')[2]}": file
            for s, files in work.items()
            for name, file in [*files.items()][:1]
        }
    ),
    "canvas.zip": each(downloads.canvas_entries),
    "moodle.zip": each(downloads.moodle_entries),
    "blackboard.zip": each(downloads.blackboard_entries),
    "gradescope.zip": lambda work: downloads.gradescope_export(
        [([s], files, "2031-03-04 21:07:55.000000000 -08:00") for s, files in work.items()]
    ),
    "nbgrader": each(lambda s, files: downloads.nbgrader_entries(s.sid, files, assignment="contest")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_download_gives_the_same_marks(contest, good, grader_cli, tmp_path, layout):
    root = shutil.copytree(contest.course.root, tmp_path / "course")
    work = {
        ONA: {"predictions.csv": as_csv(good), "model.py": b"import pandas"},
        TEO: {"predictions-1.csv": as_csv(three_means(contest, weight=0), sep=";", decimal=",")},
        MEI: {"final.xlsx": as_workbook(good)},
        ZOE: {"predictions.csv": as_csv(good[1:])},
    }
    path = downloads.write(tmp_path / layout, LAYOUTS[layout](work))
    done = grader_cli("grade", "contest", path, "--json", tmp_path / "out.json", "--jobs", 1, cwd=root)
    assert done.returncode == 0, done.stderr
    scores = [one["total"] for one in json.loads((tmp_path / "out.json").read_text())["submissions"]]
    assert sorted(scores, key=str) == [10, 10, 5, None]
    assert "which is on line 2 of data/query.csv" in done.stdout


def test_the_site_refuses_faults_for_free_and_ranks_on_both_halves(tmp_path, open_page):  # noqa: F811
    contest = released_contest(tmp_path / "course")
    good, site = three_means(contest), Visitors(contest.course, enrol(contest.course, ["s1", "s2"]))
    with serving(contest.course, "--jobs", "1") as server, site.clients:
        site.address = server.address
        page = open_page(site, "s1")
        for file, said in [
            (as_csv(good.assign(prediction="high")), "line 2, column 'prediction': 'high' is not a number"),
            ((contest.release_dir / "sample_predictions.csv").read_bytes(), "made-up predictions"),
        ]:
            page.goto(f"{site.address}/assignments/contest")
            expect(page.get_by_text("10 of 10 uploads left")).to_be_visible()
            upload(page, file, "predictions.csv")
            expect(page.get_by_text(said)).to_be_visible()
        assert site.attempts("contest") == []
        page.goto(f"{site.address}/assignments/contest")
        upload(page, as_csv(good), "predictions.csv")
        expect(page.get_by_text("Every check passed.")).to_be_visible()
        page.screenshot(path=tmp_path / "attempt.png", full_page=True)
        site.hand_in("s2", as_csv(three_means(contest, weight=0.3)), "contest", "predictions.csv")
        page.goto(f"{site.address}/assignments/contest/leaderboard")
        expect(page.get_by_text("ranked 1 of 2")).to_be_visible()
        expect(page.get_by_role("rowheader", name="ThreeMean")).to_be_visible()
        assert site.terminal("ta").post("/staff/contest/close", data={"confirm": "contest"}).status_code == 303
        staff = open_page(site, "ta")
        staff.goto(f"{site.address}/assignments/contest/leaderboard?split=test")
        expect(staff.get_by_role("columnheader", name="Test rank")).to_be_visible()
        expect(staff.get_by_role("row").filter(has_text="s2").get_by_role("cell").first).to_have_text("2")
        staff.screenshot(path=tmp_path / "leaderboard.png", full_page=True)


def test_the_exported_autograder_scores_it(contest, good, tmp_path):
    (tmp_path / "source.zip").write_bytes(build_autograder(contest, "test"))
    zipfile.ZipFile(tmp_path / "source.zip").extractall(tmp_path / "source")
    downloads.write(tmp_path / "submission", {"predictions.csv": as_csv(good)})
    subprocess.run([sys.executable, "-P", "-m", "grader", "gradescope-run", tmp_path], check=True, capture_output=True)
    results = json.loads((tmp_path / "results/results.json").read_text())
    assert results["score"] == 10 and results["leaderboard"][0]["name"] == "predictions RMSE"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda table: table, "1 passed"),
        (lambda table: table[1:], "no line for the id"),
        (lambda table: table.assign(id=table["id"][0]), "on line 3, its id is on an earlier line"),
        (lambda table: table.assign(prediction=table["prediction"].shift()), "on line 2, its `prediction` is not"),
    ],
)
def test_students_can_check_the_form_at_home(contest, good, tmp_path, change, said):
    zipfile.ZipFile(contest.release_zip).extractall(tmp_path)
    (tmp_path / "contest/predictions.csv").write_bytes(as_csv(change(good)))
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path / "contest", capture_output=True, text=True)
    assert said in done.stdout


def test_similarity_names_those_who_hand_in_the_same_predictions(tmp_path, grader_cli):
    contest = released_contest(tmp_path / "course")
    good, root = three_means(contest), contest.course.root
    files = {"ann": as_csv(good), "bob": as_csv(good[::-1], sep=";"), "cy": as_csv(three_means(contest, 0.9))}
    for student, content in files.items():
        (root / "in" / student).mkdir(parents=True)
        (root / "in" / student / "predictions.csv").write_bytes(content)
    assert grader_cli("grade", "contest", "in", cwd=root).returncode == 0
    assert "same predictions: 1." in grader_cli("similarity", "contest", cwd=root).stdout
    page = (root / "exports/contest-similarity.html").read_text()
    assert "<bdi>ann</bdi>; <bdi>bob</bdi>" in page and "<bdi>cy" not in page
