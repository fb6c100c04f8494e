"""Regression and boosting on Python lists: the oracle for what the databases sum."""

import math
from decimal import Decimal

import numpy as np

from id3sql.learn.boosting import boost, can_boost
from id3sql.learn.classification import grow
from id3sql.learn.counts import ROOT, Counts, Layout, RootCounts
from id3sql.learn.losses import loss_of
from id3sql.learn.recount import Recounted
from id3sql.learn.regression import grow_regression
from id3sql.learn.sum_criterion import SquaredError
from id3sql.tree import Feature, Settings
from id3sql.tree.amounts import STEPS, Scale
from id3sql.tree.boosting import MAX_GAP, odds_at
from tests.memory import MemoryCounter, kind_of, prepare

ODDS = np.array([odds_at(gap) for gap in range(MAX_GAP + 1)])


class MemorySums(MemoryCounter):
    """`measure` gives each row's measures, but for the first, from its scores."""

    weights = (1.0,)

    def __init__(self, features, codes, criterion, measure, scores):
        rows = codes.shape[1]
        super().__init__(Layout(features, criterion.measures, is_summed=True), codes, [0] * rows)
        self._measure, self.scores = measure, scores

    def start(self):
        self.nodes[:], self.highest = ROOT, ROOT
        self.features = list(range(len(self.layout.features)))
        self._sums = np.array([np.ones(len(self.nodes), np.int64), *self._measure(self.scores)])
        counts = self.count(range(ROOT, ROOT + 1), len(self.nodes))
        return RootCounts(self.layout, counts, tuple(self._sums.sum(axis=1).tolist()))

    def count(self, nodes, rows):
        chosen = np.flatnonzero((self.nodes >= nodes.start) & (self.nodes < nodes.stop))
        assert len(chosen) == rows
        layout, sums = self.layout, self._sums[:, chosen]
        starts = (self.nodes[chosen] - nodes.start) * layout.cells
        table = np.zeros((len(nodes) * layout.cells, layout.classes), np.int64)
        for at in self.features:
            cells = starts + layout.offsets[at] + self.codes[at, chosen]
            for measure, values in enumerate(sums):
                table[:, measure] += np.bincount(cells, values, len(table)).astype(np.int64)
        keys = np.flatnonzero(table)
        return Counts(keys + nodes.start * layout.cells * layout.classes, table.ravel()[keys])

    def add_scores(self, root):
        for leaf, rows in self.leaves(root, np.arange(len(self.nodes))):
            self.scores[:, rows] += np.array(leaf.scores)[:, None]

    def leaves(self, node, rows):
        if not node.children:
            yield node, rows
        for child in node.children:
            codes, listed = self.codes[node.feature, rows], [code for code in child.codes if code]
            takes = np.isin(codes, child.codes)
            if listed and not self.layout.features[node.feature].is_categorical:
                takes |= (codes >= listed[0]) & (codes <= listed[-1])
            yield from self.leaves(child, rows[takes])


class MemoryRecounter:
    weights = (1.0,)

    def __init__(self, source, scale, amounts):
        self._source = source
        limit = round(scale.reach / scale.unit)
        self._whole = np.array([_units(scale, each) for each in amounts], dtype=object)
        self._clipped = np.where(
            abs(amounts - scale.centre) > scale.reach, np.sign(self._whole) * limit, self._whole
        )

    def recount(self, root):
        leaves = {}
        for leaf, rows in self._source.leaves(root, np.arange(len(self._whole))):
            parts = self._clipped[rows], self._whole[rows]
            leaves[leaf] = [len(rows), *(sum(part**power) for part in parts for power in (1, 2))]
        return Recounted(self._source.layout.features, leaves)


def _units(scale, amount):
    """An outlier keeps fewer digits: four fewer for each band that it lies further out."""
    distance, band = abs(amount - scale.centre), 0
    while distance > scale.reach * 1e4**band:
        band += 1
    units = math.floor(distance * float(1 / scale.unit / 10_000**band) + 0.5) * 10_000**band
    return units if amount >= scale.centre else -units


def amount_measures(criterion, scale, amounts):
    low, high = scale.centre - scale.reach, scale.centre + scale.reach
    steps = np.floor((amounts.clip(low, high) - low) * (1 / scale.step) + 0.5).astype(np.int64)

    def measure(scores):
        errors = (steps - STEPS - scores[0]).clip(-STEPS, STEPS)
        pairs = (errors + STEPS, criterion.unit), (errors**2, criterion.square_unit)
        return [(each + unit // 2) // unit for each, unit in pairs]

    return measure


def class_measures(criterion, classes):
    def measure(scores):
        outputs, one = len(scores), criterion.one
        every = np.vstack([np.zeros_like(scores), scores]) if outputs == 1 else scores
        odds = ODDS[np.minimum(every.max(axis=0) - every, MAX_GAP)]
        shares = (odds * one // odds.sum(axis=0))[-outputs:]
        is_class = (classes == np.arange(len(every))[:, None])[-outputs:]
        return [*(one + one * is_class - shares), *(shares * (one - shares) // one)]

    return measure


def regress(features, codes, target, amounts, settings):
    scale, criterion = Scale.of(sorted(set(amounts.tolist()))), SquaredError(len(amounts))
    measure, scores = amount_measures(criterion, scale, amounts), np.zeros((1, len(amounts)), int)
    source = MemorySums(features, codes, criterion, measure, scores)
    layout, counts, sums, _ = source.start()
    recounter = MemoryRecounter(source, scale, amounts)
    return grow_regression(
        source, layout, counts, sums, criterion, target, scale, settings, recounter
    )


def boosted(tree, features, codes, targets):
    """`targets` are amounts, or the indexes of classes."""
    if not can_boost(tree):
        return tree
    loss = loss_of(tree)
    if tree.regression:
        measure = amount_measures(loss.criterion, tree.regression.scale, targets)
    else:
        measure = class_measures(loss.criterion, targets)
    scores = np.array(loss.starts)[stops(tree.root, features, codes)].T
    return boost(MemorySums(features, codes, loss.criterion, measure, scores), loss, tree, features)


def stops(root, features, codes):
    """The id of the node at which each coded row stops."""
    positions = {each.name: at for at, each in enumerate(features)}
    found, ids = np.zeros(codes.shape[1], int), iter(range(10**9))

    def visit(node, rows):
        found[rows] = next(ids)
        for relation in getattr(node, "relations", ()):
            at = positions[node.column]
            takes = np.zeros(features[at].width, bool)
            for first, last in features[at].code_ranges(relation):
                takes[first : last + 1] = True
            visit(relation.child, rows[takes[codes[at, rows]]])

    visit(root, np.arange(len(found)))
    return found


def model_in_memory(columns, target, *, kinds=None, **options):
    """As `train_in_memory`, for any task. Regression must be asked for."""
    settings, labels = Settings.of(options), columns[target]
    if settings.task == "regression":
        flags = [None if each is None else 1 for each in labels]
        counter, layout, _, _ = prepare({**columns, target: flags}, target, settings, kinds)
        targets = np.array([float(Decimal(each)) for each in labels if each is not None])
        column = Feature(target, (kinds or {}).get(target) or kind_of(labels))
        tree = regress(layout.features, counter.codes, column, targets, settings)
    else:
        counter, layout, *rest = prepare(columns, target, settings, kinds)
        tree, targets = grow(counter, layout, *rest, settings), counter.classes
    return boosted(tree, layout.features, counter.codes, targets) if settings.boost else tree
