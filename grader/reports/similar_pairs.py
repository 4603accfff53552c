"""Find the submissions that share code, and show them side by side. It never changes a mark."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction.text import CountVectorizer

from grader.course.folder import Assignment
from grader.course.starter import starter_source
from grader.gradebook.directory import Directory
from grader.gradebook.store import Attempt, Gradebook
from grader.intake.files import Refusal
from grader.intake.prediction_file import PredictionFile, prediction_files
from grader.intake.submission import Work
from grader.reports.code_shape import Fingerprint, StatementShape, file_source, shapes, statements, work_source
from grader.reports.similarity import flag_reference_copies

_RUN_TOKENS = 12
# The fewest shared runs that make a pair: about four ordinary lines. Fewer can be shared by chance.
_MIN_SHARED = 30
_ROWS_AT_ONCE = 256


@dataclass(frozen=True)
class ComparedWork:
    """What one student, or one group, handed in."""

    students: tuple[str, ...]
    source: str
    reference_copy: bool = False
    # Entries of one group are not paired.
    group: str = ""
    # For each file of predictions that can be read: its name, and a digest of its values.
    predictions: tuple[tuple[str, bytes], ...] = ()


@dataclass(frozen=True)
class Pair:
    """Two entries, by position. `share` is how much of the smaller one's own code is also in the other."""

    first: int
    second: int
    share: float


