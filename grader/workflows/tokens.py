"""Issue and revoke the site's tokens for people whom staff name."""

import csv
import io

from grader.errors import UsageError
from grader.gradebook.access import User, issue_token, revoke_token, token_holders
from grader.gradebook.directory import Directory, Person
from grader.gradebook.store import Gradebook
from grader.tabular.cell_writing import text_cell


def issue_tokens(book: Gradebook, students: list[str], staff: list[str]) -> tuple[int, str]:
    """Return the number of new tokens, and a CSV of them. If nobody is named, they go to students who have none."""
    directory = Directory(book)
    if students or staff:
        users = _named(directory, students, staff)
    elif directory.listed:
        users = [User("student", who) for who in sorted(directory.listed - token_holders(book, "student"))]
    else:
        raise UsageError("The roster is empty. Import it with `grader roster FILE`.")
    writer = csv.writer(table := io.StringIO(), lineterminator="\n")
    writer.writerow(["role", "id", "name", "email", "token"])
    for user in users:
        person = directory.person(user.id) if user.role == "student" else Person(student=user.id)
        if not person.listed:
            raise UsageError(f"{user.id} is not on the roster. Add them with `grader roster FILE`.")
        writer.writerow(map(text_cell, [user.role, user.id, person.name, person.email, issue_token(book, user)]))
    return len(users), table.getvalue()


def revoke_tokens(book: Gradebook, students: list[str], staff: list[str]) -> list[User]:
    with book.transaction():
        users = _named(Directory(book), students, staff)
        for user in users:
            if user.id not in (holders := token_holders(book, user.role)):
                others = f" Staff with one: {', '.join(sorted(holders)) or 'none'}." if user.role == "staff" else ""
                raise UsageError(f"{user.id} has no token, so nothing was revoked.{others}")
            revoke_token(book, user)
    return users


def _named(directory: Directory, students: list[str], staff: list[str]) -> list[User]:

    users = [User("staff", name.strip()) for name in staff]
    if not all(user.id for user in users):
        raise UsageError("--staff needs a name.")
    for given in students:
        if not (student := directory.named(given)):
            raise UsageError(f"No student has the id {given!r}. `grader roster` lists the class.")
        users.append(User("student", student))
    return list(dict.fromkeys(users))
