"""The orders in which a column's cells are tried. A two-way split is a cut in one such *scan*."""

from typing import NamedTuple

import numpy as np

from id3sql.learn.counter import Integers
from id3sql.learn.histogram import Histogram
from id3sql.learn.runs import Flags, Runs

LEADING_CLASSES = 4
"""Categories are sorted by the share of each of a node's commonest classes, up to this many."""

_PLACE_BITS = 16
_RANK_BITS = 24


class Scans(NamedTuple):
    columns: Integers
    runs: Runs
    cells: Integers


def scans_of(histogram: Histogram, offered: Flags, categorical: Flags) -> Scans:
    """Every scan of the offered columns."""
    # Two categories can be cut in only one way, so they need no sorting.
    needs_sorting = categorical & (histogram.columns.lengths > 2)
    plain = (offered & ~needs_sorting).nonzero()[0]
    parts = [_in_code_order(histogram, plain)]
    first_codes = histogram.codes(histogram.columns.starts[plain], plain)
    with_null = plain[(first_codes == 0) & (histogram.columns.lengths[plain] > 2)]
    if len(with_null):
        parts.append(_null_last(histogram, with_null))
    if len(unordered := (offered & needs_sorting).nonzero()[0]):
        parts.extend(_by_classes(histogram, unordered))
    if len(parts) == 1:
        return parts[0]
    columns = np.concatenate([part.columns for part in parts])
    cells = np.concatenate([part.cells for part in parts])
    return Scans(columns, Runs(histogram.columns.lengths[columns]), cells)


def _in_code_order(histogram: Histogram, columns: Integers) -> Scans:
    runs = Runs(histogram.columns.lengths[columns])
    return Scans(columns, runs, runs.counting_from(histogram.columns.starts[columns]))


def _null_last(histogram: Histogram, columns: Integers) -> Scans:
    scans = _in_code_order(histogram, columns)
    scans.cells[:] += 1
    scans.cells[scans.runs.stops - 1] -= scans.runs.lengths
    return scans


def _by_classes(histogram: Histogram, columns: Integers) -> list[Scans]:
    nodes = histogram.node_of[columns]
    if histogram.layout.classes == 2:
        return [_by_share(histogram, columns, np.zeros_like(columns))]
    leading = (-histogram.totals).argsort(axis=1, kind="stable")[:, :LEADING_CLASSES]
    present = np.count_nonzero(histogram.totals, axis=1)[nodes]
    # With two classes, one's order is the other's reversed.
    turns = Runs(np.where(present == 2, 1, np.minimum(present, LEADING_CLASSES)))
    classes = leading[turns.spread(nodes), turns.counting_from(0)]
    parts = [_by_share(histogram, turns.spread(columns), classes)]
    if len(crowded := columns[present > LEADING_CLASSES]):
        parts.append(_by_commonest_class(histogram, crowded))
    return parts


def _by_share(histogram: Histogram, columns: Integers, classes: Integers) -> Scans:
    scans = _in_code_order(histogram, columns)
    rows = histogram.class_rows(scans.cells, scans.runs.spread(classes))
    shares = rows / histogram.cell_rows[scans.cells]
    return _sorted(histogram, scans, (shares * (2**_RANK_BITS - 1)).astype(np.int64))


def _by_commonest_class(histogram: Histogram, columns: Integers) -> Scans:
    """Values that favour one class stand together, so that a cut can halve many classes."""
    scans = _in_code_order(histogram, columns)
    entries, by_cell = histogram.entries(scans.cells)
    classes = histogram.layout.classes
    ranked = histogram.classes[entries] - histogram.rows[entries] * classes
    return _sorted(histogram, scans, np.minimum.reduceat(ranked, by_cell.starts) % classes)


def _sorted(histogram: Histogram, scans: Scans, ranks: Integers) -> Scans:
    """Each scan by rank and then by code, in one sort of packed integers."""
    firsts = scans.runs.spread(histogram.columns.starts[scans.columns])
    packed = scans.runs.spread(np.arange(len(scans.columns)) << _RANK_BITS) + ranks
    packed <<= _PLACE_BITS
    packed += scans.cells - firsts
    packed.sort()
    return scans._replace(cells=firsts + (packed & (2**_PLACE_BITS - 1)))
