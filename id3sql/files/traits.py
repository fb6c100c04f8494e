"""What one cell says about its column."""

from collections.abc import Iterable, Iterator
from enum import StrEnum, auto
from itertools import repeat
from typing import NamedTuple

_PADDING = " \t\r\n\0\xa0\u3000"


class Trait(StrEnum):
    EMPTY = auto()
    MARK = auto()  # such as n/a: NULL among numbers or dates, but a value among texts
    TEXT = auto()

    NUMBER = auto()
    CODE = auto()  # digits that a number would not keep, such as 02102
    MAYBE_CODE = auto()  # 12E3
    INFINITE = auto()
    LONG = auto()  # more digits than a float holds
    POINT = auto()  # can be read only with a decimal point
    COMMA = auto()
    POINT_OR_THOUSANDS = auto()  # 1.234
    COMMA_OR_THOUSANDS = auto()  # 1,234
    FRACTION_BY_POINT = auto()  # not whole, if read with a decimal point
    FRACTION_BY_COMMA = auto()

    MOMENT = auto()
    DMY = auto()
    MDY = auto()
    DMY_OR_MDY = auto()
    SHORT_YEAR = auto()
    TIME = auto()
    MICROSECONDS = auto()
    ZONE = auto()
    NO_ZONE = auto()


class Traits(NamedTuple):
    all: tuple[Trait, ...]
    unit: str = ""
    """What stands beside a number, such as $ or mm."""


def trimmed(cell: str) -> str:
    return cell.strip(_PADDING)


def all_trimmed(cells: Iterable[str]) -> Iterator[str]:
    return map(str.strip, cells, repeat(_PADDING))
