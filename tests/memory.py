"""Training on Python lists, with a Counter that holds its rows in NumPy arrays."""

import collections
from bisect import bisect_right
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import numpy as np

from id3sql.learn.binning import choose_edges
from id3sql.learn.boundaries import ClassValues, find_boundaries
from id3sql.learn.classification import grow
from id3sql.learn.counts import FINISHED, ROOT, Counts, Layout
from id3sql.tree import NULL_CODE, DatePart, Feature, Kind, Settings
from id3sql.tree.values import coerce

MAX_VALUES = 1000
PART_FORMATS = {"weekday": "%u", "month": "%m", "hour": "%H"}
# The first type that a column holds decides its kind.
KINDS = {
    str: Kind.TEXT,
    datetime: Kind.DATETIME,
    date: Kind.DATE,
    float: Kind.FLOAT,
    Decimal: Kind.DECIMAL,
    int: Kind.INTEGER,
    bool: Kind.BOOLEAN,
}


class MemoryCounter:
    """Also checks that its caller keeps to the Counter protocol."""

    is_stable = True

    def __init__(self, layout, codes, classes):
        self.layout = layout
        self.codes = np.array(codes, dtype=np.int16).reshape(len(layout.features), len(classes))
        self.classes = np.array(classes, dtype=np.int64)
        self.nodes = np.full(len(classes), ROOT)
        self.highest = ROOT
        self.moves = 0
        self.features = list(range(len(layout.features)))
        self.counted = []
        """The rows and the entries of each call to `count`."""

    def move(self, splits):
        self.moves += 1
        places = np.full(self.highest + 1, -1)
        places[[split.node for split in splits]] = range(len(splits))
        width = self.layout.widths.max()
        branch_of = np.full((len(splits), width), -1, dtype=np.int32)
        branches = []
        for place, split in enumerate(splits):
            assert sum(branch.node == split.node for branch in split.branches) <= 1
            for branch in split.branches:
                assert branch.node in (FINISHED, split.node) or branch.node > self.highest
                assert list(branch.codes) == sorted(branch.codes)
                if not self.layout.features[split.feature].is_categorical:
                    run = [code for code in branch.codes if code != NULL_CODE]
                    assert not run or len(run) == run[-1] - run[0] + 1
                branch_of[place, list(branch.codes)] = len(branches)
                branches.append(branch)
        moving = np.flatnonzero(places[self.nodes] >= 0)
        at = places[self.nodes[moving]]
        features = np.array([split.feature for split in splits])
        taken = branch_of[at, self.codes[features[at], moving]]
        assert np.bincount(taken).tolist() == [branch.rows for branch in branches]
        self.nodes[:] = FINISHED
        self.nodes[moving] = np.array([branch.node for branch in branches])[taken]
        self.highest = max(self.highest, self.nodes.max())

    def count_only(self, features):
        self.features = features

    def count(self, nodes, rows):
        chosen = np.flatnonzero((self.nodes >= nodes.start) & (self.nodes < nodes.stop))
        assert len(chosen) == rows
        layout = self.layout
        cells = self.nodes[chosen] * layout.cells + layout.offsets[:, None] + self.codes[:, chosen]
        cells = cells[self.features]
        keys = cells * layout.classes + self.classes[chosen]
        counts = Counts(*np.unique(keys, return_counts=True))
        self.counted.append((rows, len(counts.keys)))
        return counts


def prepare(columns, target, settings, kinds=None):
    """The first four arguments of `grow`. `kinds` overrides what the values' types suggest."""
    labelled = [index for index, label in enumerate(columns[target]) if label is not None]

    def coded(name):
        kind = (kinds or {}).get(name) or kind_of(columns[name])
        cells = [columns[name][index] for index in labelled]
        forms = {cell: coerce(cell, kind) for cell in set(cells)}
        values = [forms[cell] for cell in cells]
        as_categories = name == target or name in settings.categorical or settings.classic
        if name in settings.bins:
            edges = sorted({coerce(edge, kind) for edge in settings.bins[name]})
            return _coded(Feature(name, kind, edges=tuple(edges)), values)
        found = collections.Counter(value for value in values if value is not None)
        if as_categories or not kind.is_ordered:
            commonest = sorted(found, key=lambda value: (-found[value], value))[:MAX_VALUES]
            return _coded(Feature(name, kind, values=tuple(sorted(commonest))), values)
        return _coded(Feature(name, kind, edges=_edges(values, classes, kind)), values)

    offered = set(settings.features or columns) - {target, *settings.exclude}
    label, classes = coded(target)
    pairs = []
    for name in filter(offered.__contains__, columns):
        pairs.append(coded(name))
        if not (pairs[-1][0].is_categorical or name in settings.bins):
            days = [columns[name][index] for index in labelled]
            for part in DatePart.all_of(pairs[-1][0].kind):
                if (feature := Feature.of_part(part, name)).name not in settings.exclude:
                    values = [day and int(day.strftime(PART_FORMATS[part])) for day in days]
                    pairs.append(_coded(feature, values))
    layout = Layout([feature for feature, _ in pairs], len(label.values))
    counter = MemoryCounter(layout, [codes for _, codes in pairs], [code - 1 for code in classes])
    return counter, layout, counter.count(range(ROOT, ROOT + 1), len(classes)), label


def train_in_memory(columns, target, *, kinds=None, **options):
    """The tree for a dict of equally long lists. Rows with no label are left out."""
    settings = Settings.of(options)
    return grow(*prepare(columns, target, settings, kinds), settings)


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def kind_of(values):
    types = set(map(type, values))
    return next((kind for held, kind in KINDS.items() if held in types), Kind.TEXT)


def _edges(cells, classes, kind):
    found = collections.Counter(
        pair for pair in zip(cells, classes, strict=True) if pair[0] is not None
    )
    values = [value for value, _ in found]
    if kind.is_temporal:
        numbers = np.array(values, "M8[D]" if kind is Kind.DATE else "M8[s]").astype(np.int64)
    elif all(abs(value) < 1e66 and value == int(value) for value in values):
        numbers = np.array([int(value) for value in values], dtype=object)
    else:
        numbers = np.array([float(value) for value in values])
    distinct, ranks = np.unique(numbers, return_inverse=True)
    labels, rows = (
        np.array([(label, n) for (_, label), n in found.items()], dtype=int).reshape(-1, 2).T
    )
    gaps = find_boundaries(
        ClassValues(ranks, labels, rows), np.zeros(max(classes, default=0) + 1, bool)
    ).gaps
    return choose_edges(distinct, np.bincount(ranks, rows).astype(np.int64), kind, gaps)


def _coded(feature, values):
    listed = {value: code for code, value in enumerate(feature.values or (), 1)}

    def code_of(value):
        if value is None:
            return NULL_CODE
        if feature.is_categorical:
            return listed.get(value, feature.last_code)
        return 1 + bisect_right(feature.edges, value)

    by_value = {value: code_of(value) for value in set(values)}
    codes = [by_value[value] for value in values]
    counts = np.bincount(np.array(codes, dtype=np.int64), minlength=feature.width)
    return replace(feature, counts=tuple(counts.tolist())), codes
