"""Hand a class's answers to one question out to the staff who mark them, each answer to one person at a time."""

import json
import threading
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import Indel

from grader.gradebook.answers import BLANK
from grader.gradebook.by_hand import stored_decision
from grader.gradebook.parts import Decision, Part
from grader.gradebook.store import Gradebook, counting_ids, of_assignment

CLAIM_SECONDS = 600
# The share of their words that nearly identical answers have in common, in order.
_MIN_LIKENESS = 0.8


@dataclass(slots=True)
class AnswerGroup:
    """The students who gave one and the same answer, and have the same mark for it or none."""

    digest: str
    words: bytes
    decision: Decision | None
    # Who last decided, and when.
    marker: str
    marked_at: str
    # By the id of their attempt. Pages name an answer by such an id, which tells nothing about its author.
    students: dict[int, str] = field(default_factory=dict)

    @property
    def attempt_id(self) -> int:
        return next(iter(self.students))

    @property
    def is_blank(self) -> bool:
        return self.digest == BLANK


class ClassAnswers:
    """The answers of the attempts that count. They are in the order of their digests, which favours nobody."""

    def __init__(self, book: Gradebook, part: Part, digests: list[str] | None = None) -> None:
        """With `digests`, it may leave out the other answers, which is much quicker."""
        wanted = "id IN (SELECT attempt FROM answers WHERE digest IN (SELECT value FROM json_each(:digests)))"
        rows = book.db.execute(
            "SELECT attempt, attempts.student, answers.digest, words, items, adjustment, comment, marker, marked_at"
            " FROM attempts JOIN answers ON attempt = id AND name = :name LEFT JOIN hand_marks"
            " ON part = :part AND hand_marks.student = attempts.student AND answer = answers.digest"
            f" WHERE id IN ({counting_ids(of_assignment(None) if digests is None else wanted)}) ORDER BY id",
            {"assignment": part.assignment, "name": part.name, "part": part.id, "digests": json.dumps(digests)},
        )
        groups: dict[tuple[str, Decision | None], AnswerGroup] = {}
        for attempt, student, digest, words, items, adjustment, comment, marker, marked_at in rows:
            decision = items and stored_decision(items, adjustment, comment)
            if not (group := groups.get((digest, decision))):
                group = groups[digest, decision] = AnswerGroup(digest, words, decision, marker or "", marked_at or "")
            group.students[attempt] = student
        self.groups = sorted(groups.values(), key=attrgetter("digest"))
        self.unmarked = [group for group in self.groups if not group.decision and not group.is_blank]
        self.marked = [group for group in self.groups if group.decision]
        self.blank = groups.get((BLANK, None))

    def of_attempt(self, attempt_id: int) -> AnswerGroup | None:
        return next((group for group in self.groups if attempt_id in group.students), None)


def count_students(groups: Iterable[AnswerGroup | None]) -> int:
    return sum(len(group.students) for group in groups if group)


def most_alike(group: AnswerGroup, others: list[AnswerGroup], most: int) -> list[AnswerGroup]:
    """Those of `others` that are nearly identical to it, closest first."""
    others = [other for other in others if other is not group and other.words] if group.words else []
    found = process.extract(
        group.words,
        [other.words for other in others],
        scorer=Indel.normalized_similarity,
        score_cutoff=_MIN_LIKENESS,
        limit=most,
    )
    return [others[place] for _, _, place in found]


class _Claim(NamedTuple):
    name: str
    digests: list[str]
    until: float


class Claims:
    """The answers that each browser session has on its screen. A claim ends at the next one, or after ten minutes.

    Claims only keep people apart. What keeps them from overwriting each other is the check made when a mark is saved.
    """

    def __init__(self) -> None:
        # Hold it from looking at the claims until making one.
        self.lock = threading.Lock()
        self._claims: dict[tuple[int, str], _Claim] = {}

    def of_others(self, part: Part, session: str) -> dict[str, str]:
        """Who holds each digest."""
        self._claims = {key: claim for key, claim in self._claims.items() if claim.until > time.monotonic()}
        others = (claim for (number, holder), claim in self._claims.items() if number == part.id and holder != session)
        return {digest: claim.name for claim in others for digest in claim.digests}

    def own(self, part: Part, session: str) -> list[str]:
        return claim.digests if (claim := self._claims.get((part.id, session))) else []

    def claim(self, part: Part, session: str, name: str, groups: Iterable[AnswerGroup]) -> None:
        self.release(session)
        self._claims[part.id, session] = _Claim(name, [one.digest for one in groups], time.monotonic() + CLAIM_SECONDS)

    def release(self, session: str) -> None:
        self._claims = {key: claim for key, claim in self._claims.items() if key[1] != session}
