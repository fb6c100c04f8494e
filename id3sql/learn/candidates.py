"""Each feature's best split, for all the nodes of a batch at once."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from id3sql.learn.criterion import INFORMATION, Criterion, n_log_n
from id3sql.learn.histogram import Histogram
from id3sql.learn.orderings import Orderings, by_classes, in_code_order, orderings_of
from id3sql.learn.ragged import Flags, Floats, Integers, Numbers, Ragged

TIE = 1e-9
"""Gains per row that are this close count as equal."""
NO_CANDIDATE = -1.0

_MIN_ROWS_SAVED = 3
_MANY_VALUES = 32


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
    bands: Integers
    """For a column with no cut: any cell that stands between those below and above it, else 0."""
    unlimited_gains: Floats
    """Where branches have a least size: the gain per row of the best cut, however small."""

    def with_those_of(self, other: "Cuts", columns: Flags) -> "Cuts":
        """For the same cells, with the other's cuts in these columns."""
        return self._replace(
            cells=np.concatenate([self.cells, other.cells]),
            firsts=np.where(columns, other.firsts + len(self.cells), self.firsts),
            stops=np.where(columns, other.stops + len(self.cells), self.stops),
            bands=np.where(columns, other.bands, self.bands),
        )

    def first_sides(self, columns: Integers) -> tuple[Integers, Ragged]:
        """The cells before the cuts of these columns, end to end."""
        sides = Ragged((self.stops - self.firsts)[columns])
        return self.cells[sides.counting_from(self.firsts[columns])], sides


class CutSearch(Protocol):
    """What the search for binary splits needs of a criterion, for one histogram."""

    @property
    def sizes(self) -> Numbers:
        """Shape (nodes,), as `impurities` has."""

    @property
    def impurities(self) -> Floats: ...

    def sorted_categories(self, columns: Integers) -> list[Orderings]: ...

    def cut_impurities(self, orderings: Orderings) -> tuple[Floats, Floats]:
        """As `Histogram.cut_impurities`."""

    def falls_per_bit(self) -> Floats:
        """Shape (nodes,)."""

    def bits(
        self, orderings: Orderings, positions: Integers, nodes: Integers, falls: Floats
    ) -> Floats:
        """Of the cuts at these positions, which lie at these nodes and have these falls."""


class ClassSearch:
    def __init__(self, histogram: Histogram, criterion: Criterion) -> None:
        self._histogram = histogram
        self._criterion = criterion
        self.sizes, self.impurities = criterion.of_counts(histogram.totals)

    def sorted_categories(self, columns: Integers) -> list[Orderings]:
        return by_classes(self._histogram, columns)

    def cut_impurities(self, orderings: Orderings) -> tuple[Floats, Floats]:
        return self._cut(self._criterion, orderings)

    def falls_per_bit(self) -> Floats:
        per_bit: Floats = self.impurities / self._information().clip(TIE)
        return per_bit

    def bits(
        self, orderings: Orderings, positions: Integers, nodes: Integers, falls: Floats
    ) -> Floats:
        if self._criterion.is_information:
            return falls
        return self._information()[nodes] - self._cut(INFORMATION, orderings)[1][positions]

    def _cut(self, criterion: Criterion, orderings: Orderings) -> tuple[Floats, Floats]:
        columns, segments, cells = orderings
        nodes = self._histogram.node_of[columns]
        return self._histogram.cut_impurities(criterion, cells, segments, nodes)

    def _information(self) -> Floats:
        return INFORMATION.of_counts(self._histogram.totals)[1]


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


def band_candidates(
    histogram: Histogram, criterion: Criterion, eligible: Flags, min_rows: int
) -> tuple[SplitCandidates, Integers]:
    """The inner bin that differs most from the rest, and its cell. Either of its edges alone may
    gain nothing. `eligible` has shape (columns,)."""
    count = len(eligible)
    candidates, bands = _no_candidates(count), np.zeros(count, dtype=np.int64)
    if not len(columns := (eligible & (histogram.columns.lengths > 2)).nonzero()[0]):
        return candidates, bands
    _, segments, cells = in_code_order(histogram, columns)
    nodes = histogram.node_of[columns]
    sizes, whole = criterion.of_counts(histogram.totals)
    own, impurities = histogram.lone_impurities(criterion, cells, segments.spread(nodes))
    rows, node_rows = histogram.cell_rows[cells], histogram.node_rows[nodes]
    through = segments.accumulate(rows.copy(), node_rows)
    fewest = np.minimum.reduce([through - rows, rows, segments.spread(node_rows) - through])
    impurities[fewest < min_rows] = np.inf

    positions = _best_cuts(histogram, columns, segments, cells, impurities, TIE * sizes[nodes])
    found = columns[segments.stops.searchsorted(positions, side="right")]
    at, bands[found] = histogram.node_of[found], cells[positions]
    candidates.gains[found] = np.maximum(whole[at] - impurities[positions], 0) / sizes[at]
    left = histogram.lone_impurities(INFORMATION, bands[found], at)[1]
    candidates.bits[found] = INFORMATION.of_counts(histogram.totals)[1][at] - left
    candidates.split_entropy[found] = _entropy_of_two(own[positions] / sizes[at])
    return candidates, bands


