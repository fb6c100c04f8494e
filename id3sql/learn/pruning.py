"""Taking back the splits that do not pay for their description."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from id3sql.learn.criterion import INFORMATION
from id3sql.learn.node import GrowingNode
from id3sql.learn.penalties import SMALL_TABLE

_PRICE = 0.74
"""What a bit of penalty costs in a table with no noise. Noise can double it."""
_AMOUNT_PRICE = 1.3
_MIN_EVIDENCE = 6.0
_EVIDENCE_FOR_CLASSES = 5.0
"""More for each doubling of the classes beyond two, as what luck gains then varies more."""


def measure_noise(root: GrowingNode) -> float:
    """The share of the root's bits that is left by the subtree with the shortest description."""
    information = float(INFORMATION.of_counts(np.array([root.counts]))[1][0])
    explained = math.fsum(node.split.bits for node in _shortest_description(root))
    return max(1 - explained / information, 0) if information else 0.0


def prune(root: GrowingNode, noise: float) -> None:
    """The noisier the table, the more of a split's fit is luck, so the more its penalty counts."""
    price = _PRICE * (1 + noise)

    def saving(node: GrowingNode) -> float:
        right = math.fsum(child.right for child in node.children) - node.right
        # Between two even classes, luck alone turns many rows right while it gains few bits.
        errors_saved = min(right * node.rows / node.weight, 2 * node.split.bits)
        return node.split.bits + errors_saved - price * _full_penalty(node, root)

    classes = max(sum(map(bool, root.counts)), 2)
    _keep_best(root, saving, _MIN_EVIDENCE + _EVIDENCE_FOR_CLASSES * math.log2(classes / 2))


def prune_by_bits(root: GrowingNode) -> None:
    """For a regression tree, whose bits already allow for the noise at each node."""
    _keep_best(
        root,
        lambda node: node.split.bits - _AMOUNT_PRICE * _full_penalty(node, root),
        _MIN_EVIDENCE,
    )


def _keep_best(root: GrowingNode, saving: Callable[[GrowingNode], float], evidence: float) -> None:
    nodes = list(root.walk())
    kept = _best_subtree(nodes, saving) if _beats_chance(root, evidence) else {}
    for node in nodes:
        if node.children and node not in kept:
            node.children = ()


def _beats_chance(root: GrowingNode, evidence: float) -> bool:
    """Whether the table shows any pattern at all. A small one cannot prove that, and need not."""
    if root.rows < SMALL_TABLE:
        return True
    kept = _shortest_description(root)
    saved = kept.get(root, -math.inf) + _split_bits(root)
    return saved > evidence or any(node.split.is_exact for node in kept)


def _shortest_description(root: GrowingNode) -> dict[GrowingNode, float]:
    return _best_subtree([*root.walk()], lambda node: node.split.bits - _full_penalty(node, root))


def _best_subtree(
    nodes: Sequence[GrowingNode], saving: Callable[[GrowingNode], float]
) -> dict[GrowingNode, float]:
    """The splits of the subtree that saves most, each with what it and those below it save."""
    worth: dict[GrowingNode, float] = {}
    for node in reversed(nodes):
        if node.children:
            total = saving(node) + math.fsum(worth.get(child, 0) for child in node.children)
            if total > 1e-9 or node.split.is_exact:
                worth[node] = max(total, 0)
    for node in nodes:
        if node not in worth:
            for child in node.children:
                worth.pop(child, None)
    return worth


def _full_penalty(node: GrowingNode, root: GrowingNode) -> float:
    return 0.0 if node.split.is_exact else node.split.penalty + _split_bits(root)


def _split_bits(root: GrowingNode) -> float:
    """What any split costs: a larger table has more places where luck can strike."""
    return math.log2(root.rows) / 4
