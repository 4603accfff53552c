import shutil
import sys

import pytest
from typer.testing import CliRunner

from grader.cli.data import commands
from grader.database.connection import data_usage
from grader.datasets import store
from grader.errors import UsageError
from grader.gradebook.store import Gradebook
from grader.grading.suite import Suite
from grader.release.publish import threshold_lines
from tests.datasets.courses import assignment_in, ratings, record_a_grade, saved


@pytest.fixture
def assignment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("grader.cli.data.threshold_lines", lambda suite: ["the thresholds"])
    monkeypatch.setattr("grader.cli.data.Suite", lambda *_: None)
    saved(ratings(), tmp_path / "a.csv")
    saved(ratings(seed=1), tmp_path / "b.csv")
    return assignment_in(tmp_path)


def run(*arguments, answer=None):
    return CliRunner().invoke(commands, arguments, input=answer, catch_exceptions=False).output


def test_sealing_reports_the_data_and_the_thresholds(assignment):
    output = run("hw", "a.csv")
    assert "800 training rows, 100 sealed for the quiz" in output and output.endswith("the thresholds\n")
    assert "grader release" not in output
    assignment.release_dir.mkdir(parents=True)
    assignment.release_dir.with_suffix(".zip").touch()
    assert "Run `grader release hw` again" in run("hw", "b.csv")


def test_replacing_graded_data_needs_confirmation_and_loses_nothing(assignment):
    run("hw", "a.csv")
    first = store.current_digest(assignment)
    record_a_grade(assignment)
    run("hw", "a.csv")
    with pytest.raises(UsageError, match="--yes"):
        run("hw", "b.csv")
    assert list(store.stored(assignment)) == [first]
    run("hw", "b.csv", "--yes")
    second = store.current_digest(assignment)
    with Gradebook(assignment.course) as book:
        assert f"{second} (b.csv) replaces {first}" in book.db.execute("SELECT detail FROM log").fetchall()[-1][0]
    assert data_usage(assignment).graded_students == 1
    run("hw", "--restore", first[:12], "--yes")
    assert store.load(assignment).digest == first != second


def test_a_terminal_is_asked(assignment, monkeypatch):
    run("hw", "a.csv")
    record_a_grade(assignment)
    monkeypatch.setattr("grader.cli.data.sys", type(sys)("sys"))
    monkeypatch.setattr("grader.cli.data.sys.stdin", type("Terminal", (), {"isatty": lambda: True}), raising=False)
    with pytest.raises(UsageError, match="Nothing was changed"):
        run("hw", "b.csv", answer="n\n")
    run("hw", "b.csv", answer="y\n")
    assert store.load(assignment).source == "b.csv"


@pytest.mark.parametrize("source", ["a.csv", "--generate"])
def test_lost_data_comes_back_with_the_same_digest(assignment, source):
    run("hw", source)
    digest = store.current_digest(assignment)
    record_a_grade(assignment)
    shutil.rmtree(assignment.data_dir)
    with pytest.raises(store.SealedDataMissing):
        run("hw")
    run("hw", source)
    assert store.load(assignment).digest == digest


def test_a_leak_into_another_assignment_needs_confirmation(assignment, tmp_path):
    other = assignment_in(tmp_path, "other")
    run("hw", "a.csv")
    with pytest.raises(UsageError, match="--yes"):
        run("other", "a.csv", "--by", "user")
    assert not other.data_dir.exists()
    assert "sealed rows of hw (a.csv)" in run("other", "a.csv", "--by", "user", "--yes")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nope.csv", "not a file"),
        ("a.csv --by row", "Use one of: pair"),
        ("a.csv --test a.csv", "also in"),
        ("a.csv --test b.csv --by user", "one or the other"),
        ("a.csv --generate", "only one of"),
        ("--by user", "describe a file"),
        ("--restore ff", "does not name one data set"),
    ],
)
def test_wrong_calls(assignment, arguments, cause):
    with pytest.raises(UsageError, match=cause):
        run("hw", *arguments.split())
    assert not assignment.data_dir.exists()


def test_the_real_command_computes_thresholds(course, grader_cli, tmp_path):
    done = grader_cli("data", "baselines", str(saved(ratings(), tmp_path / "a.csv")), cwd=course.root)
    assert done.returncode == 0, done.stderr
    assert done.stdout.endswith("\n".join(threshold_lines(Suite(course.assignment("baselines"), "quiz"))) + "\n")
