"""Recognise work that was meant for another assignment of the course."""

import difflib
import re

from grader.errors import listing
from grader.intake.entry import Wanted, bare_code
from grader.intake.files import Refusal
from grader.runtime.loader.source import DEFINITION


class MisplacedWork(Refusal):
    """The work is for another assignment of the course."""


def refuse_misplaced(sources: dict[str, bytes], wanted: Wanted) -> None:
    """Refuses code that defines another assignment's subjects and none of this one's, not even misspelt."""
    own = "|".join(map(re.escape, wanted.subjects))
    # Nearly all work passes here, without being decoded. In a notebook a line follows a quote or an escape.
    usual = re.compile(rf'(?:^|"|\\n)(?:class|def) (?:{own})\b'.encode(), re.MULTILINE)
    if any(map(usual.search, sources.values())):
        return
    code = "\n".join(bare_code(path, content) or "" for path, content in sources.items())
    if re.search(rf"\b(?:class|def|as)[ \t]+(?:{own})\b|\b(?:{own})[ \t]*=(?!=)", code):
        return
    defined = {name for name, _ in DEFINITION.findall(code) if name}
    theirs = {name: sorted(defined.intersection(subjects)) for name, subjects in wanted.other_subjects.items()}
    if not any(theirs.values()):
        return
    unclaimed = [name.casefold() for name in defined.difference(*theirs.values())]
    if any(difflib.get_close_matches(subject.casefold(), unclaimed, 1, 0.8) for subject in wanted.subjects):
        return
    other = max(theirs, key=lambda name: len(theirs[name]))
    raise MisplacedWork(
        f"This is work for another assignment, {other}: it defines {listing(theirs[other], 3)}, "
        f"and nothing that {wanted.stem} asks for ({listing(list(wanted.subjects), 3)}). Hand in {wanted.module_file}."
    )