class Comparison:
    """An index from runs of tokens to the entries that hold them. Only entries that share a run are compared."""

    def __init__(self, entries: Sequence[ComparedWork], given: Collection[Fingerprint], common: float = 0.5) -> None:
        self.entries, self._given = entries, given
        self._vectorizer = CountVectorizer(analyzer=self._hashes, binary=True, dtype=np.int32)
        holds = self._vectorizer.fit_transform([entry.source for entry in entries])
        holders = np.asarray(holds.sum(axis=0)).ravel()
        self._distinctive = holders <= max(2, common * len(entries))
        self._distinctive[self._vectorizer.vocabulary_[0]] = False
        self._sizes = holds @ self._distinctive.astype(np.int32)
        self._holds = holds[:, self._distinctive & (holders > 1)]

    def _hashes(self, source: str) -> list[int]:
        # The 0 keeps the vocabulary from being empty when nobody has written anything.
        return [0, *(run for run, _ in self._runs(source))]

    def _runs(self, source: str) -> list[tuple[int, StatementShape]]:
        """Each run's hash, with the statement in its middle."""
        code = [one for one in statements(source) if one.shape not in self._given]
        tokens = tuple(token for one in code for token in (*one.shape, ";"))
        owners = [one for one in code for _ in range(len(one.shape) + 1)]
        starts = range(len(tokens) - _RUN_TOKENS + 1)
        return [(hash(tokens[start : start + _RUN_TOKENS]), owners[start + _RUN_TOKENS // 2]) for start in starts]

    def closest(self, threshold: float) -> list[Pair]:
        """Pair each entry with its closest match only, closest first. So n copies give fewer than n pairs."""
        pairs = set()
        index = self._holds.T.tocsr()
        numbers: dict[str, int] = {}
        teams = np.array(
            [numbers.setdefault(one.group, row) if one.group else row for row, one in enumerate(self.entries)]
        )
        for start in range(0, len(self.entries), _ROWS_AT_ONCE):
            for row, met in enumerate(self._holds[start : start + _ROWS_AT_ONCE] @ index, start):
                keep = (teams[met.indices] != teams[row]) & (met.data >= _MIN_SHARED)
                others, shared = met.indices[keep], met.data[keep]
                shares = shared / np.minimum(self._sizes[row], self._sizes[others])
                if len(others) and shares[best := np.lexsort((others, -shared, -shares))[0]] >= threshold:
                    other = int(others[best])
                    pairs.add(Pair(min(row, other), max(row, other), float(shares[best])))
        return sorted(pairs, key=lambda pair: (-pair.share, pair.first, pair.second))

    def clusters(self, pairs: Sequence[Pair]) -> list[list[Pair]]:
        """Group the pairs into connected clusters, keeping their order."""
        links = ([1] * len(pairs), ([pair.first for pair in pairs], [pair.second for pair in pairs]))
        _, labels = connected_components(coo_array(links, shape=(len(self.entries),) * 2), directed=False)
        gathered: dict[int, list[Pair]] = {}
        for pair in pairs:
            gathered.setdefault(labels[pair.first], []).append(pair)
        return list(gathered.values())

    def passed_over(self, pairs: Sequence[Pair]) -> list[list[ComparedWork]]:
        """Sets of identical entries that are in no pair, since what they share is too common or too short to count."""
        paired = {row for pair in pairs for row in (pair.first, pair.second)}
        alike: dict[str, list[ComparedWork]] = {}
        for row, entry in enumerate(self.entries):
            if row not in paired:
                alike.setdefault("".join(entry.source.split()), []).append(entry)
        apart = filter(_are_apart, alike.values())
        return sorted((same for same in apart if self._runs(same[0].source)), key=len, reverse=True)

    def same_predictions(self) -> list[tuple[str, list[ComparedWork]]]:
        """Sets of entries whose file of one name holds the same predictions, the smallest and so most telling first."""
        alike: dict[tuple[str, bytes], list[ComparedWork]] = {}
        for entry in self.entries:
            for key in entry.predictions:
                alike.setdefault(key, []).append(entry)
        return sorted(((name, same) for (name, _), same in alike.items() if _are_apart(same)), key=lambda s: len(s[1]))

    def listing(self, shown: int, other: int) -> list[tuple[str, bool]]:
        """The lines of one entry, each with whether it is shared with the other."""
        source, columns = self.entries[shown].source, self._vectorizer.vocabulary_
        theirs = {run for run, _ in self._runs(self.entries[other].source) if self._distinctive[columns[run]]}
        shared = {statement for run, statement in self._runs(source) if run in theirs}
        lines = {line for one in shared for line in range(one.first_line, one.last_line + 1)}
        return [(text, number in lines) for number, text in enumerate(source.rstrip().split("\n"), 1)]


def _are_apart(entries: list[ComparedWork]) -> bool:
    return len({one.group or id(one) for one in entries}) > 1


def given_code(assignment: Assignment) -> set[Fingerprint]:
    """The statements of the starter, and of the scripts and notebooks that students get with it."""
    folders = (assignment.public_dir, assignment.release_dir)
    files = [path for folder in folders for kind in ("*.py", "*.ipynb") for path in folder.glob(kind)]
    sources = [starter_source(assignment), *(file_source(path.name, path.read_bytes()) for path in files)]
    return {shape for source in sources for shape in shapes(source)}


def class_entries(book: Gradebook, assignment: Assignment, groups: dict[str, str]) -> list[ComparedWork]:
    """The attempts that count. Members of a group share one upload, and so one entry."""
    attempts = [attempt for attempt in book.counting(assignment.name).values() if not attempt.problem]
    copies = set(flag_reference_copies(book, assignment, attempts))
    expected = prediction_files(assignment)
    uploads: dict[object, list[Attempt]] = {}
    for attempt in attempts:
        upload = attempt.submitted_at if attempt.receipt else attempt.origin or attempt.id
        uploads.setdefault((upload, attempt.digest), []).append(attempt)
    return [
        ComparedWork(
            students=tuple(member.student for member in (first, *others)),
            source=work_source(work),
            reference_copy=first in copies,
            group=groups.get(first.student, ""),
            predictions=tuple(_prediction_digests(work, expected)),
        )
        for first, *others in uploads.values()
        for work in [book.work(first)]
    ]


def _prediction_digests(work: Work, expected: Sequence[PredictionFile]) -> Iterator[tuple[str, bytes]]:
    """They are the same however a file was saved and sorted, and ignore what follows the fourth decimal."""
    for file in expected:
        with suppress(KeyError, Refusal):
            if not file.is_sample(outputs := file.read(file.name, work.files[file.name])):
                values = outputs[file.method]
                plain = values.round(4) + 0.0 if values.dtype.kind == "f" else values
                yield file.name, hashlib.sha256(repr(plain.tolist()).encode()).digest()


@dataclass(frozen=True)
class SimilarityReport:
    comparison: Comparison
    pairs: list[Pair]
    # The pairs whose code is shown.
    listed: set[Pair]
    names: dict[str, str]


def similarity_report(
    book: Gradebook, assignment: Assignment, threshold: int, common: int, listings: int, *, within_groups: bool
) -> SimilarityReport | None:
    """`threshold` and `common` are percentages. There is no report before any work is in."""
    directory = Directory(book, assignment.name)
    if not (entries := class_entries(book, assignment, {} if within_groups else directory.groups)):
        return None
    comparison = Comparison(entries, given_code(assignment), common / 100)
    pairs = comparison.closest(threshold / 100)
    return SimilarityReport(comparison, pairs, set(pairs[:listings]), directory.names)
