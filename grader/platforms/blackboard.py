"""Blackboard. A download has `<title>_<username>_attempt_<time>`, then `.txt` for a receipt or `_<file name>`."""

import re
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from grader.errors import UsageError
from grader.intake.files import MB, Node, Refusal, folder
from grader.intake.handin import Download, Handin, Identity
from grader.platforms import plain
from grader.platforms.base import GradebookFile, GradeColumn, Platform
from grader.tabular.cell_parsing import parse_number, read_stamp
from grader.tabular.tables import Table

_ENTRY = re.compile(r"(.+?)_attempt_([0-9]{4}(?:-[0-9]{2}){5})(?:\.txt|_(.+))", re.DOTALL)
# Labels follow the site's language, so lines are known by their place and shape.
_NAME_LINE = re.compile(r"[^:]*:(.*)\(([^()]+)\)\s*")
_FILE_LINES = re.compile(r"^\t[^:\n]*: (.+)\n\t[^:\n]*: (.+)$", re.MULTILINE)


@dataclass(slots=True)
class _Attempt:
    author: Identity | None = None
    original_names: dict[str, str] = field(default_factory=dict)
    files: list[tuple[Node, str]] = field(default_factory=list)


def read(entries: list[Node], known_logins: Container[str]) -> Download:
    download = Download("blackboard")
    attempts: dict[tuple[str, str], _Attempt] = defaultdict(_Attempt)
    for node in entries:
        if not (found := _ENTRY.fullmatch(node.name)):
            download.strays.append(node)
        elif found[3]:
            attempts[found[1], found[2]].files.append((node, found[3]))
        else:
            attempt = attempts[found[1], found[2]]
            with suppress(Refusal):  # If the receipt is unreadable, the entry's name gives the author.
                attempt.author, attempt.original_names = read_receipt(node.content(5 * MB))
    authors = {prefix: attempt.author for (prefix, _), attempt in attempts.items() if attempt.author}
    titles = {prefix.removesuffix(who.login) for prefix, who in authors.items() if prefix.endswith(f"_{who.login}")}
    titles = titles or _shared_title({prefix for prefix, _ in attempts})
    for (prefix, stamp), attempt in sorted(attempts.items()):
        author = authors.get(prefix) or Identity(login=_username(prefix, titles, known_logins))
        files = [node.named(attempt.original_names.get(node.name, name)) for node, name in attempt.files]
        time = _clock_time(stamp)
        origin = f"{prefix}_attempt_{stamp}"
        download.handins.append(
            Handin(authors=(author,), source=folder(files), origin=origin, time=time, time_unreadable=not time)
        )
    return download


def read_receipt(content: bytes) -> tuple[Identity | None, dict[str, str]]:
    """The author, and each entry's original name. Only the ends are read, since students write the middle."""
    text = content.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()
    found = _NAME_LINE.fullmatch(text.partition("\n")[0][:500])
    author = Identity(login=found[2], name=found[1].strip()) if found else None
    pairs = _FILE_LINES.findall(text.rpartition("\nFiles:")[2])
    return author, {entry: re.split(r"[/\\\0]", original)[-1] or entry for original, entry in pairs}


def _shared_title(prefixes: set[str]) -> set[str]:
    """With no receipts, the title is what the names of all students' entries start with."""
    title = ""
    if len(prefixes) > 1:
        for first, last in zip(min(prefixes).split("_")[:-1], max(prefixes).split("_")[:-1], strict=False):
            if first != last:
                break
            title += first + "_"
    return {title} - {""}


def _username(prefix: str, titles: set[str], known_logins: Container[str]) -> str:
    after_title = [
        prefix.removeprefix(title) for title in sorted(titles) if prefix.startswith(title) and prefix != title
    ]
    if after_title and after_title[0] in known_logins:
        return after_title[0]
    endings = [prefix[found.end() :] for found in re.finditer(r"_(?=.)", prefix[:1000])]
    # An ending shorter than what follows the title would be another person: quill within ona_quill.
    known = [ending for ending in endings if ending in known_logins and len(ending) > len("".join(after_title[:1]))]
    return (known or after_title or endings[-1:] or [prefix])[0]


def _clock_time(stamp: str) -> datetime | None:
    time = read_stamp(f"{stamp[:10]} {stamp[11:].replace('-', ':')}")
    return time and time.replace(tzinfo=None)


def _amend_id_columns(table: Table, columns: dict[str, int]) -> None:
    """Blackboard goes by username, and its Student ID is optional."""
    if "login" in columns and any(re.search(r"(?i)total.pts|last.?access", title) for title in table.header):
        columns["student"] = columns["login"]


def _grade_columns(table: Table) -> list[GradeColumn]:
    """A calculated column, whose maximum reads "up to", is not offered."""
    pattern = re.compile(r"(.*?) *\[Total Pts: *(\d[\d.,]*)[^\]]*\] *\|\d+", re.DOTALL)
    try:
        return [
            GradeColumn(place, found[1], parse_number(found[2], table.decimal))
            for place, header in enumerate(table.header)
            if (found := pattern.fullmatch(header))
        ]
    except ValueError as error:
        raise UsageError(f"{table.path}, in the header: {error}.") from None


PLATFORM = Platform(
    read_download=lambda top: plain.if_most_fit(read(top.entries, top.known_ids), top),
    rank=2,
    amend_id_columns=_amend_id_columns,
    gradebook_file=GradebookFile(
        name="Blackboard",
        source="the Grade Center's Work Offline download",
        expect=[["Username"]],
        grade_columns=_grade_columns,
    ),
)
