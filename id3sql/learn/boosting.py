"""Gradient boosting that starts from the readable tree."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from id3sql.learn.assembly import Assembler
from id3sql.learn.branches import drop_unreachable, place_thresholds
from id3sql.learn.counts import CountSource, RootCounts
from id3sql.learn.grower import grow_nodes
from id3sql.learn.losses import Loss
from id3sql.learn.node import GrowingNode
from id3sql.learn.selector import FeatureSelector
from id3sql.learn.sum_splitter import SumSplitter
from id3sql.tree import Feature, Node, Settings, Tree
from id3sql.tree.boosting import Boosting

_DEPTH = 6
_PENALTY_SHARE = 0.2  # a false split does little harm, as later trees undo it
_MIN_SCORES = (-1.5, 0.5)
"""With no noise and with nothing else. A clean table's last errors are small, yet real."""


class GradientSource(CountSource, Protocol):
    """Holds rows with their scores so far, and sums what a criterion needs of those."""

    def start(self) -> RootCounts:
        """Put all rows back at ROOT, and count it."""

    def add_scores(self, root: GrowingNode) -> None:
        """To each row, those of the leaf that it reaches."""


def can_boost(tree: Tree) -> bool:
    """Not where the table shows no pattern, nor where the tree fits it exactly."""
    return tree.leaves > 1 and any(
        tree.impurities[each.id] for each in tree.places if not each.children
    )


def boost(
    source: GradientSource,
    loss: Loss,
    tree: Tree,
    features: Sequence[Feature],
    on_tree: Callable[[int], None] = lambda done: None,
) -> Tree:
    """The tree with up to `boost` more, or as it is if none helps. The source codes `features`."""
    trees: list[Node] = []
    assembler = Assembler(features, lambda node: None)
    while len(trees) < tree.settings.boost:
        on_tree(len(trees))
        if not (top := _correction(source, loss, tree.settings)).children:
            break
        if len(trees) + 1 < tree.settings.boost:
            source.add_scores(top)
        trees.append(assembler.assemble(top))
    if not trees:
        return tree
    used = {*tree.features, *assembler.features_used()}
    return replace(
        tree,
        features={each.name: each for each in features if each.name in used},
        boosting=Boosting(loss.starts, tuple(trees)),
    )


def _correction(source: GradientSource, loss: Loss, given: Settings) -> GrowingNode:
    layout, counts, sums, _ = source.start()
    loss.criterion.relative_to(np.array([sums]).T)
    settings = Settings(max_depth=_DEPTH, min_samples_leaf=max(loss.leaf_rows, given.leaf_rows))
    least = float(np.interp(loss.noise, (0, 1), _MIN_SCORES))
    selector = FeatureSelector(settings, len(layout.features), sums[0], least, lookahead_levels=0)
    splitter = SumSplitter(
        layout, loss.criterion, settings, sums, selector, penalty_share=_PENALTY_SHARE
    )
    top = grow_nodes(source, layout, counts, splitter, settings)[0]
    if not source.is_stable:
        drop_unreachable(top, layout.features)
    place_thresholds(top, layout.features)
    nodes = [*top.walk()]
    for node, scores in zip(
        nodes, loss.steps(np.array([each.counts for each in nodes]).T), strict=True
    ):
        node.counts, node.scores, node.gains = (node.rows,), scores, b""
    return top
