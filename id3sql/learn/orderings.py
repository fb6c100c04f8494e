"""The orders in which the search cuts a column's cells."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from id3sql.learn.histogram import Histogram
from id3sql.learn.ragged import Flags, Integers, Ragged

LEADING_CLASSES = 4
"""Categories are sorted by the share of each of a node's commonest classes, up to this many."""
_POSITION_BITS = 16
_RANK_BITS = 24


class Orderings(NamedTuple):
    """`columns` has shape (orderings,), and `segments` says where each lies in `cells`."""

    columns: Integers
    segments: Ragged
    cells: Integers


def orderings_of(
    histogram: Histogram,
    eligible: Flags,
    categorical: Flags,
    sorted_categories: Callable[[Integers], list[Orderings]],
) -> Orderings:
    """Every ordering of the eligible columns."""
    # Two categories can be cut in only one way, so they need no sorting.
    needs_sorting = categorical & (histogram.columns.lengths > 2)
    plain = (eligible & ~needs_sorting).nonzero()[0]
    parts = [in_code_order(histogram, plain)]
    first_codes = histogram.codes(histogram.columns.starts[plain], plain)
    with_null = plain[(first_codes == 0) & (histogram.columns.lengths[plain] > 2)]
    if len(with_null):
        parts.append(_null_last(histogram, with_null))
    if len(unordered := (eligible & needs_sorting).nonzero()[0]):
        parts.extend(sorted_categories(unordered))
    if len(parts) == 1:
        return parts[0]
    columns = np.concatenate([part.columns for part in parts])
    cells = np.concatenate([part.cells for part in parts])
    return Orderings(columns, Ragged(histogram.columns.lengths[columns]), cells)


def in_code_order(histogram: Histogram, columns: Integers) -> Orderings:
    segments = Ragged(histogram.columns.lengths[columns])
    return Orderings(columns, segments, segments.counting_from(histogram.columns.starts[columns]))


def _null_last(histogram: Histogram, columns: Integers) -> Orderings:
    orderings = in_code_order(histogram, columns)
    orderings.cells[:] += 1
    orderings.cells[orderings.segments.stops - 1] -= orderings.segments.lengths
    return orderings


def by_classes(histogram: Histogram, columns: Integers) -> list[Orderings]:
    nodes = histogram.node_of[columns]
    if histogram.layout.classes == 2:
        return [_by_share(histogram, columns, np.zeros_like(columns))]
    leading = (-histogram.totals).argsort(axis=1, kind="stable")[:, :LEADING_CLASSES]
    present = np.count_nonzero(histogram.totals, axis=1)[nodes]
    # With two classes, one's order is the other's reversed.
    turns = Ragged(np.where(present == 2, 1, np.minimum(present, LEADING_CLASSES)))
    classes = leading[turns.spread(nodes), turns.counting_from(0)]
    parts = [_by_share(histogram, turns.spread(columns), classes)]
    if len(crowded := columns[present > LEADING_CLASSES]):
        parts.append(_by_commonest_class(histogram, crowded))
    return parts


def _by_share(histogram: Histogram, columns: Integers, classes: Integers) -> Orderings:
    orderings = in_code_order(histogram, columns)
    rows = histogram.class_rows(orderings.cells, orderings.segments.spread(classes))
    shares = rows / histogram.cell_rows[orderings.cells]
    return _sorted(histogram, orderings, (shares * (2**_RANK_BITS - 1)).astype(np.int64))


def _by_commonest_class(histogram: Histogram, columns: Integers) -> Orderings:
    """Values that favour one class stand together, so that a cut can halve many classes."""
    orderings = in_code_order(histogram, columns)
    entries, by_cell = histogram.entries(orderings.cells)
    classes = histogram.layout.classes
    ranked = histogram.classes[entries] - histogram.rows[entries] * classes
    return _sorted(histogram, orderings, np.minimum.reduceat(ranked, by_cell.starts) % classes)


def _sorted(histogram: Histogram, orderings: Orderings, ranks: Integers) -> Orderings:
    """Each ordering by rank and then by code, in one sort of packed integers."""
    firsts = orderings.segments.spread(histogram.columns.starts[orderings.columns])
    packed = orderings.segments.spread(np.arange(len(orderings.columns)) << _RANK_BITS) + ranks
    packed <<= _POSITION_BITS
    packed += orderings.cells - firsts
    packed.sort()
    return orderings._replace(cells=firsts + (packed & (2**_POSITION_BITS - 1)))
