"""What all the commands have in common."""

import re

import pytest
import typer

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
    main_job = ["demo", "init", "release", "grade", "export"]
    assert [name for name in names if name in main_job] == main_job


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
