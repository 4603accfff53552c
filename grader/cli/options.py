"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.grading.pool import Pool

AssignmentName = Annotated[str, typer.Argument(metavar="ASSIGNMENT", help="A folder's name under assignments/.")]
SomeAssignment = Annotated[str | None, typer.Argument(metavar="[ASSIGNMENT]", help="[default: every assignment]")]
Student = Annotated[str, typer.Argument(metavar="STUDENT", help="Any id that the roster holds.")]
Quiz = Annotated[bool, typer.Option("--quiz", help="Use the provisional marks, even if there are final ones.")]
Page = Annotated[Path | None, typer.Option(metavar="FILE", help="By default the page goes in exports/.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=1024, help="Worker processes. [default: one per core]")]
Final = Annotated[bool, typer.Option("--final", help="Use the test half and a second set of examples.")]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run submissions unconfined. Recorded with the grades.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Grade on a Dask cluster's workers.")]


def open_pool(jobs: int | None, scheduler: str | None = None) -> "Pool":
    if not scheduler:
        from grader.grading.pool import Pool

        return Pool(jobs)
    try:
        from grader.grading.dask_pool import DaskPool
    except ModuleNotFoundError:
        raise UsageError("--scheduler needs Dask. Install the grader with its `dask` extra.") from None
    return DaskPool(scheduler, jobs)
