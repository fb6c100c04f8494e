"""Splitting a batch of nodes: find each feature's candidate, select one, and make the children."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.candidates import (
    NO_CANDIDATE,
    TIE,
    Cuts,
    SplitCandidates,
    binary_candidates,
    cut_for_accuracy,
    multiway_candidates,
)
from id3sql.learn.counts import ROOT, Counts, Layout
from id3sql.learn.criterion import INFORMATION, Criterion
from id3sql.learn.histogram import Histogram, histogram_of, miscount_error
from id3sql.learn.node import ChosenSplit, GrowingNode, pack_gains
from id3sql.learn.segments import Flags, Floats, Integers, Segments
from id3sql.tree import MAX_DEPTH, Settings

DEFAULT_MAX_DEPTH = 24
CLASSIC_MIN_GAIN = 1e-6
_MORE_THAN_ANY_GAIN = 64


class Splitter:
    """Gives children to the nodes that deserve them."""

    def __init__(
        self, layout: Layout, criterion: Criterion, settings: Settings, counts: Sequence[int]
    ) -> None:
        self._layout = layout
        self._criterion = criterion
        self._settings = settings
        self._categorical = np.array([each.is_categorical for each in layout.features], dtype=bool)
        self._sparsity = np.array(list(map(penalties.sparsity_penalty, layout.features)))
        totals, rows = np.array([counts]), sum(counts)
        self._is_small_table = rows < penalties.SMALL_TABLE
        self._min_score = -np.inf
        if not settings.classic:
            self._min_score = penalties.min_score(rows, INFORMATION.of_counts(totals)[1][0])
        self._selector = FeatureSelector(settings, len(layout.features), rows, self._min_score)
        # Classic has no limit of its own: the grower refuses a tree that passes MAX_DEPTH.
        default_depth = MAX_DEPTH + 1 if settings.classic else DEFAULT_MAX_DEPTH
        self.max_depth = default_depth if settings.max_depth is None else settings.max_depth
        [self.root] = self._make_nodes(totals, [()])
        self.root.id = ROOT

    def split(self, nodes: Sequence[GrowingNode], counts: Counts, depth: int) -> None:
        """`counts` are those of just these nodes, which are in the order of their ids."""
        ids = np.array([node.id for node in nodes])
        totals = np.array([node.counts for node in nodes])
        histogram = histogram_of(self._layout, counts, ids, totals)
        candidates, penalty, cuts = self._candidates(histogram)
        scores = candidates.bits - penalty
        shown, chosen, features = self._selector.choose(
            candidates, scores, histogram.node_rows, depth
        )
        for node, packed in zip(nodes, pack_gains(shown), strict=True):
            node.gains = packed
        if not len(chosen):
            return

        columns = chosen * len(self._layout.features) + features
        if cuts and 0 < depth == self.max_depth - 1 and not self._settings.min_gain:
            cut_for_accuracy(
                histogram, self._criterion, cuts, columns, self._settings.min_samples_leaf
            )
        families = self._children(histogram, columns, self._categorical[features], cuts)
        full_penalty = penalty[columns] + np.log2((shown[chosen] != NO_CANDIDATE).sum(axis=1))
        infos = map(
            ChosenSplit,
            (
                candidates.gains[columns] * self._criterion.weigh(totals[chosen]).sum(axis=1)
            ).tolist(),
            full_penalty.tolist(),
            (candidates.bits[columns] - full_penalty).tolist(),
            (scores[columns] <= self._min_score).tolist(),
        )
        for index, feature, children, info in zip(
            chosen.tolist(), features.tolist(), families, infos, strict=True
        ):
            node = nodes[index]
            node.feature, node.children, node.split = feature, children, info

    def _candidates(self, histogram: Histogram) -> tuple[SplitCandidates, Floats, Cuts | None]:
        """Each column's candidate and its penalty in bits. One with no cut is multiway."""
        min_rows = self._settings.min_samples_leaf
        values = histogram.columns.lengths
        eligible = values > 1
        fits = values <= (self._settings.max_leaves or np.inf)
        if self._settings.classic:
            candidates = multiway_candidates(histogram, self._criterion, eligible & fits, min_rows)
            return candidates, np.zeros(len(values)), None

        nodes = histogram.node_of
        categorical = self._categorical[None].repeat(len(histogram.totals), axis=0).ravel()
        max_values = np.maximum(histogram.node_rows // 2, penalties.MANY_VALUES)
        eligible &= ~categorical | (values <= max_values[nodes])
        candidates, cuts = binary_candidates(
            histogram, self._criterion, eligible, categorical, min_rows
        )
        penalty = penalties.binary_penalty(values, cuts.tried, categorical)
        classes = (histogram.totals > 0).sum(axis=1)[nodes]
        if not self._is_small_table:
            penalty += penalties.chance_bits(classes)
        else:
            eligible &= categorical & fits
            multiway = multiway_candidates(histogram, self._criterion, eligible, min_rows)
            multiway_penalty = penalties.multiway_penalty(values, classes)
            wins = multiway.gains > candidates.gains + TIE
            wins &= multiway.bits - multiway_penalty > candidates.bits - penalty + TIE
            candidates = SplitCandidates(
                *(np.where(wins, *pair) for pair in zip(multiway, candidates, strict=True))
            )
            penalty = np.where(wins, multiway_penalty, penalty)
            cuts.stops[wins] = cuts.firsts[wins]
        return candidates, (penalty.reshape(-1, len(self._sparsity)) + self._sparsity).ravel(), cuts

    def _children(
        self, histogram: Histogram, columns: Integers, categorical: Flags, cuts: Cuts | None
    ) -> list[list[GrowingNode]]:
        """The children that each chosen column's candidate makes."""
        by_column = Segments(histogram.columns.lengths[columns])
        cells = by_column.counting_from(histogram.columns.starts[columns])
        branches = by_column.counting_from(0)
        if cuts is not None:
            lengths = (cuts.stops - cuts.firsts)[columns]
            sides = np.zeros(len(histogram.cell_keys), dtype=bool)
            sides[cuts.cells[Segments(lengths).counting_from(cuts.firsts[columns])]] = True
            branches = np.where(by_column.spread(lengths > 0), sides[cells], branches)
        families = Segments(np.maximum.reduceat(branches, by_column.starts) + 1)
        owners = by_column.spread(families.starts) + branches

        entries, by_cell = histogram.entries(cells)
        classes = self._layout.classes
        counts = np.zeros((families.stops[-1], classes), dtype=np.int64)
        positions = by_cell.spread(owners * classes) + histogram.classes[entries]
        np.add.at(counts.ravel(), positions, histogram.rows[entries])
        if (families.sums(counts) != histogram.totals[histogram.node_of[columns]]).any():
            raise miscount_error()

        codes = histogram.codes(cells, by_column.spread(columns))
        children = self._make_nodes(
            counts, _codes_by_child(codes, owners, by_column.spread(categorical))
        )
        return [children[part] for part in families.slices()]

    def _make_nodes(self, counts: Integers, codes: Sequence[tuple[int, ...]]) -> list[GrowingNode]:
        """`counts` has shape (nodes, classes)."""
        rows, amounts = counts.sum(axis=1), self._criterion.weigh(counts)
        is_open = (counts.max(axis=1) < rows) & (rows >= 2 * self._settings.min_samples_leaf)
        if self._min_score >= 2:  # any two rows that differ hold two bits
            is_open &= INFORMATION.of_counts(counts)[1] > self._min_score
        sizes = (each.tolist() for each in (rows, amounts.sum(axis=1), amounts.max(axis=1)))
        return list(map(GrowingNode, map(tuple, counts.tolist()), *sizes, codes, is_open.tolist()))


def _codes_by_child(codes: Integers, owners: Integers, categorical: Flags) -> list[tuple[int, ...]]:
    order = owners.argsort(kind="stable")
    codes, by_child = codes[order], Segments(np.bincount(owners))
    wanted = categorical.copy()
    wanted[by_child.starts] = wanted[by_child.stops - 1] = True
    wanted[1:] |= codes[:-1] == 0
    kept = tuple(codes[wanted].tolist())
    return [kept[part] for part in Segments(by_child.sums(wanted)).slices()]


class Selection(NamedTuple):
    gains: Floats
    """Shape (nodes, features): the gain by the criterion, or NO_CANDIDATE."""
    nodes: Integers
    """The nodes that split."""
    features: Integers
    """What each of those splits on."""


class FeatureSelector:
    """Picks each node's column. It must see the levels in order, from the root down."""

    def __init__(self, settings: Settings, features: int, rows: int, min_score: float) -> None:
        self._settings = settings
        self._min_score = min_score
        self._lookahead_levels = 0 if settings.classic else penalties.lookahead_levels(rows)
        self._gives_bonus = rows >= penalties.SMALL_TABLE
        default_min_gain = CLASSIC_MIN_GAIN if settings.classic else 0.0
        self._min_gain = default_min_gain if settings.min_gain is None else settings.min_gain
        # Whole bits, so that the order of the batches cannot change their sum.
        self._past_scores = np.zeros(features, dtype=np.int64)
        self._bonus = np.zeros(features)
        self._depth = 0

    def choose(
        self, candidates: SplitCandidates, scores: Floats, rows: Integers, depth: int
    ) -> Selection:
        """`scores`, of shape (columns,), are bits less penalties. `rows` has shape (nodes,)."""
        gains, bits, split_entropy, scores = (
            each.reshape(len(rows), -1) for each in (*candidates, scores)
        )
        is_ratio = self._settings.criterion == "gain-ratio"
        split_entropy = np.maximum(split_entropy, TIE)
        shown = (
            np.where(gains == NO_CANDIDATE, NO_CANDIDATE, gains / split_entropy)
            if is_ratio
            else gains
        )
        floor = penalties.MIN_LOOKAHEAD_SCORE if depth < self._lookahead_levels else self._min_score
        allowed = (shown >= self._min_gain - TIE) & (scores > floor)

        adjusted, bonus = gains, np.zeros_like(gains)
        if not self._settings.classic:
            # Whatever the criterion, a gain loses the share of its bits that the penalty takes.
            # A split under min_score ranks below all others.
            gain_per_bit = gains / np.maximum(bits, TIE)
            excess = scores - self._min_score
            adjusted = np.where(excess > 0, gain_per_bit * scores, excess / rows[:, None])
            bonus = (excess > 0) * gain_per_bit * self._bonus_at(depth, scores)
        if is_ratio:
            # As in C4.5, only gains of at least the average compete, or slivers would win.
            rivals = allowed & (adjusted >= 0)
            means = (adjusted * rivals).sum(axis=1) / np.maximum(rivals.sum(axis=1), 1)
            competes = adjusted >= means[:, None] - TIE
            adjusted = np.where(competes, adjusted / split_entropy, adjusted - _MORE_THAN_ANY_GAIN)
            bonus *= competes / split_entropy

        nodes = np.flatnonzero(allowed.any(axis=1))
        adjusted = np.where(allowed, adjusted, -np.inf)[nodes]
        best = adjusted[np.arange(len(nodes)), (adjusted + bonus[nodes]).argmax(axis=1)]
        return Selection(shown, nodes, (np.abs(adjusted - best[:, None]) <= TIE).argmax(axis=1))

    def _bonus_at(self, depth: int, scores: Floats) -> Floats:
        """What each column has earned at the levels above. These scores count from the next."""
        if depth > self._depth and self._gives_bonus:
            self._depth, self._bonus = depth, penalties.prior_bonus(self._past_scores)
        self._past_scores += np.maximum(scores + 1e-6, 0).astype(np.int64).sum(axis=0)
        return self._bonus
