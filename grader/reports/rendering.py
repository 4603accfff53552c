"""Turn a student's Markdown, code and outputs into HTML that runs no script and loads nothing from elsewhere.

Whatever markup is made from their text passes through nh3 last. Pictures, SVG included, are only ever the source of
an <img>, where a browser runs no script and fetches nothing.
"""

import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from html import unescape
from itertools import islice
from typing import Any
from xml.etree.ElementTree import tostring

import nh3
from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer
from pygments.token import STANDARD_TYPES

from grader.intake.pieces import PICTURE_PREFIX, Piece

_MAX_FORMULA_CHARACTERS = 3_000
_MAX_HIGHLIGHTED_CHARACTERS = 20_000
# Macros can grow without bound, so a formula that defines one is shown as it was typed.
_MACRO = re.compile(r"\\(?:(?:re)?new(?:command|environment)|[egx]?def|let|DeclareMathOperator)")
# Fences and spans of code, in which nothing is mathematics, or else a formula between \\( and \\) or \\[ and \\].
_BRACKETED_FORMULA = re.compile(
    r"(`[^`]*+`|\$[^$]*+\$)|(?<!\\)\\{1,2}(?:\((.{1,500}?)\\{1,2}\)|\[(.{1,500}?)\\{1,2}\])", re.DOTALL
)
_HEADING = re.compile(r"(?i)<(/?)h[1-6]\b[^<>]*+>")
_TAG = re.compile(r"<[^<>]*+>")
_LONG_WORD = re.compile(r"[^\W_]{3,}")
# Formulas, tags, the addresses of links and pictures, character references and the languages of fences.
_NOT_SHOWN_AS_WORDS = re.compile(
    r"\$\$[^$]*+\$\$|\$[^$]*+\$|(?s:\\begin\{.{1,3000}\\end\{\w+\*?\})|<[^<>]*+>|(?:!\[[^][]*+)?\]\([^()]*+\)|&#?\w++;|(?:```|~~~).*"
)
_MAX_WORDS_CHECKED = 3_000
# How the converter needs some common commands spelt.
_RESPELLINGS = {
    r"\{(?:aligned|align|gather(?:ed)?\*?|eqnarray\*?)\}": "{align*}",
    r"\\not *=": r"\\ne ",
    r"\\not *\\in\b": r"\\notin ",
    r"\\operatorname\*": r"\\operatorname",
}
_PICTURE = re.compile(r"data:image/(?:png|jpe?g|gif|webp|svg\+xml);base64,[A-Za-z0-9+/=]*+")
_HTML_TAGS = (
    "a b blockquote br caption code dd del div dl dt em hr i img ins kbd li mark ol p pre s small span strong sub"
    " sup table tbody td tfoot th thead tr u ul"
)
_MATH_TAGS = (
    "math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle msub msubsup msup mtable mtd"
    " mtext mtr munder munderover"
)
# A `<` that starts no ordinary tag, as in "x<y and y>z". It is shown, where cleaning would drop the words after it.
_NO_TAG = re.compile(
    rf"""(?i)<(?!/?(?:{_HTML_TAGS.replace(" ", "|")}|h[1-6]|center|font|details|summary|figure|figcaption)"""
    r"""(?:\s++[\w-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>)"""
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
            return Markup('<pre class="code">{}</pre>').format(_highlighted(piece.text))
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

    text = piece.text if piece.kind == "html" else _BRACKETED_FORMULA.sub(_with_dollars, piece.text)
    html = text if piece.kind == "html" else _markdown().render(text)
    safe = nh3.clean(
        # Headings become bold text, so that the page's own stay the only ones in its outline.
        _HEADING.sub(lambda tag: "</b></p>" if tag[1] else "<p><b>", html),
        tags={*_HTML_TAGS.split(), *_MATH_TAGS.split()},
        attributes=_ATTRIBUTES,
        attribute_filter=kept,
        allowed_classes={"span": set(filter(None, STANDARD_TYPES.values()))},
        set_tag_attribute_values={"a": {"target": "_blank"}},
        url_schemes={"http", "https", "data"},
    )
    remarks = (_remark(f"This picture is not part of the work, and was not loaded: {one}") for one in not_loaded[:10])
    return Markup(safe) + Markup().join(remarks) + (_as_typed(text, safe) if piece.kind == "markdown" else "")


def _as_typed(text: str, html: str) -> Markup:
    """Markdown drops some mistakes silently, such as a table's surplus cells. No word may go unread because of that."""
    shown = unescape(_TAG.sub("", html))
    words = islice(_LONG_WORD.finditer(_NOT_SHOWN_AS_WORDS.sub(" ", text)), _MAX_WORDS_CHECKED)
    if all(word in shown for word in {found[0] for found in words}):
        return Markup()
    return _remark("Some of this could not be rendered. It was typed as:") + Markup("<pre>{}</pre>").format(text)


def _with_dollars(found: re.Match[str]) -> str:
    text = found[1] or (f"${found[2]}$" if found[2] else f"$${found[3]}$$")
    # A bar in a formula must not end a table's cell. Prices, as in "$5 | $6", have a space before the second sign.
    is_short_formula = re.fullmatch(r"\$+[^\s$](?:.*[^\s$])?\$+", text) and "\\begin" not in text
    return text.replace("\\|", "\\Vert ").replace("|", "\\vert ") if is_short_formula else text


@cache
def _markdown() -> MarkdownIt:
    """As Jupyter reads it."""

    def formula(_: object, tokens: Sequence[Any], place: int, *__: object) -> str:
        return _formula(tokens[place].content, is_block=tokens[place].type != "math_inline")

    def fence(code: str, language: str, _: str) -> str:
        return str(_highlighted(code)) if language.lower() in ("python", "py", "python3", "ipython") else ""

    def markup(_: object, tokens: Sequence[Any], place: int, *__: object) -> str:
        return _NO_TAG.sub("&lt;", tokens[place].content)

    parser = MarkdownIt("commonmark", {"highlight": fence}).enable(["table", "strikethrough"])
    parser.use(dollarmath_plugin, allow_labels=False, double_inline=True).use(amsmath_plugin)
    for token in ("math_inline", "math_inline_double", "math_block", "amsmath"):
        parser.add_render_rule(token, formula)
    for token in ("html_inline", "html_block"):
        parser.add_render_rule(token, markup)
    return parser


def _formula(tex: str, *, is_block: bool) -> str:
    if len(tex) <= _MAX_FORMULA_CHARACTERS and not _MACRO.search(tex):
        try:
            known = tex
            for pattern, spelling in _RESPELLINGS.items():
                known = re.sub(pattern, spelling, known)
            math = convert_to_element(known, display="block" if is_block else "inline")
            # The converter leaves character references in its text, and would write the rest out unescaped.
            for node in math.iter():
                node.text = node.text and unescape(node.text)
            return tostring(math, encoding="unicode", short_empty_elements=False)
        except Exception:  # It has no common base for its errors, and lets built-in ones through.
            pass
    return f"<code>{escape(tex)}</code>"


def _highlighted(code: str) -> Markup:
    if len(code) > _MAX_HIGHLIGHTED_CHARACTERS:
        return escape(code)
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)).rstrip("\n"))
