"""Show how one answer differs from another, word by word."""

import re

from markupsafe import Markup
from rapidfuzz.distance import Indel

from grader.gradebook.answers import TEXT_KINDS, plain_text
from grader.intake.pieces import Piece
from grader.reports.rendering import rendered

_TOKEN = re.compile(r"[A-Za-z\d]+|\s+|.")
_MAX_TOKENS = 10_000
_CONTEXT_TOKENS = 30


def differences(old: list[Piece], new: list[Piece], file_address: str) -> Markup:
    """What `new` adds and leaves out, with the words around each change. Its pictures, tables and files follow,
    unless they are the same.
    """
    before, after = (_TOKEN.findall(plain_text(pieces)) for pieces in (old, new))
    if max(len(before), len(after)) > _MAX_TOKENS:
        return rendered(new, file_address)
    marked = []
    for kind, start, end, new_start, new_end in Indel.opcodes(before, after).as_list():
        tokens = before[start:end] if kind == "delete" else after[new_start:new_end]
        if kind == "equal" and len(tokens) > 3 * _CONTEXT_TOKENS:
            tokens[_CONTEXT_TOKENS:-_CONTEXT_TOKENS] = [" \N{HORIZONTAL ELLIPSIS} "]
        template = {"equal": "{}", "delete": "<del>{}</del>"}.get(kind, "<ins>{}</ins>")
        marked.append(Markup(template).format("".join(tokens)))
    text, shown = Markup('<pre class="differences">{}</pre>').format(Markup().join(marked)), _beyond_text(new)
    if shown == _beyond_text(old):
        return text
    return text + rendered([Piece("remark", "Its pictures, tables or files differ."), *shown], file_address)


def _beyond_text(pieces: list[Piece]) -> list[Piece]:
    pasted = [Piece("picture", one) for piece in pieces if piece.kind == "markdown" for one in piece.pictures]
    return [piece for piece in pieces if piece.kind not in TEXT_KINDS] + pasted
