"""Bins of numbers and dates: choosing their edges, and the roundest threshold among them."""

import itertools
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Context, Decimal, localcontext
from functools import cached_property, partial
from typing import Any

import numpy as np

from id3sql.learn.ragged import Flags, Floats, Integers, Numbers, Ragged
from id3sql.tree import Kind, Value
from id3sql.tree.values import coerce

MAX_EDGES = 254
_INNER_EDGES = MAX_EDGES - 2
_EXACT_IN_FLOAT = 10**14
# The steps to try, as a multiple and a power of ten counted down from just above the gap's width.
_MULTIPLES = np.array([1, 5, 1, 5, 1])[:, None]
_DROPS = np.array([0, 1, 1, 2, 2])[:, None]
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_CALENDAR_STEPS = ("10Y", "Y", "3M", "M", "D", "6h", "h", "15m", "m", "15s", "s")
_HUGE = 10**308


def choose_edges(
    values: Numbers, rows: Numbers, kind: Kind, boundaries: Integers | None = None
) -> tuple[Value, ...]:
    """Ascending edges for sorted distinct values and their row counts.

    `boundaries` are the positions of values that an edge must follow.

    Dates come as days and datetimes as seconds since 1970; single-precision numbers as their
    shortest decimals. The outermost edges enclose all finite values, so that the two outer bins
    hold what training never saw.
    """
    finite = (values > -np.inf) & (values < np.inf)
    if not finite.any():
        return (coerce(0, kind),) if len(values) > 1 else ()
    fixed = np.zeros(0, dtype=np.int64) if boundaries is None else boundaries
    fixed = fixed[finite[fixed] & finite[fixed + 1]] - finite.argmax()
    values, rows = values[finite], rows[finite]
    if kind.is_temporal:
        return _moment_edges(values.astype(np.int64), rows, fixed, kind)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return _number_edges(values, rows, fixed, kind)


def _number_edges(values: Numbers, rows: Numbers, fixed: Integers, kind: Kind) -> tuple[Value, ...]:
    whole = values.dtype.kind != "f" or bool((np.floor(values) == values).all())
    if whole and max(-int(values[0]), int(values[-1])) >= _EXACT_IN_FLOAT:
        if values.dtype.kind == "f":
            values = np.array([int(Decimal(repr(each))) for each in values.tolist()], dtype=object)
        values = values.astype(object)
        edges = _edges(values, rows, fixed, roundest_integers, whole=True)
    else:
        values = values.astype(np.float64)
        edges = _edges(values, rows, fixed, partial(roundest_numbers, whole=whole), whole=whole)
        edges = edges.astype(np.int64) if whole else edges[np.isfinite(edges)] + 0.0

    if kind is Kind.FLOAT:
        return tuple(_as_floats(edges, values, np.float64).tolist())
    if kind is Kind.FLOAT32:
        return tuple(map(_widened, _as_floats(edges, values, np.float32)))
    return tuple(coerce(edge, kind) for edge in edges.tolist())


def _moment_edges(values: Numbers, rows: Numbers, fixed: Integers, kind: Kind) -> tuple[Value, ...]:
    unit, limits = ("D", date) if kind is Kind.DATE else ("s", datetime)
    edges = _edges(values, rows, fixed, partial(roundest_moments, unit=unit), whole=True)
    first, last = np.array([limits.min, limits.max], dtype=f"M8[{unit}]").astype(np.int64)
    return tuple(np.maximum(edges[edges <= last], first).astype(f"M8[{unit}]").tolist())


