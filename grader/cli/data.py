"""`grader data`: seal the instructor's own data."""

import sys
from pathlib import Path
from typing import Annotated, cast, get_args

import typer

from grader.cli.console import say, warn
from grader.cli.options import AssignmentName
from grader.course.config import SplitKind
from grader.course.folder import Course
from grader.database.connection import data_usage
from grader.datasets import store
from grader.datasets.making import generate as generated
from grader.datasets.making import read_dataset
from grader.datasets.source import Options
from grader.errors import UsageError
from grader.grading.suite import Suite
from grader.release.publish import threshold_lines
from grader.workflows.sealing import replace_data

commands = typer.Typer()


@commands.command()
def data(
    name: AssignmentName,
    file: Annotated[Path | None, typer.Argument(help="A CSV, TSV or .xlsx file. Without one, show the data.")] = None,
    test: Annotated[Path | None, typer.Option(metavar="FILE", help="Seal these rows, and release all of FILE.")] = None,
    user: Annotated[str | None, typer.Option(metavar="COL", help="The column of user ids.")] = None,
    item: Annotated[str | None, typer.Option(metavar="COL", help="The column of item ids.")] = None,
    target: Annotated[str | None, typer.Option(metavar="COL", help="The column to predict.")] = None,
    by: Annotated[
        str | None, typer.Option(metavar="KIND", help="Split by pair, user, item, group, stratified or time.")
    ] = None,
    group: Annotated[str | None, typer.Option(metavar="COL", help="Rows of one group stay on one side.")] = None,
    time: Annotated[str | None, typer.Option(metavar="COL", help="The latest rows are sealed.")] = None,
    drop: Annotated[list[str] | None, typer.Option(metavar="COL", help="Leave a column out. Repeatable.")] = None,
    text: Annotated[list[str] | None, typer.Option(metavar="COL", help="Keep a column as text. Repeatable.")] = None,
    sealed_fraction: Annotated[
        float | None, typer.Option(metavar="F", help="The share of the rows to seal; 0.2 unless given.")
    ] = None,
    generate: Annotated[bool, typer.Option("--generate", help="Use the course's generated data.")] = False,
    restore: Annotated[str | None, typer.Option(metavar="DIGEST", help="Go back to an earlier data set.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Go ahead where confirmation is needed.")] = False,
) -> None:
    """Use your own data: split it and seal the held-out rows.

    The thresholds are computed again.
    """
    assignment = Course.find().assignment(name)
    store.data_settings(assignment)
    _ = assignment.course.secret  # A clone is refused before any file is read.
    if by is not None and by not in get_args(SplitKind):
        raise UsageError(f"--by cannot be {by!r}. Use one of: {', '.join(get_args(SplitKind))}.")
    options = Options(
        test=test,
        user=user,
        item=item,
        target=target,
        group=group,
        time=time,
        by=cast(SplitKind | None, by),
        drop=tuple(drop or ()),
        text=tuple(text or ()),
        sealed_fraction=sealed_fraction,
    )
    sources = (file is not None) + generate + (restore is not None)
    if sources > 1:
        raise UsageError("Give only one of FILE, --generate and --restore.")
    if file is not None:
        dataset, notes = read_dataset(assignment, file, options)
        say("\n".join(notes))
    elif options != Options():
        raise UsageError(f"These options describe a file. Give one: `grader data {name} FILE ...`.")
    elif generate:
        dataset = generated(assignment)
    else:
        dataset = store.load(assignment) if restore is None else store.load_earlier(assignment, restore)

    changed = sources and replace_data(assignment, dataset, lambda risks: _confirm(risks, yes))
    say(
        f"{name} uses data set {dataset.digest[:12]} ({dataset.source}): {len(dataset.train):,} training rows, "
        f"{len(dataset.quiz):,} sealed for the quiz and {len(dataset.test):,} for the test."
    )
    for digest, source in store.stored(assignment).items():
        if digest != dataset.digest:
            say(f"Also kept: {digest[:12]} ({source}). `grader data {name} --restore {digest[:12]}` goes back to it.")
    if changed and store.released_at(assignment):
        say(f"The release holds the earlier data. Run `grader release {name}` again, and hand out the new zip.")
    if changed and data_usage(assignment).graded_students:
        say(f"The class's marks rest on the earlier data until the next grading. `grader regrade {name}` previews it.")
    del dataset  # The thresholds load their own copy.
    say("\n".join(threshold_lines(Suite(assignment, "quiz"))))


def _confirm(risks: list[str], yes: bool) -> None:
    warn("\n".join(risks))
    if not yes and not (sys.stdin.isatty() and typer.confirm("Go ahead?", err=True)):
        raise UsageError("Nothing was changed. To go ahead all the same, run the command again with --yes.")
