"""Dates and times as people and spreadsheets write them."""

import re
from datetime import datetime, timedelta

from id3sql.files.traits import Trait, Traits

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES, 1)
    for spelling in (name, name[:3], name[:4])
}
_FIRST_SHORT_YEAR = 1969  # as in POSIX

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d)?", re.ASCII)
_MOMENT = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?: (?P<first>\d{4}|\d\d?) (?P<mark>[-/.]) (?P<second>\d\d?) (?P=mark) (?P<third>\d{4}|\d\d?)
      | (?P<cjk_year>\d{4})年 (?P<cjk_month>\d\d?)月 (?P<cjk_day>\d\d?)日
      | (?: (?P<day>\d\d?)(?:st|nd|rd|th|\.)? [-/\ ]? (?P<month>[a-z]{3,9})\.?,? [-/\ ]?
          | (?P<early_month>[a-z]{3,9})\.? [-/\ ] (?P<late_day>\d\d?)(?:st|nd|rd|th)?,? [-/\ ]
        ) (?P<year>\d{4}|\d\d)
    )
    (?: (?:T|,?\ +) (?P<hour>\d\d?):(?P<minute>\d\d) (?::(?P<seconds>\d\d(?:[.,]\d+)?))?
        (?:\s?(?P<half>[ap])m)?
        \ ?(?P<zone>Z|UTC|GMT|(?P<east>[-+])(?P<hours>[01]\d)(?::?(?P<minutes>[0-5]\d))?)?
    )?""",
    re.VERBOSE | re.IGNORECASE,
)


def read_plain_moment(cell: str) -> datetime:
    """Raises ValueError unless the cell is such as 2024-01-31 or 2024-01-31 13:05:00."""
    if not _ISO.fullmatch(cell):
        raise ValueError(cell)
    return datetime.fromisoformat(cell)


def _is_plain_moment(cell: str) -> bool:
    try:
        return bool(read_plain_moment(cell))
    except ValueError:
        return False


PLAIN_MOMENTS = {Traits((Trait.MOMENT, Trait.TIME, Trait.NO_ZONE)): _is_plain_moment}
"""Quick tests for cells that say nothing new about a column that has these traits."""


def moment_traits(cell: str) -> Traits | None:
    """None if the cell is no date in any order of day, month and year."""
    if not (parts := _MOMENT.fullmatch(cell)):
        return None
    day_first, month_first = _reading(cell, "dmy"), _reading(cell, "mdy")
    if not (moment := day_first or month_first or _reading(cell, "ymd")):
        return None
    traits = [Trait.MOMENT, *_time_traits(moment, has_zone=bool(parts["zone"]))]
    if parts["first"] and len(parts["first"]) < 4 and len(parts["third"]) < 4:
        if len(parts["third"]) < 2 or (parts["mark"] == "." and len(parts["second"]) < 2):
            return None  # a version, such as 1.2.10
        traits.append(Trait.SHORT_YEAR)
    elif parts["year"] and len(parts["year"]) < 4:
        traits.append(Trait.SHORT_YEAR)
    elif day_first != month_first:
        # Those who write dates with dots put the day first.
        if day_first and (not month_first or parts["mark"] == "."):
            traits.append(Trait.DMY)
        else:
            traits.append(Trait.DMY_OR_MDY if day_first else Trait.MDY)
    return Traits(tuple(traits))


def read_moment(cell: str, order: str) -> datetime:
    """In UTC, if the cell names a zone. Raises ValueError if it is no date in this order."""
    if not (parts := _MOMENT.fullmatch(cell)):
        raise ValueError(cell)
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        if hour > 12:
            raise ValueError(cell)
        hour = hour % 12 + 12 * (parts["half"] in "pP")
    seconds, _, fraction = (parts["seconds"] or "0").replace(",", ".").partition(".")
    microseconds = int(fraction[:6].ljust(6, "0"))
    moment = datetime(*_day(parts, order), hour, int(parts["minute"] or 0), int(seconds))
    offset = timedelta(hours=int(parts["hours"] or 0), minutes=int(parts["minutes"] or 0))
    try:
        return moment.replace(microsecond=microseconds) + (
            -offset if parts["east"] == "+" else offset
        )
    except OverflowError:
        raise ValueError(cell) from None


def _day(parts: re.Match[str], order: str) -> tuple[int, int, int]:
    if parts["cjk_year"]:
        year, month, day = parts.group("cjk_year", "cjk_month", "cjk_day")
    elif parts["year"]:
        year, day = parts["year"], parts["day"] or parts["late_day"]
        month = _MONTHS.get((parts["month"] or parts["early_month"]).lower(), 0)
    else:
        numbers = parts.group("first", "second", "third")
        order = "ymd" if len(numbers[0]) == 4 else order
        year, month, day = (numbers[order.index(letter)] for letter in "ymd")
    if len(year) < 4:
        return _FIRST_SHORT_YEAR + (int(year) - _FIRST_SHORT_YEAR) % 100, int(month), int(day)
    return int(year), int(month), int(day)


def _reading(cell: str, order: str) -> datetime | None:
    try:
        return read_moment(cell, order)
    except ValueError:
        return None


def _time_traits(moment: datetime, *, has_zone: bool) -> list[Trait]:
    traits = [Trait.ZONE] if has_zone else []
    if moment.hour or moment.minute or moment.second or moment.microsecond:
        traits += [Trait.TIME] if has_zone else [Trait.TIME, Trait.NO_ZONE]
    return [*traits, Trait.MICROSECONDS] if moment.microsecond else traits
