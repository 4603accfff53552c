"""A progress bar, shown only to a person at a terminal."""

import sys
from collections.abc import Iterable
from typing import TypeVar

_T = TypeVar("_T")


def tracked(steps: Iterable[_T], total: int | None, label: str) -> Iterable[_T]:
    if not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return track(steps, label, total, console=Console(stderr=True), transient=True)
