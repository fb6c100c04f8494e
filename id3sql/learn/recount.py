"""Putting the counts of all rows into a tree that grew from a sample, or from changing rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from id3sql.learn.criterion import INFORMATION, Criterion
from id3sql.learn.node import GrowingNode, Limit
from id3sql.tree import Feature


class Recounted(NamedTuple):
    features: Sequence[Feature]
    """With any values that growth never met, by which the tree's codes now go."""
    leaves: Mapping[GrowingNode, Sequence[int]]
    """The rows of each class, for the leaves that have any."""


class Recounter(Protocol):
    @property
    def weights(self) -> Sequence[float]:
        """For each class, how many of the table's rows one of the CountSource's stands for."""

    def recount(self, root: GrowingNode) -> Recounted:
        """Count all rows by leaf, first adding to the branches' codes so that each row has one."""


def take_counts(
    root: GrowingNode,
    leaves: Mapping[GrowingNode, Sequence[int]],
    criterion: Criterion,
    min_rows: int,
) -> None:
    """Work every node's counts and every split's gain out again, from those of the leaves."""
    for node in reversed([*root.walk()]):
        if not node.children:
            node.counts = tuple(leaves.get(node, (0,) * len(node.counts)))
            continue
        node.counts = tuple(map(sum, zip(*(each.counts for each in node.children), strict=True)))
        # Rows can go between growth and the count, and a branch needs some.
        node.keep_children([each for each in node.children if any(each.counts)])
        if any(sum(each.counts) < min_rows for each in node.children):
            node.children, node.stopped_by = (), Limit.MIN_SAMPLES_LEAF

    nodes = [*root.walk()]
    counts = np.array([node.counts for node in nodes])
    sizes, impurities = criterion.of_counts(counts)
    held = dict(
        zip(nodes, np.c_[impurities, INFORMATION.of_counts(counts)[1]].tolist(), strict=True)
    )
    heaviest = criterion.weigh(counts).max(axis=1)
    for node, weight, right in zip(nodes, sizes.tolist(), heaviest.tolist(), strict=True):
        node.rows, node.weight, node.right = sum(node.counts), weight, right
        if node.children:
            gain, bits = (
                max(own - sum(held[each][at] for each in node.children), 0)
                for at, own in enumerate(held[node])
            )
            node.split = node.split._replace(gain=gain, bits=bits)
