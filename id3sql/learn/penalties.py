"""Minimum description length: what a split must gain to be believed. All amounts are in bits."""

import math
from collections.abc import Sequence

import numpy as np

from id3sql.learn.candidates import Cuts
from id3sql.learn.counts import Layout
from id3sql.learn.histogram import Histogram
from id3sql.learn.ragged import Flags, Floats, Integers, Ragged
from id3sql.tree import Feature

SMALL_TABLE = 50
"""Under this many rows, a multiway split competes with binary ones."""
SIGNIFICANT = 16.0
"""Chance gives this much once in 65,536 tries."""
MIN_LOOKAHEAD_SCORE = -8.0
BELOW_ANY_SCORE = -1e12
_DATE_BITS = 4.0
_THRESHOLD_SHARE = 0.75  # neighbouring thresholds part the rows alike, so are not separate tries


def min_score(rows: int, information: float) -> float:
    """The score that a split must exceed.

    Large tables skip the faintest splits, which cost most and add least. A split must also explain
    a millionth of the table's information, so that the size of the tree levels off.
    """
    return max(min(math.log10(rows) - 3, 2.0), information * 1e-6)


def choice_bits(columns: Integers) -> Floats:
    """What min_score rises by at a node with so many candidates, the best of which is luckier."""
    bits: Floats = np.log2(np.maximum(columns, 1) / 2) / 2
    return bits


def lookahead_levels(rows: int) -> int:
    """The levels at which a split under min_score is tried, in case columns only work together."""
    return 6 if rows <= 10_000 else 3


def multiway_penalty(values: Integers, classes: Integers) -> Integers:
    """A bit for each share that the split fits beyond those of a binary split."""
    return (values - 2) * (classes - 1)


def band_penalty(values: Integers, classes: Integers) -> Floats:
    """Its two edges, and a bit for each class past the second."""
    bits: Floats = 2 * np.log2(values) + classes - 2
    return bits


def date_penalty(features: Sequence[Feature]) -> Floats:
    """A date has several tries at luck, and a reader readily believes a pattern in time."""
    dates = {each.source for each in features if each.part}
    return np.array([_DATE_BITS * (each.column in dates) for each in features])


def prior_bonus(past_scores: Integers) -> Floats:
    """A column that scored higher up is less likely to be noise, so it costs less to choose."""
    bits: Floats = 0.75 * np.log2(1.0 + past_scores)
    return bits


def bits_predicted(histogram: Histogram) -> Floats:
    """Where each value of a column has one class: the labels that follow from its first row's.

    It is 0 for any other column, and for one whose values mostly have one row. Shape (columns,).
    """
    columns = histogram.columns
    is_pure = columns.sums(histogram.cells.lengths) == columns.lengths
    bits = np.zeros(len(is_pure))
    if len(pure := is_pure.nonzero()[0]):
        by_column = Ragged(columns.lengths[pure])
        entries = histogram.cells.starts[by_column.counting_from(columns.starts[pure])]
        nodes = by_column.spread(histogram.node_of[pure])
        shares = histogram.totals[nodes, histogram.classes[entries]] / histogram.node_rows[nodes]
        repeats = histogram.rows[entries] - 1
        mostly_repeat = 2 * by_column.sums(repeats > 0) >= by_column.lengths
        bits[pure] = -by_column.sums(repeats * np.log2(shares)) * mostly_repeat
    return bits


class CutPenalty:
    """The bits that say which binary split a candidate is."""

    def __init__(self, layout: Layout, rows: int) -> None:
        counts = np.concatenate([[], *(each.counts for each in layout.features)])
        # Which values are pooled can depend on their classes, so that code is never cheap.
        is_categorical = [each.is_categorical for each in layout.features]
        counts[(layout.offsets + layout.widths - 1)[is_categorical]] = 1
        self._value_bits = np.log2(rows / np.maximum(counts, 1))
        longest = layout.widths.max(initial=layout.classes)
        self._log_factorials = np.log2(np.arange(longest + 1).clip(1)).cumsum()

    def __call__(self, histogram: Histogram, cuts: Cuts, categorical: Flags) -> Floats:
        """Shape (columns,), as `categorical` has."""
        penalty: Floats = _THRESHOLD_SHARE * np.log2(np.maximum(cuts.tried, 1))
        has_cut = cuts.stops > cuts.firsts
        if len(columns := (has_cut & categorical).nonzero()[0]):
            orderings = Ragged(histogram.columns.lengths[columns])
            cells = cuts.cells[orderings.counting_from(cuts.firsts[columns])]
            lasts = orderings.starts + (cuts.stops - cuts.firsts)[columns] - 1
            penalty[columns] = self.naming(histogram, cells, orderings)[lasts]
        has_many_classes = histogram.layout.classes > 2 and not histogram.layout.is_summed
        if has_many_classes and len(columns := has_cut.nonzero()[0]):
            penalty[columns] += self._classes_placed(histogram, cuts, columns)
        return penalty

    def naming(self, histogram: Histogram, cells: Integers, orderings: Ragged) -> Floats:
        """For a cut after each cell: the bits for the values of the cheaper side, in any order.

        The fewer a value's rows in the table, the more it costs. So an identifier stays dear at a
        small node, where few of its values meet.
        """
        bits = self._value_bits[histogram.cell_keys[cells] % histogram.layout.cells]
        totals, taken = orderings.sums(bits), orderings.counting_from(1)
        first = orderings.running_sums(bits, totals + 1)
        second = orderings.spread(totals) - first
        first -= self._log_factorials[taken]
        second -= self._log_factorials[orderings.spread(orderings.lengths) - taken]
        cheaper: Floats = np.minimum(first, second).clip(0)
        return cheaper

    def _classes_placed(self, histogram: Histogram, cuts: Cuts, columns: Integers) -> Floats:
        """Which classes go left, right or both ways, and a bit for the share of each that divides.

        The 2 bits that this takes with two classes are free.
        """
        cells, sides = cuts.first_sides(columns)
        totals = histogram.totals[histogram.node_of[columns]]
        rows = histogram.class_totals(cells, sides)
        present = np.count_nonzero(totals, axis=1)
        only_second = present - np.count_nonzero(rows, axis=1)
        only_first = present - np.count_nonzero(totals - rows, axis=1)
        both = present - only_first - only_second
        factorials = self._log_factorials
        ways = factorials[present] - factorials[[only_first, only_second, both]].sum(axis=0)
        bits: Floats = (ways + both - 2).clip(0)
        return bits
