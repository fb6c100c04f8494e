"""Growing a tree a level at a time."""

from collections.abc import Iterable

from id3sql.errors import Id3sqlError
from id3sql.learn.assembly import Assembler
from id3sql.learn.census import Batch, Census
from id3sql.learn.counter import Counter, Counts, Layout
from id3sql.learn.criteria import Criterion
from id3sql.learn.decisions import decision_for
from id3sql.learn.giveaways import find_giveaways
from id3sql.learn.leaf_limit import LeafLimit
from id3sql.learn.pruning import end_trials, prune
from id3sql.learn.splits import Splitter
from id3sql.learn.sprout import Sprout
from id3sql.tree import MAX_DEPTH, Feature, Settings, Training, Tree


def grow(
    counter: Counter, layout: Layout, root: Counts, target: Feature, settings: Settings
) -> Tree:
    """The tree for a Counter's rows. `root` holds the counts of ROOT, and `target` its classes."""
    decision = decision_for(settings, target)
    counts = tuple(target.counts[1:-1])
    if not any(counts):
        raise Id3sqlError(f"There are no rows with a value in {target.name!r} to train on.")
    criterion = Criterion.of(settings.criterion, decision.weights)
    splitter = Splitter(layout, criterion, settings, counts)
    limit = LeafLimit(settings.max_leaves) if settings.max_leaves else None
    top = splitter.root
    giveaways = find_giveaways(layout, root, counts) if layout.features else ()
    if layout.features and top.is_open:
        _grow_levels(Batch([top], root), Census(counter, layout), splitter, limit)
    end_trials(top)
    if settings.prune and not settings.classic:
        prune(top)
    if limit:
        limit.trim(top)
        end_trials(top)

    classes = target.values or ()
    assembler = Assembler(layout.features, classes, decision, classic=settings.classic)
    return Tree(
        target=target.name,
        target_kind=target.kind,
        classes=classes,
        root=assembler.node(top),
        features=assembler.features_used(),
        decision=decision,
        settings=settings,
        training=Training(giveaways=giveaways),
    )


def _grow_levels(root: Batch, census: Census, splitter: Splitter, limit: LeafLimit | None) -> None:
    max_depth = splitter.max_depth
    level: Iterable[Batch] = [root]
    for depth in range(1, max(max_depth, 1) + 1):
        parents: list[Sprout] = []
        for batch in level:
            splitter.split(*batch, depth - 1)
            parents.extend(sprout for sprout in batch.sprouts if sprout.children)
            if depth < max_depth:
                census.remember(batch)
        if limit:
            parents = limit.admit(parents)
        if not parents:
            return
        if depth > MAX_DEPTH:
            raise Id3sqlError(
                f"The tree would be more than {MAX_DEPTH} levels deep."
                f" Give --max-depth {MAX_DEPTH} or less, or leave out --classic."
            )
        level = census.descend(parents)
    if max_depth == 0:  # the root was searched only for its gains
        root.sprouts[0].children = ()
