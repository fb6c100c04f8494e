"""Splitting nodes by their counts of each class."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.candidates import (
    TIE,
    ClassSearch,
    Cuts,
    SplitCandidates,
    band_candidates,
    binary_candidates,
    cut_for_accuracy,
    multiway_candidates,
)
from id3sql.learn.counts import Layout
from id3sql.learn.criterion import INFORMATION, Criterion
from id3sql.learn.histogram import Histogram, with_classes_merged
from id3sql.learn.node import GrowingNode
from id3sql.learn.ragged import Flags, Floats, Integers, Numbers
from id3sql.learn.selector import FeatureSelector
from id3sql.learn.splitter import Splitter
from id3sql.tree import Settings

_FEWEST_MARKED = 3
_BELOW_ANY_RIVAL = penalties.BELOW_ANY_SCORE / 2


class ClassSplitter(Splitter):
    def __init__(
        self,
        layout: Layout,
        criterion: Criterion,
        settings: Settings,
        counts: Sequence[int],
        *,
        is_rare: Sequence[bool],
    ) -> None:
        self._criterion = criterion
        rows = sum(counts)
        self.information = float(INFORMATION.of_counts(np.array([counts]))[1][0])
        self._is_small_table = rows < penalties.SMALL_TABLE
        self._is_rare = np.array(is_rare)
        is_unlimited = settings.max_depth is None and settings.max_leaves is None
        self._takes_rare_first = any(is_rare) and len(is_rare) - sum(is_rare) > 1 and is_unlimited
        self._tries_bands = any(is_rare) and settings.max_leaves not in (1, 2)
        self._min_score = -np.inf
        if not settings.classic:
            self._min_score = penalties.min_score(rows, self.information)
        selector = FeatureSelector(settings, len(layout.features), rows, self._min_score)
        super().__init__(layout, settings, counts, selector)

    def promising_features(self) -> Flags | None:
        """A rare class calls for every column too."""
        return None if self._is_rare.any() else super().promising_features()

    def _candidates(
        self, nodes: Sequence[GrowingNode], histogram: Histogram
    ) -> tuple[SplitCandidates, Floats, Floats, Cuts | None, Integers]:
        exact = self._determinant_columns(nodes, histogram)
        candidates, penalty, cuts = self._best_splits(histogram, exact)
        scores = candidates.bits - penalty
        if cuts and self._takes_rare_first:
            ids = np.array([node.id for node in nodes])
            cuts = self._put_rare_first(histogram, ids, exact, (*candidates, penalty, scores), cuts)
        scores[exact] = np.maximum(candidates.bits[exact], max(self._min_score, 0) + 1e-6)
        return candidates, penalty, scores, cuts, exact

    def _sizes(self, counts: Integers) -> Numbers:
        sizes: Numbers = self._criterion.weigh(counts).sum(axis=1)
        return sizes

    def _adjust_last_cuts(self, histogram: Histogram, cuts: Cuts, columns: Integers) -> None:
        cut_for_accuracy(histogram, self._criterion, cuts, columns, self._settings.leaf_rows)

    def _put_rare_first(
        self,
        histogram: Histogram,
        ids: Integers,
        exact: Integers,
        by_column: Sequence[Floats],
        cuts: Cuts,
    ) -> Cuts:
        """Where a column has values that are mostly of rare classes, only such columns compete.

        Splits among the common classes gain more, but would scatter those few rows beyond finding.
        `by_column` are the candidates' arrays, the penalties and the scores, which it changes.
        """
        rare_rows = histogram.cells.sums(histogram.rows * self._is_rare[histogram.classes])
        marked = histogram.columns.sums(rare_rows * (2 * rare_rows > histogram.cell_rows))
        if not (leads := marked >= _FEWEST_MARKED).any():
            return cuts
        into = np.where(self._is_rare, np.arange(len(self._is_rare)), self._is_rare.argmin())
        rivals, penalty, theirs = self._best_splits(
            with_classes_merged(histogram, ids, into), exact
        )
        assert theirs is not None
        leads &= rivals.bits - penalty > penalties.SIGNIFICANT
        is_led = np.bincount(histogram.node_of, leads, len(ids)) > 0
        is_led[histogram.node_of[exact]] = False
        leads &= is_led[histogram.node_of]
        by_column[-1][is_led[histogram.node_of]] = _BELOW_ANY_RIVAL
        for ours, new in zip(by_column, (*rivals, penalty, rivals.bits - penalty), strict=True):
            ours[leads] = new[leads]
        return cuts.with_those_of(theirs, leads)

    def _determinant_columns(self, nodes: Sequence[GrowingNode], histogram: Histogram) -> Integers:
        """Find the nodes where one column determines the class, as in a lookup table.

        The proof needs many rows, so it is handed down to the nodes that have too few.
        """
        if self._settings.classic:
            return np.zeros(0, dtype=np.int64)
        predicted = penalties.bits_predicted(histogram).reshape(len(nodes), -1)
        bar = penalties.SIGNIFICANT + np.log2(predicted.shape[1])
        for index in (predicted.max(axis=1) > bar).nonzero()[0].tolist():
            if nodes[index].determinant < 0:
                nodes[index].determinant = int(predicted[index].round(6).argmax())
        features = np.array([node.determinant for node in nodes])
        exact = (features >= 0).nonzero()[0]
        columns: Integers = exact * predicted.shape[1] + features[exact]
        return columns

    def _best_splits(
        self, histogram: Histogram, exact: Integers
    ) -> tuple[SplitCandidates, Floats, Cuts | None]:
        """Each column's candidate and its penalty in bits. One with no cut is multiway."""
        min_rows = self._settings.leaf_rows
        values = histogram.columns.lengths
        eligible = values > 1
        fits = values <= (self._settings.max_leaves or np.inf)
        if self._settings.classic:
            candidates = multiway_candidates(histogram, self._criterion, eligible & fits, min_rows)
            return candidates, np.zeros(len(values)), None

        categorical = self._categorical[None].repeat(len(histogram.totals), axis=0).ravel()
        candidates, cuts = binary_candidates(
            histogram,
            ClassSearch(histogram, self._criterion),
            eligible,
            categorical,
            min_rows,
            self._cut_penalty.naming,
        )
        penalty = self._cut_penalty(histogram, cuts, categorical)
        classes = np.count_nonzero(histogram.totals, axis=1)[histogram.node_of]

        def compete(rivals: SplitCandidates, their_penalty: Numbers) -> Flags:
            wins: Flags = rivals.gains > candidates.gains + TIE
            wins &= rivals.bits - their_penalty > candidates.bits - penalty + TIE
            for ours, theirs in zip((*candidates, penalty), (*rivals, their_penalty), strict=True):
                ours[wins] = theirs[wins]
            cuts.stops[wins] = cuts.firsts[wins]
            return wins

        if self._is_small_table:
            multiway = multiway_candidates(
                histogram, self._criterion, eligible & categorical & fits, min_rows
            )
            compete(multiway, penalties.multiway_penalty(values, classes))
        if self._tries_bands:
            # Where one cut convinces, the next finds the band's other edge, however wide it is.
            unconvincing = ~categorical & (candidates.bits - penalty < penalties.SIGNIFICANT)
            unconvincing[exact] = False
            bands, cells = band_candidates(histogram, self._criterion, unconvincing, min_rows)
            wins = compete(bands, penalties.band_penalty(values, classes))
            cuts.bands[wins] = cells[wins]
        return candidates, penalty + np.tile(self._date_penalty, len(histogram.totals)), cuts

    def _make_nodes(self, counts: Integers, codes: Sequence[tuple[int, ...]]) -> list[GrowingNode]:
        rows, amounts = counts.sum(axis=1), self._criterion.weigh(counts)
        is_open = (counts.max(axis=1) < rows) & (rows >= 2 * self._settings.leaf_rows)
        if self._min_score >= 2 and self._settings.prune:  # any two rows that differ hold two bits
            is_open &= INFORMATION.of_counts(counts)[1] > self._min_score
        sizes = (each.tolist() for each in (rows, amounts.sum(axis=1), amounts.max(axis=1)))
        return list(map(GrowingNode, map(tuple, counts.tolist()), *sizes, codes, is_open.tolist()))
