"""Print to the terminal, with control characters escaped. Rich is slow to import, so it is loaded on first use."""

import re
import sys

# Control characters other than newline, and the marks that reorder text.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(text: object = "") -> None:
    print(printable(text))


def warn(text: object) -> None:
    print(printable(text), file=sys.stderr)


def show_table(header: list[str], rows: list[list[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(title=Text(printable(title)), title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    for name in header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell).replace("\n", " ")) for cell in row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)