def _edges(
    values: Numbers,
    rows: Numbers,
    fixed: Integers,
    roundest: Callable[[Numbers, Numbers], Numbers],
    *,
    whole: bool,
) -> Numbers:
    gaps = np.arange(len(values) - 1)
    if len(gaps) > _INNER_EDGES:
        firsts, lasts = _windows(rows, max(_INNER_EDGES - len(fixed), _INNER_EDGES // 2))
        gaps = values.searchsorted(roundest(values[firsts], values[lasts + 1])) - 1
        gaps = np.union1d(gaps, fixed) if len(fixed) else gaps
    lows = np.concatenate([values[:1], values[gaps], values[-1:]])
    highs = np.concatenate([values[:1], values[gaps + 1], values[-1:]])
    lows[0] -= _margin(values, whole=whole)
    highs[-1] += _margin(values[::-1], whole=whole)
    return roundest(lows, highs)


def _margin(values: Numbers, *, whole: bool) -> Any:
    """How far beyond the first of these values an outer edge may lie: a small bin's width."""
    end, near = values[0], values[min(len(values) // MAX_EDGES + 1, len(values) - 1)]
    if whole:
        return max(min(abs(near - end), abs(values[-1] - end) // MAX_EDGES), 1)
    margin = min(abs(near - end), abs(values[-1] / MAX_EDGES - end / MAX_EDGES))
    return max(margin or abs(end) / MAX_EDGES, np.spacing(min(abs(end), 1.7e308)))


def _windows(rows: Numbers, most: int) -> tuple[Numbers, Numbers]:
    """The first and last gap of stretches of about equal rows, each of which gets one edge.

    A value with more rows than a bin's share counts for one share, and gets a bin to itself.
    """
    descending = np.sort(rows)[::-1]
    rest = descending.sum() - (descending.cumsum() - descending)
    bins = most
    while True:
        shares = rest[:bins] / np.arange(bins, 0, -1)
        share = shares[(descending[:bins] <= shares).argmax()]
        heavy = rows > share
        beside_heavy = heavy[:-1] | heavy[1:]
        runs = Ragged.of_equal((np.minimum(rows, share).cumsum()[:-1] / share).astype(np.int64))
        free = runs.sums(beside_heavy) == 0
        fixed = beside_heavy.nonzero()[0]
        if (excess := int(free.sum()) + len(fixed) - most) <= 0:
            firsts = np.sort(np.concatenate([runs.starts[free], fixed]))
            return firsts, np.sort(np.concatenate([runs.stops[free] - 1, fixed]))
        bins -= (excess + 1) // 2


def _as_floats(edges: Numbers, values: Numbers, precision: type[np.floating[Any]]) -> Numbers:
    """The edges in this precision, each still above the value before it."""
    positions = values.searchsorted(edges)
    if edges.dtype == object:
        edges = edges.clip(-int(np.finfo(float).max), int(np.finfo(float).max))
    least = np.nextafter(values[positions - 1].astype(precision), precision(np.inf))
    floats = edges.astype(precision)
    floats = np.where(positions > 0, np.maximum(floats, least), floats)
    return np.unique(floats[np.isfinite(floats)] + precision(0))


def _widened(single: np.float32) -> Value:
    """As `coerce` gives it, which is slow and changes no short decimal."""
    text = str(single)
    return float(text) if len(text) <= 7 and "e" not in text else coerce(text, Kind.FLOAT32)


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


class Thresholds:
    """The edges of one feature."""

    def __init__(self, edges: Sequence[Value]) -> None:
        self._edges = edges
        self._known_roundness: dict[int, float] = {}

    def between(self, lower: int, upper: int) -> int:
        """The last code of the lower side: the roundest edge near the middle of the empty bins."""
        first, last = lower - 1, upper - 2
        if first == last:
            return lower
        positions = self._positions
        low, high = positions[first], positions[last]
        middle, reach = low / 2 + high / 2, high / 8 - low / 8
        start = bisect_left(positions, middle - reach, first, last)
        stop = bisect_right(positions, middle + reach, first, last + 1)
        near = range(start, stop) or range(max(start - 1, first), start + 1)
        return 1 + min(near, key=lambda at: (-self._roundness(at), abs(positions[at] - middle)))

    @cached_property
    def _positions(self) -> list[float]:
        if isinstance(self._edges[0], datetime):
            return [(edge - datetime.min).total_seconds() for edge in self._edges]
        if isinstance(self._edges[0], date):
            return [edge.toordinal() for edge in self._edges]
        return [float(max(min(edge, _HUGE), -_HUGE)) for edge in self._edges]

    def _roundness(self, index: int) -> float:
        if index not in self._known_roundness:
            self._known_roundness[index] = _roundness(self._edges[index])
        return self._known_roundness[index]


def _roundness(edge: Value) -> float:
    """The position of the last digit that is not zero, where a 5 counts for more."""
    if isinstance(edge, date):
        _, month, day, hour, minute, second = edge.timetuple()[:6]
        parts = (second, minute, hour, day - 1, month - 1, 1)
        return next(position for position, part in enumerate(parts) if part)
    _, digits, exponent = Decimal(str(edge)).normalize().as_tuple()
    if not isinstance(exponent, int) or not any(digits):
        return 1000
    return exponent + (digits[-1] == 5) / 2
