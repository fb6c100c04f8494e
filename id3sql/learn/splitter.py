"""Splitting a batch of nodes: find each feature's candidate, select one, and make the children."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.candidates import (
    NO_CANDIDATE,
    TIE,
    Cuts,
    SplitCandidates,
    band_candidates,
    binary_candidates,
    cut_for_accuracy,
    multiway_candidates,
)
from id3sql.learn.counts import ROOT, Counts, Layout
from id3sql.learn.criterion import INFORMATION, Criterion
from id3sql.learn.histogram import Histogram, histogram_of, miscount_error, with_classes_merged
from id3sql.learn.node import ChosenSplit, GrowingNode, Limit, pack_gains
from id3sql.learn.ragged import Flags, Floats, Integers, Numbers, Ragged
from id3sql.learn.screening import promising
from id3sql.learn.selector import FeatureSelector
from id3sql.tree import MAX_DEPTH, Settings

_FEWEST_MARKED = 3
_BELOW_ANY_SCORE = 1e12


class Splitter:
    """Gives children to the nodes that deserve them."""

    def __init__(
        self,
        layout: Layout,
        criterion: Criterion,
        settings: Settings,
        counts: Sequence[int],
        *,
        is_rare: Sequence[bool],
    ) -> None:
        self._layout = layout
        self._criterion = criterion
        self._settings = settings
        self._categorical = np.array([each.is_categorical for each in layout.features], dtype=bool)
        totals, rows = np.array([counts]), sum(counts)
        self._cut_penalty = penalties.CutPenalty(layout, rows)
        self._date_penalty = penalties.date_penalty(layout.features)
        self.information = float(INFORMATION.of_counts(totals)[1][0])
        self._is_small_table = rows < penalties.SMALL_TABLE
        self._is_rare = np.array(is_rare)
        is_unlimited = settings.max_depth is None and settings.max_leaves is None
        self._takes_rare_first = any(is_rare) and len(is_rare) - sum(is_rare) > 1 and is_unlimited
        self._tries_bands = any(is_rare) and settings.max_leaves not in (1, 2)
        self._min_score = -np.inf
        if not settings.classic:
            self._min_score = penalties.min_score(rows, self.information)
        self._selector = FeatureSelector(settings, len(layout.features), rows, self._min_score)
        # Classic has no limit of its own: the grower refuses a tree that passes MAX_DEPTH.
        default_depth = MAX_DEPTH + settings.classic
        self.max_depth = default_depth if settings.max_depth is None else settings.max_depth
        [self.root] = self._make_nodes(totals, [()])
        self.root.id = ROOT

    def split(self, nodes: Sequence[GrowingNode], counts: Counts, depth: int) -> None:
        """`counts` are those of just these nodes, which are in the order of their ids."""
        ids = np.array([node.id for node in nodes])
        totals = np.array([node.counts for node in nodes])
        histogram = histogram_of(self._layout, counts, ids, totals)
        exact = self._determinant_columns(nodes, histogram)
        candidates, penalty, cuts = self._candidates(histogram, exact)
        scores = candidates.bits - penalty
        if cuts and self._takes_rare_first:
            cuts = self._put_rare_first(histogram, ids, exact, (*candidates, penalty, scores), cuts)
        scores[exact] = np.maximum(candidates.bits[exact], max(self._min_score, 0) + 1e-6)
        shown, chosen, features = self._selector.choose(
            candidates, scores, histogram.node_rows, exact, depth
        )
        for node, packed in zip(nodes, pack_gains(shown), strict=True):
            node.gains = packed
        if cuts and self._settings.min_samples_leaf > 1:
            best = (
                each.reshape(len(nodes), -1).max(axis=1)
                for each in (cuts.unlimited_gains, candidates.gains)
            )
            for node, unlimited, allowed in zip(nodes, *best, strict=True):
                if unlimited > 2 * max(allowed, TIE):
                    node.stopped_by = Limit.MIN_SAMPLES_LEAF
        if not len(chosen):
            return

        columns = chosen * len(self._layout.features) + features
        if cuts and 0 < depth == self.max_depth - 1 and not self._settings.min_gain:
            cut_for_accuracy(
                histogram, self._criterion, cuts, columns, self._settings.min_samples_leaf
            )
        families = self._children(histogram, columns, self._categorical[features], cuts)
        gains = candidates.gains[columns] * self._criterion.weigh(totals[chosen]).sum(axis=1)
        penalty = penalty[columns] + np.log2((shown[chosen] != NO_CANDIDATE).sum(axis=1))
        facts = (
            each.tolist() for each in (chosen, features, gains, candidates.bits[columns], penalty)
        )
        for children, index, feature, gain, bits, cost in zip(families, *facts, strict=True):
            node = nodes[index]
            node.feature, node.children = feature, children
            node.split = ChosenSplit(gain, bits, cost, is_exact=node.determinant >= 0)
            if node.split.is_exact:
                for child in children:
                    child.determinant = node.determinant
                    child.is_open = self._can_split(child)

    def promising_features(self) -> Flags | None:
        """As `promising`, unless the settings or a rare class call for every column."""
        settings = self._settings
        if (
            settings.classic
            or not settings.prune
            or settings.sample == "all"
            or self._is_rare.any()
        ):
            return None
        return promising(self._selector.past_scores, self.root.rows)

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
        rivals, penalty, theirs = self._candidates(with_classes_merged(histogram, ids, into), exact)
        assert theirs is not None
        leads &= rivals.bits - penalty > penalties.SIGNIFICANT
        is_led = np.bincount(histogram.node_of, leads, len(ids)) > 0
        is_led[histogram.node_of[exact]] = False
        leads &= is_led[histogram.node_of]
        by_column[-1][is_led[histogram.node_of]] = -_BELOW_ANY_SCORE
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

    def _can_split(self, node: GrowingNode) -> bool:
        return max(node.counts) < node.rows >= 2 * self._settings.min_samples_leaf

    def _candidates(
        self, histogram: Histogram, exact: Integers
    ) -> tuple[SplitCandidates, Floats, Cuts | None]:
        """Each column's candidate and its penalty in bits. One with no cut is multiway."""
        min_rows = self._settings.min_samples_leaf
        values = histogram.columns.lengths
        eligible = values > 1
        fits = values <= (self._settings.max_leaves or np.inf)
        if self._settings.classic:
            candidates = multiway_candidates(histogram, self._criterion, eligible & fits, min_rows)
            return candidates, np.zeros(len(values)), None

        categorical = self._categorical[None].repeat(len(histogram.totals), axis=0).ravel()
        candidates, cuts = binary_candidates(
            histogram, self._criterion, eligible, categorical, min_rows, self._cut_penalty.naming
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

    def _children(
        self, histogram: Histogram, columns: Integers, categorical: Flags, cuts: Cuts | None
    ) -> list[list[GrowingNode]]:
        """The children that each chosen column's candidate makes."""
        by_column = Ragged(histogram.columns.lengths[columns])
        cells = by_column.counting_from(histogram.columns.starts[columns])
        branches = by_column.counting_from(0)
        if cuts is not None:
            lengths = (cuts.stops - cuts.firsts)[columns]
            sides = np.zeros(len(histogram.cell_keys), dtype=bool)
            sides[cuts.first_sides(columns)[0]] = True
            branches = np.where(by_column.spread(lengths > 0), sides[cells], branches)
            bands = by_column.spread(cuts.bands[columns])
            branches = np.where(bands > 0, np.sign(cells - bands) + 1, branches)
        families = Ragged(np.maximum.reduceat(branches, by_column.starts) + 1)
        owners = by_column.spread(families.starts) + branches

        order, by_child = owners.argsort(kind="stable"), Ragged(np.bincount(owners))
        counts = histogram.class_totals(cells[order], by_child)
        if (families.sums(counts) != histogram.totals[histogram.node_of[columns]]).any():
            raise miscount_error()

        codes = histogram.codes(cells, by_column.spread(columns))
        children = self._make_nodes(
            counts, _codes_by_child(codes[order], by_child, by_column.spread(categorical))
        )
        return [children[part] for part in families.slices()]

    def _make_nodes(self, counts: Integers, codes: Sequence[tuple[int, ...]]) -> list[GrowingNode]:
        """`counts` has shape (nodes, classes)."""
        rows, amounts = counts.sum(axis=1), self._criterion.weigh(counts)
        is_open = (counts.max(axis=1) < rows) & (rows >= 2 * self._settings.min_samples_leaf)
        if self._min_score >= 2 and self._settings.prune:  # any two rows that differ hold two bits
            is_open &= INFORMATION.of_counts(counts)[1] > self._min_score
        sizes = (each.tolist() for each in (rows, amounts.sum(axis=1), amounts.max(axis=1)))
        return list(map(GrowingNode, map(tuple, counts.tolist()), *sizes, codes, is_open.tolist()))


def _codes_by_child(codes: Integers, by_child: Ragged, categorical: Flags) -> list[tuple[int, ...]]:
    wanted = categorical.copy()
    wanted[by_child.starts] = wanted[by_child.stops - 1] = True
    wanted[1:] |= codes[:-1] == 0
    kept = tuple(codes[wanted].tolist())
    return [kept[part] for part in Ragged(by_child.sums(wanted)).slices()]
