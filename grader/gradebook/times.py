"""Read and show the times that staff type. A time always has a zone."""

from datetime import datetime, timezone

from grader.errors import UsageError
from grader.tabular.cell_parsing import YEARS, read_zone, split_timestamp

_EXAMPLE = '"2031-03-04 23:59 Asia/Hong_Kong" or "2031-03-04 23:59 +08:00"'


def zoned(time: datetime | str, zone: str = "") -> datetime:
    """`time` with a fixed offset. `zone` serves for a time that names none itself."""
    text = time.isoformat() if isinstance(time, datetime) else time.strip()
    try:
        parts = split_timestamp(text)
    except ValueError as error:
        raise UsageError(f"{text!r} is not a real time ({error}). Write it like {_EXAMPLE}.") from None
    if not parts:
        raise UsageError(f"{text!r} is not a date, a 24-hour time and a zone. Write it like {_EXAMPLE}.")
    moment, zone = parts[0], parts[1] or zone.strip()
    if not zone:
        raise UsageError(f"{text!r} has no time zone. Add one, as in {_EXAMPLE}.")
    if (place := read_zone(zone)) is None:
        raise UsageError(f"{zone!r} is not a time zone. Give a place or an offset, as in {_EXAMPLE}.")
    if moment.year not in YEARS:
        raise UsageError(f"{text!r} is in the year {moment.year}. Check the year.")
    first, second = (moment.replace(tzinfo=place, fold=fold).utcoffset() for fold in (0, 1))
    if first is None or first != second:
        clock = f"{moment:%Y-%m-%d %H:%M}"
        raise UsageError(f"The clocks in {zone} skip or repeat {clock}. Give an offset, such as -05:00, instead.")
    return moment.replace(tzinfo=timezone(first))


def show_time(moment: datetime) -> str:
    """The time in a form that `zoned` reads back."""
    text = moment.isoformat(" ", "seconds" if moment.second else "minutes")
    return f"{text[:-6]} {text[-6:].replace('+00:00', 'UTC')}"
