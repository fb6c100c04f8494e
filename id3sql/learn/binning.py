"""Choosing the edges of a numeric or date column's bins."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np

from id3sql.learn.round_numbers import roundest_integers, roundest_moments, roundest_numbers
from id3sql.learn.runs import Numbers, Runs
from id3sql.tree import Kind, Value
from id3sql.tree.values import coerce

MOST_EDGES = 254
_INNER_EDGES = MOST_EDGES - 2
_EXACT_IN_FLOAT = 10**14


def choose_edges(values: Numbers, rows: Numbers, kind: Kind) -> tuple[Value, ...]:
    """Ascending edges for sorted distinct values and their row counts.

    Dates come as days and datetimes as seconds since 1970; single-precision numbers as their
    shortest decimals. The outermost edges enclose all finite values, so that the two outer bins
    hold what training never saw.
    """
    finite = (values > -np.inf) & (values < np.inf)
    if not finite.any():
        return (coerce(0, kind),) if len(values) > 1 else ()
    values, rows = values[finite], rows[finite]
    if kind.is_temporal:
        return _moment_edges(values.astype(np.int64), rows, kind)
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return _number_edges(values, rows, kind)


def _number_edges(values: Numbers, rows: Numbers, kind: Kind) -> tuple[Value, ...]:
    whole = values.dtype.kind != "f" or bool((np.floor(values) == values).all())
    if whole and max(-int(values[0]), int(values[-1])) >= _EXACT_IN_FLOAT:
        if values.dtype.kind == "f":
            values = np.array([int(Decimal(repr(each))) for each in values.tolist()], dtype=object)
        values = values.astype(object)
        edges = _edges(values, rows, roundest_integers, whole=True)
    else:
        values = values.astype(np.float64)
        edges = _edges(values, rows, partial(roundest_numbers, whole=whole), whole=whole)
        edges = edges.astype(np.int64) if whole else edges[np.isfinite(edges)] + 0.0

    if kind is Kind.FLOAT:
        return tuple(_as_floats(edges, values, np.float64).tolist())
    if kind is Kind.FLOAT32:
        return tuple(map(_widened, _as_floats(edges, values, np.float32)))
    return tuple(coerce(edge, kind) for edge in edges.tolist())


def _moment_edges(values: Numbers, rows: Numbers, kind: Kind) -> tuple[Value, ...]:
    unit, limits = ("D", date) if kind is Kind.DATE else ("s", datetime)
    edges = _edges(values, rows, partial(roundest_moments, unit=unit), whole=True)
    first, last = np.array([limits.min, limits.max], dtype=f"M8[{unit}]").astype(np.int64)
    return tuple(np.maximum(edges[edges <= last], first).astype(f"M8[{unit}]").tolist())


def _edges(
    values: Numbers, rows: Numbers, roundest: Callable[[Numbers, Numbers], Numbers], *, whole: bool
) -> Numbers:
    gaps = np.arange(len(values) - 1)
    if len(gaps) > _INNER_EDGES:
        firsts, lasts = _windows(rows)
        gaps = values.searchsorted(roundest(values[firsts], values[lasts + 1])) - 1
    lows = np.concatenate([values[:1], values[gaps], values[-1:]])
    highs = np.concatenate([values[:1], values[gaps + 1], values[-1:]])
    lows[0] -= _margin(values, whole=whole)
    highs[-1] += _margin(values[::-1], whole=whole)
    return roundest(lows, highs)


def _margin(values: Numbers, *, whole: bool) -> Any:
    """How far beyond the first of these values an outer edge may lie: a small bin's width."""
    end, near = values[0], values[min(len(values) // MOST_EDGES + 1, len(values) - 1)]
    if whole:
        return max(min(abs(near - end), abs(values[-1] - end) // MOST_EDGES), 1)
    margin = min(abs(near - end), abs(values[-1] / MOST_EDGES - end / MOST_EDGES))
    return max(margin or abs(end) / MOST_EDGES, np.spacing(min(abs(end), 1.7e308)))


def _windows(rows: Numbers) -> tuple[Numbers, Numbers]:
    """The first and last gap of stretches of about equal rows, each of which gets one edge.

    A value with more rows than a bin's share counts for one share, and gets a bin to itself.
    """
    descending = np.sort(rows)[::-1]
    rest = descending.sum() - (descending.cumsum() - descending)
    bins = _INNER_EDGES
    while True:
        shares = rest[:bins] / np.arange(bins, 0, -1)
        share = shares[(descending[:bins] <= shares).argmax()]
        heavy = rows > share
        beside_heavy = heavy[:-1] | heavy[1:]
        runs = Runs.of_equal((np.minimum(rows, share).cumsum()[:-1] / share).astype(np.int64))
        free = runs.sums(beside_heavy) == 0
        fixed = beside_heavy.nonzero()[0]
        if (excess := int(free.sum()) + len(fixed) - _INNER_EDGES) <= 0:
            firsts = np.sort(np.concatenate([runs.starts[free], fixed]))
            return firsts, np.sort(np.concatenate([runs.stops[free] - 1, fixed]))
        bins -= (excess + 1) // 2


def _as_floats(edges: Numbers, values: Numbers, precision: type[np.floating[Any]]) -> Numbers:
    """The edges in this precision, each still above the value before it."""
    places = values.searchsorted(edges)
    if edges.dtype == object:
        edges = edges.clip(-int(np.finfo(float).max), int(np.finfo(float).max))
    least = np.nextafter(values[places - 1].astype(precision), precision(np.inf))
    floats = edges.astype(precision)
    floats = np.where(places > 0, np.maximum(floats, least), floats)
    return np.unique(floats[np.isfinite(floats)] + precision(0))


def _widened(single: np.float32) -> Value:
    """As `coerce` gives it, which is slow and changes no short decimal."""
    text = str(single)
    return float(text) if len(text) <= 7 and "e" not in text else coerce(text, Kind.FLOAT32)
