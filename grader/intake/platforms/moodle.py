"""Moodle: `<full name>_<participant number>_assignsubmission_<type>`, as a folder or before each file's name."""

import re
from collections import defaultdict
from functools import partial

from grader.intake.files import Node
from grader.intake.handin import Download, Handin, Identity

_OWNER = re.compile(r"(.*?)(?:_([0-9]{0,20}))?", re.DOTALL)


def read(entries: list[Node]) -> Download:
    download = Download("moodle")
    by_owner = defaultdict(list)
    for node in entries:
        owner, marker, rest = node.name.partition("_assignsubmission_")
        if marker and (found := _OWNER.fullmatch(owner)) and (found[1] or found[2]):
            file_name = rest.partition("_")[2]
            by_owner[found[1], found[2] or ""].append((node, file_name))
        else:
            download.strays.append(node)
    # Under blind marking everyone is called by the site's word for participant.
    names = {name for name, _ in by_owner}
    blind = names == {"Participant"} or len(names) == 1 < len(by_owner) - 1
    for (name, number), parts in by_owner.items():
        # A team's entry looks the same, with the group's name and id. The default group has no number.
        author = Identity(moodle=number, name="" if blind else name) if number else Identity(student=name)
        source = Node("", children=partial(_files, parts))
        download.handins.append(Handin(authors=(author,), source=source, origin=parts[0][0].name))
    return download


def _files(parts: list[tuple[Node, str]]) -> list[Node]:
    return [file for node, name in parts for file in ([node.named(name)] if name else node.inside())]
