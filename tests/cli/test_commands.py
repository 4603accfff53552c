"""What all the commands have in common."""

import importlib
import pkgutil
import re
import subprocess
import sys

import pytest
import typer

import grader.cli
from grader.cli.main import build_app
from grader.errors import UsageError
from grader.gradebook.roster import import_roster
from grader.gradebook.store import Gradebook
from tests.gradebook.marked import hand_in, run, small_course


@pytest.fixture
def marked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    course = small_course(tmp_path)
    (tmp_path / "roster.csv").write_text("id,email\ns1,s1@example.edu\n")
    with Gradebook(course) as book:
        import_roster(book, tmp_path / "roster.csv")
        hand_in(book, "s1", 15)
    return course


def test_help_lists_every_command_in_order_of_use_with_one_whole_line_each():
    listed = run("--help").output.partition("Set up:")[2]
    rows = [line.split(maxsplit=1) for line in listed.splitlines() if line.startswith(" ")]
    assert all(re.fullmatch(r"[A-Z].*[^.]\.", summary) for _, summary in rows)
    names, commands = [name for name, _ in rows], typer.main.get_command(build_app()).commands
    assert sorted(names) == sorted(name for name, command in commands.items() if not command.hidden)
    assert dict(rows) == {name: commands[name].get_short_help_str(200) for name in names}
    main_job = ["demo", "init", "release", "grade", "export"]
    assert [name for name in names if name in main_job] == main_job


def test_every_command_that_a_module_offers_can_be_reached():
    offered = typer.Typer()
    for module in pkgutil.iter_modules(grader.cli.__path__, "grader.cli."):
        offered.add_typer(getattr(importlib.import_module(module.name), "commands", typer.Typer()))
    assert set(typer.main.get_group(offered).commands) == set(typer.main.get_group(build_app()).commands)


@pytest.mark.parametrize("command", ["--help", "marks show means", "due means", "log", "roster", "explain means s1"])
def test_light_commands_import_no_numerical_library(marked, command):
    words = [sys.executable, "-X", "importtime", "-m", "grader", *command.split()]
    imports = subprocess.run(words, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports and not re.search(r"\| +(numpy|pandas|sklearn)$", imports, re.MULTILINE)


@pytest.mark.parametrize("name", ["secret", "gradebook.sqlite"])
@pytest.mark.parametrize(
    "command",
    [
        "export means --output",
        "export means --format gradescope --output",
        "report means --output",
        "similarity means --output",
        "grade means . --json",
        "verify means --junit",
    ],
)
def test_no_output_replaces_a_private_file(marked, command, name):
    assert marked.secret
    before = (marked.private / name).read_bytes()
    (marked.root / "link").symlink_to(marked.private / name)
    for path in (f".private/{name}", "link"):
        with pytest.raises(UsageError, match=r"private files|own gradebook"):
            run(*command.split(), path)
    assert (marked.private / name).read_bytes() == before


@pytest.mark.parametrize("command", ["explain", "pin"])
def test_a_regrade_request_may_name_a_student_by_any_id(marked, command):
    assert "Model.second" in run(command, "means", "s1@example.edu").output
