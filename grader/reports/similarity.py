"""Flag work that copies an assignment's reference solution. A flag is for staff, and never changes a mark."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

from grader.course.folder import Assignment
from grader.gradebook.store import Attempt, Gradebook
from grader.intake.submission import Work
from grader.reports.code_shape import Fingerprint, file_source, phrases, statements, work_source

# Raise this when the method changes, so that stored flags are worked out again.
_METHOD = b"1"
_COPIED_SHARE = 0.7
# A reference with fewer phrases than this is what anyone would write.
_FEWEST_PHRASES = 25


class ReferenceCopies:
    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        self._reference = assignment.reference_path.read_bytes()
        self.version = hashlib.sha256(_METHOD + self._reference).hexdigest()

    @cached_property
    def _solution(self) -> set[Fingerprint]:
        from grader.release.starter import starter_source

        reference = file_source(self._assignment.module_file, self._reference)
        return phrases(statements(reference)) - phrases(statements(starter_source(self._assignment)))

    def share(self, work: Work) -> float:
        """How much of the reference, beyond the starter, the work holds. Padding the work does not lower it."""
        if len(self._solution) < _FEWEST_PHRASES:
            return 0.0
        return len(self._solution & phrases(statements(work_source(work)))) / len(self._solution)

    def is_copy(self, work: Work) -> bool:
        return self.share(work) >= _COPIED_SHARE


def flag_reference_copies(book: Gradebook, assignment: Assignment, attempts: Iterable[Attempt]) -> list[Attempt]:
    """Those of `attempts` that copy the reference. The verdict is stored, and shows as `Mark.reference_copy`."""
    attempts, copies = list(attempts), ReferenceCopies(assignment)
    query = "SELECT digest, is_copy FROM reference_copies WHERE assignment = ? AND examined_with = ?"
    verdicts = dict(book.db.execute(query, (assignment.name, copies.version)))
    fresh = {attempt.digest: attempt for attempt in attempts if attempt.digest not in verdicts}
    if fresh:
        verdicts |= {digest: copies.is_copy(book.work(attempt)) for digest, attempt in fresh.items()}
        with book.transaction():
            rows = [(assignment.name, digest, copies.version, verdicts[digest]) for digest in fresh]
            book.db.executemany("REPLACE INTO reference_copies VALUES (?, ?, ?, ?)", rows)
    return [attempt for attempt in attempts if verdicts[attempt.digest]]
