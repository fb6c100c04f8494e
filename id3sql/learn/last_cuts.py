"""Placing the cuts of the last level that `max_depth` allows.

Gain favours a cut that leaves one side pure and the rest to later splits. Where none can follow,
a cut of the same column at the point where the label turns gets more rows right.
"""

import numpy as np

from id3sql.learn.counter import Integers
from id3sql.learn.criteria import Criterion
from id3sql.learn.histogram import Histogram
from id3sql.learn.offers import Cuts
from id3sql.learn.runs import Runs

_LEAST_ROWS_SAVED = 3


def settle_cuts(
    histogram: Histogram, criterion: Criterion, cuts: Cuts, columns: Integers, least_rows: int
) -> None:
    """Move these columns' cuts, at nodes of two classes, where that clearly saves errors."""
    totals = histogram.totals[histogram.node_of[columns]]
    movable = ((totals > 0).sum(axis=1) == 2) & (cuts.stops > cuts.firsts)[columns]
    columns, totals = columns[movable], totals[movable]
    if not len(columns):
        return
    runs = Runs(histogram.columns.lengths[columns])
    cells = cuts.cells[runs.counting_from(cuts.firsts[columns])]
    pairs = totals.nonzero()[1].reshape(-1, 2).T
    rows = [histogram.class_rows(cells, runs.spread(classes)) for classes in pairs]
    before = np.array([runs.accumulate(each, runs.sums(each)) for each in rows])
    after = before[:, runs.stops - 1].repeat(runs.lengths, axis=1) - before

    weights = criterion.weigh(np.ones_like(pairs), pairs)
    weights = (weights / weights.min(axis=0)).repeat(runs.lengths, axis=1)
    right = (before * weights).max(axis=0) + (after * weights).max(axis=0)
    right[np.minimum(before.sum(axis=0), after.sum(axis=0)) < least_rows] = 0
    most = np.maximum.reduceat(right, runs.starts)
    peaks = (right == runs.spread(most)).nonzero()[0]
    best = peaks[peaks.searchsorted(runs.starts)]
    current = runs.starts + (cuts.stops - cuts.firsts)[columns] - 1
    saves = most - right[current] >= _LEAST_ROWS_SAVED * weights[:, best].max(axis=0)
    cuts.stops[columns[saves]] += (best - current)[saves]
