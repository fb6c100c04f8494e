"""A regression tree: grown from rounded sums, then pruned and shrunk by the exact ones."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import accumulate

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.assembly import Assembler
from id3sql.learn.binning import roundest_numbers
from id3sql.learn.branches import place_thresholds
from id3sql.learn.counts import Counts, CountSource, Layout
from id3sql.learn.grower import grow_nodes
from id3sql.learn.limits import limit_notes
from id3sql.learn.node import GrowingNode
from id3sql.learn.pruning import prune_by_bits
from id3sql.learn.recount import Recounter, add_up, sampled_leaf_rows
from id3sql.learn.selector import FeatureSelector
from id3sql.learn.sum_criterion import SquaredError, split_noise
from id3sql.learn.sum_splitter import SumSplitter
from id3sql.tree import Feature, Settings, Training, Tree
from id3sql.tree.amounts import Amounts, Moments, Regression, Scale

_MIN_SHARE = 3e-6
"""Of the table's squared error, which a split must save unless it halves its node's."""
_ROWS_AT_FULL_NOISE = 60
_SHARE_WORTH_A_WARNING = 0.98
_BANDS = 4
_OUTLIERS_BY_CHANCE = 9  # three standard errors, squared


def grow_regression(
    source: CountSource,
    layout: Layout,
    root: Counts,
    sums: Sequence[int],
    criterion: SquaredError,
    target: Feature,
    scale: Scale,
    settings: Settings,
    recounter: Recounter,
) -> Tree:
    """`sums` are the root's. The recounter gives each leaf its rows, the sum and the sum of squares
    of its amounts within the scale's reach, and the same two of its amounts as they are."""
    settings, rows = settings.for_task("regression"), sums[0]
    criterion.relative_to(np.array([sums]).T)
    growing = sampled_leaf_rows(settings, recounter.weights[:1])
    selector = FeatureSelector(growing, len(layout.features), rows, penalties.min_score(rows, rows))
    min_fall = _MIN_SHARE * rows * settings.prune
    splitter = SumSplitter(layout, criterion, growing, sums, selector, min_fall=min_fall)
    top, limit, _ = grow_nodes(source, layout, root, splitter, settings)
    leakage = _leakage(top, layout.features)
    features, leaves = recounter.recount(top)
    add_up(top, leaves, settings.leaf_rows, lambda counts: counts[0])
    errors = _measure_splits(top)
    if settings.prune:
        prune_by_bits(top)
    if limit:
        limit.trim(top)
    place_thresholds(top, features)
    left = math.fsum(errors[node] for node in top.walk() if not node.children)
    _shrink(top, scale, _ROWS_AT_FULL_NOISE * left / (errors[top] or 1))
    notes, edges = tuple(limit_notes(top, settings, errors.__getitem__)), _band_edges(top)
    assembler = Assembler(features, lambda node: node.amounts and node.amounts.value)
    return Tree(
        target=target.name,
        target_kind=target.kind,
        classes=(),
        root=assembler.assemble(top),
        features=assembler.features_used(),
        regression=Regression(scale, edges),
        settings=settings,
        training=Training(giveaways=leakage, notes=notes, sample_rows=rows),
    )


def _measure_splits(root: GrowingNode) -> Mapping[GrowingNode, float]:
    """Set each split's gain and bits. It gives each node's squared error, outliers clipped."""
    errors = {}
    for node in root.walk():
        rows, total, squares = node.counts[:3]
        errors[node] = (rows * squares - total**2) / rows
    variance = errors[root] / root.rows or 1
    for node in root.walk():
        if node.children:
            left = [errors[each] for each in node.children]
            fall = max(errors[node] - math.fsum(left), 0)
            noise = split_noise([float(each.rows) for each in node.children], left)
            bits = node.rows / 2 * math.log2(1 + fall / max(noise, node.rows / 12))
            node.split = node.split._replace(gain=fall / variance, bits=bits)
    return errors


def _shrink(root: GrowingNode, scale: Scale, strength: float) -> None:
    """Hierarchical shrinkage, as of probabilities. Each node is left with only its rows."""
    excess: dict[GrowingNode, int] = {}
    for node in reversed([*root.walk()]):
        below = [excess[each] for each in node.children]
        excess[node] = sum(below) if below else _trusted_excess(node)
    pending = [(root, 0.0, 1.0, Moments(*root.counts[:3]).mean)]
    for node, above, weight, parent_mean in pending:
        clipped, whole = Moments(*node.counts[:3]), Moments(node.rows, *node.counts[3:])
        pull = above - (1 - weight) * float(clipped.mean - parent_mean)
        added = Fraction(excess[node], node.rows)
        node.amounts = Amounts(
            value=scale.amount(clipped.mean + added + round(pull)),
            mean=scale.amount(whole.mean),
            spread=scale.root_of(whole.variance),
            excess=float(added * scale.unit),
        )
        node.counts, kept = (node.rows,), node.rows / (node.rows + strength)
        pending += [(child, pull, kept, clipped.mean) for child in node.children]


def _trusted_excess(leaf: GrowingNode) -> int:
    """What its outliers add to its total, shrunk as James and Stein would.

    That keeps nothing of a few outliers, most of many, and all where every row is one.
    """
    clipped, whole = Moments(*leaf.counts[:3]), Moments(leaf.rows, *leaf.counts[3:])
    if not (excess := whole.total - clipped.total):
        return 0
    doubt = (
        max(whole.variance - clipped.variance, Fraction(0)) * leaf.rows**2 / max(leaf.rows - 1, 1)
    )
    return round(excess * (1 - min(_OUTLIERS_BY_CHANCE * doubt / excess**2, Fraction(1))))


def _band_edges(root: GrowingNode) -> tuple[float, ...]:
    """Round numbers between the leaves' predictions, near the quartiles of the rows."""
    rows: Counter[float] = Counter()
    for node in root.walk():
        if node.amounts and not node.children:
            rows[node.amounts.value] += node.rows
    values = sorted(rows)
    middles = [
        n - rows[v] / 2
        for v, n in zip(values, accumulate(map(rows.__getitem__, values)), strict=True)
    ]
    cuts = {bisect_left(middles, root.rows * band / _BANDS) for band in range(1, _BANDS)}
    gaps = np.array(sorted({min(max(cut, 1), len(values) - 1) for cut in cuts} - {0}), dtype=int)
    with np.errstate(all="ignore"):
        edges = roundest_numbers(np.array(values)[gaps - 1], np.array(values)[gaps], whole=False)
    return tuple((edges + 0.0).tolist())


def _leakage(root: GrowingNode, features: Sequence[Feature]) -> tuple[str, ...]:
    """The root's column, if the splits on it alone leave almost none of the error."""
    pending, saved = [root], 0.0
    for node in pending:
        if node.children and node.feature == root.feature:
            saved += node.split.gain
            pending += node.children
    is_leak = root.rows >= penalties.SMALL_TABLE and saved >= _SHARE_WORTH_A_WARNING * root.rows
    return (features[root.feature].column,) if is_leak else ()
