"""Blackboard. A download has `<title>_<username>_attempt_<time>`, then `.txt` for a receipt or `_<file name>`."""

import re
from collections import defaultdict
from collections.abc import Container
from contextlib import suppress
from os.path import commonprefix

from grader.errors import UsageError
from grader.intake.files import MB, Node, Refusal, folder
from grader.platforms.base import Download, GradebookFile, GradeColumn, Handin, Identity, Platform
from grader.tabular.cell_parsing import parse_number, read_stamp
from grader.tabular.tables import Table

_ENTRY = re.compile(r"(.+?)_attempt_([0-9]{4}(?:-[0-9]{2}){5})(?:\.txt|_(.+))", re.DOTALL)
# Labels follow the site's language, so lines are known by their place and shape.
_NAME_LINE = re.compile(r"[^:]*:(.*)\(([^()]+)\)\s*")
_FILE_LINES = re.compile(r"^\t[^:\n]*: (.+)\n\t[^:\n]*: (.+)$", re.MULTILINE)


def read(entries: list[Node], known_logins: Container[str]) -> Download:
    download = Download("blackboard")
    attempts: dict[tuple[str, str], list[tuple[Node, str]]] = {}
    authors: dict[str, Identity] = {}
    original_names: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for node in entries:
        if not (found := _ENTRY.fullmatch(node.name)):
            download.strays.append(node)
            continue
        prefix, stamp, name = found.groups()
        uploads = attempts.setdefault((prefix, stamp), [])
        if name:
            uploads.append((node, name))
            continue
        with suppress(Refusal):  # If the receipt is unreadable, the entry's name gives the author.
            author, original_names[prefix, stamp] = read_receipt(node.content(5 * MB))
            if author:
                authors[prefix] = author
    titles = {prefix.removesuffix(who.login) for prefix, who in authors.items() if prefix.endswith(f"_{who.login}")}
    titles = titles or _shared_title({prefix for prefix, _ in attempts})
    for (prefix, stamp), uploads in sorted(attempts.items()):
        author = authors.get(prefix) or Identity(login=_username(prefix, titles, known_logins))
        files = folder([node.named(original_names[prefix, stamp].get(node.name, name)) for node, name in uploads])
        time = read_stamp(f"{stamp[:10]} {stamp[11:].replace('-', ':')}", default_zone="")
        download.handins.append(Handin((author,), files, f"{prefix}_attempt_{stamp}", time, time_unreadable=not time))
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
    start = commonprefix(list(prefixes)) if len(prefixes) > 1 else ""  # noqa: RUF071 (these are not paths)
    return {start[: start.rfind("_") + 1]} - {""}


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


def _amend_id_columns(table: Table, columns: dict[str, int]) -> None:
    """Blackboard goes by username, and its Student ID is optional."""
    if "login" in columns and any(re.search(r"(?i)total.pts|last.?access", title) for title in table.header):
        columns["student"] = columns["login"]


def _grade_columns(table: Table) -> list[GradeColumn]:
    """A calculated column, whose maximum reads "up to", is not offered."""
    pattern = re.compile(r"(.*?) *\[Total Pts: *(\d[\d.,]*) *([^\]]*?) *\] *\|\d+", re.DOTALL)
    try:
        return [
            GradeColumn(place, found[1], parse_number(found[2], table.decimal), _why_unusable(found[3]))
            for place, header in enumerate(table.header)
            if (found := pattern.fullmatch(header))
        ]
    except ValueError as error:
        raise UsageError(f"{table.path}, in the header: {error}.") from None


def _why_unusable(display: str) -> str:
    if display.casefold() in ("", "score"):
        return ""
    return (
        f"it shows grades as {display}, so Blackboard would not read our totals as points."
        " Set its primary display to Score, and download it again"
    )


def _not_missing(table: Table, row: int, column: GradeColumn) -> str:
    cell = table.rows[row][column.position]
    return f"Blackboard says {cell!r}" if re.match("(?i)needs|in progress", cell) else ""


PLATFORM = Platform(
    read_download=lambda top: top.if_most_fit(read(top.entries, top.known_ids)),
    rank=2,
    amend_id_columns=_amend_id_columns,
    gradebook_file=GradebookFile(
        name="Blackboard",
        source="the Grade Center's Work Offline download",
        expect=[["Username"]],
        grade_columns=_grade_columns,
        not_missing=_not_missing,
    ),
)
