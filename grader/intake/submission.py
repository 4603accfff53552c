"""One piece of handed-in work, whatever way it arrived."""

import hashlib
from datetime import datetime

import msgspec


class Work(msgspec.Struct, frozen=True, kw_only=True):
    """The files, without their author. Results are stored under its digest, so its fields must not change."""

    # Relative POSIX paths, rooted at the folder that holds `entry`; never absolute and never with `..`.
    files: dict[str, bytes] = {}
    # The module or notebook to grade. Empty when `problem` says why there is none.
    entry: str = ""
    problem: str = ""

    @property
    def digest(self) -> str:
        return hashlib.sha256(msgspec.msgpack.encode(self, order="sorted")).hexdigest()


class Originals(msgspec.Struct, frozen=True, kw_only=True):
    """What was handed in, byte for byte. A `Work` is only the part of it that the checks need."""

    files: dict[str, bytes] = {}
    # A digest that is the same whatever the files' packing and line endings, and the name of the file to grade.
    contents: str = ""
    # The files that the checks do not get, each with the reason.
    left_out: list[str] = []


class Submission(msgspec.Struct, frozen=True, kw_only=True):
    student: str
    work: Work
    originals: Originals = Originals()
    submitted_at: datetime | None = None
    # For a platform that says "late" without saying when.
    flagged_late: bool = False
    # Where it came from, for the instructor: a path, an archive entry, or "site".
    origin: str = ""
