"""What the grower asks of the source of its counts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from id3sql.learn.ragged import Integers
from id3sql.tree import Feature

FINISHED = 0
"""The node of rows that reached a leaf. They are never counted or moved again."""
ROOT = 1


class Layout:
    """Packs a node, a feature, one of its codes and a class into one integer key.

    key = (node * cells + offsets[feature] + code) * classes + class

    Where it `is_summed`, the last digit tells measures apart in place of classes: the rows, and
    then sums over them. So whatever adds or subtracts counts serves sums as well.
    """

    def __init__(
        self, features: Sequence[Feature], classes: int, *, is_summed: bool = False
    ) -> None:
        self.features = tuple(features)
        self.classes = classes
        self.is_summed = is_summed
        self.widths: Integers = np.array([each.width for each in features], dtype=np.int64)
        self.offsets: Integers = np.cumsum(self.widths) - self.widths
        self.cells = int(self.widths.sum())

    def rows_in(self, counts: Integers) -> Integers:
        """For counts whose last axis is the class or measure."""
        rows: Integers = counts[..., 0] if self.is_summed else counts.sum(axis=-1)
        return rows


class Counts(NamedTuple):
    """Row counts under a Layout's keys. Shape (entries,): keys ascend, and no count is zero."""

    keys: Integers
    rows: Integers


class RootCounts(NamedTuple):
    layout: Layout
    """Its Features have their counts filled in."""
    counts: Counts
    totals: tuple[int, ...]
    """By class or measure."""
    rows_of_new_classes: int = 0


class Branch(NamedTuple):
    codes: tuple[int, ...]
    """Sorted. For bins: perhaps NULL's code, then a run of codes with no gap."""
    node: int
    rows: int


@dataclass(frozen=True, slots=True)
class Split:
    """Sends all rows of a node on, by one feature. Its branches cover every code at the node."""

    node: int
    feature: int
    branches: tuple[Branch, ...]


class CountSource(Protocol):
    """Holds coded rows, each at a node. They start at ROOT."""

    is_stable: bool
    """Whether every count is of the same rows."""

    def move(self, splits: Sequence[Split]) -> None:
        """Send rows down one level, all at once.

        A branch leads to FINISHED, to an id higher than any so far, or, for at most one branch
        of a split, back to the split's own node. The rows of a node that was not split finish.
        """

    def count(self, nodes: range, rows: int) -> Counts:
        """Count every feature at these nodes, which hold this many rows in all."""

    def count_only(self, features: Sequence[int]) -> None:
        """From now on, leave the other features out of the counts."""


def counted_features(layout: Layout, root: Counts, weights: Sequence[float]) -> list[Feature]:
    """With each code's rows, where one of each class stands for so many."""
    cells, classes = np.divmod(root.keys - ROOT * layout.cells * layout.classes, layout.classes)
    rows = root.rows * np.array(weights)[classes]
    by_cell = np.bincount(cells, rows * (classes == 0) if layout.is_summed else rows, layout.cells)
    counts = np.ceil(by_cell - 1e-6).astype(np.int64).tolist()
    return [
        replace(feature, counts=tuple(counts[offset : offset + feature.width]))
        for feature, offset in zip(layout.features, layout.offsets.tolist(), strict=True)
    ]
