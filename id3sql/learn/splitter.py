"""Splitting a batch of nodes: find each feature's candidate, select one, and make the children."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.candidates import (
    NO_CANDIDATE,
    TIE,
    Cuts,
    SplitCandidates,
)
from id3sql.learn.counts import ROOT, Counts, Layout
from id3sql.learn.histogram import Histogram, histogram_of, miscount_error
from id3sql.learn.node import ChosenSplit, GrowingNode, Limit, pack_gains
from id3sql.learn.ragged import Flags, Floats, Integers, Numbers, Ragged
from id3sql.learn.screening import promising
from id3sql.learn.selector import FeatureSelector
from id3sql.tree import MAX_DEPTH, Settings


class Splitter(ABC):
    """Gives children to the nodes that deserve them."""

    information: float
    """The bits that there are to explain."""

    def __init__(
        self, layout: Layout, settings: Settings, counts: Sequence[int], selector: FeatureSelector
    ) -> None:
        self._layout = layout
        self._settings = settings
        self._selector = selector
        self._categorical = np.array([each.is_categorical for each in layout.features], dtype=bool)
        self._date_penalty = penalties.date_penalty(layout.features)
        # Classic has no limit of its own: the grower refuses a tree that passes MAX_DEPTH.
        default_depth = MAX_DEPTH + settings.classic
        self.max_depth = default_depth if settings.max_depth is None else settings.max_depth
        [self.root] = self._make_nodes(np.array([counts]), [()])
        self.root.id = ROOT
        self._cut_penalty = penalties.CutPenalty(layout, self.root.rows)

    def split(self, nodes: Sequence[GrowingNode], counts: Counts, depth: int) -> None:
        """`counts` are those of just these nodes, which are in the order of their ids."""
        ids = np.array([node.id for node in nodes])
        totals = np.array([node.counts for node in nodes])
        histogram = histogram_of(self._layout, counts, ids, totals)
        candidates, penalty, scores, cuts, exact = self._candidates(nodes, histogram)
        shown, chosen, features = self._selector.choose(
            candidates, scores, histogram.node_rows, exact, depth
        )
        for node, packed in zip(nodes, pack_gains(shown), strict=True):
            node.gains = packed
        if cuts and self._settings.leaf_rows > 1:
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
            self._adjust_last_cuts(histogram, cuts, columns)
        families = self._children(histogram, columns, self._categorical[features], cuts)
        gains = candidates.gains[columns] * self._sizes(totals[chosen])
        penalty = penalty[columns] + np.log2((shown[chosen] != NO_CANDIDATE).sum(axis=1))
        facts = (
            each.tolist() for each in (chosen, features, gains, candidates.bits[columns], penalty)
        )
        for children, index, feature, gain, bits, cost in zip(families, *facts, strict=True):
            node = nodes[index]
            node.feature, node.children = feature, children
            node.split = ChosenSplit(gain, bits, cost, is_exact=node.determinant >= 0)
            for child in children if node.split.is_exact else ():
                child.determinant = node.determinant
                child.is_open = max(child.counts) < child.rows >= 2 * self._settings.leaf_rows

    def promising_features(self) -> Flags | None:
        """As `promising`, unless the settings call for every column."""
        settings = self._settings
        if settings.classic or not settings.prune or settings.sample == "all":
            return None
        return promising(self._selector.past_scores, self.root.rows)

    @abstractmethod
    def _candidates(
        self, nodes: Sequence[GrowingNode], histogram: Histogram
    ) -> tuple[SplitCandidates, Floats, Floats, Cuts | None, Integers]:
        """Each column's candidate, penalty and score; the cuts; and the columns that are exact."""

    @abstractmethod
    def _make_nodes(self, counts: Integers, codes: Sequence[tuple[int, ...]]) -> list[GrowingNode]:
        """`counts` has shape (nodes, classes)."""

    def _sizes(self, counts: Integers) -> Numbers:
        """The rows as the criterion weighs them."""
        return self._layout.rows_in(counts)

    def _adjust_last_cuts(self, histogram: Histogram, cuts: Cuts, columns: Integers) -> None:  # noqa: B027
        """For the chosen columns of the last level under a depth limit."""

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


def _codes_by_child(codes: Integers, by_child: Ragged, categorical: Flags) -> list[tuple[int, ...]]:
    wanted = categorical.copy()
    wanted[by_child.starts] = wanted[by_child.stops - 1] = True
    wanted[1:] |= codes[:-1] == 0
    kept = tuple(codes[wanted].tolist())
    return [kept[part] for part in Ragged(by_child.sums(wanted)).slices()]
