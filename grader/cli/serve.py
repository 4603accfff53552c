"""`grader serve`, and the tokens that let people in."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from grader.cli.console import say, warn
from grader.cli.options import Jobs, NoSandbox
from grader.cli.output import spare_private_files
from grader.errors import UsageError

if TYPE_CHECKING:
    from grader.gradebook.access import User
    from grader.gradebook.roster import Directory

commands = typer.Typer()

Students = Annotated[list[str] | None, typer.Argument(metavar="[STUDENT]...", help="Ids from the roster.")]
Staff = Annotated[list[str] | None, typer.Option(metavar="NAME", help="A member of staff, as the log will name them.")]


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="Keep the default, and put a TLS proxy in front.")] = "127.0.0.1",
    jobs: Jobs = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Run the site for uploads, the leaderboard and staff."""
    import ipaddress
    import logging

    from grader.course.folder import Course
    from grader.gradebook.access import token_holders
    from grader.gradebook.store import Gradebook
    from grader.web.server import listen, run_site

    class Warnings(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            warn(self.format(record))

    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[Warnings()])
    course = Course.find()
    with Gradebook(course) as book, listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        warn(f"Serving {course.title} at http://{f'[{address}]' if ':' in address else address}:{port}/ until Ctrl-C.")
        if not ipaddress.ip_address(address).is_loopback:
            warn("Tokens and marks will cross the network unencrypted, unless a TLS proxy is in front.")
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
    import csv
    import io

    from grader.course.folder import Course, write_atomically
    from grader.gradebook.access import User, issue_token, token_holders
    from grader.gradebook.roster import Directory, Person
    from grader.gradebook.store import Gradebook
    from grader.reports.exports.cells import csv_bytes, text_cell

    if output and output.exists():
        raise UsageError(f"{output} exists, and may hold the only copy of earlier tokens. Name a new file.")
    spare_private_files(course := Course.find(), output)
    # One transaction: tokens that could not be written out are not issued.
    with Gradebook(course) as book, book.transaction():
        directory = Directory(book)
        if students or staff:
            users = _named(directory, students, staff)
        elif directory.listed:
            users = [User("student", who) for who in sorted(directory.listed - token_holders(book, "student"))]
        else:
            raise UsageError("The roster is empty. Import it with `grader roster FILE`.")
        if not users:
            return warn("Everyone on the roster has a token. To replace one, run `grader tokens STUDENT`.")
        writer = csv.writer(table := io.StringIO(), lineterminator="\n")
        writer.writerow(["role", "id", "name", "email", "token"])
        for user in users:
            person = directory.person(user.id) if user.role == "student" else Person(student=user.id)
            if not person.listed:
                raise UsageError(f"{user.id} is not on the roster. Add them with `grader roster FILE`.")
            writer.writerow(map(text_cell, [user.role, user.id, person.name, person.email, issue_token(book, user)]))
        text = table.getvalue()
        if output:
            write_atomically(output, csv_bytes(text))
        else:
            say(text.rstrip("\n"))
    return warn(f"Tokens issued: {len(users)}. They cannot be shown again. Send each to its owner alone.")


@commands.command()
def revoke(students: Students = None, staff: Staff = None) -> None:
    """Take back people's tokens, and sign them out of the site. Their work is kept."""
    from grader.course.folder import Course
    from grader.gradebook.access import revoke_token, token_holders
    from grader.gradebook.roster import Directory
    from grader.gradebook.store import Gradebook

    if not (students or staff):
        raise UsageError("Say whose token to revoke: `grader revoke STUDENT` or `grader revoke --staff NAME`.")
    with Gradebook(Course.find()) as book, book.transaction():
        users = _named(Directory(book), students, staff)
        for user in users:
            if user.id not in (holders := token_holders(book, user.role)):
                others = f" Staff with one: {', '.join(sorted(holders)) or 'none'}." if user.role == "staff" else ""
                raise UsageError(f"{user.id} has no token, so nothing was revoked.{others}")
            revoke_token(book, user)
    say(f"Revoked: {', '.join(user.id for user in users)}.")


def _named(directory: "Directory", students: list[str] | None, staff: list[str] | None) -> "list[User]":
    from grader.gradebook.access import User

    users = [User("staff", name.strip()) for name in staff or ()]
    if not all(user.id for user in users):
        raise UsageError("--staff needs a name.")
    for given in students or ():
        if not (student := directory.named(given)):
            raise UsageError(f"No student has the id {given!r}. `grader roster` lists the class.")
        users.append(User("student", student))
    return list(dict.fromkeys(users))
