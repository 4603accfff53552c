"""Gradescope. A download has a folder for each submission, and `submission_metadata.yml` to say whose it is."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import yaml

from grader.course.folder import Assignment, Split
from grader.errors import UsageError
from grader.intake.files import MB, folder
from grader.platforms.base import Autograder, Download, DownloadFolder, Handin, Identity, Platform
from grader.tabular.cell_parsing import read_stamp

_MAX_DEPTH = 100


def read(top: DownloadFolder) -> Download | None:
    unclaimed = {node.name: node for node in top.entries}
    if not (metadata := unclaimed.pop("submission_metadata.yml", None)):
        return None
    download = Download("gradescope")
    records = {key: (_authors(record), record) for key, record in read_metadata(metadata.content(500 * MB)).items()}
    emails = defaultdict(set)
    for authors, _ in records.values():
        for author in authors:
            emails[author.sid].add(author.email.casefold())
    for key, (authors, record) in records.items():
        if not authors:
            download.remarks.append(f"{key}: {metadata.name} names nobody for it.")
            continue
        # Students can type their own sid, so one that two accounts share identifies neither.
        authors = [replace(who, sid="") if who.email and len(emails[who.sid]) > 1 else who for who in authors]
        time = read_stamp(_text(record, ":created_at"))
        source = unclaimed.pop(key, folder([]))
        download.handins.append(Handin(tuple(authors), source, key, time, time_unreadable=not time))
    download.strays = list(unclaimed.values())
    return download


def _authors(record: object) -> list[Identity]:
    submitters = record.get(":submitters") if isinstance(record, dict) else None
    authors = [
        Identity(sid=_text(who, ":sid"), email=_text(who, ":email"), name=_text(who, ":name"))
        for who in (submitters if isinstance(submitters, list) else [])
    ]
    return [who if who.sid or who.email else replace(who, student=who.name) for who in authors if who != Identity()]


def _text(record: object, key: str) -> str:
    value = record.get(key) if isinstance(record, dict) else None
    return value.strip() if isinstance(value, str) else ""


def read_metadata(content: bytes) -> dict[str, Any]:
    """Scalars stay text, so that 0123 is not read as octal. Test results, which are most of the file, are dropped."""
    events = yaml.parse(content, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    try:
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        document = _build(first, events, {}, 0) if first else None
    except (yaml.YAMLError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise UsageError(f"submission_metadata.yml cannot be read: {cause}. Export the submissions again.") from None
    if not isinstance(document, dict):
        raise UsageError("submission_metadata.yml lists no submissions. Export the submissions again.")
    return document


def _build(event: yaml.Event, events: Iterator[yaml.Event], anchors: dict[str, Any], depth: int) -> Any:
    """Build one value from the parser's events. `yaml.load` would keep every test result, at 60 times its size."""
    value: Any
    if isinstance(event, yaml.AliasEvent):
        return anchors.get(event.anchor or "")
    if isinstance(event, yaml.ScalarEvent):
        value = "" if event.value in ("~", "null") and not event.style else event.value
    elif depth > _MAX_DEPTH:
        raise ValueError(f"it is nested over {_MAX_DEPTH} deep")
    else:
        value = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            value.append(_build(inner, events, anchors, depth + 1))
        if isinstance(event, yaml.MappingStartEvent):
            pairs = zip(value[::2], value[1::2], strict=True)
            value = {key: item for key, item in pairs if isinstance(key, str) and key not in (":results", ":history")}
    if anchor := getattr(event, "anchor", None):
        anchors[anchor] = value
    return value


def _build_autograder(assignment: Assignment, split: Split, timeout_minutes: float) -> bytes:
    from grader.platforms.gradescope.build import build_autograder  # It imports the scientific stack.

    return build_autograder(assignment, split, timeout_minutes)


PLATFORM = Platform(read_download=read, rank=1, autograder=Autograder("Gradescope", _build_autograder))
