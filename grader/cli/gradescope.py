"""The two commands that the scripts of a Gradescope autograder call. Nobody types them."""

from pathlib import Path

import typer

from grader.cli.console import say
from grader.platforms.gradescope import autograder

commands = typer.Typer()


@commands.command("gradescope-setup", hidden=True)
def setup(root: Path) -> None:
    """Prepare the exported course in ROOT/source."""
    autograder.set_up(root.resolve())
    say("The autograder is ready.")


@commands.command("gradescope-run", hidden=True)
def run(root: Path) -> None:
    """Grade ROOT/submission, and write ROOT/results/results.json."""
    say(f"Graded. Confinement: {autograder.grade_submission(root.resolve()) or 'no code was run'}.")