def binary_candidates(
    histogram: Histogram,
    search: CutSearch,
    eligible: Flags,
    categorical: Flags,
    min_rows: int,
    naming: Callable[[Histogram, Integers, Ragged], Floats],
) -> tuple[SplitCandidates, Cuts]:
    """The best cut in any ordering of each eligible column. The flags have shape (columns,).

    Of many values, the cut with most gain takes in all that are lucky, so there `naming` gives the
    bits that each cut must pay.
    """
    count = len(eligible)
    orderings = orderings_of(histogram, eligible, categorical, search.sorted_categories)
    columns, segments, cells = orderings
    candidates = _no_candidates(count)
    firsts, stops, counted, bands = np.zeros((4, count), dtype=np.int64)
    cuts = Cuts(cells, firsts, stops, counted, bands, np.zeros(count))
    if not len(columns):
        return candidates, cuts

    nodes = histogram.node_of[columns]
    sizes, whole = search.sizes, search.impurities
    left, impurities = search.cut_impurities(orderings)
    impurities[segments.stops - 1] = np.inf
    tried = segments.lengths - 1
    # Sums of rows that are changing can leave a cell with no rows.
    if min_rows > 1 or histogram.layout.is_summed:
        lowest = np.minimum.reduceat(impurities, segments.starts)
        np.maximum.at(cuts.unlimited_gains, columns, (whole[nodes] - lowest) / sizes[nodes])
        rows = histogram.node_rows[nodes]
        before = segments.accumulate(histogram.cell_rows[cells], rows)
        too_small = (before < min_rows) | (before > segments.spread(rows - min_rows))
        impurities[too_small] = np.inf
        tried = segments.lengths - segments.sums(too_small)
    np.add.at(cuts.tried, columns, tried)

    costs = impurities
    if len(many := (categorical[columns] & (segments.lengths > _MANY_VALUES)).nonzero()[0]):
        some = Ragged(segments.lengths[many])
        part = some.counting_from(segments.starts[many])
        per_bit = search.falls_per_bit()[nodes[many]]
        costs = impurities.copy()
        costs[part] += some.spread(per_bit) * naming(histogram, cells[part], some)
    positions = _best_cuts(histogram, columns, segments, cells, costs, TIE * sizes[nodes])
    best = segments.stops.searchsorted(positions, side="right")
    found, at = columns[best], nodes[best]
    falls = np.maximum(whole[at] - impurities[positions], 0)
    candidates.gains[found] = falls / sizes[at]
    candidates.bits[found] = search.bits(orderings, positions, at, falls)
    candidates.split_entropy[found] = _entropy_of_two(left[positions] / sizes[at])
    cuts.firsts[found] = segments.starts[best]
    cuts.stops[found] = positions + 1
    return candidates, cuts


def _no_candidates(count: int) -> SplitCandidates:
    return SplitCandidates(np.full(count, NO_CANDIDATE), np.zeros(count), np.ones(count))


def _entropy_of_two(shares: Floats) -> Floats:
    return -n_log_n(shares) - n_log_n(1 - shares)


def _best_cuts(
    histogram: Histogram,
    columns: Integers,
    segments: Ragged,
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


def cut_for_accuracy(
    histogram: Histogram, criterion: Criterion, cuts: Cuts, columns: Integers, min_rows: int
) -> None:
    """Move these columns' cuts, at nodes of two classes, where that clearly saves errors."""
    totals = histogram.totals[histogram.node_of[columns]]
    movable = ((totals > 0).sum(axis=1) == 2) & (cuts.stops > cuts.firsts)[columns]
    columns, totals = columns[movable], totals[movable]
    if not len(columns):
        return
    segments = Ragged(histogram.columns.lengths[columns])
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
