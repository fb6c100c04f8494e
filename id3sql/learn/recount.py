"""Putting the counts of all rows into a tree that grew from a sample, or from changing rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from id3sql.learn.criterion import INFORMATION, Criterion
from id3sql.learn.node import GrowingNode, Limit
from id3sql.tree import Feature, Settings


class Recounted(NamedTuple):
    features: Sequence[Feature]
    """With any values that growth never met, by which the tree's codes now go."""
    leaves: Mapping[GrowingNode, Sequence[int]]
    """By class or measure, for the leaves that have any rows."""


class Recounter(Protocol):
    @property
    def weights(self) -> Sequence[float]:
        """For each class, how many of the table's rows one of the CountSource's stands for."""

    def recount(self, root: GrowingNode) -> Recounted:
        """Count all rows by leaf, first adding to the branches' codes so that each row has one."""


def sampled_leaf_rows(settings: Settings, weights: Sequence[float]) -> Settings:
    """With the least rows that a leaf must have in a sample whose rows have these weights."""
    # Two standard deviations more than its share, so that few branches fall short in the table.
    least = settings.leaf_rows / max(weights)
    least = min(math.ceil(least + 2 * math.sqrt(least)), settings.leaf_rows)
    return replace(settings, min_samples_leaf=least)


def add_up(
    root: GrowingNode,
    leaves: Mapping[GrowingNode, Sequence[int]],
    min_rows: int,
    rows_in: Callable[[Sequence[int]], int],
) -> None:
    """Work every node's counts out again, from those of the leaves."""
    none = (0,) * len(next(iter(leaves.values())))
    for node in reversed([*root.walk()]):
        below = [each.counts for each in node.children] or [tuple(leaves.get(node, none))]
        node.counts = tuple(map(sum, zip(*below, strict=True)))
        node.rows = rows_in(node.counts)
        # Rows can go between growth and the count, and a branch needs some.
        node.keep_children([each for each in node.children if each.rows])
        if any(each.rows < min_rows for each in node.children):
            node.children, node.stopped_by = (), Limit.MIN_SAMPLES_LEAF


def measure_splits(root: GrowingNode, criterion: Criterion) -> None:
    """Work every split's gain out again, from the nodes' counts by class."""

    nodes = [*root.walk()]
    counts = np.array([node.counts for node in nodes])
    sizes, impurities = criterion.of_counts(counts)
    held = dict(
        zip(nodes, np.c_[impurities, INFORMATION.of_counts(counts)[1]].tolist(), strict=True)
    )
    heaviest = criterion.weigh(counts).max(axis=1)
    for node, weight, right in zip(nodes, sizes.tolist(), heaviest.tolist(), strict=True):
        node.weight, node.right = weight, right
        if node.children:
            gain, bits = (
                max(own - sum(held[each][at] for each in node.children), 0)
                for at, own in enumerate(held[node])
            )
            node.split = node.split._replace(gain=gain, bits=bits)
