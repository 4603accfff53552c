"""Read names, numbers and times as people and platforms spell them. Ambiguous text raises `ValueError`."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

NO_VALUE = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null"})
# A submission or a due date outside these years is a slip.
YEARS = range(1970, 3000)

_NUMBER = {
    mark: re.compile(rf"[+-]?(?:\d*(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?|[1-9]\d{{0,2}}(?:{groups})(?:[{mark}]\d*)?)")
    for mark, groups in {
        ".": r"(?:,\d{3})+|(?:[ '\u2019]\d{3})+|(?:,\d\d)+,\d{3}",
        ",": r"(?:\.\d{3})+|(?:[ '\u2019]\d{3})+",
    }.items()
}
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"(?<![\d:./-])(\d{4}) ?[./年-] ?(\d\d?) ?[./月-] ?(\d\d?)(?!\d)(?: ?日)?")
_ISO = re.compile(r"(?:\d{4}-\d\d-\d\d|\d{8})(?:$|[T ]\d\d?:|T\d{4})")
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d)[ Tt]+(\d\d?)(:\d\d(?::\d\d(?:\.\d+)?)?) *(\S{0,60})", re.ASCII)
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)


def name_key(name: str) -> str:
    """What is left of a column's name without case, spacing and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _readings(text: str) -> dict[str, float]:
    """The value of `text` under each decimal mark that allows one."""
    text = unicodedata.normalize("NFKC", text).strip().replace("\u2212", "-")
    readings = {}
    for mark, pattern in _NUMBER.items():
        if len(text) < 400 and pattern.fullmatch(text) and re.match(r"[+-]?[.,]?\d", text):
            value = float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
            if math.isfinite(value):
                readings[mark] = value
    return readings


def is_number(text: str) -> bool:
    return bool(_readings(text))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that some of these values need, as 7,5 needs a comma. None if they need neither or both."""
    readings = (_readings(text) for text in set(texts) if "." in text or "," in text)
    proven = {mark for reading in readings if len(reading) == 1 for mark in reading}
    return proven.pop() if len(proven) == 1 else None


def parse_number(text: str, decimal: str | None = None, separator: str = ",") -> float | None:
    """The number, or None for an empty value. `decimal`, or else the file's `separator`, says what 1.234 means."""
    if text.strip().casefold() in NO_VALUE:
        return None
    readings = _readings(text)
    if not readings:
        raise ValueError(f"{text!r} is not a number. Write a plain number, such as 7.5")
    # Numbers in a workbook, which has no separator, always have a point. Semicolons hint at decimal commas.
    if "," not in text and (not separator or (decimal is None and separator != ";")):
        decimal = "."
    if decimal in readings:
        return readings[decimal]
    if len(values := sorted(set(readings.values()))) > 1:
        raise ValueError(
            f"{text!r} can mean {values[0]:g} or {values[1]:g}. Drop the thousands mark, or add a fourth decimal"
        )
    return values[0]


def day_first(texts: Iterable[str]) -> bool | None:
    """Whether these dates put the day before the month, as 25/12/2024 shows. None if that is unclear."""
    dates = [(int(found[1]), int(found[3])) for found in map(_YEAR_LAST.search, texts) if found]
    proven = {first > 12 for first, second in dates if max(first, second) > 12}
    return proven.pop() if len(proven) == 1 else None


def parse_time(text: str, day_first: bool | None = None) -> datetime:
    """A date with or without a time, and with a zone only if the text gives one. `day_first` settles 01/02/2024."""
    from dateutil import parser

    spelled = _year_first(unicodedata.normalize("NFKC", text).strip()[:200], day_first)
    if _ISO.match(spelled):
        with suppress(ValueError):
            return datetime.fromisoformat(re.sub(r" (\d:)", r" 0\1", spelled))
    # To people GMT+8 is east of Greenwich; dateutil follows POSIX, where it is west.
    spelled = re.sub(r"\(?(?:GMT|UTC) ?([+-][\d:]+)\)?", r"\1", spelled, flags=re.IGNORECASE)
    spelled = re.sub(r"(?<= )(\d\d?)[.h](\d\d)(?![\d.])", r"\1:\2", spelled)
    try:
        # A part that the text leaves out shows as a difference between two defaults.
        one, other = (
            parser.parse(spelled, default=default, tzinfos=_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        # Any other run of bare numbers would be put in order by guesswork.
        if one == other and (re.search(r"\d{4}-\d\d-\d\d(?![\d+-])", spelled) or _MONTH.search(spelled)):
            return one
    except KeyError as error:
        raise ValueError(
            f"the zone {error} in {text!r} is not the same everywhere. Give an offset, as in +08:00"
        ) from None
    except (ValueError, ArithmeticError):
        pass
    if is_number(text):
        raise ValueError(f"{text!r} is a number, not a date. Format the cell as a date, or write it as in 2024-02-01")
    raise ValueError(f"{text!r} is not a whole date. Write it as in 2024-02-01 or 2024-02-01 23:59")


def _year_first(text: str, day_first: bool | None) -> str:
    """The text, with an all-numeric date in it respelled as 2024-02-01."""
    if found := _YEAR_FIRST.search(text):
        year, month, day = map(int, found.groups())
    elif found := _YEAR_LAST.search(text):
        first, second, short = int(found[1]), int(found[3]), len(found[4]) == 2
        if max(first, second) > 12:
            day_first = first > 12
        if (day_first is None and first != second) or (short and found[2] == "-"):
            raise ValueError(f"{text!r} can be more than one date. Write it year first, as in 2024-02-01")
        day, month = (first, second) if day_first else (second, first)
        year = datetime.strptime(found[4], "%y").year if short else int(found[4])
    else:
        return text
    # Left to itself, dateutil would take 2024-13-01 for the 13th of January.
    if month > 12:
        raise ValueError(f"{text!r} has no such month. Write it as in 2024-02-01")
    return text.replace(found[0], f"{year:04}-{month:02}-{day:02}" + " " * found[0].endswith("日")).strip()


def _zone(name: str | None, offset: int | None) -> tzinfo | None:
    if offset is not None:
        return timezone(timedelta(seconds=offset)) if offset else UTC
    if name:
        raise KeyError(name)
    return None


def read_zone(text: str) -> tzinfo | None:
    """A zone given as a place, an offset or UTC. None otherwise, since an abbreviation such as CST names several."""
    if text.upper() in ("Z", "UTC", "GMT"):
        return UTC
    try:
        if text.startswith(("+", "-")):
            return datetime.strptime(text.ljust(5, "0") if len(text) == 3 else text, "%z").tzinfo
        return ZoneInfo(text) if "/" in text else None
    except (KeyError, ValueError, OSError):
        return None


def split_timestamp(text: str) -> tuple[datetime, str] | None:
    """The clock time and the zone's name in `2024-02-01 23:59 Asia/Tokyo`. None for text of another shape."""
    found = _TIMESTAMP.fullmatch(text.strip())
    return (datetime.fromisoformat(f"{found[1]}T{found[2]:0>2}{found[3]}"), found[4]) if found else None


def read_stamp(text: str, default_zone: str = "UTC") -> datetime | None:
    """A time as a platform writes it, in `default_zone` unless it says otherwise. An unclear zone is left off."""
    with suppress(ValueError):
        if (parts := split_timestamp(text)) and parts[0].year in YEARS:
            return parts[0].replace(tzinfo=read_zone(parts[1] or default_zone))
    return None
