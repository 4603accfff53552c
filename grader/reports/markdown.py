"""Turn Markdown into HTML as Jupyter reads it, with formulas and highlighted code. The HTML is not yet safe to show."""

import re
from collections.abc import Sequence
from functools import cache, partial
from html import unescape
from itertools import islice
from typing import Any
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

HTML_TAGS = (
    "a b blockquote br caption code dd del div dl dt em hr i img ins kbd li mark ol p pre s small span strong sub"
    " sup table tbody td tfoot th thead tr u ul"
)
_MAX_FORMULA_CHARACTERS = 3_000
_MAX_HIGHLIGHTED_CHARACTERS = 20_000
_MAX_WORDS_CHECKED = 3_000

_DOLLAR_FORMULA = r"\$\$[^$]*+\$\$|\$[^$]*+\$"
# Group 1 is code, or a formula between dollar signs. Groups 2 and 3 are formulas between round and square brackets.
_CODE_OR_FORMULA = re.compile(
    rf"(`[^`]*+`|{_DOLLAR_FORMULA})" r"|(?<!\\)\\{1,2}(?:\((.{1,500}?)\\{1,2}\)|\[(.{1,500}?)\\{1,2}\])", re.DOTALL
)
_TABLE_RULE = re.compile(r"-:? *+\||\| *+:?-")
# Macros can grow without bound, so a formula that defines one is shown as it was typed.
_MACRO = re.compile(r"\\(?:(?:re)?new(?:command|environment)|[egx]?def|let|DeclareMathOperator)")
# How the converter needs some common commands spelt.
_RESPELLINGS = {
    r"\{(?:aligned|align|gather(?:ed)?\*?|eqnarray\*?)\}": "{align*}",
    r"\\not *=": r"\\ne ",
    r"\\not *\\in\b": r"\\notin ",
    r"\\operatorname\*": r"\\operatorname",
}
# A `<` that starts no ordinary tag, as in "x<y and y>z". It is shown, where cleaning would drop the words after it.
_NO_TAG = re.compile(
    rf"""(?i)<(?!/?(?:{HTML_TAGS.replace(" ", "|")}|h[1-6]|center|font|details|summary|figure|figcaption)"""
    r"""(?:\s++[\w-]++\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s<>]++))*+\s*+/?>)"""
)
_TAG = re.compile(r"<[^<>]*+>")
_LONG_WORD = re.compile(r"[^\W_]{3,}")
_NOT_SHOWN_AS_WORDS = re.compile(
    "|".join(
        [
            _DOLLAR_FORMULA,
            r"(?s:\\begin\{.{1,3000}\\end\{\w+\*?\})",
            _TAG.pattern,
            r"(?:!\[[^][]*+)?\]\([^()]*+\)",  # The address of a link, or a whole picture.
            r"&#?\w++;",
            r"(?:```|~~~).*",  # The language of a fence.
        ]
    )
)


def to_html(text: str) -> str:
    return str(_parser().render(_with_dollars(text)))


def loses_words(text: str, html: str) -> bool:
    """Markdown drops some mistakes silently, such as a table's surplus cells."""
    shown = unescape(_TAG.sub("", html))
    words = islice(_LONG_WORD.finditer(_NOT_SHOWN_AS_WORDS.sub(" ", _with_dollars(text))), _MAX_WORDS_CHECKED)
    return any(word not in shown for word in {found[0] for found in words})


def _with_dollars(text: str) -> str:
    return _CODE_OR_FORMULA.sub(partial(_respelt, has_table=bool(_TABLE_RULE.search(text))), text)


def _respelt(found: re.Match[str], *, has_table: bool) -> str:
    text = found[1] or (f"${found[2]}$" if found[2] else f"$${found[3]}$$")
    # A bar in a formula must not end a table's cell. Prices, as in "$5 | $6", have a space before the second sign.
    if has_table and re.fullmatch(r"\$+[^\s$](?:.*[^\s$])?\$+", text) and "\\begin" not in text:
        return text.replace("\\|", "\\Vert ").replace("|", "\\vert ")
    return text


@cache
def _parser() -> MarkdownIt:
    def formula(_: object, tokens: Sequence[Any], place: int, *__: object) -> str:
        return _formula(tokens[place].content, is_block=tokens[place].type != "math_inline")

    def fence(code: str, language: str, _: str) -> str:
        return str(highlighted(code)) if language.lower() in ("python", "py", "python3", "ipython") else ""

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


def highlighted(code: str) -> Markup:
    if len(code) > _MAX_HIGHLIGHTED_CHARACTERS:
        return escape(code)
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)).rstrip("\n"))
