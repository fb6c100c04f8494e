"""The counts of a batch of nodes, arranged for the split search.

A *column* is one feature at one node. A *cell* is one code of a column that has at least one row.
An *entry* is one class of a cell. Only entries are stored, end to end, in the order of their keys:

    node      1                            2
    column    plan         age             plan      age          columns.lengths  [2, 2, 1, 2]
    cell      basic   pro  <30   >=30      pro       <30  >=30    cells.lengths    [2, 1, 1, 2, ...]
    entry     no yes  no   no    no yes    no yes    no   yes     classes          [0, 1, 0, 0, ...]
    rows      3  2    4    5     2  2      1  6      1    6

An *ordering* is a column's cells in an order in which the search cuts after each in turn.
"""

from functools import cached_property

import numpy as np

from id3sql.errors import Id3sqlError
from id3sql.learn.counts import Counts, Layout
from id3sql.learn.criterion import Criterion
from id3sql.learn.ragged import Floats, Integers, Numbers, Ragged

_MAX_DENSE_CLASSES = 4
_ENTRIES_AT_ONCE = 50_000


def miscount_error() -> Id3sqlError:
    return Id3sqlError(
        "The counts do not add up, so the rows changed while they were being counted."
        " Train again, on a table or a query that gives the same rows each time."
    )


class Histogram:
    """Works entry by entry, so that absent classes cost nothing.

    `keys`, `rows` and `classes` have shape (entries,), `cell_keys` and `cell_rows` (cells,),
    `column_keys` and `node_of` (columns,), and `totals` (nodes, classes).
    """

    def __init__(self, layout: Layout, counts: Counts, nodes: Integers, totals: Integers) -> None:
        self.layout = layout
        self.keys, self.rows = counts
        self.totals = totals
        self.node_rows: Integers = layout.rows_in(totals)
        cell_keys = self.keys // layout.classes
        self.classes: Integers = self.keys - cell_keys * layout.classes
        self.cells = Ragged.of_equal(cell_keys)
        self.cell_keys: Integers = cell_keys[self.cells.starts]
        self.column_keys: Integers = (nodes[:, None] * layout.cells + layout.offsets).ravel()
        bounds = np.append(self.cell_keys.searchsorted(self.column_keys), len(self.cell_keys))
        self.columns = Ragged(bounds[1:] - bounds[:-1])
        self.node_of: Integers = np.arange(len(nodes)).repeat(len(layout.features))
        """Each column's node, as an index into `totals`."""
        if bounds[0] or not self.columns.lengths.all():
            raise miscount_error()
        if (self.columns.sums(self.cell_rows) != self.node_rows[self.node_of]).any():
            raise miscount_error()

    @cached_property
    def cell_rows(self) -> Integers:
        return self.cells.sums(self.rows)

    def codes(self, cells: Integers, columns: Integers) -> Integers:
        return self.cell_keys[cells] - self.column_keys[columns]

    def entries(self, cells: Integers) -> tuple[Integers, Ragged]:
        segments = Ragged(self.cells.lengths[cells])
        return segments.counting_from(self.cells.starts[cells]), segments

    def class_rows(self, cells: Integers, classes: Integers) -> Integers:
        """The rows of one class in each cell."""
        wanted = self.cell_keys[cells] * self.layout.classes + classes
        found = np.minimum(self.keys.searchsorted(wanted), len(self.keys) - 1)
        rows: Integers = self.rows[found] * (self.keys[found] == wanted)
        return rows

    def class_totals(self, cells: Integers, groups: Ragged) -> Integers:
        """The rows of each class in each group of these cells. Shape (groups, classes)."""
        entries, by_cell = self.entries(cells)
        count, classes = len(groups.lengths), self.layout.classes
        positions = (
            by_cell.spread(groups.spread(np.arange(count) * classes)) + self.classes[entries]
        )
        totals = np.bincount(positions, self.rows[entries], count * classes)  # exact below 2^53
        return totals.astype(np.int64).reshape(count, classes)

    def cell_impurities(self, criterion: Criterion) -> tuple[Floats, Floats]:
        """Each cell's size and impurity."""
        amounts = criterion.weigh(self.rows, self.classes)
        sizes = self.cells.sums(amounts)
        return sizes, criterion.impurity(sizes, self.cells.sums(criterion.term(amounts)))

    def lone_impurities(
        self, criterion: Criterion, cells: Integers, nodes: Integers
    ) -> tuple[Floats, Floats]:
        """For each cell, at its node: its size, and its impurity plus that of all other rows."""
        entries, by_cell = self.entries(cells)
        classes, totals = self.classes[entries], criterion.weigh(self.totals)
        own, whole = (
            criterion.weigh(self.rows[entries], classes),
            totals[by_cell.spread(nodes), classes],
        )
        sizes = by_cell.sums(own)
        terms = criterion.term(totals).sum(axis=1)[nodes]
        terms += by_cell.sums(criterion.term(np.maximum(whole - own, 0)) - criterion.term(whole))
        others = criterion.impurity(totals.sum(axis=1)[nodes] - sizes, terms)
        return sizes, criterion.impurity(sizes, by_cell.sums(criterion.term(own))) + others

    def cut_impurities(
        self, criterion: Criterion, cells: Integers, orderings: Ragged, nodes: Integers
    ) -> tuple[Floats, Floats]:
        """For a cut after each cell: the size before it, and the impurity of both sides together.

        `cells` holds the orderings end to end, and the results have its shape. `nodes` has shape
        (orderings,).
        """
        sizes, impurities = np.empty((2, len(cells)))
        for group in Ragged(orderings.sums(self.cells.lengths[cells])).groups(_ENTRIES_AT_ONCE):
            part = orderings.span(group)
            sizes[part], impurities[part] = self._cut_by_entries(
                criterion, cells[part], Ragged(orderings.lengths[group]), nodes[group]
            )
        return sizes, impurities

    def _cut_by_entries(
        self, criterion: Criterion, cells: Integers, orderings: Ragged, nodes: Integers
    ) -> tuple[Floats, Floats]:
        entries, by_cell = self.entries(cells)
        by_ordering = Ragged(orderings.sums(by_cell.lengths))
        classes, rows = self.classes[entries], self.rows[entries]
        before, after = self._class_rows_around(classes, rows, by_ordering)
        before, after = criterion.weigh(before, classes), criterion.weigh(after, classes)
        moved = criterion.weigh(rows, classes)

        amounts = criterion.weigh(self.totals)
        sizes = amounts.sum(axis=1)[nodes]
        terms = criterion.term(amounts).sum(axis=1)[nodes]
        bounds = np.abs(criterion.term(sizes)) + self.layout.classes

        # An entry that crosses the cut changes only its own class's term on either side.
        def change_in_terms(without: Numbers) -> Floats:
            change = criterion.term(without + moved) - criterion.term(without)
            return orderings.running_sums(by_cell.sums(change), bounds)

        left = orderings.running_sums(by_cell.sums(moved), sizes)
        impurities = criterion.impurity(left, change_in_terms(before))
        right_terms = orderings.spread(terms) - change_in_terms(after)
        impurities += criterion.impurity(np.maximum(orderings.spread(sizes) - left, 0), right_terms)
        return left, impurities

    def _class_rows_around(
        self, classes: Integers, rows: Integers, by_ordering: Ragged
    ) -> tuple[Integers, Integers]:
        """The rows of each entry's class that come before it in its ordering, and after it."""
        order = classes.astype(np.uint16).argsort(kind="stable")
        ordering_keys = by_ordering.spread(
            np.arange(len(by_ordering.lengths)) * self.layout.classes
        )
        segments = Ragged.of_equal((ordering_keys + classes)[order])
        ordered = rows[order]
        sums = segments.sums(ordered)
        through, total = np.empty_like(rows), np.empty_like(rows)
        through[order] = segments.accumulate(ordered, sums)
        total[order] = segments.spread(sums)
        return through - rows, total - through


