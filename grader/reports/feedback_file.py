"""Turn a feedback page into a file that opens under a name which a platform dictates, such as the student's own."""

import json
import re
import textwrap
from html.parser import HTMLParser

from grader.course.files import zipped

_BLOCKS = {"h1", "h2", "h3", "p", "div", "li", "tr", "summary", "pre"}


def as_file(page: str, name: str) -> bytes:
    if name.endswith(".html"):
        return page.encode()
    if name.endswith(".zip"):
        return zipped({"feedback.html": page.encode()})
    text = _PlainText(page).text()
    if name.endswith(".ipynb"):
        # A raw cell is never rendered or run, so the student's own text stays text.
        cell = {"cell_type": "raw", "metadata": {}, "source": text}
        return json.dumps({"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}).encode()
    if name.endswith(".py"):
        return "".join(f"# {line}".rstrip() + "\n" for line in ["-*- coding: utf-8 -*-", *text.splitlines()]).encode()
    return text.encode()


class _PlainText(HTMLParser):
    """Reads our own page, so that the text can never say something else than it does."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self._lines: list[str] = []
        self._pending = ""
        self.feed(page.partition("</head>")[2])

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _BLOCKS:
            self._end_block()
            self._lines += [""] * tag.startswith("h")
        self._pending += " " * (tag in ("td", "th", "span", "br"))

    def handle_endtag(self, tag: str) -> None:
        if tag == "pre":
            self._lines += textwrap.indent(self._pending, "    ").splitlines()
            self._pending = ""
        elif tag in _BLOCKS:
            self._end_block()

    def handle_data(self, data: str) -> None:
        self._pending += data

    def _end_block(self) -> None:
        self._lines += textwrap.wrap(" ".join(self._pending.split()), 100)
        self._pending = ""

    def text(self) -> str:
        return re.sub("\0", "", "\n".join(self._lines)).strip() + "\n"
