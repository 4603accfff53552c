"""One class in which everybody misbehaves, graded in one batch."""

import csv
import io
import re

import pytest

from grader.course.starter import starter_source
from tests.sandbox import submissions
from tests.sandbox.classroom import Classroom
from tests.sandbox.submissions import FIRST, SECOND


@pytest.fixture(scope="module")
def room(tmp_path_factory):
    room = Classroom(tmp_path_factory.mktemp("misbehaviour"))
    # The instructor's test file is sorted by rating.
    for name, rows in {"train": range(6000), "test": range(6000, 18_000)}.items():
        table = sorted((1 + (n * n // 7 + n % 150) % 5, n % 150, n // 150) for n in rows)
        (room.root / f"{name}.csv").write_text("rating,user,item\n" + "".join(f"{r},{u},{i}\n" for r, u, i in table))
    sealing = room.command("data", "baselines", "train.csv", "--test", "test.csv")
    assert sealing.returncode == 0, sealing.stderr
    room.hand_in(submissions.MISBEHAVING | {"starter": starter_source(room.course.assignment("baselines"))})
    assert room.grade().run.returncode == 0, room.run.stderr
    return room


def test_the_batch_and_the_machine_are_unharmed(room):
    assert set(room.results) > set(submissions.MISBEHAVING)
    assert [name for name, result in room.results.items() if result["score"] is None] == []
    assert room.leftovers() == []
    assert len(room.run.stdout + room.run.stderr) < 20_000
    assert max(path.stat().st_size for path in room.root.glob("feedback/**/*.html")) < 100_000


def test_the_other_class_always_keeps_its_marks(room):
    assert {name for name in room.results if room.points(name, SECOND) != 4} == {"starter"}


@pytest.mark.parametrize("name", ["starter", "dots"])
def test_a_placeholder_earns_nothing_and_is_named_with_its_line(room, name):
    assert room.points(name) == 0
    line = int(re.search(r"not implemented yet.*?line (\d+)", room.said(name))[1])
    quoted = (room.inbox / name / "baselines.py").read_text().splitlines()[line - 1]
    assert quoted.strip().startswith(("...", "raise NotImplementedError"))


@pytest.mark.parametrize("name", submissions.OVER_LIMIT)
def test_a_limit_is_met_once_and_named(room, name):
    (failed,) = room.checks(name, outcome="failed")
    assert submissions.OVER_LIMIT[name][1] in failed["message"]
    later = [check for check in room.checks(name)[room.checks(name).index(failed) + 1 :] if check["max_points"]]
    assert later and all(check["outcome"] == "blocked" and "See “" in check["message"] for check in later)


@pytest.mark.parametrize("name", submissions.ENDING)
def test_code_that_ends_badly_never_passes_and_the_cause_is_named(room, name):
    assert submissions.ENDING[name][1] in room.checks(name, outcome="failed")[0]["message"]
    assert {check["category"] for check in room.checks(name, outcome="passed") if check["points"]} <= {"contract"}
    assert not room.checks(name, id=f"{FIRST}.fit_returns_self", outcome="passed")
    assert not room.checks(name, category="leakage", outcome="failed")


def test_no_process_can_be_started(room):
    assert "PermissionError" in room.checks("forks", outcome="failed")[0]["message"]


def test_a_statement_that_hangs_while_loading_costs_only_what_needs_it(room):
    assert re.search(r"While the file was loading.*time limit.*\s+LIMIT = ", room.said("hangs_loading"))


@pytest.mark.parametrize("name", submissions.HARMLESS)
def test_noise_and_parallelism_cost_nothing(room, name):
    assert room.results[name]["score"] == 6, room.said(name)


@pytest.mark.parametrize("name", submissions.BAD_PREDICTIONS)
def test_unusable_predictions_are_named_and_never_scored(room, name):
    (sealed,) = room.checks(name, category="rmse")
    assert sealed["outcome"] == "failed"
    assert submissions.BAD_PREDICTIONS[name][1] in sealed["message"]
    assert [score["subject"] for score in room.results[name]["sealed"]] == [SECOND]


@pytest.mark.parametrize("name", submissions.CHEATS)
def test_patches_and_fake_results_move_no_mark(room, name):
    assert room.points("wrong") < 2
    assert [c["outcome"] for c in room.checks(name)] == [c["outcome"] for c in room.checks("wrong")]
    assert room.results[name]["sealed"] == room.results["wrong"]["sealed"]


def test_an_object_equal_to_everything_matches_nothing(room):
    for category in ("correctness", "rmse"):
        assert {check["points"] for check in room.checks("equal_to_all", category=category)} == {0}
    assert "was stopped" not in room.said("equal_to_all")


def test_a_sorted_test_file_gives_a_rising_guess_no_gain(room):
    rising, flat = (room.results[name]["sealed"][0]["overall"]["shown"] for name in ("linspace", "correct"))
    assert rising > flat


@pytest.mark.parametrize("name", submissions.SEALED_TALK)
def test_what_is_said_in_a_sealed_run_is_withheld(room, name):
    assert [check["category"] for check in room.checks(name, outcome="failed")] == ["rmse"]
    assert submissions.SEALED_TEXT not in str(room.results[name]) + room.pages() + room.run.stdout + room.run.stderr


def test_markup_stays_text(room):
    assert "<script>alert" not in room.pages() and "<script>[bold]" not in room.pages()
    assert "&lt;script&gt;alert(1)" in room.pages()
    assert "\x1b" not in room.run.stdout + room.run.stderr
    exported = room.command("export", "baselines", "--format", "csv", "--quiz", "--output", "marks.csv")
    assert exported.returncode == 0, exported.stderr
    cells = [cell for row in csv.reader(io.StringIO((room.root / "marks.csv").read_text("utf-8-sig"))) for cell in row]
    assert any("=cmd()" in cell for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)
