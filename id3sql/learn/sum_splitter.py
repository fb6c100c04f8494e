"""Splitting nodes by their sums, for regression and for boosting."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.candidates import NO_CANDIDATE, Cuts, SplitCandidates, binary_candidates
from id3sql.learn.counts import Layout
from id3sql.learn.histogram import DenseHistogram, Histogram
from id3sql.learn.node import GrowingNode
from id3sql.learn.orderings import Orderings, in_code_order
from id3sql.learn.ragged import Floats, Integers, Ragged
from id3sql.learn.selector import FeatureSelector
from id3sql.learn.splitter import Splitter
from id3sql.learn.sum_criterion import SumCriterion
from id3sql.tree import Settings

_EASED_BITS = 12
_MIN_BITS_PER_PENALTY = 1.3


class SumSplitter(Splitter):
    def __init__(
        self,
        layout: Layout,
        criterion: SumCriterion,
        settings: Settings,
        sums: Sequence[int],
        selector: FeatureSelector,
        *,
        penalty_share: float = 1,
        min_fall: float = 0,
    ) -> None:
        """A split that saves under `min_fall` must halve its node's loss. Of the first few bits of
        its penalty, it pays `penalty_share`."""
        self._criterion = criterion
        self._penalty_share = penalty_share
        self._min_fall = min_fall
        self.information = float(sums[0])
        super().__init__(layout, settings, sums, selector)

    def _candidates(
        self, nodes: Sequence[GrowingNode], histogram: Histogram
    ) -> tuple[SplitCandidates, Floats, Floats, Cuts | None, Integers]:
        assert isinstance(histogram, DenseHistogram)
        categorical = np.tile(self._categorical, len(nodes))

        def naming(histogram: Histogram, cells: Integers, orderings: Ragged) -> Floats:
            return self._eased(self._cut_penalty.naming(histogram, cells, orderings))

        candidates, cuts = binary_candidates(
            histogram,
            _SumSearch(histogram, self._criterion),
            histogram.columns.lengths > 1,
            categorical,
            self._settings.leaf_rows,
            naming,
        )
        penalty = self._eased(self._cut_penalty(histogram, cuts, categorical))
        penalty += np.tile(self._date_penalty, len(nodes))
        scores = candidates.bits - penalty
        least = np.minimum(self._criterion.can_gain(histogram.totals.T) / 2, self._min_fall)
        is_faint = candidates.gains <= (least / histogram.node_rows.clip(1))[histogram.node_of]
        # The highest few amounts always stand out, and their values of any identifier name them.
        most = candidates.split_entropy * histogram.node_rows[histogram.node_of]
        is_faint |= categorical & (most < _MIN_BITS_PER_PENALTY * penalty)
        scores[is_faint | (candidates.gains == NO_CANDIDATE)] = penalties.BELOW_ANY_SCORE
        return candidates, penalty, scores, cuts, np.zeros(0, dtype=np.int64)

    def _eased(self, penalty: Floats) -> Floats:
        """The rest is paid in full, or a column of many values would be learned by heart."""
        eased: Floats = penalty - (1 - self._penalty_share) * np.minimum(penalty, _EASED_BITS)
        return eased

    def _make_nodes(self, counts: Integers, codes: Sequence[tuple[int, ...]]) -> list[GrowingNode]:
        least = 2 * self._settings.leaf_rows
        return [
            GrowingNode(tuple(sums), sums[0], sums[0], 0, its_codes, sums[0] >= least)
            for sums, its_codes in zip(counts.tolist(), codes, strict=True)
        ]


class _SumSearch:
    """As `CutSearch`. A node's impurity is taken to be 0, since only its fall matters."""

    def __init__(self, histogram: DenseHistogram, criterion: SumCriterion) -> None:
        self._histogram = histogram
        self._criterion = criterion
        self._totals = histogram.totals.T
        self.sizes = histogram.node_rows.clip(1)
        self.impurities = np.zeros(len(self.sizes))

    def sorted_categories(self, columns: Integers) -> list[Orderings]:
        histogram = self._histogram
        _, segments, cells = in_code_order(histogram, columns)
        means, nodes = self._criterion.means(histogram.table[:, cells]), histogram.node_of[columns]
        places, owners = np.arange(len(cells)), segments.spread(np.arange(len(columns)))
        return [
            Orderings(columns, segments, cells[np.lexsort((means[outputs, places], owners))])
            for outputs in self._criterion.leading_outputs(self._totals)[:, segments.spread(nodes)]
        ]

    def cut_impurities(self, orderings: Orderings) -> tuple[Floats, Floats]:
        columns, segments, cells = orderings
        totals = self._totals[:, self._histogram.node_of[columns]]
        left = self._histogram.table.take(cells, axis=1)
        for sums, total in zip(left, totals, strict=True):
            segments.accumulate(sums, total)
        falls = self._criterion.falls(left, totals.repeat(segments.lengths, axis=1))
        return left[0].astype(np.float64), -falls

    def falls_per_bit(self) -> Floats:
        return self._criterion.falls_per_bit(self._totals)

    def bits(
        self, orderings: Orderings, positions: Integers, nodes: Integers, falls: Floats
    ) -> Floats:
        return self._criterion.bits(falls, self._totals[:, nodes])
