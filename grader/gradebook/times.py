"""Read and show the times that staff type. A time always has a zone.

A time has a fixed offset, so that sums of times are right across a change of the clocks. If it was given in a place,
the offset is named after that place.
"""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from grader.errors import UsageError
from grader.tabular.cell_parsing import YEARS, read_zone, split_timestamp

_EXAMPLE = '"2031-03-04 23:59 Asia/Hong_Kong" or "2031-03-04 23:59 +08:00"'


def zoned(time: datetime | str, zone: str = "") -> datetime:
    """`time` with a fixed offset. `zone` serves for a time that names none itself."""
    if isinstance(time, datetime) and place_of(time):
        return time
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
    if not _is_unique(moment, place):
        clock = f"{moment:%Y-%m-%d %H:%M}"
        raise UsageError(f"The clocks in {zone} skip or repeat {clock}. Give an offset, such as -05:00, instead.")
    return in_place(moment.replace(tzinfo=place), zone if isinstance(place, ZoneInfo) else "")


def _is_unique(clock: datetime, zone: tzinfo) -> bool:
    return len({clock.replace(tzinfo=zone, fold=fold).utcoffset() for fold in (0, 1)}) == 1


def place_of(moment: datetime | None) -> str:
    """The place that a time was given in, or "" if it has only an offset."""
    name = (moment and moment.tzname()) or ""
    return name if "/" in name else ""


def in_place(moment: datetime, place: str) -> datetime:
    """The same moment on the clocks of a place. With no place, or one that this machine lacks, it stays as it is."""
    if not isinstance(zone := read_zone(place), ZoneInfo):
        return moment
    return moment.astimezone(timezone(moment.astimezone(zone).utcoffset() or timedelta(0), place))


def in_zone_of(moment: datetime, like: datetime | None) -> datetime:
    """The same moment in the zone of `like`, which is usually the due date. Without one, it is in UTC."""
    return in_place(moment.astimezone(like.tzinfo if like else UTC), place_of(like))


def show_time(moment: datetime) -> str:
    """The time in a form that `zoned` reads back."""
    text = moment.isoformat(" ", "seconds" if moment.second else "minutes")
    if (place := place_of(moment)) and _is_unique(moment, ZoneInfo(place)):
        return f"{text[:-6]} {place}"
    return f"{text[:-6]} {text[-6:].replace('+00:00', 'UTC')}"
