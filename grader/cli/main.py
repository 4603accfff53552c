"""Assemble the `grader` command from the modules beside this one."""

import importlib
import pkgutil
import sqlite3
import sys
from typing import Any

import typer
from typer.core import TyperGroup

import grader.cli
from grader.cli.console import warn
from grader.errors import UsageError

_IN_ORDER_OF_USE = {
    "Set up": "demo init new data release roster due",
    "Take uploads": "tokens serve revoke",
    "Grade": "grade report similarity export",
    "Adjust marks": "marks late extend override log",
    "Settle a regrade request": "explain pin regrade",
    "Test the checks": "verify mutate",
}


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(len(name) for name, command in self.commands.items() if not command.hidden)
        for heading, names in _IN_ORDER_OF_USE.items():
            with formatter.section(heading):
                rows = [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names.split()]
                formatter.write_dl(rows)


def build_app() -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        help="Grade scikit-learn-style coursework: contract, leakage and a sealed split.",
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(grader.cli.__path__, "grader.cli."):
        if commands := getattr(importlib.import_module(module.name), "commands", None):
            app.add_typer(commands)
    return app


def main() -> None:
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
