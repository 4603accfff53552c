"""Name every standing total that a command moves, whatever the cause."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from textwrap import indent
from typing import get_args

from grader.cli.console import say
from grader.course.folder import Split
from grader.gradebook.store import Gradebook
from grader.gradebook.total_moves import TotalsBefore


@contextmanager
def showing_moves(book: Gradebook, assignment_names: Sequence[str]) -> Iterator[None]:
    before = {name: TotalsBefore(book, name) for name in assignment_names}
    try:
        yield
    finally:
        for name, split in product(before, get_args(Split)):
            if moved := before[name].moves(split):
                say(f"{'Final' if split == 'test' else 'Provisional'} marks of {name} that moved ({len(moved)}):")
                say(indent("\n".join(moved), "    "))
