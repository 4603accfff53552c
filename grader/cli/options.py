"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AssignmentName = Annotated[str, typer.Argument(metavar="ASSIGNMENT", help="A folder's name under assignments/.")]
SomeAssignment = Annotated[str | None, typer.Argument(metavar="[ASSIGNMENT]", help="[default: every assignment]")]
Student = Annotated[str, typer.Argument(metavar="STUDENT", help="Any id that the roster holds.")]
Quiz = Annotated[bool, typer.Option("--quiz", help="Use the provisional marks, even if there are final ones.")]
Page = Annotated[Path | None, typer.Option(metavar="FILE", help="By default the page goes in exports/.")]
Jobs = Annotated[int | None, typer.Option(min=1, max=1024, help="Worker processes. [default: one per core]")]
Final = Annotated[bool, typer.Option("--final", help="Use the test half and a second set of examples.")]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run submissions unconfined. Recorded with the grades.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Grade on a Dask cluster's workers.")]
Reason = Annotated[str, typer.Option(help="Kept in the log.")]
Remove = Annotated[bool, typer.Option("--remove", help="Take it back.")]
SkipUnknown = Annotated[bool, typer.Option("--skip-unknown", help="Pass over rows that match no student.")]
TrustedNetwork = Annotated[
    bool, typer.Option("--trusted-network", help="Allow secrets to cross the network unencrypted.")
]
