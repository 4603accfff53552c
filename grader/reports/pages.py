"""The Jinja environment that every HTML page is rendered in."""

import re
import textwrap
from collections.abc import Iterable
from datetime import datetime
from functools import cache
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from grader.checks.sealed_score import GroupScore
from grader.gradebook.times import in_zone_of, show_time
from grader.reports.faults import faults, subject_totals

TEMPLATES = Path(__file__).with_name("templates")


def points(amount: float) -> str:
    return f"{amount:.2f}".rstrip("0").rstrip(".")


def decimals(figures: Iterable[float]) -> int:
    """How many places these rounded figures need, so that a column of them lines up."""
    return max((len(f"{value:.10f}".rstrip("0").partition(".")[2]) for value in figures), default=0)


def figure(group: GroupScore, others: Iterable[GroupScore]) -> str:
    """A group's rounded figure, in line with the other definitions' figures for that group."""
    if group.shown is None:
        return "\N{EN DASH}"
    column = [other.shown for other in others if other.name == group.name and other.shown is not None]
    places = decimals([*column, group.step or 1])
    # Without decimals, nothing else would show that it is rounded.
    return f"{group.shown:.{places}f}" + (f" ± {group.step / 2:g}" if group.step and not places else "")


def category_name(category: str) -> str:
    return "sealed score" if category == "rmse" else category


def state_name(state: str) -> str:
    return {"part unmarked": "awaiting hand marks", "time needed": "handed in at an unknown time"}.get(state, state)


def prose(text: str) -> Markup:
    """Escape text for HTML, and put anything between backticks in a <code> element."""
    return Markup(re.sub(r"`([^`\n]+)`", r"<code>\1</code>", str(escape(text))))


def moment(when: datetime, like: datetime | None = None) -> str:
    """Format a time to the second, in the time zone of `like`, which is usually the due date."""
    return show_time(in_zone_of(when, like or when).replace(microsecond=0))


def log_detail(detail: str) -> str:
    """A log entry for a page: with digests cut short, and with the JSON that an earlier grader logged put in words."""
    if re.fullmatch(r'\{".*"\}', detail):
        detail = ", ".join(map(" ".join, re.findall(r'"([^"]*)": ?"([^"]*)"', detail)))
    return re.sub(r"\b([0-9a-f]{8})[0-9a-f]{8,}\b", r"\1", detail)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def passages(message: str) -> list[tuple[bool, str]]:
    """Runs of lines, each with whether it is indented: those are tables and code, and need a fixed-width font."""
    runs = groupby(message.split("\n"), key=lambda line: line[:1].isspace())
    texts = [(indented, textwrap.dedent("\n".join(lines)).strip("\n")) for indented, lines in runs]
    return [(indented, text) for indented, text in texts if text]


@cache
def environment(*more_templates: Path) -> Environment:
    pages = Environment(
        loader=FileSystemLoader([*more_templates, TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    formats = (points, decimals, figure, category_name, state_name, prose, moment, log_detail, counted, passages)
    pages.filters |= {use.__name__: use for use in (*formats, faults, subject_totals)}
    return pages
