"""Store what each attempt answers to each hand-marked part, so that a mark can belong to the answer that was read."""

import hashlib
import re
import unicodedata
import zlib
from collections.abc import Collection, Iterable
from itertools import islice

import msgspec

from grader.course.folder import Assignment
from grader.gradebook.store import Attempt, Gradebook, counting_ids, of_assignment
from grader.intake.hand_marked import FoundAnswer, HandedIn, Questions
from grader.intake.pieces import Piece, within_limits

# In place of the digest of an answer in which nothing was written.
BLANK = "blank"
TEXT_KINDS = ("markdown", "code", "printed")
_PICTURE_MARKUP = re.compile(r"!\[[^][]*+\]\([^()]*+\)|<img[^<>]*+>")
# Scripts that put no space between words are compared letter by letter.
_WORD = re.compile(r"[a-z\d]+|[^\s.,;:!?*_`'\"]")
_MAX_WORDS = 1_000
_ATTEMPTS_AT_ONCE = 50


def handed_in(book: Gradebook, questions: Questions, attempt: Attempt) -> HandedIn:
    return HandedIn(questions, book.work(attempt), book.originals(attempt))


def store_answers(book: Gradebook, assignment: Assignment, attempts: Iterable[Attempt]) -> None:
    """Find the answers that are not stored yet. One that is stored stays, even if its question is reworded later."""
    if not (names := assignment.config.by_hand):
        return
    questions, query = Questions(assignment), "SELECT name FROM answers WHERE attempt = ?"
    missing = (
        (attempt, wanted)
        for attempt in attempts
        if not attempt.problem and (wanted := names.keys() - {name for (name,) in book.db.execute(query, [attempt.id])})
    )
    while batch := list(islice(missing, _ATTEMPTS_AT_ONCE)):
        rows = [row for attempt, wanted in batch for row in _rows(handed_in(book, questions, attempt), attempt, wanted)]
        with book.transaction():
            book.db.executemany("INSERT OR IGNORE INTO answers VALUES (:attempt, :name, :digest, :words)", rows)
            book.db.executemany("INSERT OR IGNORE INTO answer_contents VALUES (:digest, :pieces)", rows)
            _attach_earlier_marks(book, assignment.name, names)


def _rows(work: HandedIn, attempt: Attempt, names: Iterable[str]) -> list[dict[str, object]]:
    return [
        {
            "attempt": attempt.id,
            "name": name,
            "digest": hashlib.sha256(msgspec.msgpack.encode(answer.pieces)).hexdigest() if answer.pieces else BLANK,
            "words": _word_bytes(answer),
            "pieces": msgspec.msgpack.encode(within_limits(answer.pieces)),
        }
        for name in names
        for answer in [work.answer(name)]
    ]


def _word_bytes(answer: FoundAnswer) -> bytes:
    # Whole works would all look alike by the starter's text, and photographs by the markup that shows them.
    text = "" if answer.is_whole_work else _PICTURE_MARKUP.sub("", plain_text(answer.pieces)[: 30 * _MAX_WORDS])
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())[:_MAX_WORDS]
    return bytes(zlib.crc32(word.encode()) % 256 for word in words)


def plain_text(pieces: Iterable[Piece]) -> str:
    return "\n".join(piece.text for piece in pieces if piece.kind in TEXT_KINDS)


def _attach_earlier_marks(book: Gradebook, assignment_name: str, names: Collection[str]) -> None:
    """A mark that was imported before its answer was stored is for the answer that counts.

    A zero from before the work arrived is for no answer, so that work which comes later is still read.
    """
    loose = book.db.execute(
        "SELECT hand_marks.rowid, student, name, adjustment, marked_at FROM parts JOIN hand_marks ON part = id"
        " WHERE assignment = ? AND answer = ''",
        (assignment_name,),
    )
    for row, student, name, points, marked_at in [one for one in loose if one[2] in names]:
        found = book.db.execute(
            "SELECT answers.digest, recorded_at FROM answers JOIN attempts ON id = attempt"
            f" WHERE name = :name AND attempt IN ({counting_ids(of_assignment(student))})",
            {"assignment": assignment_name, "student": student, "name": name},
        ).fetchone()
        if found:
            answer = BLANK if not points and "" < marked_at < found[1] else found[0]
            book.db.execute("UPDATE OR REPLACE hand_marks SET answer = ? WHERE rowid = ?", (answer, row))


def answer_digests(book: Gradebook, attempt_ids: Iterable[int]) -> dict[tuple[int, str], str]:
    """By attempt and part."""
    query = "SELECT attempt, name, digest FROM answers WHERE attempt IN (SELECT value FROM json_each(?))"
    rows = book.db.execute(query, (msgspec.json.encode(list(attempt_ids)).decode(),))
    return {(attempt, name): digest for attempt, name, digest in rows}


def answer_pieces(book: Gradebook, digest: str) -> list[Piece]:
    content = book.value("SELECT pieces FROM answer_contents WHERE digest = ?", digest)
    return msgspec.msgpack.decode(content, type=list[Piece]) if content else []
