"""Leaving out, below the top levels of a wide table, the columns that have shown nothing."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn.counts import Counts, Layout
from id3sql.learn.node import GrowingNode
from id3sql.learn.ragged import Flags, Integers

LEVELS = 3
"""Every column is searched at so many levels."""
_MIN_COLUMNS = 33
_MIN_ROWS = 90_000  # so that a column that matters cannot hide
_MIN_BITS = 8


def promising(past_scores: Integers, rows: int) -> Flags | None:
    """The features to go on with, given their scores so far. None for all."""
    keeps = past_scores >= _MIN_BITS
    is_worthwhile = len(keeps) >= _MIN_COLUMNS and rows >= _MIN_ROWS
    return keeps if is_worthwhile and keeps.any() and not keeps.all() else None


class Screen:
    """A feature that is left out is not counted. The search sees it as having one value."""

    def __init__(self, layout: Layout, keeps: Flags) -> None:
        self._layout = layout
        self._is_counted = keeps.repeat(layout.widths)
        self._first_cells = layout.offsets[~keeps]

    def without(self, counts: Counts) -> Counts:
        layout = self._layout
        kept = self._is_counted[counts.keys // layout.classes % layout.cells]
        return Counts(counts.keys[kept], counts.rows[kept])

    def padded(self, nodes: Sequence[GrowingNode], counts: Counts) -> Counts:
        layout = self._layout
        cells = np.array([node.id for node in nodes])[:, None] * layout.cells + self._first_cells
        keys = cells[..., None] * layout.classes + np.arange(layout.classes)
        rows = np.broadcast_to(np.array([node.counts for node in nodes])[:, None], keys.shape)
        keys, rows = np.append(counts.keys, keys[rows > 0]), np.append(counts.rows, rows[rows > 0])
        order = keys.argsort(kind="stable")
        return Counts(keys[order], rows[order])
