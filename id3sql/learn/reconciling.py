"""Making counts add up that were taken while rows changed. A recount puts them right in the end."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn.counts import Counts, Layout
from id3sql.learn.node import GrowingNode
from id3sql.learn.ragged import Integers


def reconciled(
    layout: Layout, nodes: Sequence[GrowingNode], counts: Counts
) -> tuple[list[GrowingNode], Counts]:
    """The nodes that still have rows in every column, which all then have the same class totals.

    A column that has too few rows of a class gets the rest in its first cell.
    """
    ids, classes = np.array([node.id for node in nodes]), layout.classes
    features, (keys, rows) = len(layout.features), counts
    column_keys = (ids[:, None] * layout.cells + layout.offsets).ravel()
    columns = column_keys.searchsorted(keys // classes, "right") - 1
    found = np.bincount(columns * classes + keys % classes, rows, len(column_keys) * classes)
    sums: Integers = found.astype(np.int64).reshape(len(nodes), features, classes)
    if (sums == np.array([node.counts for node in nodes])[:, None]).all():
        return [*nodes], counts

    is_kept, totals = layout.rows_in(sums).min(axis=1) > 0, sums.max(axis=1)
    short = ((totals[:, None] - sums) * is_kept[:, None, None]).ravel()
    column, label = np.divmod(short.nonzero()[0], classes)
    kept = is_kept[columns // features]
    added = keys[columns.searchsorted(column)] // classes * classes + label
    keys, at = np.unique(np.concatenate([keys[kept], added]), return_inverse=True)
    rows = np.bincount(at, np.concatenate([rows[kept], short[short > 0]])).astype(np.int64)
    for node, its_counts in zip(nodes, totals, strict=True):
        node.counts, node.rows = tuple(its_counts.tolist()), int(layout.rows_in(its_counts))
    return [node for node, keep in zip(nodes, is_kept, strict=True) if keep], Counts(keys, rows)
