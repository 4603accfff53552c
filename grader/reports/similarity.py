"""Flag work that copies one of the course's own solutions. A flag is for staff, and never changes a mark."""

import hashlib
import re
from collections.abc import Iterable
from functools import cached_property

from grader.course.folder import Assignment
from grader.course.starter import starter_source
from grader.course.variants import read_variants
from grader.gradebook.store import Attempt, Gradebook
from grader.intake.submission import Work
from grader.reports.code_shape import Fingerprint, file_source, shapes, work_source

# The defaults for comparing submissions with each other. The first two are percentages.
THRESHOLD, COMMON, LISTINGS = 60, 50, 100
# Raise this when the method changes, so that stored flags are worked out again.
_METHOD = b"3"
# Shares of the reference's statements. Independent solutions reach about a third, and the most alike three quarters.
_DISGUISED, _EDITED = 0.8, 0.4
# A reference with fewer tokens than this, or with fewer names of its own, could be matched by chance.
_MIN_TOKENS, _MIN_NAMES = 80, 4
_COINED_NAME = re.compile(r"^[ \t]*(?:def (\w+)|([\w, ]+) = )", re.MULTILINE)


class ReferenceCopies:
    """A copy has nearly all of one solution's statements, or many of them along with the names that it coined.

    The solutions are the reference, each variant that has a file of its own, and the models behind the tiers.
    """

    def __init__(self, assignment: Assignment) -> None:
        self._assignment = assignment
        others = {variant.file for variant in read_variants(assignment).variants.values()} | {"anchors.py"}
        paths = [assignment.reference_path, *(assignment.solution_dir / name for name in sorted(others - {""}))]
        self._solutions = {path: path.read_bytes() for path in paths if path.is_file()}
        self.version = hashlib.sha256(b"\0".join([_METHOD, *self._solutions.values()])).hexdigest()

    @cached_property
    def _beyond_starter(self) -> list[tuple[set[Fingerprint], set[str]]]:
        starter, found = starter_source(self._assignment), []
        for solution in (file_source(path.name, content) for path, content in self._solutions.items()):
            coined = _words(" ".join(map("".join, _COINED_NAME.findall(solution)))) - _words(starter)
            found.append((shapes(solution) - shapes(starter), {name for name in coined if "_" in name.rstrip("_")}))
        return found

    def is_copy(self, work: Work) -> bool:
        source = work_source(work)
        own_shapes, own_words = shapes(source), _words(source)
        for solution, names in self._beyond_starter:
            if (tokens := sum(map(len, solution))) >= _MIN_TOKENS:
                # Divide by the size of the solution, so that padding the work does not lower the share.
                share = sum(map(len, solution & own_shapes)) / tokens
                keeps_names = len(names & own_words) >= max(_MIN_NAMES, len(names) / 2)
                if share >= (_EDITED if keeps_names else _DISGUISED):
                    return True
        return False


def _words(source: str) -> set[str]:
    return set(re.findall(r"\w+", source))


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
