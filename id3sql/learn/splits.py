"""Splitting a batch of nodes: gather the columns' offers, choose, and make the children."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn import evidence, gains
from id3sql.learn.counter import ROOT, Counts, Integers, Layout
from id3sql.learn.criteria import INFORMATION, Criterion
from id3sql.learn.histogram import Histogram, histogram_of, miscount_error
from id3sql.learn.last_cuts import settle_cuts
from id3sql.learn.merits import Judge
from id3sql.learn.offers import NO_OFFER, TIE, Cuts, Offers, branch_a_value, two_way
from id3sql.learn.runs import Flags, Floats, Runs
from id3sql.learn.sprout import Assessment, Sprout
from id3sql.tree import MAX_DEPTH, Settings

DEFAULT_MAX_DEPTH = 24


class Splitter:
    """Gives children to the sprouts that deserve them."""

    def __init__(
        self, layout: Layout, criterion: Criterion, settings: Settings, counts: Sequence[int]
    ) -> None:
        self._layout = layout
        self._criterion = criterion
        self._settings = settings
        self._categorical = np.array([each.is_categorical for each in layout.features], dtype=bool)
        self._sparsity = np.array(list(map(evidence.sparsity_charge, layout.features)))
        totals, rows = np.array([counts]), sum(counts)
        self._is_small_table = rows < evidence.SMALL_TABLE
        self._least_score = -np.inf
        if not settings.classic:
            self._least_score = evidence.least_score(rows, INFORMATION.of_counts(totals)[1][0])
        self._judge = Judge(settings, len(layout.features), rows, self._least_score)
        # Classic has no limit of its own: the grower refuses a tree that passes MAX_DEPTH.
        default_depth = MAX_DEPTH + 1 if settings.classic else DEFAULT_MAX_DEPTH
        self.max_depth = default_depth if settings.max_depth is None else settings.max_depth
        [self.root] = self._sprouts(totals, [()])
        self.root.node = ROOT

    def split(self, sprouts: Sequence[Sprout], counts: Counts, depth: int) -> None:
        """`counts` are those of just these sprouts, which are in the order of their ids."""
        nodes = np.array([sprout.node for sprout in sprouts])
        totals = np.array([sprout.counts for sprout in sprouts])
        histogram = histogram_of(self._layout, counts, nodes, totals)
        offers, charges, cuts = self._offers(histogram)
        scores = offers.bits - charges
        shown, chosen, features = self._judge.choose(offers, scores, histogram.node_rows, depth)
        for sprout, packed in zip(sprouts, gains.pack(shown), strict=True):
            sprout.gains = packed
        if not len(chosen):
            return

        columns = chosen * len(self._layout.features) + features
        if cuts and 0 < depth == self.max_depth - 1 and not self._settings.min_gain:
            settle_cuts(histogram, self._criterion, cuts, columns, self._settings.min_samples_leaf)
        families = self._children(histogram, columns, self._categorical[features], cuts)
        charges = charges[columns] + np.log2((shown[chosen] != NO_OFFER).sum(axis=1))
        assessments = map(
            Assessment,
            (offers.gains[columns] * self._criterion.weigh(totals[chosen]).sum(axis=1)).tolist(),
            charges.tolist(),
            (offers.bits[columns] - charges).tolist(),
            (scores[columns] <= self._least_score).tolist(),
        )
        for index, feature, children, assessment in zip(
            chosen.tolist(), features.tolist(), families, assessments, strict=True
        ):
            sprout = sprouts[index]
            sprout.feature, sprout.children, sprout.split = feature, children, assessment

    def _offers(self, histogram: Histogram) -> tuple[Offers, Floats, Cuts | None]:
        """Each column's offer and its charge in bits. An offer with no cut has a branch a value."""
        least_rows = self._settings.min_samples_leaf
        values = histogram.columns.lengths
        offered = values > 1
        fits = values <= (self._settings.max_leaves or np.inf)
        if self._settings.classic:
            offers = branch_a_value(histogram, self._criterion, offered & fits, least_rows)
            return offers, np.zeros(len(values)), None

        nodes = histogram.node_of
        categorical = self._categorical[None].repeat(len(histogram.totals), axis=0).ravel()
        most_values = np.maximum(histogram.node_rows // 2, evidence.MANY_VALUES)
        offered &= ~categorical | (values <= most_values[nodes])
        offers, cuts = two_way(histogram, self._criterion, offered, categorical, least_rows)
        charges = evidence.two_way_charges(values, cuts.tried, categorical)
        classes = (histogram.totals > 0).sum(axis=1)[nodes]
        if not self._is_small_table:
            charges += evidence.chance_bits(classes)
        else:
            offered &= categorical & fits
            wide = branch_a_value(histogram, self._criterion, offered, least_rows)
            wide_charges = evidence.branch_a_value_charges(values, classes)
            wins = wide.gains > offers.gains + TIE
            wins &= wide.bits - wide_charges > offers.bits - charges + TIE
            offers = Offers(*(np.where(wins, *pair) for pair in zip(wide, offers, strict=True)))
            charges = np.where(wins, wide_charges, charges)
            cuts.stops[wins] = cuts.firsts[wins]
        return offers, (charges.reshape(-1, len(self._sparsity)) + self._sparsity).ravel(), cuts

    def _children(
        self, histogram: Histogram, columns: Integers, categorical: Flags, cuts: Cuts | None
    ) -> list[list[Sprout]]:
        """The children that each chosen column's offer makes."""
        by_column = Runs(histogram.columns.lengths[columns])
        cells = by_column.counting_from(histogram.columns.starts[columns])
        branches = by_column.counting_from(0)
        if cuts is not None:
            lengths = (cuts.stops - cuts.firsts)[columns]
            sides = np.zeros(len(histogram.cell_keys), dtype=bool)
            sides[cuts.cells[Runs(lengths).counting_from(cuts.firsts[columns])]] = True
            branches = np.where(by_column.spread(lengths > 0), sides[cells], branches)
        families = Runs(np.maximum.reduceat(branches, by_column.starts) + 1)
        owners = by_column.spread(families.starts) + branches

        entries, by_cell = histogram.entries(cells)
        classes = self._layout.classes
        counts = np.zeros((families.stops[-1], classes), dtype=np.int64)
        places = by_cell.spread(owners * classes) + histogram.classes[entries]
        np.add.at(counts.ravel(), places, histogram.rows[entries])
        if (families.sums(counts) != histogram.totals[histogram.node_of[columns]]).any():
            raise miscount_error()

        codes = histogram.codes(cells, by_column.spread(columns))
        children = self._sprouts(
            counts, _codes_by_child(codes, owners, by_column.spread(categorical))
        )
        return [children[part] for part in families.slices()]

    def _sprouts(self, counts: Integers, codes: Sequence[tuple[int, ...]]) -> list[Sprout]:
        rows, amounts = counts.sum(axis=1), self._criterion.weigh(counts)
        is_open = (counts.max(axis=1) < rows) & (rows >= 2 * self._settings.min_samples_leaf)
        if self._least_score >= 2:  # a lower bar is no help: any two rows that differ hold two bits
            is_open &= INFORMATION.of_counts(counts)[1] > self._least_score
        sizes = (each.tolist() for each in (rows, amounts.sum(axis=1), amounts.max(axis=1)))
        return list(map(Sprout, map(tuple, counts.tolist()), *sizes, codes, is_open.tolist()))


def _codes_by_child(codes: Integers, owners: Integers, categorical: Flags) -> list[tuple[int, ...]]:
    order = owners.argsort(kind="stable")
    codes, by_child = codes[order], Runs(np.bincount(owners))
    wanted = categorical.copy()
    wanted[by_child.starts] = wanted[by_child.stops - 1] = True
    wanted[1:] |= codes[:-1] == 0
    kept = tuple(codes[wanted].tolist())
    return [kept[part] for part in Runs(by_child.sums(wanted)).slices()]
