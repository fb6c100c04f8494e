"""Each feature's best split, for all the nodes of a batch at once."""

from typing import NamedTuple

import numpy as np

from id3sql.learn.criterion import INFORMATION, Criterion, n_log_n
from id3sql.learn.histogram import Histogram
from id3sql.learn.segments import Flags, Floats, Integers, Segments

TIE = 1e-9
"""Gains per row that are this close count as equal."""
NO_CANDIDATE = -1.0
LEADING_CLASSES = 4
"""Categories are sorted by the share of each of a node's commonest classes, up to this many."""

_POSITION_BITS = 16
_RANK_BITS = 24
_MIN_ROWS_SAVED = 3


class SplitCandidates(NamedTuple):
    """Each column's best split. Shape (columns,), where columns = nodes * features."""

    gains: Floats
    """The fall in impurity per row, or NO_CANDIDATE."""
    bits: Floats
    """The information gained over all rows, unweighted, whatever the criterion."""
    split_entropy: Floats
    """C4.5's split information: the entropy of the branches' sizes."""


class Cuts(NamedTuple):
    """Where the binary candidates cut: `cells[first:stop]` go one way, the rest the other.

    `cells` holds the orderings end to end. The other arrays have shape (columns,).
    """

    cells: Integers
    firsts: Integers
    stops: Integers
    tried: Integers
    """How many cuts each column had."""


def multiway_candidates(
    histogram: Histogram, criterion: Criterion, eligible: Flags, min_rows: int
) -> SplitCandidates:
    """ID3's split: one branch for each value. `eligible` has shape (columns,)."""
    columns, nodes = histogram.columns, histogram.node_of
    if min_rows > 1:
        eligible = eligible & (np.minimum.reduceat(histogram.cell_rows, columns.starts) >= min_rows)

    def measure(by: Criterion) -> tuple[Floats, Floats, Floats]:
        sizes, impurities = by.of_counts(histogram.totals)
        cell_sizes, cell_impurities = histogram.cell_impurities(by)
        falls = np.maximum(impurities[nodes] - columns.sums(cell_impurities), 0)
        return sizes[nodes], cell_sizes, falls

    sizes, cell_sizes, falls = measure(criterion)
    return SplitCandidates(
        gains=np.where(eligible, falls / sizes, NO_CANDIDATE),
        bits=falls if criterion.is_information else measure(INFORMATION)[2],
        split_entropy=(n_log_n(sizes) - columns.sums(n_log_n(cell_sizes))) / sizes,
    )


def binary_candidates(
    histogram: Histogram, criterion: Criterion, eligible: Flags, categorical: Flags, min_rows: int
) -> tuple[SplitCandidates, Cuts]:
    """The best cut in any ordering of each eligible column. The flags have shape (columns,)."""
    count = len(eligible)
    columns, segments, cells = _orderings(histogram, eligible, categorical)
    candidates = SplitCandidates(np.full(count, NO_CANDIDATE), np.zeros(count), np.ones(count))
    cuts = Cuts(cells, *np.zeros((3, count), dtype=np.int64))
    if not len(columns):
        return candidates, cuts

    nodes = histogram.node_of[columns]
    sizes, whole = criterion.of_counts(histogram.totals)
    left, impurities = histogram.cut_impurities(criterion, cells, segments, nodes)
    impurities[segments.stops - 1] = np.inf
    tried = segments.lengths - 1
    if min_rows > 1:
        rows = histogram.node_rows[nodes]
        before = segments.accumulate(histogram.cell_rows[cells], rows)
        too_small = (before < min_rows) | (before > segments.spread(rows - min_rows))
        impurities[too_small] = np.inf
        tried = segments.lengths - segments.sums(too_small)
    np.add.at(cuts.tried, columns, tried)

    positions = _best_cuts(histogram, columns, segments, cells, impurities, TIE * sizes[nodes])
    best = segments.stops.searchsorted(positions, side="right")
    found, at = columns[best], nodes[best]
    falls = np.maximum(whole[at] - impurities[positions], 0)
    candidates.gains[found] = falls / sizes[at]
    if not criterion.is_information:
        plain = histogram.cut_impurities(INFORMATION, cells, segments, nodes)[1]
        falls = INFORMATION.of_counts(histogram.totals)[1][at] - plain[positions]
    candidates.bits[found] = falls
    shares = left[positions] / sizes[at]
    candidates.split_entropy[found] = -n_log_n(shares) - n_log_n(1 - shares)
    cuts.firsts[found] = segments.starts[best]
    cuts.stops[found] = positions + 1
    return candidates, cuts


def _best_cuts(
    histogram: Histogram,
    columns: Integers,
    segments: Segments,
    cells: Integers,
    impurities: Floats,
    tolerances: Floats,
) -> Integers:
    """The best cut of each column that has one. Ties go to the cut after the lowest code."""
    lowest = np.full(len(histogram.node_of), np.inf)
    np.minimum.at(lowest, columns, np.minimum.reduceat(impurities, segments.starts))
    near = (impurities < segments.spread(lowest[columns] + tolerances)).nonzero()[0]
    unset = np.iinfo(np.int64).max
    first = np.full(len(lowest), unset)
    owners = columns[segments.stops.searchsorted(near, side="right")]
    np.minimum.at(first, owners, cells[near] * len(cells) + near)
    positions: Integers = first[first != unset] % len(cells)
    return positions


class Orderings(NamedTuple):
    """`columns` has shape (orderings,), and `segments` says where each lies in `cells`."""

    columns: Integers
    segments: Segments
    cells: Integers


