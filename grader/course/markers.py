"""Find the solution markers in a text, and cut out what lies between them."""

import ast
import re
from collections.abc import Set
from dataclasses import dataclass
from pathlib import Path

from grader.errors import UsageError

STUB = "# YOUR CODE HERE\nraise NotImplementedError"
# A raise at the top level would stop the starter from being imported.
TOP_LEVEL_STUB = "# Your own helpers can go here."

MARKER = re.compile(r"(\s*)#+ (BEGIN|END) SOLUTION\s*")
# Anything that looks like an attempt at a marker. One that is not exact would leave the solution in the release.
_NEAR_MARKER = re.compile(
    r"(?i:#+\s*(be?g[a-z]{1,3}|start|end|en|ned)[\s_-]*(of\s+)?s[ol][a-z]{1,7}\W*$)"
    r"|###\s*(?i:begin|end)\b|(?i:###\s*\w*\s*solution\W*$)|(BEGIN|END)\W*SOL"
    r"|(?i:#+\s*solution[\s_-]*(begin|start|end)s?\W*$)"
)


@dataclass(frozen=True)
class Cut:
    starter: str
    # The numbers, from 1, of the lines between markers.
    solution_lines: frozenset[int]


def cut(source: str, path: Path | str, top_level_stub: str = TOP_LEVEL_STUB, *, may_lack_markers: bool = False) -> Cut:
    kept: list[str] = []
    hidden: set[int] = set()
    opened_at = 0
    for number, line in enumerate(source.split("\n"), start=1):
        marker = MARKER.fullmatch(line)
        if not marker and _NEAR_MARKER.search(line):
            raise _marker_error(path, number, f"`{line.strip()}` is not an exact marker on a line of its own")
        if not marker:
            hidden.add(number) if opened_at else kept.append(line)
        elif marker[2] == "END":
            if not opened_at:
                raise _marker_error(path, number, "this END SOLUTION has no BEGIN SOLUTION")
            opened_at = 0
        elif opened_at:
            raise _marker_error(path, opened_at, "this BEGIN SOLUTION has no END SOLUTION")
        else:
            opened_at, indent = number, marker[1]
            kept += [indent + text for text in (STUB if indent else top_level_stub).split("\n")]
    if opened_at:
        raise _marker_error(path, opened_at, "this BEGIN SOLUTION has no END SOLUTION")
    if not hidden and not may_lack_markers:
        raise _marker_error(path, 1, "nothing is marked as solution, so the starter would be the whole reference")
    return Cut("\n".join(kept), frozenset(hidden))


def lies_on(node: ast.stmt, lines: Set[int]) -> bool:
    """Whether any line of the statement is among these, which are counted from 1."""
    return not lines.isdisjoint(range(node.lineno, (node.end_lineno or 0) + 1))


def _marker_error(path: Path | str, line: int, cause: str) -> UsageError:
    return UsageError(
        f"{path}, line {line}: {cause}. Wrap each solution in `### BEGIN SOLUTION` and `### END SOLUTION`."
    )
