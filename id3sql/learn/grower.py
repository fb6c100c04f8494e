"""Growing a tree a level at a time."""

import math
from collections.abc import Iterable

from id3sql.errors import Id3sqlError
from id3sql.learn import screening
from id3sql.learn.branches import move_null_tests_to_dates
from id3sql.learn.counts import Counts, CountSource, Layout
from id3sql.learn.limits import USUAL_DEPTH, LeafLimit, has_faded, stop_below
from id3sql.learn.node import GrowingNode, Limit
from id3sql.learn.splitter import Splitter
from id3sql.learn.subtraction import HistogramBuilder, NodeBatch
from id3sql.tree import MAX_DEPTH, Settings


def grow_nodes(
    source: CountSource, layout: Layout, root: Counts, splitter: Splitter, settings: Settings
) -> tuple[GrowingNode, LeafLimit | None, Counts | None]:
    """The unpruned tree, any limit that it must be trimmed to, and the root's counts as used."""
    limit = LeafLimit(settings.max_leaves) if settings.max_leaves else None
    top, builder, counts = splitter.root, HistogramBuilder(source, layout), None
    for batch in builder.adding_up([NodeBatch([top], root)] if layout.features else ()):
        counts = batch.counts
        if top.is_open:
            _grow_levels(batch, builder, splitter, limit, settings)
    move_null_tests_to_dates(top, layout.features)
    return top, limit, counts


def _grow_levels(
    root: NodeBatch,
    builder: HistogramBuilder,
    splitter: Splitter,
    limit: LeafLimit | None,
    settings: Settings,
) -> None:
    max_depth, unexplained = splitter.max_depth, splitter.information
    may_fade = settings.max_depth is None and settings.prune and not settings.classic
    level: Iterable[NodeBatch] = [root]
    for depth in range(1, max(max_depth, 1) + 1):
        parents: list[GrowingNode] = []
        for batch in level:
            splitter.split(*batch, depth - 1)
            parents.extend(node for node in batch.nodes if node.children)
            if depth < max_depth:
                builder.remember(batch)
        unexplained -= math.fsum(each.split.bits for each in parents)
        if limit:
            parents = limit.admit(parents)
        if not parents or (may_fade and depth >= USUAL_DEPTH and has_faded(parents, unexplained)):
            stop_below(parents, Limit.USUAL_DEPTH)
            return
        if depth > MAX_DEPTH:
            raise Id3sqlError(
                f"The tree would be more than {MAX_DEPTH} levels deep."
                f" Give --max-depth {MAX_DEPTH} or less, or leave out --classic."
            )
        if depth == screening.LEVELS and (keeps := splitter.promising_features()) is not None:
            builder.count_only(keeps)
        level = builder.descend(parents)
    if max_depth == 0:  # the root was searched only for its gains
        root.nodes[0].children, root.nodes[0].stopped_by = (), Limit.MAX_DEPTH
    stop_below(parents, Limit.MAX_DEPTH)
