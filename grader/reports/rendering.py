"""Turn a student's Markdown, code and outputs into HTML that runs no script and loads nothing from elsewhere.

Whatever markup is made from their text passes through nh3 last. Pictures, SVG included, are only ever the source of
an <img>, where a browser runs no script and fetches nothing.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

import nh3
from markupsafe import Markup
from pygments.token import STANDARD_TYPES

from grader.intake.pieces import PICTURE_PREFIX, Piece
from grader.reports import markdown

_HEADING = re.compile(r"(?i)<(/?)h[1-6]\b[^<>]*+>")
_PICTURE = re.compile(r"data:image/(?:png|jpe?g|gif|webp|svg\+xml);base64,[A-Za-z0-9+/=]*+")
_MATH_TAGS = (
    "math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd"
    " mtext mtr munder munderover"
)
_MATH_ATTRIBUTES = (
    "accent accentunder display displaystyle fence form largeop linethickness mathvariant notation stretchy"
)
_ATTRIBUTES = {
    **{tag: set(_MATH_ATTRIBUTES.split()) for tag in _MATH_TAGS.split()},
    "a": {"href"},
    "img": {"src", "alt"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
}


def rendered(pieces: Iterable[Piece], file_address: str = "") -> Markup:
    """`file_address` is where a file can be downloaded, once its key is added."""
    return Markup("\n").join(_rendered(piece, file_address) for piece in pieces)


def _rendered(piece: Piece, file_address: str) -> Markup:
    match piece.kind:
        case "markdown" | "html":
            # The cache is for prompts and model answers, which come again with every answer.
            render = _prose.__wrapped__ if piece.pictures else _prose
            return Markup('<div class="{}">{}</div>').format(piece.kind, render(piece))
        case "code":
            return Markup('<pre class="code">{}</pre>').format(markdown.highlighted(piece.text))
        case "printed":
            return Markup('<pre class="printed">{}</pre>').format(piece.text)
        case "picture" if _PICTURE.fullmatch(piece.text):
            return Markup('<p><img alt="A saved picture" src="{}"></p>').format(piece.text)
        case "picture":
            return _remark("A picture is damaged, and cannot be shown.")
        case "file":
            label = f"A {piece.text[64:]} file" if piece.text[64:] else "A file"
            link = Markup('<p><a href="{}" download>{}</a></p>').format(file_address + piece.text[:64], label)
            return link if file_address else _remark(label)
    return _remark(piece.text)


def _remark(text: str) -> Markup:
    return Markup('<p class="remark">{}</p>').format(text)


@lru_cache(64)
def _prose(piece: Piece) -> Markup:
    pictures = {f"{PICTURE_PREFIX}{place}": picture for place, picture in enumerate(piece.pictures)}
    not_loaded = []

    def kept(tag: str, attribute: str, value: str) -> str | None:
        if attribute == "href":
            return value if re.match("(?i)https?://", value) else None
        if attribute != "src":
            return value
        # Each is shown once, so that naming it many times cannot make the page huge.
        if _PICTURE.fullmatch(picture := pictures.pop(value, "")):
            return picture
        not_loaded.append(value[:200])
        return None

    html = piece.text if piece.kind == "html" else markdown.to_html(piece.text)
    safe = nh3.clean(
        # Headings become bold text, so that the page's own stay the only ones in its outline.
        _HEADING.sub(lambda tag: "</b></p>" if tag[1] else "<p><b>", html),
        tags={*markdown.HTML_TAGS.split(), *_MATH_TAGS.split()},
        attributes=_ATTRIBUTES,
        attribute_filter=kept,
        allowed_classes={"span": set(filter(None, STANDARD_TYPES.values()))},
        set_tag_attribute_values={"a": {"target": "_blank"}},
        url_schemes={"http", "https", "data"},
    )
    notes = [_remark(f"This picture is not part of the work, and was not loaded: {one}") for one in not_loaded[:10]]
    if piece.kind == "markdown" and markdown.loses_words(piece.text, safe):
        notes += [
            _remark("Some of this could not be rendered. It was typed as:"),
            Markup("<pre>{}</pre>").format(piece.text),
        ]
    return Markup(safe) + Markup().join(notes)
