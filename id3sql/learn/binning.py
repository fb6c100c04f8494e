"""Choosing the edges of a numeric or date column's bins."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from id3sql.learn.round_numbers import roundest_decimals, roundest_moments, roundest_numbers
from id3sql.learn.runs import Runs
from id3sql.tree import Kind, Value
from id3sql.tree.values import coerce

MOST_EDGES = 254
_INNER_EDGES = MOST_EDGES - 2
_EXACT_IN_FLOAT = 10**14

Numbers = NDArray[Any]


def choose_edges(values: Numbers, rows: Numbers, kind: Kind) -> tuple[Value, ...]:
    """Ascending edges for sorted distinct values and their row counts.

    Dates come as days and datetimes as seconds since 1970. The outermost edges enclose all finite
    values, so that the two outer bins hold what training never saw.
    """
    if values.dtype != np.int64:
        finite = (values > -np.inf) & (values < np.inf)
        if not finite.any():
            return (coerce(0, kind),) if len(values) > 1 else ()
        values, rows = values[finite], rows[finite]
    if not len(values):
        return ()
    if kind.is_temporal:
        return _moment_edges(values.astype(np.int64), rows, kind)
    whole = bool((values % 1 == 0).all()) if values.dtype == object else _are_whole(values)
    if whole and max(-int(values[0]), int(values[-1])) >= _EXACT_IN_FLOAT:
        exact = np.array([int(Decimal(str(value))) for value in values.tolist()], dtype=object)
        edges = _edges(exact, rows, lambda low, high: roundest_decimals(low, high, whole=True), 1)
    else:
        with np.errstate(over="ignore", under="ignore", invalid="ignore"):
            edges = _edges(
                values.astype(np.float64),
                rows,
                lambda low, high: roundest_numbers(low, high, whole=whole),
                1 if whole else 0,
            )
        edges = edges[np.isfinite(edges)]
    return _in_form(edges, values, kind, whole=whole)


def _are_whole(values: Numbers) -> bool:
    return values.dtype.kind in "iu" or bool((np.floor(values) == values).all())


def _edges(values: Numbers, rows: Numbers, roundest: Any, unit: int) -> Numbers:
    """`roundest` picks a number in each gap. `unit` is 1 where values are whole, else 0."""
    gaps = np.arange(len(values) - 1)
    if len(gaps) > _INNER_EDGES:
        firsts, lasts = _windows(rows)
        gaps = values.searchsorted(roundest(values[firsts], values[lasts + 1])) - 1
    lowest, highest = values[0], values[-1]
    if unit:
        margin = max((highest - lowest) // MOST_EDGES, 1)
        below, above = (lowest - margin, lowest), (highest, highest + margin)
    else:
        margin = (highest / MOST_EDGES - lowest / MOST_EDGES) or abs(highest) / MOST_EDGES
        below = (min(lowest - margin, np.nextafter(lowest, -np.inf)), lowest)
        above = (highest, max(highest + margin, np.nextafter(highest, np.inf)))
    lows = np.concatenate([np.array([below[0]], values.dtype), values[gaps], values[-1:]])
    highs = np.concatenate([values[:1], values[gaps + 1], np.array([above[1]], values.dtype)])
    edges: Numbers = roundest(lows, highs)
    return edges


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
        stretches = (np.minimum(rows, share).cumsum()[:-1] / share).astype(np.int64)
        runs = Runs.of_equal(stretches)
        free = runs.sums(beside_heavy) == 0
        fixed = beside_heavy.nonzero()[0]
        if (excess := np.count_nonzero(free) + len(fixed) - _INNER_EDGES) <= 0:
            firsts = np.sort(np.concatenate([runs.starts[free], fixed]))
            return firsts, np.sort(np.concatenate([runs.stops[free] - 1, fixed]))
        bins -= (excess + 1) // 2


def _moment_edges(values: Numbers, rows: Numbers, kind: Kind) -> tuple[Value, ...]:
    unit, limits = ("D", date) if kind is Kind.DATE else ("s", datetime)
    edges = _edges(values, rows, lambda low, high: roundest_moments(low, high, unit), 1)
    first, last = np.array([limits.min, limits.max], dtype=f"M8[{unit}]").astype(np.int64)
    return tuple(np.maximum(edges[edges <= last], first).astype(f"M8[{unit}]").tolist())


def _in_form(edges: Numbers, values: Numbers, kind: Kind, *, whole: bool) -> tuple[Value, ...]:
    if kind is Kind.FLOAT32:
        return _single_edges(edges.astype(np.float64), values)
    if kind is Kind.FLOAT:
        return _double_edges(edges, values)
    if not whole:
        return tuple(coerce(int(edge) if edge % 1 == 0 else edge, kind) for edge in edges.tolist())
    integers = edges.tolist() if edges.dtype == object else edges.astype(np.int64).tolist()
    return tuple(map(Decimal, integers) if kind is Kind.DECIMAL else integers)


def _double_edges(edges: Numbers, values: Numbers) -> tuple[float, ...]:
    if edges.dtype == object:
        edges = np.array([float(Decimal(edge)) for edge in edges])
        edges = np.unique(edges[np.isfinite(edges)])
    return tuple((edges + 0.0).tolist())


def _single_edges(edges: Numbers, values: Numbers) -> tuple[float, ...]:
    return tuple(
        sorted({coerce(edge, Kind.FLOAT32) for edge in edges.tolist()} - {np.inf, -np.inf})
    )
