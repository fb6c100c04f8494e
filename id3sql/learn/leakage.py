"""Finding columns that alone all but give the target away, which usually means a leak."""

import numpy as np

from id3sql.learn.counts import ROOT, Counts, Layout
from id3sql.learn.criterion import INFORMATION, n_log_n
from id3sql.learn.histogram import Histogram
from id3sql.learn.ragged import Flags, Integers, Ragged
from id3sql.tree import NULL_CODE

_SHARE_EXPLAINED = 0.85
_MIN_BITS = 16
_RARE_ROWS = 3


def find_leakage(layout: Layout, root: Counts, counts: tuple[int, ...]) -> tuple[str, ...]:
    """It goes by information, not accuracy, so a dominant class flatters no column."""
    totals = np.array([counts])
    histogram = Histogram(layout, root, np.array([ROOT]), totals)
    information = float(INFORMATION.of_counts(totals)[1][0])
    if information < _MIN_BITS:
        return ()
    # Grouping codes can only lose information, so most columns are cleared at once.
    remaining = histogram.columns.sums(histogram.cell_impurities(INFORMATION)[1])
    suspects = (information - remaining >= information / 4).nonzero()[0]
    leaking = (at for at in suspects.tolist() if _leaks(histogram, at, information))
    return tuple(dict.fromkeys(layout.features[at].column for at in leaking))


def _leaks(histogram: Histogram, column: int, information: float) -> bool:
    cells = np.arange(histogram.columns.starts[column], histogram.columns.stops[column])
    entries, by_cell = histogram.entries(cells)
    table = np.zeros((len(cells), histogram.layout.classes), dtype=np.int64)
    table[by_cell.spread(np.arange(len(cells))), histogram.classes[entries]] = histogram.rows[
        entries
    ]
    is_null = histogram.cell_keys[cells] - histogram.column_keys[column] == NULL_CODE
    if _is_filled_for_one_class(table, is_null):
        return True
    if histogram.layout.features[column].is_categorical:
        # Rare values are pooled, or an identifier would explain everything.
        rare = table.sum(axis=1) < _RARE_ROWS
        groups = np.vstack([table[~rare], table[rare].sum(axis=0)])
        bits_per_group = 1.0
    else:
        groups = Ragged.of_equal(np.where(is_null, -1, table.argmax(axis=1))).sums(table)
        bits_per_group = float(np.log2(len(cells)))
    remaining = n_log_n(groups.sum(axis=1)).sum() - n_log_n(groups).sum()
    penalty = bits_per_group * (np.count_nonzero(groups.any(axis=1)) - 1)
    return bool(information - remaining - penalty >= _SHARE_EXPLAINED * information)


def _is_filled_for_one_class(table: Integers, is_null: Flags) -> bool:
    """Such as a reason for leaving, which most who left gave, and nobody who stayed."""
    filled, totals = table[~is_null].sum(axis=0), table.sum(axis=0)
    return bool(
        is_null.any()
        and np.count_nonzero(totals) == 2
        and filled.max() >= 0.995 * filled.sum()
        and filled.max() >= totals[filled.argmax()] / 2
        and (filled / np.maximum(totals, 1))[totals > 0].min() <= 0.005
    )
