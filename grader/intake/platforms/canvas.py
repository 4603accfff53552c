"""Canvas: a flat list of `<name>_[LATE_]<user id>_<attachment id>_<file name>`."""

import re
from collections import Counter, defaultdict
from collections.abc import Container
from dataclasses import dataclass

from grader.intake.files import Node, folder
from grader.intake.handin import Download, Handin, Identity

_IDS = re.compile(r"(?=_([0-9]+)_(?:([0-9]+)_(.+)|((?:text|link)\.html)\Z))", re.DOTALL)
_ANONYMOUS = re.compile(r"(LATE_)?(anon_[A-Za-z0-9]{5})_(?:[0-9]+_|(?=(?:text|link)\.html))(.+)", re.DOTALL)
_SECOND_UPLOAD = re.compile(r"-(?:[0-9]{1,3}|[0-9a-f-]{36})(?=\.\w+\Z)")
_LONGEST_NAME = 1000


@dataclass(frozen=True, slots=True)
class _Reading:
    author: Identity
    late: bool
    attachment: str
    file_name: str


def read(entries: list[Node], known_ids: Container[str]) -> Download:
    download = Download("canvas")
    readings = [(node, [] if node.children else _readings(node.name[:_LONGEST_NAME])) for node in entries]
    lengths = Counter(len(found[0].attachment) for _, found in readings if len(found) == 1 and found[0].attachment)

    def plausibility(reading: _Reading) -> tuple[bool, bool, bool]:
        # Both a group's name and a file's name can hold numbers, so several readings may fit the pattern.
        user = reading.author.canvas
        return user in known_ids, len(reading.attachment) in lengths or not reading.attachment, len(user) > 2

    by_author = defaultdict(list)
    for node, found in readings:
        if best := max(found, key=plausibility, default=None):
            by_author[best.author].append((node, best))
        else:
            download.strays.append(node)
    users = [author.canvas for author in by_author if author.canvas]
    if len(users) > 1 and 2 * len(set(users)) <= len(users):
        # One number under many names is a date or a course code, as in ona_2031_03_model.py.
        return Download("canvas", strays=list(entries))
    for author, files in by_author.items():
        source = folder(_as_uploaded([node.named(reading.file_name) for node, reading in files]))
        late = any(reading.late for _, reading in files)
        download.handins.append(Handin(authors=(author,), source=source, origin=files[0][0].name, flagged_late=late))
    if any(author.student for author in by_author):
        download.remarks.append("Anonymous work matches no gradebook row. Download it again once names are shown.")
    return download


def _readings(entry: str) -> list[_Reading]:
    if found := _ANONYMOUS.fullmatch(entry):
        return [_Reading(Identity(student=found[2]), bool(found[1]), "", found[3])]
    readings = []
    for found in _IDS.finditer(entry):
        head = entry[: found.start()]
        name = head[:-5] if head.endswith(("_LATE", "_late")) else head
        # Ids that follow a whole earlier pair are part of the file's name, which its author chose.
        if name == name.lower() and not re.search(r"[ .]|_[0-9]+_[0-9]{5}", name):
            author = Identity(canvas=found[1], name=name)
            readings.append(_Reading(author, name != head, found[2] or "", found[3] or found[4]))
    return readings


def _as_uploaded(files: list[Node]) -> list[Node]:
    """Undo the `-1` that Canvas adds to a name uploaded before, which would break `import helpers`."""
    plain = [_SECOND_UPLOAD.sub("", file.name) for file in files]
    uses = Counter(plain)
    return [file.named(name) if uses[name] == 1 else file for file, name in zip(files, plain, strict=True)]
