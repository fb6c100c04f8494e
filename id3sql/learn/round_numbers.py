"""The roundest number in each of many gaps. Of equally round ones, that nearest the middle.

A gap holds its upper end where values are whole, and neither end otherwise.
"""

import itertools
from decimal import Context, Decimal, localcontext

import numpy as np

from id3sql.learn.counter import Integers
from id3sql.learn.runs import Flags, Floats, Numbers

# The steps to try, as a multiple and a power of ten counted down from just above the gap's width.
_MULTIPLES = np.array([1, 5, 1, 5, 1])[:, None]
_DROPS = np.array([0, 1, 1, 2, 2])[:, None]
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_CALENDAR_STEPS = ("10Y", "Y", "3M", "M", "D", "6h", "h", "15m", "m", "15s", "s")


def roundest_numbers(lows: Floats, highs: Floats, *, whole: bool) -> Floats:
    """Where no float lies inside a gap, its upper end."""
    middles = lows / 2 + highs / 2 + whole / 2
    widths = np.clip(highs - lows, 1e-30, 1e30)
    powers = np.floor(np.log10(widths)).astype(np.int64) + 1 - _DROPS
    ups = _EXACT_POWERS.take(powers, mode="clip")
    downs = _EXACT_POWERS.take(-powers, mode="clip")
    digits = np.rint(middles * downs / (ups * _MULTIPLES)) * _MULTIPLES
    candidates = digits * ups / downs
    inside = (candidates > lows) & (candidates <= highs if whole else candidates < highs)
    edges: Floats = _first_inside(candidates, inside)
    # Beyond these limits, float arithmetic does not give the float that the digits name.
    inexact = (np.abs(powers[2]) > 20) | ~(np.abs(digits[2]) < 1e14) | ~inside.any(axis=0)
    for index in inexact.nonzero()[0].tolist():
        low, high = float(lows[index]), float(highs[index])
        edge = high
        if -np.inf < low < high < np.inf:
            edge = float(_roundest_decimal(Decimal(repr(low)), Decimal(repr(high)), whole=whole))
        edges[index] = edge if low < edge <= high else high
    return edges


def roundest_integers(lows: Numbers, highs: Numbers) -> Numbers:
    """For Python integers too large for floats to tell apart."""
    pairs = zip(map(Decimal, lows), map(Decimal, highs), strict=True)
    return np.array([int(_roundest_decimal(*pair, whole=True)) for pair in pairs], dtype=object)


def roundest_moments(lows: Integers, highs: Integers, unit: str) -> Integers:
    """Starts of years, months, days and so on, in days ("D") or seconds ("s") since 1970."""
    middles = ((lows + highs + 1) // 2).astype(f"M8[{unit}]")
    starts = []
    for step in _CALENDAR_STEPS[: _CALENDAR_STEPS.index(unit) + 1]:
        start = middles.astype(f"M8[{step}]")
        following = start + np.ones(1, dtype=f"m8[{step}]")
        starts += [start.astype(middles.dtype), following.astype(middles.dtype)]
    candidates = np.array(starts).astype(np.int64)
    return _first_inside(candidates, (candidates > lows) & (candidates <= highs))


def _first_inside(candidates: Numbers, inside: Flags) -> Numbers:
    chosen: Numbers = candidates[inside.argmax(axis=0), np.arange(inside.shape[1])]
    return chosen


def _roundest_decimal(low: Decimal, high: Decimal, *, whole: bool) -> Decimal:
    with localcontext(Context(prec=1000)):
        middle = (low + high + whole) / 2
        top = Decimal(1).scaleb((high - low).adjusted() + 1)
        steps = (
            top / (Decimal(10) ** drop * half) for drop in itertools.count() for half in (1, 2)
        )
        candidates = ((middle / step).to_integral_value() * step for step in steps)
        return next(each for each in candidates if low < each < high or (whole and each == high))
