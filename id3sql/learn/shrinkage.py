"""A node's probabilities: its class shares, shrunk toward those of the nodes above it."""

from collections.abc import Sequence

from id3sql.learn.node import GrowingNode
from id3sql.tree import Decision

_LEAST_ROWS = 2
_ROWS_AT_FULL_NOISE = 60
_PULLS = (0.125, 0.25, 0.5, 0.75, 0.9, 1.0)


def shrink(
    root: GrowingNode, noise: float, weights: tuple[float, ...] | None, *, keep_labels: bool
) -> None:
    """Hierarchical shrinkage: a split moves the probabilities less, the fewer rows it divides.

    p(child) = p(parent) + (child's share - parent's share) / (1 + strength / parent's rows).
    It is summed as a mix of the shares along the path, so that no rounding takes p below 0.
    With `keep_labels`, and wherever the class is determined, it never changes a label.
    """
    strength = _LEAST_ROWS + round(_ROWS_AT_FULL_NOISE * noise)
    decision = Decision(weights)
    pending = [(root, 1.0, (0.0,) * len(root.counts))]
    while pending:
        node, weight, above = pending.pop()
        node.probabilities = _plus_shares(above, weight, node)
        if keep_labels or node.determinant >= 0:
            node.probabilities = _agreeing(node.probabilities, node, decision)
        if node.children:
            below = node.rows / (node.rows + strength)
            above = _plus_shares(above, weight - below, node)
            pending.extend((child, below, above) for child in node.children)


def _agreeing(
    shrunk: tuple[float, ...], node: GrowingNode, decision: Decision
) -> tuple[float, ...]:
    """Pulled back toward the node's own shares, if it takes that to keep its counts' label."""
    label, pulled = decision.choose(node.counts), shrunk
    for pull in _PULLS:
        if decision.choose(pulled) == label:
            break
        pulled = _plus_shares([each * (1 - pull) for each in shrunk], pull, node)
    return pulled


def _plus_shares(start: Sequence[float], weight: float, node: GrowingNode) -> tuple[float, ...]:
    pairs = zip(start, node.counts, strict=True)
    return tuple([each + weight * rows / node.rows if rows else each for each, rows in pairs])
