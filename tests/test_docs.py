"""The commands in the README and the guides run, and those on the other pages at least exist."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

import grader
from grader.cli.main import build_app
from grader.course.folder import Course
from grader.datasets import store
from grader.workflows.setup import new_assignment, write_sample_class
from tests.helpers import graded, reference_with, train_csv

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    text = "".join(blocks(page, "sh")).replace("\\\n", " ")
    return [words for line in text.splitlines() if (words := shlex.split(line, comments=True))]


def follow(page, cwd, grader_cli):
    for program, *args in commands(page):
        if program == "cd":
            cwd /= args[0]
            continue
        assert program == "grader"
        done = grader_cli(*args, cwd=cwd)
        assert done.returncode == 0, f"grader {shlex.join(args)}\n{done.stdout}{done.stderr}"


def test_the_instructors_guide(tmp_path, course, grader_cli):
    assignment = course.assignment("baselines")
    (tmp_path / "ratings.csv").write_bytes(train_csv(store.load(assignment)))
    (tmp_path / "roster.csv").write_text("id,name\n" + "".join(f"s0{n},Student {n}\n" for n in range(1, 10)))
    write_sample_class(assignment, tmp_path / "submissions")
    for student in ("s02", "s03", "s04", "s05", "s06"):
        shutil.rmtree(tmp_path / "submissions" / student)
    follow("docs/instructors.md", tmp_path, grader_cli)
    exported = json.loads(grader_cli("export", "baselines", "--format=json", cwd=tmp_path / "my-course").stdout)
    assert exported["split"] == "test"
    assert {s["student"]: s["total"] for s in exported["submissions"]} == {"s01": 20, "s07": 5, "s08": 20}


def test_the_readmes_demo_and_the_tas_guide(tmp_path, grader_cli):
    assert commands("README.md")[:2] == [["./run", "grader", "demo"], ["./run", "pytest"]]
    done = grader_cli("demo", "demo", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    marks = dict(re.findall(r"(s0\d) +([\d.]+) / 20", done.stdout))
    assert (len(marks), marks["s01"], marks["s06"], marks["s07"]) == (8, "20", "16", "0")
    assert re.search("Copies of the reference .*, marked as usual: .*s06, s08\n", done.stdout)
    assert len(list(tmp_path.glob("demo/feedback/baselines/quiz/*.html"))) == 8
    follow("docs/tas.md", tmp_path / "demo", grader_cli)
    assert (tmp_path / "demo/solutions/baselines/pinned/swapped-weights/marks.json").exists()


def test_the_guide_to_writing_assignments(course, pool):
    files = {path.name: path for path in new_assignment(course, "hw")}
    files["test_hidden.py"].write_text(blocks("docs/assignments.md", "python")[-1])
    assert blocks("docs/assignments.md", "toml")[1] in files["variants.toml"].read_text()
    assignment = Course(course.root).assignment("hw")
    result = graded(assignment, pool, reference_with(assignment))
    assert result.score == 10
    assert "BestLine.shifted_target" in [check.id for check in result.checks]


def test_the_public_api_is_documented():
    page = (ROOT / "docs/assignments.md").read_text()
    assert [name for name in grader.__all__ if not re.search(rf"`@?{name}\b", page)] == []
    assert all(getattr(grader, name).__doc__ for name in grader.__all__)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_options_exist(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for words in (words[1:] for words in commands(page) if words[0] == "grader"):
        command = typer.main.get_command(build_app())
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {option for parameter in command.params for option in (*parameter.opts, *parameter.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known
