"""Who may use the site: personal tokens, and the browser sessions opened with them."""

import csv
import hashlib
import io
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from grader.errors import UsageError
from grader.gradebook.directory import Directory, Person
from grader.gradebook.store import Gradebook, timestamp
from grader.tabular.cell_writing import text_cell

SESSION_LIFE = timedelta(days=14)

Role = Literal["student", "staff"]


@dataclass(frozen=True, slots=True)
class User:
    role: Role
    id: str


def _digest(secret: str) -> str:
    # The secrets are long and random, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _log(book: Gradebook, kind: str, user: User) -> None:
    book.log("", kind, f"{user.role} {user.id}", user.id if user.role == "student" else "")


def issue_token(book: Gradebook, user: User) -> str:
    """Make a token, replacing any that the user had. Only its digest is stored, so it cannot be shown again."""
    # Letters and digits only: one double click selects it, and no spreadsheet takes it for a number or a formula.
    token = f"gr{secrets.token_hex(20)}"
    with book.transaction():
        revoke_token(book, user)
        book.db.execute(f"INSERT INTO tokens (digest, {user.role}) VALUES (?, ?)", (_digest(token), user.id))
        _log(book, "token issued", user)
    return token


def revoke_token(book: Gradebook, user: User) -> None:
    """Delete the user's token, which also ends their sessions."""
    with book.transaction():
        if book.db.execute(f"DELETE FROM tokens WHERE {user.role} = ?", (user.id,)).rowcount:
            _log(book, "token revoked", user)


def token_holders(book: Gradebook, role: Role) -> set[str]:
    return {person for (person,) in book.db.execute(f"SELECT {role} FROM tokens WHERE {role} IS NOT NULL")}


def _holder(book: Gradebook, token_digest: str) -> User | None:
    """The owner of a token. A student who is no longer on the roster gets None."""
    found = book.db.execute(
        "SELECT student, staff FROM tokens LEFT JOIN people USING (student)"
        " WHERE digest = ? AND (listed OR staff IS NOT NULL)",
        (token_digest,),
    ).fetchone()
    if not found:
        return None
    return User("staff", found[1]) if found[0] is None else User("student", found[0])


def token_user(book: Gradebook, token: str) -> User | None:
    return _holder(book, _digest(token.strip()))


def open_session(book: Gradebook, token: str) -> str | None:
    """The new session's secret, or None if the token is not valid."""
    if token_user(book, token) is None:
        return None
    session = secrets.token_urlsafe(32)
    with book.transaction():
        book.db.execute("DELETE FROM sessions WHERE expires_at < ?", (timestamp(),))
        book.db.execute(
            "INSERT INTO sessions SELECT ?, digest, ? FROM tokens WHERE digest = ?",
            (_digest(session), timestamp(datetime.now(UTC) + SESSION_LIFE), _digest(token.strip())),
        )
    return session


def session_user(book: Gradebook, session: str) -> User | None:
    query = "SELECT token FROM sessions WHERE digest = ? AND expires_at > ?"
    token_digest = book.value(query, _digest(session), timestamp())
    return _holder(book, token_digest) if token_digest else None


def end_session(book: Gradebook, session: str) -> None:
    book.db.execute("DELETE FROM sessions WHERE digest = ?", (_digest(session),))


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
