"""The best split that each column offers, for all the nodes of a batch at once."""

from typing import NamedTuple

import numpy as np

from id3sql.learn.counter import Integers
from id3sql.learn.criteria import INFORMATION, Criterion, n_log_n
from id3sql.learn.histogram import Histogram
from id3sql.learn.runs import Flags, Floats, Runs
from id3sql.learn.scans import scans_of

TIE = 1e-9
"""Gains a row that are this close count as equal."""
NO_OFFER = -1.0


class Offers(NamedTuple):
    """One number a column in each array."""

    gains: Floats
    """The fall in impurity, a row, or NO_OFFER."""
    bits: Floats
    """The information gained over all rows, unweighted: the evidence for the split."""
    spreads: Floats
    """The entropy of the branches' sizes, which gain ratio divides by."""


class Cuts(NamedTuple):
    """Where the two-way offers cut: `cells[first:stop]` go one way, and the rest the other."""

    cells: Integers
    firsts: Integers
    stops: Integers
    tried: Integers
    """How many cuts each column had."""


def branch_a_value(
    histogram: Histogram, criterion: Criterion, offered: Flags, least_rows: int
) -> Offers:
    columns, nodes = histogram.columns, histogram.node_of
    if least_rows > 1:
        offered = offered & (np.minimum.reduceat(histogram.cell_rows, columns.starts) >= least_rows)

    def measure(by: Criterion) -> tuple[Floats, Floats, Floats]:
        sizes, impurities = by.of_counts(histogram.totals)
        cell_sizes, cell_impurities = histogram.cell_impurities(by)
        falls = np.maximum(impurities[nodes] - columns.sums(cell_impurities), 0)
        return sizes[nodes], cell_sizes, falls

    sizes, cell_sizes, falls = measure(criterion)
    return Offers(
        gains=np.where(offered, falls / sizes, NO_OFFER),
        bits=falls if criterion.is_information else measure(INFORMATION)[2],
        spreads=(n_log_n(sizes) - columns.sums(n_log_n(cell_sizes))) / sizes,
    )


def two_way(
    histogram: Histogram, criterion: Criterion, offered: Flags, categorical: Flags, least_rows: int
) -> tuple[Offers, Cuts]:
    count = len(offered)
    columns, runs, cells = scans_of(histogram, offered, categorical)
    offers = Offers(np.full(count, NO_OFFER), np.zeros(count), np.ones(count))
    cuts = Cuts(cells, *np.zeros((3, count), dtype=np.int64))
    if not len(columns):
        return offers, cuts

    nodes = histogram.node_of[columns]
    sizes, whole = criterion.of_counts(histogram.totals)
    left, impurities = histogram.cut_impurities(criterion, cells, runs, nodes)
    impurities[runs.stops - 1] = np.inf
    tried = runs.lengths - 1
    if least_rows > 1:
        rows = histogram.node_rows[nodes]
        before = runs.accumulate(histogram.cell_rows[cells], rows)
        too_small = (before < least_rows) | (before > runs.spread(rows - least_rows))
        impurities[too_small] = np.inf
        tried = runs.lengths - runs.sums(too_small)
    np.add.at(cuts.tried, columns, tried)

    places = _best_places(histogram, columns, runs, cells, impurities, TIE * sizes[nodes])
    scans = runs.stops.searchsorted(places, side="right")
    found, at = columns[scans], nodes[scans]
    falls = np.maximum(whole[at] - impurities[places], 0)
    offers.gains[found] = falls / sizes[at]
    if not criterion.is_information:
        plain = histogram.cut_impurities(INFORMATION, cells, runs, nodes)[1]
        falls = INFORMATION.of_counts(histogram.totals)[1][at] - plain[places]
    offers.bits[found] = falls
    shares = left[places] / sizes[at]
    offers.spreads[found] = -n_log_n(shares) - n_log_n(1 - shares)
    cuts.firsts[found] = runs.starts[scans]
    cuts.stops[found] = places + 1
    return offers, cuts


def _best_places(
    histogram: Histogram,
    columns: Integers,
    runs: Runs,
    cells: Integers,
    impurities: Floats,
    tolerances: Floats,
) -> Integers:
    """The best cut of each column that has one. Ties go to the cut after the lowest code."""
    lowest = np.full(len(histogram.node_of), np.inf)
    np.minimum.at(lowest, columns, np.minimum.reduceat(impurities, runs.starts))
    near = (impurities < runs.spread(lowest[columns] + tolerances)).nonzero()[0]
    unset = np.iinfo(np.int64).max
    first = np.full(len(lowest), unset)
    owners = columns[runs.stops.searchsorted(near, side="right")]
    np.minimum.at(first, owners, cells[near] * len(cells) + near)
    places: Integers = first[first != unset] % len(cells)
    return places
