"""Say when an assignment is group work, in which one member's upload to the site counts for all."""

from grader.course.folder import Assignment
from grader.gradebook.directory import Directory
from grader.gradebook.receiving import copy_attempt
from grader.gradebook.store import Attempt, Gradebook


def teammates(book: Gradebook, assignment: Assignment, student: str) -> list[str]:
    """The other members of the student's team. A group of the whole course may be a class, so it needs `group_work`."""
    if assignment.config.group_work:
        directory = Directory(book, assignment.name)
        members = directory.members(directory.groups.get(student, ""))
    elif assignment.config.group_work is None:
        rows = book.db.execute(
            "SELECT other.student FROM team_assignments JOIN memberships AS own USING (assignment)"
            " JOIN memberships AS other USING (assignment, name) JOIN people ON people.student = other.student"
            " WHERE assignment = ? AND own.student = ? AND listed ORDER BY 1",
            (assignment.name, student),
        )
        members = [member for (member,) in rows]
    else:
        members = []
    return [member for member in members if member != student]


def declare_teams(book: Gradebook, assignment: Assignment) -> None:
    """Take the assignment's own groups for teams, and give each member the uploads that the others made so far."""
    with book.transaction():
        if book.db.execute("INSERT OR IGNORE INTO team_assignments VALUES (?)", (assignment.name,)).rowcount:
            book.log(assignment.name, "group work", "an upload counts for every member of its sender's group")
            for attempt in book.attempts(assignment.name):
                for member in teammates(book, assignment, attempt.student) if attempt.receipt else ():
                    theirs = book.attempts(assignment.name, member)
                    if not any(map(attempt.is_same_upload, theirs)):
                        copy_attempt(book, attempt, member)


def with_same_upload(book: Gradebook, attempt: Attempt) -> list[Attempt]:
    """The attempt, and the copies of it that the other members of its team have."""
    query = "SELECT id FROM attempts INDEXED BY attempts_by_work WHERE digest = ? AND assignment = ? AND student != ?"
    rows = book.db.execute(query, (attempt.digest, attempt.assignment, attempt.student)).fetchall()
    others = filter(None, (book.attempt(number) for (number,) in rows))
    # A file from a folder has no time, and then only its place shows that it is one upload.
    return [attempt, *(one for one in others if one.is_same_upload(attempt) and one.origin == attempt.origin != "")]
