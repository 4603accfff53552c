"""`grader serve`, and the commands that issue and revoke the site's tokens."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from grader.cli.console import say, warn
from grader.cli.options import Jobs, NoSandbox, TrustedNetwork
from grader.course.folder import Course
from grader.errors import UsageError
from grader.gradebook.access import issue_tokens, revoke_tokens, token_holders
from grader.gradebook.store import Gradebook
from grader.network import is_loopback
from grader.tabular.cell_writing import csv_bytes
from grader.web.server import listen, run_site
from grader.workflows.outputs import OutputFile

commands = typer.Typer()

Students = Annotated[list[str] | None, typer.Argument(metavar="[STUDENT]...", help="Ids from the roster.")]
Staff = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A member of staff, as the log will name them.")]


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Keep the default, and put a TLS proxy in front.")] = "127.0.0.1",
    jobs: Jobs = None,
    no_sandbox: NoSandbox = False,
    trusted_network: TrustedNetwork = False,
) -> None:
    """Run the site for uploads, the leaderboard and staff."""

    class Warnings(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warn(self.format(record))

    if not (is_loopback(host) or trusted_network):
        raise UsageError(
            f"On {host}, tokens and marks would cross the network unencrypted. Leave out --host, and put a TLS proxy on"
            " this machine. If only such a proxy can reach that address, add --trusted-network."
        )
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[Warnings()])
    course = Course.find()
    with Gradebook(course) as book, listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        warn(f"Serving {course.title} at http://{f'[{address}]' if ':' in address else address}:{port}/ until Ctrl-C.")
        if not token_holders(book, "student"):
            warn("No student can sign in yet. Run `grader roster FILE`, then `grader tokens`.")
        if not token_holders(book, "staff"):
            warn("No member of staff can sign in yet. Run `grader tokens --staff NAME`.")
        run_site(course, listener, jobs, not no_sandbox, warn)


@commands.command()
def tokens(
    students: Students = None,
    staff: Staff = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the CSV to this new file.")] = None,
) -> None:
    """Issue tokens for the site, as CSV.

    They go to everyone on the roster who has none, or anew to those named.
    """
    if output and output.exists():
        raise UsageError(f"{output} exists, and may hold the only copy of earlier tokens. Name a new file.")
    course = Course.find()
    place = output and OutputFile(course, output, "list of tokens")
    # If the tokens cannot be written out, the transaction is rolled back and none is issued.
    with Gradebook(course) as book, book.transaction():
        count, text = issue_tokens(book, students or [], staff or [])
        if not count:
            return warn("Everyone on the roster has a token. To replace one, run `grader tokens STUDENT`.")
        if place:
            place.save(csv_bytes(text))
        else:
            say(text.rstrip("\n"))
    return warn(f"Tokens issued: {count}. They cannot be shown again. Send each to its owner alone.")


@commands.command()
def revoke(students: Students = None, staff: Staff = None) -> None:
    """Take back people's tokens, and sign them out of the site. Their work is kept."""
    if not (students or staff):
        raise UsageError("Say whose token to revoke: `grader revoke STUDENT` or `grader revoke --staff NAME`.")
    with Gradebook(Course.find()) as book:
        users = revoke_tokens(book, students or [], staff or [])
    say(f"Revoked: {', '.join(user.id for user in users)}.")
