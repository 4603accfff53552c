"""Show how far long work has got. Only the command line's own process does, and it says so by calling `show`."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_T = TypeVar("_T")
_SECONDS_BETWEEN_LINES = 10
# It is held while nothing may be shown: before `show`, and by the work that is being shown.
_screen = threading.Lock()
_screen.acquire()


def show() -> None:
    if _screen.locked():
        _screen.release()


def tracked(steps: Iterable[_T], total: int, label: str) -> Iterator[_T]:
    """Iterate over `steps`, with a bar on a terminal, and elsewhere with a line every few seconds."""
    if not _screen.acquire(blocking=False):
        yield from steps
        return
    try:
        yield from (_with_bar if sys.stderr.isatty() else _with_lines)(steps, total, label)
    finally:
        _screen.release()


def _with_bar(steps: Iterable[_T], total: int, label: str) -> Iterable[_T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(steps, escape(label), total, console=Console(stderr=True), transient=True)


def _with_lines(steps: Iterable[_T], total: int, label: str) -> Iterator[_T]:
    latest = time.monotonic()
    for done, step in enumerate(steps, 1):
        yield step
        if time.monotonic() - latest > _SECONDS_BETWEEN_LINES and done < total:
            print(f"{label}: {done:,} of {total:,} done.", file=sys.stderr, flush=True)
            latest = time.monotonic()
