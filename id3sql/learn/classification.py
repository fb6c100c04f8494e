"""A classification tree: grown, pruned and given its probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import repeat
from operator import mul

from id3sql.errors import Id3sqlError
from id3sql.learn.assembly import Assembler
from id3sql.learn.branches import place_thresholds
from id3sql.learn.class_splitter import ClassSplitter
from id3sql.learn.counts import Counts, CountSource, Layout
from id3sql.learn.criterion import CRITERIA
from id3sql.learn.grower import grow_nodes
from id3sql.learn.leakage import find_leakage
from id3sql.learn.limits import limit_notes
from id3sql.learn.node import GrowingNode
from id3sql.learn.pruning import measure_noise, prune
from id3sql.learn.recount import Recounter, add_up, measure_splits, sampled_leaf_rows
from id3sql.learn.shrinkage import shrink
from id3sql.learn.splitter import Splitter
from id3sql.tree import Feature, Settings, Training, Tree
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
    settings, counts = settings.for_task("classification"), tuple(target.counts[1:-1])
    features: Sequence[Feature] = layout.features
    if not any(counts):
        raise Id3sqlError(f"There are no rows with a value in {target.name!r} to train on.")
    splitter = _splitter(layout, target, settings, recounter.weights if recounter else None)
    top, limit, counted = grow_nodes(source, layout, root, splitter, settings)
    leakage = () if counted is None else find_leakage(layout, counted, top.counts)
    leaves: Mapping[GrowingNode, Sequence[int]]
    if recounter is None:
        leaves = {node: node.counts for node in top.walk() if not node.children}
    else:
        features, leaves = recounter.recount(top)
    counts = tuple(map(sum, zip(*leaves.values(), strict=True)))
    decision = decision_for(settings, replace(target, counts=(0, *counts, 0)))
    # With no recount too, since a candidate's gain is not always that of the split that it made.
    add_up(top, leaves, settings.leaf_rows, sum)
    measure_splits(top, CRITERIA[settings.criterion](decision.weights))
    noise = measure_noise(top)
    if is_pruned := settings.prune and not settings.classic:
        prune(top, noise)
    if limit:
        limit.trim(top)
    if not settings.classic:
        place_thresholds(top, features)
    shrink(top, noise, decision.weights, keep_labels=not is_pruned)
    notes = tuple(limit_notes(top, settings, lambda node: node.rows - max(node.counts)))

    classes = target.values or ()
    assembler = Assembler(
        features,
        lambda node: classes[decision.choose(node.probabilities, total=1)],
        classic=settings.classic,
    )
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
    return ClassSplitter(
        layout,
        CRITERIA[settings.criterion](both),
        sampled_leaf_rows(settings, weights),
        counts,
        is_rare=rare_among(whole),
    )
