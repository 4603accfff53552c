"""Assemble the `grader` command from the modules beside this one."""

import importlib
import pkgutil
import sqlite3
import sys

import typer

import grader.cli
from grader.cli.console import warn
from grader.errors import UsageError


def build_app() -> typer.Typer:
    app = typer.Typer(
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
