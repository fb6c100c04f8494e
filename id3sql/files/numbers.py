"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Callable
from decimal import Decimal

from id3sql.files.traits import Trait, Traits

SYMBOLS = "$€£¥₹₩₽%"

_FLOAT_DIGITS = 15
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.([0-9]+))?")
_DRESSED = re.compile(
    rf"""(?P<bracket>\()? (?P<sign>[-+])? (?:(?P<before>[{SYMBOLS}])\ ?)? (?P<late_sign>-)?
    (?P<digits>[.,]?\d(?:[\d.,'\ ]*\d)?\.?) (?P<exponent>[eE][-+]?\d{{1,3}})? (?P<last_sign>-)?
    (?:\ ?(?P<after>[{SYMBOLS}]|°?[^\W\d_]{{1,8}}(?:/[a-z]+)?))? (?(bracket)\))""",
    re.VERBOSE,
)
_TYPOGRAPHY = str.maketrans("\u2212\u2013\xa0\u202f\u2009\u2019\uff0e\uff0d", "--   '.-")
_DIGITS = {
    "point": re.compile(
        r"(\d*|(?!0)\d{1,3}(?:[,' ]\d{3})+|(?!0)\d\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?"  # or 12,34,567
    ),
    "comma": re.compile(r"(\d*|(?!0)\d{1,3}(?:[.' ]\d{3})+)(?:,(\d+))?"),
}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.I)
_NOT_DIGITS = re.compile(r"\D")

_WHOLE = Traits((Trait.NUMBER,))
_WHOLE_BY_POINT = Traits((Trait.NUMBER, Trait.POINT))
_FRACTION = Traits((Trait.NUMBER, Trait.POINT, Trait.FRACTION_BY_POINT))
_INFINITE = Traits((Trait.NUMBER, Trait.INFINITE))


def _is_plain_fraction(cell: str) -> bool:
    is_plain = _PLAIN.fullmatch(cell) is not None
    return is_plain and (len(cell) <= _FLOAT_DIGITS or repr(float(cell)) == cell)


PLAIN_NUMBERS: dict[Traits, Callable[[str], object]] = {
    _WHOLE: re.compile(r"-?(?:0|[1-9][0-9]{0,14})").fullmatch,
    _FRACTION: _is_plain_fraction,
}
"""Quick tests for cells that say nothing new about a column that has these traits."""


def number_traits(cell: str) -> Traits | None:
    """None if the cell is no number with either decimal mark."""
    if len(cell) <= _FLOAT_DIGITS and (plain := _PLAIN.fullmatch(cell)):
        if (fraction := plain[1]) is None:
            return _WHOLE
        if len(fraction) != 3:
            return _FRACTION if fraction.strip("0") else _WHOLE_BY_POINT
    if not (parts := _DRESSED.fullmatch(cell.translate(_TYPOGRAPHY))):
        return _INFINITE if _INFINITY.fullmatch(cell) else None
    by_point, by_comma = _value(parts, "point"), _value(parts, "comma")
    if (number := by_comma if by_point is None else by_point) is None:
        return None
    traits, digits = [Trait.NUMBER], parts["digits"]
    if by_point is None or by_comma is None:
        traits.append(Trait.COMMA if by_point is None else Trait.POINT)
    elif by_point != by_comma:
        traits.append(Trait.POINT_OR_THOUSANDS if "." in digits else Trait.COMMA_OR_THOUSANDS)
    for value, trait in ((by_point, Trait.FRACTION_BY_POINT), (by_comma, Trait.FRACTION_BY_COMMA)):
        if value is not None and (value != value.to_integral_value() or value.copy_abs() >= 2**63):
            traits.append(trait)
    is_padded = len(digits) > 1 and digits[:2].isdigit() and int(digits[0]) == 0
    is_phone = parts["sign"] == "+" and len(digits) > 7 and not re.search("[.,]", digits)
    is_huge = digits.isdigit() and not parts["exponent"] and number.copy_abs() >= 2**63
    if is_padded or is_phone or is_huge:
        traits.append(Trait.CODE)
    elif math.isinf(number):
        return None
    if digits.isdigit() and (parts["exponent"] or "")[1:].isdigit():
        traits.append(Trait.MAYBE_CODE)
    if not _fits_a_float(number):
        traits.append(Trait.LONG)
    return Traits(tuple(traits), (parts["before"] or "") + (parts["after"] or ""))


def read_number(cell: str, decimal: str) -> str | Decimal:
    """The number in a form that `float` and `Decimal` take. Raises ValueError if it is none."""
    if (decimal == "point" and _PLAIN.fullmatch(cell)) or _INFINITY.fullmatch(cell):
        return cell
    parts = _DRESSED.fullmatch(cell.translate(_TYPOGRAPHY))
    if parts is None or (value := _value(parts, decimal)) is None:
        raise ValueError(cell)
    return value


def _value(parts: re.Match[str], decimal: str) -> Decimal | None:
    signs = list(filter(None, parts.group("bracket", "sign", "late_sign", "last_sign")))
    if len(signs) > 1 or not (digits := _DIGITS[decimal].fullmatch(parts["digits"])):
        return None
    sign = "-" if signs and signs != ["+"] else ""
    whole = _NOT_DIGITS.sub("", digits[1])
    return Decimal(f"{sign}{whole}.{digits[2] or ''}{parts['exponent'] or ''}")


def _fits_a_float(number: Decimal) -> bool:
    """Whether the nearest float prints as these digits."""
    nearest = float(number)
    if not math.isfinite(nearest):
        return False
    places = len(number.as_tuple().digits) - 1
    return number == Decimal(repr(nearest)) or number == Decimal(f"{nearest:.{places}e}")
