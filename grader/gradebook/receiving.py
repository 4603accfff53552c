"""Store the attempts of a download, which may have been read before with less known about it."""

from dataclasses import replace

from grader.gradebook.store import Attempt, Gradebook, timestamp
from grader.intake.submission import Submission


def receive(
    book: Gradebook, assignment: str, submission: Submission, earlier: list[Attempt], *, fixed_time: bool
) -> Attempt:
    """Store a submission once, given the student's attempts so far, oldest first.

    `fixed_time` says that the origin names the attempt, so that another time for it is a correction of the zone.
    """
    digest, when, late = submission.work.digest, submission.submitted_at, submission.flagged_late
    same = [attempt for attempt in reversed(earlier) if attempt.digest == digest]
    if exact := [a for a in same if (a.submitted_at, a.flagged_late) == (when, late)]:
        return exact[0]
    # A second attempt would outrank or hide the first, and take the wrong lateness with it.
    for attempt in (a for a in same if a.origin == submission.origin):
        if when is None and attempt.submitted_at:
            return attempt
        if when and (fixed_time or attempt.submitted_at is None):
            book.db.execute(
                "UPDATE attempts SET submitted_at = ?, flagged_late = ? WHERE id = ?",
                (timestamp(when), late, attempt.id),
            )
            book.db.execute("DELETE FROM untimed WHERE attempt = ?", (attempt.id,))
            was = f"; was {attempt.submitted_at.isoformat()}" if attempt.submitted_at else ""
            book.log(assignment, "submission time", f"attempt {attempt.id}: {when.isoformat()}{was}", attempt.student)
            return replace(attempt, submitted_at=when, flagged_late=late)
    return book.add_attempt(assignment, submission)


def repeat(book: Gradebook, attempt: Attempt) -> None:
    """Record that a student went back to this work. As the latest attempt it counts, until a newer one arrives."""
    copy = book.db.execute(
        "INSERT INTO attempts SELECT NULL, assignment, student, digest, submitted_at, flagged_late, origin, problem, ?"
        " FROM attempts WHERE id = ?",
        (timestamp(), attempt.id),
    )
    book.db.execute("INSERT INTO untimed SELECT ? FROM untimed WHERE attempt = ?", (copy.lastrowid, attempt.id))


def mark_untimed(book: Gradebook, attempt: Attempt) -> None:
    book.db.execute("INSERT OR IGNORE INTO untimed VALUES (?)", (attempt.id,))


def hand_over(book: Gradebook, assignment: str, group: str, member: str) -> None:
    """Give a member the attempts that were filed under a group's own name before its members were known."""
    values = (member, assignment, group)
    if book.db.execute("UPDATE attempts SET student = ? WHERE assignment = ? AND student = ?", values).rowcount:
        book.db.execute("DELETE FROM choices WHERE assignment = ? AND student = ?", values[1:])
        book.log(assignment, "group recognised", f"the attempts of {group} are now its members'", member)
