"""Move a class to other checks, data or libraries, and keep a record of every score that moves."""

from grader.course.folder import Split
from grader.gradebook.granted_points import granted_points, score_with_granted
from grader.gradebook.store import Gradebook


def replace_versions(book: Gradebook, assignment: str, split: Split, versions: str, cause: str) -> None:
    """From now on only results of `versions` give marks on this half."""
    with book.transaction():
        before, granted = book.standing_records(assignment, split), granted_points(book, assignment)
        book.set_standing_versions(assignment, split, versions)
        after, moved = book.standing_records(assignment, split), 0
        for attempt in book.attempts(assignment):
            old, new = before.get(attempt.id), after.get(attempt.id)
            book.db.execute("DELETE FROM score_moves WHERE attempt = ? AND split = ?", (attempt.id, split))
            if not (old and old.score is not None and new and new.score is not None) or attempt.problem:
                continue
            was, now = (
                score_with_granted(book.body(one), granted[attempt.id]) if attempt.id in granted else one.score
                for one in (old, new)
            )
            if (was, old.max_score) != (now, new.max_score):
                row = (attempt.id, split, was, old.max_score, cause)
                book.db.execute("INSERT INTO score_moves VALUES (?, ?, ?, ?, ?)", row)
                book.log(assignment, "regraded", f"{split}: {was} to {now}", attempt.student)
                moved += 1
        book.log(assignment, "class regraded", f"{split}: {cause}. Scores that moved: {moved}")