class DenseHistogram(Histogram):
    """Keeps every class of every cell, which is quicker where classes are few."""

    @cached_property
    def table(self) -> Integers:
        """Shape (classes, cells)."""
        cells = len(self.cell_keys)
        table = np.zeros(self.layout.classes * cells, dtype=np.int64)
        table[self.classes * cells + self.cells.spread(np.arange(cells))] = self.rows
        return table.reshape(self.layout.classes, cells)

    @cached_property
    def cell_rows(self) -> Integers:
        return self.layout.rows_in(self.table.T)

    def class_rows(self, cells: Integers, classes: Integers) -> Integers:
        return self.table.take(classes * len(self.cell_keys) + cells)

    def cut_impurities(
        self, criterion: Criterion, cells: Integers, orderings: Ragged, nodes: Integers
    ) -> tuple[Floats, Floats]:
        totals = self.totals[nodes].T
        sides = np.empty((self.layout.classes, 2, len(cells)), dtype=np.int64)
        for (left, right), rows, total in zip(sides, self.table, totals, strict=True):
            orderings.accumulate(rows.take(cells, out=left, mode="clip"), total)
            np.subtract(orderings.spread(total), left, out=right)
        amounts = sides if criterion.weights is None else sides * criterion.weights[:, None, None]
        sizes = amounts.sum(axis=0)
        impurities = criterion.impurity(sizes, criterion.term(amounts).sum(axis=0))
        return sizes[0], impurities[0] + impurities[1]


def histogram_of(layout: Layout, counts: Counts, nodes: Integers, totals: Integers) -> Histogram:
    is_dense = layout.is_summed or layout.classes <= _MAX_DENSE_CLASSES
    return (DenseHistogram if is_dense else Histogram)(layout, counts, nodes, totals)


def with_classes_merged(histogram: Histogram, nodes: Integers, into: Integers) -> Histogram:
    """The same cells, with each class counted as the one that `into` gives for it."""
    keys, at = np.unique(
        histogram.keys - histogram.classes + into[histogram.classes], return_inverse=True
    )
    counts = Counts(keys, np.bincount(at, histogram.rows).astype(np.int64))
    totals = np.zeros_like(histogram.totals)
    np.add.at(totals.T, into, histogram.totals.T)
    return histogram_of(histogram.layout, counts, nodes, totals)
