"""Growing a tree a level at a time."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from operator import mul

from id3sql.errors import Id3sqlError
from id3sql.learn import screening
from id3sql.learn.assembly import Assembler
from id3sql.learn.branches import move_null_tests_to_dates, place_thresholds
from id3sql.learn.counts import Counts, CountSource, Layout
from id3sql.learn.criterion import CRITERIA
from id3sql.learn.leakage import find_leakage
from id3sql.learn.limits import USUAL_DEPTH, LeafLimit, has_faded, limit_notes, stop_below
from id3sql.learn.node import GrowingNode, Limit
from id3sql.learn.pruning import measure_noise, prune
from id3sql.learn.recount import Recounter, take_counts
from id3sql.learn.shrinkage import shrink
from id3sql.learn.splitter import Splitter
from id3sql.learn.subtraction import HistogramBuilder, NodeBatch
from id3sql.tree import MAX_DEPTH, Feature, Settings, Training, Tree
from id3sql.tree.decision import decision_for, rare_among


def grow(
    source: CountSource,
    layout: Layout,
    root: Counts,
    target: Feature,
    settings: Settings,
    recounter: Recounter | None = None,
) -> Tree:
    """The tree for a source's rows. `root` holds the counts of ROOT, and `target` its classes.

    With a `recounter`, those rows only choose the splits, and it gives the counts.
    """
    counts = tuple(target.counts[1:-1])
    features: Sequence[Feature] = layout.features
    if not any(counts):
        raise Id3sqlError(f"There are no rows with a value in {target.name!r} to train on.")
    splitter = _splitter(layout, target, settings, recounter.weights if recounter else None)
    limit = LeafLimit(settings.max_leaves) if settings.max_leaves else None
    top, builder = splitter.root, HistogramBuilder(source, layout)
    leakage: tuple[str, ...] = ()
    for batch in builder.adding_up([NodeBatch([top], root)] if features else ()):
        leakage = find_leakage(layout, batch.counts, top.counts)
        if top.is_open:
            _grow_levels(batch, builder, splitter, limit, settings)

    move_null_tests_to_dates(top, features)
    leaves: Mapping[GrowingNode, Sequence[int]]
    if recounter is None:
        leaves = {node: node.counts for node in top.walk() if not node.children}
    else:
        features, leaves = recounter.recount(top)
    counts = tuple(map(sum, zip(*leaves.values(), strict=True)))
    decision = decision_for(settings, replace(target, counts=(0, *counts, 0)))
    # With no recount too, since a candidate's gain is not always that of the split that it made.
    take_counts(
        top, leaves, CRITERIA[settings.criterion](decision.weights), settings.min_samples_leaf
    )
    noise = measure_noise(top)
    if is_pruned := settings.prune and not settings.classic:
        prune(top, noise)
    if limit:
        limit.trim(top)
    if not settings.classic:
        place_thresholds(top, features)
    shrink(top, noise, decision.weights, keep_labels=not is_pruned)
    notes = tuple(limit_notes(top, settings))

    classes = target.values or ()
    assembler = Assembler(features, classes, decision, classic=settings.classic)
    return Tree(
        target=target.name,
        target_kind=target.kind,
        classes=classes,
        root=assembler.assemble(top),
        features=assembler.features_used(),
        decision=decision,
        settings=settings,
        training=Training(giveaways=leakage, notes=notes, sample_rows=sum(target.counts[1:-1])),
    )


def _splitter(
    layout: Layout, target: Feature, settings: Settings, weights: Sequence[float] | None
) -> Splitter:
    """With a sample's `weights`, each class counts for its share of the table."""
    counts = target.counts[1:-1]
    weights = weights or [1.0] * len(counts)
    whole = [round(rows * weight) for rows, weight in zip(counts, weights, strict=True)]
    chosen = decision_for(settings, replace(target, counts=(0, *whole, 0))).weights
    both = tuple(map(mul, weights, chosen or repeat(1.0)))
    # Two standard deviations more than its share, so that few branches fall short in the table.
    least = settings.min_samples_leaf / max(weights)
    least = min(math.ceil(least + 2 * math.sqrt(least)), settings.min_samples_leaf)
    return Splitter(
        layout,
        CRITERIA[settings.criterion](both),
        replace(settings, min_samples_leaf=least),
        counts,
        is_rare=rare_among(whole),
    )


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
