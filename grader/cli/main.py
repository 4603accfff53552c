"""The `grader` command. A subcommand's module is imported only when that subcommand is used."""

import importlib
import io
import os
import sqlite3
import sys
from collections import UserDict
from typing import Any

import typer
from typer.core import TyperGroup

from grader import progress
from grader.cli.console import warn
from grader.errors import UsageError

# Each command's name, module and summary, in the order of `grader --help`. The summaries repeat the first sentence
# of each command's docstring, so that listing them does not import NumPy and scikit-learn.
_SECTIONS = {
    "Set up": [
        ("demo", "grade", "Make a course and a small class, and grade it."),
        ("init", "course", "Make a course, with five assignments and its own secret."),
        ("new", "course", "Add a small working assignment, for you to rewrite."),
        ("import", "authoring", "Add nbgrader's source notebooks as assignments."),
        ("data", "data", "Use your own data: split it and seal the held-out rows."),
        ("release", "authoring", "Build what students receive, as a folder and a zip."),
        ("roster", "course", "Import the class list, or with no file, show it."),
        ("due", "deadlines", "Set or show the due date and the late policy."),
        ("backup", "course", "Write the whole course to one file."),
        ("restore", "course", "Bring a course back from a backup."),
    ],
    "Take uploads": [
        ("tokens", "serve", "Issue tokens for the site, as CSV."),
        ("serve", "serve", "Run the site for uploads, the leaderboard and staff."),
        ("revoke", "serve", "Take back people's tokens, and sign them out of the site."),
    ],
    "Grade": [
        ("grade", "grade", "Grade submissions, record marks and write feedback pages."),
        ("state", "grade", "Show or change whether an assignment is open, closed or final."),
        ("report", "export", "Write a page of the class's scores and most common faults."),
        ("similarity", "export", "Write a page of the submissions that share code."),
        ("export", "export", "Write marks, feedback pages or a Gradescope autograder."),
    ],
    "Adjust marks": [
        ("marks", "marks", "Show the totals, and import parts that are marked by hand."),
        ("late", "deadlines", "List late work, or state when work was handed in."),
        ("extend", "deadlines", "Give one student a later due date, or waive their lateness."),
        ("override", "marks", "Set one student's total by hand."),
        ("log", "marks", "Show every decision, who made it and what it replaced."),
    ],
    "Settle a regrade request": [
        ("explain", "regrade", "Show a student's lost checks, with example and traceback."),
        ("pin", "regrade", "Keep a submission and its agreed marks for `verify`."),
        ("regrade", "regrade", "Show whose marks would move under today's checks, and why."),
    ],
    "Test the checks": [
        ("verify", "authoring", "Show that assignments grade right."),
        ("mutate", "authoring", "List small changes to the reference that keep full marks."),
    ],
}
_LISTED = {name: module for rows in _SECTIONS.values() for name, module, _ in rows}
_MODULES = _LISTED | {"gradescope-setup": "grade", "gradescope-run": "grade"}
_PLAIN: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False, "rich_markup_mode": None}


class _LazyCommands(UserDict[str, Any]):
    """Holds the name of each command's module, and gives the command itself when asked."""

    def __getitem__(self, name: str) -> Any:
        app = typer.Typer(**_PLAIN)
        app.add_typer(importlib.import_module(f"grader.cli.{self.data[name]}").commands)
        return typer.main.get_group(app).commands[name]


class _LazyGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = _LazyCommands(_MODULES)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, _LISTED))
        for heading, rows in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), summary) for name, _, summary in rows])


def build_app() -> typer.Typer:
    summary = "Grade scikit-learn-style coursework: contract, leakage and a sealed split."
    # Without a callback, Typer refuses an app that has no commands of its own.
    return typer.Typer(cls=_LazyGroup, callback=lambda: None, help=summary, no_args_is_help=True, **_PLAIN)


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":
        # Names of people and files can hold any letter. Python can change its encoding only by starting again.
        command = [sys.executable, "-X", "utf8", *sys.orig_argv[1:]]
        os.execve(sys.executable, command, os.environ | {"PYTHONUTF8": "1"})
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    progress.show()
    try:
        build_app()(prog_name="grader")
    except SystemExit as stop:
        if stop.code == 130:
            warn("Stopped. Recorded results are kept; run the command again to carry on.")
        raise
    except UsageError as error:
        warn(f"Error: {error}")
        sys.exit(2)
    except (OSError, sqlite3.OperationalError) as error:
        warn(f"Error: {error}. Check the path, its permissions and the free disk space, then run the command again.")
        sys.exit(2)
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # Its subclasses mean a mistake of ours.
            raise
        warn(f"Error: the gradebook is damaged ({error}). `grader restore FILE DIR` brings back a backup.")
        sys.exit(2)
