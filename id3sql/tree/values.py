"""The kinds of value that a tree can test, and the one Python form of each."""

import calendar
import math
import numbers
import struct
from collections.abc import Callable
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, TypeAlias

# Values of one column always compare with each other, which a union cannot express.
Value: TypeAlias = Any
"""A str, int, float, Decimal, date or datetime, as the column's Kind decides."""

SECONDS_PER_DAY = 86_400

MISSING_MARKS = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null", "\\n"})
"""How people write "no value" in a column of numbers or dates, in lower case."""


class Kind(StrEnum):
    TEXT = "text"
    BOOLEAN = "boolean"  # held as an integer, because MySQL's BOOLEAN is one and can hold 5
    INTEGER = "integer"
    DECIMAL = "decimal"
    FLOAT = "float"
    FLOAT32 = "float32"
    DATE = "date"
    DATETIME = "datetime"  # UTC, in whole seconds

    @property
    def is_ordered(self) -> bool:
        """Whether columns of this kind are split at thresholds by default."""
        return self not in (Kind.TEXT, Kind.BOOLEAN)

    @property
    def is_temporal(self) -> bool:
        return self in (Kind.DATE, Kind.DATETIME)

    @property
    def family(self) -> str:
        """Kinds of one family can stand in for each other."""
        return "text" if self is Kind.TEXT else "dates" if self.is_temporal else "numbers"


def coerce(raw: object, kind: Kind) -> Value | None:
    """Bring a value from a driver, JSON or a command line into its kind's form.

    Raises ValueError when it is no such value.
    """
    if isinstance(raw, bytes | bytearray):
        raw = raw.decode()
    if is_missing(raw):
        return None
    if kind is not Kind.TEXT and isinstance(raw, str):
        raw = raw.strip()
        if raw.lower() in MISSING_MARKS:
            return None
    try:
        return _COERCIONS[kind](raw)
    except (ArithmeticError, TypeError, ValueError):
        raise ValueError(f"{raw!r} does not fit a column of {kind.family}") from None


def to_json(value: Value | None) -> str | int | float | None:
    """The JSON form of a value; `coerce` reads it back without loss."""
    if isinstance(value, datetime):
        return value.isoformat(sep=" ")
    if isinstance(value, date):
        return value.isoformat()
    if not isinstance(value, float | Decimal):
        return value
    if not math.isfinite(value):
        return str(value)
    if value == int(value) and (isinstance(value, Decimal) or abs(value) < 2**53):
        return int(value)
    if isinstance(value, Decimal) and Decimal(repr(float(value))) != value:
        return format(value, "f")
    return float(value)


def to_seconds(moment: date) -> int:
    """A date or a time as seconds since 1970."""
    return calendar.timegm(moment.timetuple())


def round_to_float32(number: float) -> float:
    """The single-precision number nearest to this one, widened again."""
    if abs(number) > 3.4028235e38:
        return math.copysign(math.inf, number)
    return float(struct.unpack("f", struct.pack("f", number))[0])


def float32_bound(edge: float) -> float:
    """The least single-precision number that reads as `edge` or more."""
    single = round_to_float32(edge)
    if _float32(single) >= edge:
        return single
    (bits,) = struct.unpack("i", struct.pack("f", single + 0.0))
    return float(struct.unpack("f", struct.pack("i", bits + (1 if single >= 0 else -1)))[0])


def is_missing(raw: object) -> bool:
    """NaN and pandas' NaT differ from themselves; pandas' NA will not say."""
    try:
        return raw is None or bool(raw != raw)
    except TypeError:
        return True
    except ValueError:  # an array
        return False


def _text(raw: Any) -> str:
    if isinstance(raw, str):
        return raw
    if isinstance(raw, numbers.Integral) and not isinstance(raw, bool):
        return str(raw)
    raise TypeError


def _decimal(raw: Any) -> Decimal:
    number = Decimal(int(raw) if isinstance(raw, bool) else str(raw))
    if number.is_nan():
        raise ValueError
    return number


def _integer(raw: Any) -> int | float:
    if isinstance(raw, int):
        return int(raw)
    number = _decimal(raw)
    # SQLite lets 2.5 into an INTEGER column, and it still falls on one side of a threshold.
    is_whole = math.isfinite(number) and number == number.to_integral_value()
    return int(number) if is_whole else float(number)


def _boolean(raw: Any) -> int | float:
    words = {"true": 1, "false": 0, "\x01": 1, "\x00": 0}  # drivers fetch a BIT as one byte
    return _integer(words.get(str(raw).lower(), raw))


def _float(raw: Any) -> float:
    return float(raw) + 0.0  # adding zero turns -0.0 into 0.0


def _float32(raw: Any) -> float:
    """The shortest decimal that names the same single-precision number: 0.7, not 0.699999988."""
    single = round_to_float32(_float(raw))
    shortened = (float(f"{single:.{digits}g}") for digits in range(6, 10))
    return next(number for number in shortened if round_to_float32(number) == single)


def _datetime(raw: Any) -> datetime | None:
    if isinstance(raw, str) and (raw[:4] == "0000" or "-00" in raw[:10]):
        return None  # MySQL's zero dates
    moment = raw if isinstance(raw, datetime) else datetime.fromisoformat(str(raw))
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC)
    return datetime(*moment.timetuple()[:6])


def _date(raw: Any) -> date | None:
    moment = _datetime(raw)
    return moment and moment.date()


_COERCIONS: dict[Kind, Callable[[Any], Value | None]] = {
    Kind.TEXT: _text,
    Kind.BOOLEAN: _boolean,
    Kind.INTEGER: _integer,
    Kind.DECIMAL: _decimal,
    Kind.FLOAT: _float,
    Kind.FLOAT32: _float32,
    Kind.DATE: _date,
    Kind.DATETIME: _datetime,
}

NATIVE_TYPES: dict[Kind, type | None] = {
    Kind.TEXT: str,
    Kind.BOOLEAN: int,
    Kind.INTEGER: int,
    Kind.DECIMAL: Decimal,
    Kind.FLOAT: float,
    Kind.FLOAT32: None,
    Kind.DATE: date,
    Kind.DATETIME: None,
}
"""The type whose values, NaN aside, `coerce` leaves alone; hot loops skip the call for it."""
