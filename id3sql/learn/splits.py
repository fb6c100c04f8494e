"""Choosing each node's split among the columns' offers."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn import evidence, gains
from id3sql.learn.counter import Counts, Integers, Layout
from id3sql.learn.criteria import INFORMATION, Criterion
from id3sql.learn.histogram import Histogram, histogram_of, miscount_error
from id3sql.learn.offers import NO_OFFER, TIE, Cuts, Offers, branch_a_value, two_way
from id3sql.learn.runs import Flags, Floats, Runs
from id3sql.learn.sprout import Assessment, Sprout
from id3sql.tree import Settings

CLASSIC_MIN_GAIN = 1e-6


class Splitter:
    """Gives children to the sprouts that deserve them."""

    def __init__(self, layout: Layout, criterion: Criterion, settings: Settings, rows: int) -> None:
        self._layout = layout
        self._criterion = criterion
        self._settings = settings
        self._categorical = np.array([each.is_categorical for each in layout.features], dtype=bool)
        self._is_small_table = rows < evidence.SMALL_TABLE
        self._least_score = -np.inf if settings.classic else evidence.least_score(rows) + TIE
        self._trial_levels = 0 if settings.classic else evidence.trial_levels(rows)
        default_min_gain = CLASSIC_MIN_GAIN if settings.classic else 0.0
        self._min_gain = default_min_gain if settings.min_gain is None else settings.min_gain

    def could_split(self, counts: Integers) -> Flags:
        """Whether nodes with these class counts are worth counting."""
        rows = counts.sum(axis=1)
        could: Flags = (counts.max(axis=1) < rows) & (rows >= 2 * self._settings.min_samples_leaf)
        if self._least_score >= 2:  # any two rows that differ hold two bits
            could &= INFORMATION.of_counts(counts)[1] > self._least_score
        return could

    def split(self, sprouts: Sequence[Sprout], counts: Counts, depth: int) -> None:
        """`counts` are those of just these sprouts, which are in the order of their ids."""
        nodes = np.array([sprout.node for sprout in sprouts])
        totals = np.array([sprout.counts for sprout in sprouts])
        histogram = histogram_of(self._layout, counts, nodes, totals)
        offers, charges, cuts = self._offers(histogram)
        scores = offers.bits - charges
        bar = evidence.LEAST_TRIAL_SCORE if depth < self._trial_levels else self._least_score
        shown, merits = self._merits(histogram, offers, scores, bar)
        for sprout, packed in zip(sprouts, gains.pack(shown), strict=True):
            sprout.gains = packed

        best = merits.max(axis=1)
        chosen = (best > -np.inf).nonzero()[0]
        if not len(chosen):
            return
        features = (merits >= best[:, None] - TIE).argmax(axis=1)[chosen]
        columns = chosen * len(self._layout.features) + features
        totals = totals[chosen]
        charges = charges[columns] + np.log2((shown[chosen] != NO_OFFER).sum(axis=1))
        chance = evidence.chance_bits((totals > 0).sum(axis=1))
        assessments = map(
            Assessment,
            (offers.gains[columns] * self._criterion.weigh(totals).sum(axis=1)).tolist(),
            charges.tolist(),
            (offers.bits[columns] - charges - chance).tolist(),
            (scores[columns] <= self._least_score).tolist(),
        )
        families = self._children(histogram, columns, self._categorical[features], cuts)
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
        if self._settings.classic:
            offers = branch_a_value(histogram, self._criterion, offered, least_rows)
            return offers, np.zeros(len(values)), None

        nodes = histogram.node_of
        categorical = self._categorical[None].repeat(len(histogram.totals), axis=0).ravel()
        most_values = np.maximum(histogram.node_rows // 2, evidence.MANY_VALUES)
        offered &= ~categorical | (values <= most_values[nodes])
        offers, cuts = two_way(histogram, self._criterion, offered, categorical, least_rows)
        charges = evidence.two_way_charges(values, cuts.tried, categorical)
        if self._is_small_table:
            wide = branch_a_value(histogram, self._criterion, offered & categorical, least_rows)
            classes = np.count_nonzero(histogram.totals, axis=1)[nodes]
            wide_charges = evidence.branch_a_value_charges(values, classes)
            wins = wide.gains > offers.gains + TIE
            wins &= wide.bits - wide_charges > offers.bits - charges + TIE
            offers = Offers(*(np.where(wins, *pair) for pair in zip(wide, offers, strict=True)))
            charges = np.where(wins, wide_charges, charges)
            cuts.stops[wins] = cuts.firsts[wins]
        return offers, charges, cuts

    def _merits(
        self, histogram: Histogram, offers: Offers, scores: Floats, bar: float
    ) -> tuple[Floats, Floats]:
        """For each node and feature: the gain to show, and what the choice goes by."""
        shape = (len(histogram.totals), -1)
        is_ratio = self._settings.criterion == "gain-ratio"
        spreads = np.maximum(offers.spreads, TIE) if is_ratio else 1.0
        exists = offers.gains != NO_OFFER
        shown = np.where(exists, offers.gains / spreads, NO_OFFER)
        allowed = (shown >= self._min_gain - TIE) & (scores > bar)
        merits = offers.gains
        if not self._settings.classic:
            # Whatever the criterion, a gain loses the share of its bits that the charge takes.
            kept = merits * scores / np.maximum(offers.bits, TIE)
            # A split under the bar ranks below all others.
            faint = (scores - self._least_score) / histogram.node_rows[histogram.node_of]
            merits = np.where(faint > 0, kept, faint)
        if is_ratio:
            # As in C4.5, only gains of at least the average compete, or slivers would win.
            rivals = (allowed & (merits >= 0)).reshape(shape)
            means = (merits.reshape(shape) * rivals).sum(axis=1) / np.maximum(rivals.sum(axis=1), 1)
            merits = np.where(
                merits >= means[histogram.node_of] - TIE, merits / spreads, merits - 1
            )
        return shown.reshape(shape), np.where(allowed, merits, -np.inf).reshape(shape)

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
        children = list(
            map(
                Sprout,
                map(tuple, counts.tolist()),
                counts.sum(axis=1).tolist(),
                _codes_by_child(codes, owners, by_column.spread(categorical)),
                self.could_split(counts).tolist(),
            )
        )
        return [children[part] for part in _slices(families)]


def _codes_by_child(codes: Integers, owners: Integers, categorical: Flags) -> list[tuple[int, ...]]:
    order = owners.argsort(kind="stable")
    codes, by_child = codes[order], Runs(np.bincount(owners))
    wanted = categorical.copy()
    wanted[by_child.starts] = wanted[by_child.stops - 1] = True
    wanted[1:] |= codes[:-1] == 0
    kept = tuple(codes[wanted].tolist())
    return [kept[part] for part in _slices(Runs(by_child.sums(wanted)))]


def _slices(runs: Runs) -> "map[slice]":
    return map(slice, runs.starts.tolist(), runs.stops.tolist())
