"""Put numbers and people's text into spreadsheet cells."""

# The full-width forms start a formula in East Asian editions of Excel.
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def text_cell(text: str) -> str:
    """A cell that a spreadsheet shows, and never runs as a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text


def points_cell(points: float | None, decimal: str = ".") -> str:
    return "" if points is None else f"{points:.2f}".replace(".", decimal)


def csv_bytes(text: str) -> bytes:
    """UTF-8, with the byte order mark that Excel needs. Plain ASCII needs none, and scripts trip over one."""
    return text.encode("ascii" if text.isascii() else "utf-8-sig")