def _orderings(histogram: Histogram, eligible: Flags, categorical: Flags) -> Orderings:
    """Every ordering of the eligible columns."""
    # Two categories can be cut in only one way, so they need no sorting.
    needs_sorting = categorical & (histogram.columns.lengths > 2)
    plain = (eligible & ~needs_sorting).nonzero()[0]
    parts = [_in_code_order(histogram, plain)]
    first_codes = histogram.codes(histogram.columns.starts[plain], plain)
    with_null = plain[(first_codes == 0) & (histogram.columns.lengths[plain] > 2)]
    if len(with_null):
        parts.append(_null_last(histogram, with_null))
    if len(unordered := (eligible & needs_sorting).nonzero()[0]):
        parts.extend(_by_classes(histogram, unordered))
    if len(parts) == 1:
        return parts[0]
    columns = np.concatenate([part.columns for part in parts])
    cells = np.concatenate([part.cells for part in parts])
    return Orderings(columns, Segments(histogram.columns.lengths[columns]), cells)


def _in_code_order(histogram: Histogram, columns: Integers) -> Orderings:
    segments = Segments(histogram.columns.lengths[columns])
    return Orderings(columns, segments, segments.counting_from(histogram.columns.starts[columns]))


def _null_last(histogram: Histogram, columns: Integers) -> Orderings:
    orderings = _in_code_order(histogram, columns)
    orderings.cells[:] += 1
    orderings.cells[orderings.segments.stops - 1] -= orderings.segments.lengths
    return orderings


def _by_classes(histogram: Histogram, columns: Integers) -> list[Orderings]:
    nodes = histogram.node_of[columns]
    if histogram.layout.classes == 2:
        return [_by_share(histogram, columns, np.zeros_like(columns))]
    leading = (-histogram.totals).argsort(axis=1, kind="stable")[:, :LEADING_CLASSES]
    present = np.count_nonzero(histogram.totals, axis=1)[nodes]
    # With two classes, one's order is the other's reversed.
    turns = Segments(np.where(present == 2, 1, np.minimum(present, LEADING_CLASSES)))
    classes = leading[turns.spread(nodes), turns.counting_from(0)]
    parts = [_by_share(histogram, turns.spread(columns), classes)]
    if len(crowded := columns[present > LEADING_CLASSES]):
        parts.append(_by_commonest_class(histogram, crowded))
    return parts


def _by_share(histogram: Histogram, columns: Integers, classes: Integers) -> Orderings:
    orderings = _in_code_order(histogram, columns)
    rows = histogram.class_rows(orderings.cells, orderings.segments.spread(classes))
    shares = rows / histogram.cell_rows[orderings.cells]
    return _sorted(histogram, orderings, (shares * (2**_RANK_BITS - 1)).astype(np.int64))


def _by_commonest_class(histogram: Histogram, columns: Integers) -> Orderings:
    """Values that favour one class stand together, so that a cut can halve many classes."""
    orderings = _in_code_order(histogram, columns)
    entries, by_cell = histogram.entries(orderings.cells)
    classes = histogram.layout.classes
    ranked = histogram.classes[entries] - histogram.rows[entries] * classes
    return _sorted(histogram, orderings, np.minimum.reduceat(ranked, by_cell.starts) % classes)


def _sorted(histogram: Histogram, orderings: Orderings, ranks: Integers) -> Orderings:
    """Each ordering by rank and then by code, in one sort of packed integers."""
    firsts = orderings.segments.spread(histogram.columns.starts[orderings.columns])
    packed = orderings.segments.spread(np.arange(len(orderings.columns)) << _RANK_BITS) + ranks
    packed <<= _POSITION_BITS
    packed += orderings.cells - firsts
    packed.sort()
    return orderings._replace(cells=firsts + (packed & (2**_POSITION_BITS - 1)))


def cut_for_accuracy(
    histogram: Histogram, criterion: Criterion, cuts: Cuts, columns: Integers, min_rows: int
) -> None:
    """Move these columns' cuts, at nodes of two classes, where that clearly saves errors."""
    totals = histogram.totals[histogram.node_of[columns]]
    movable = ((totals > 0).sum(axis=1) == 2) & (cuts.stops > cuts.firsts)[columns]
    columns, totals = columns[movable], totals[movable]
    if not len(columns):
        return
    segments = Segments(histogram.columns.lengths[columns])
    cells = cuts.cells[segments.counting_from(cuts.firsts[columns])]
    pairs = totals.nonzero()[1].reshape(-1, 2).T
    rows = [histogram.class_rows(cells, segments.spread(classes)) for classes in pairs]
    before = np.array([segments.accumulate(each, segments.sums(each)) for each in rows])
    after = before[:, segments.stops - 1].repeat(segments.lengths, axis=1) - before

    weights = criterion.weigh(np.ones_like(pairs), pairs)
    weights = (weights / weights.min(axis=0)).repeat(segments.lengths, axis=1)
    right = (before * weights).max(axis=0) + (after * weights).max(axis=0)
    right[np.minimum(before.sum(axis=0), after.sum(axis=0)) < min_rows] = 0
    most = np.maximum.reduceat(right, segments.starts)
    peaks = (right == segments.spread(most)).nonzero()[0]
    best = peaks[peaks.searchsorted(segments.starts)]
    current = segments.starts + (cuts.stops - cuts.firsts)[columns] - 1
    saves = most - right[current] >= _MIN_ROWS_SAVED * weights[:, best].max(axis=0)
    cuts.stops[columns[saves]] += (best - current)[saves]
