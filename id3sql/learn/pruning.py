"""Taking splits back: those that are unlikely to help on new rows, and those over `max_leaves`."""

import math
from collections.abc import Sequence

import numpy as np

from id3sql.learn import penalties
from id3sql.learn.node import GrowingNode
from id3sql.learn.segments import Floats, Numbers

_CONFIDENCE = 0.25
_DEVIATIONS = 0.6745  # the normal quantile for that confidence
_ERRORS_PER_BIT = 0.85
"""What each bit of a split's penalty counts as, times the noise."""
_SPARE_SPLITS = 8

_Rank = tuple[float, ...]


def drop_failed_lookaheads(root: GrowingNode) -> None:
    """Take back the splits under min_score that led to no significant one."""
    nodes = list(root.walk())
    significant = _leading_to(nodes, penalties.SIGNIFICANT)
    for node in nodes:
        if node.split.is_lookahead and node not in significant:
            node.children = ()


def prune(root: GrowingNode) -> None:
    """From the bottom up, make a leaf of each node that is expected to err no more as one.

    The noisier the table, the more of a split's fit is luck, so the more its penalty counts.
    """
    nodes = list(root.walk())
    errors = dict(zip(nodes, _pessimistic_errors(nodes).tolist(), strict=True))
    price = _ERRORS_PER_BIT * _noise(nodes)
    significant = _leading_to(nodes, penalties.SIGNIFICANT)
    for node in reversed(nodes):
        if node.children and node not in significant:
            below = sum(map(errors.__getitem__, node.children))
            below += price * node.split.full_penalty * node.weight / node.rows
            if below < errors[node] * (1 - 1e-9):
                errors[node] = below
            else:
                node.children = ()


def _leading_to(nodes: Sequence[GrowingNode], bits: float) -> set[GrowingNode]:
    """The splits with more evidence than this, and their ancestors."""
    found: set[GrowingNode] = set()
    for node in reversed(nodes):
        if node.children and (node.split.evidence > bits or not found.isdisjoint(node.children)):
            found.add(node)
    return found


def _noise(nodes: Sequence[GrowingNode]) -> float:
    """The share of rows that the likely splits alone get wrong."""
    root = nodes[0]
    if root.rows < penalties.SMALL_TABLE:
        return 0.0  # too few rows for any split to be likely, however clean they are
    likely = _leading_to(nodes, penalties.LIKELY)
    leaves = {root}.union(*(node.children for node in likely)) - likely
    wrong = max(1 - math.fsum(leaf.right for leaf in leaves) / root.weight, 0)
    # Errors that scatter over many classes seldom line up into a false pattern.
    return wrong / math.cbrt(max(sum(map(bool, root.counts)) - 1, 1))


def _pessimistic_errors(nodes: Sequence[GrowingNode]) -> Floats:
    """C4.5's upper confidence limit on the errors of each node as a leaf."""
    rows, sizes, right = np.array([(each.rows, each.weight, each.right) for each in nodes]).T
    wrong = rows * (1 - right / sizes)
    rate = np.minimum((np.maximum(wrong, 1) + 0.5) / rows, 1)
    pull = _DEVIATIONS**2 / rows
    limit = (rate + pull / 2 + np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)) / (1 + pull)
    flawless = 1 - _CONFIDENCE ** (1 / rows)
    errors: Floats = sizes * (flawless + np.minimum(wrong, 1) * (limit - flawless))
    return errors


class LeafLimit:
    def __init__(self, leaves: int) -> None:
        self._leaves = leaves
        # A weak split may open the way to strong ones, and pruning takes some, so grow extra.
        self._max_splits = 2 * leaves + _SPARE_SPLITS
        self._ranks: list[_Rank] = []
        self._parent_ranks: dict[GrowingNode, _Rank] = {}
        self._levels = 0

    def admit(self, parents: Sequence[GrowingNode]) -> list[GrowingNode]:
        """Of a level's splits, those that best-first growth could reach within the limit.

        The others stay in the tree, but nothing grows under them.
        """
        self._levels += 1
        if self._levels >= self._leaves - 1:  # each level adds at least one leaf
            return []
        ranks = {each: _rank(each, self._parent_ranks.get(each, ())) for each in parents}
        self._ranks = sorted([*self._ranks, *ranks.values()], reverse=True)[: self._max_splits]
        admitted = [each for each in parents if ranks[each] >= self._ranks[-1]]
        self._parent_ranks = {child: ranks[each] for each in admitted for child in each.children}
        return admitted

    def trim(self, root: GrowingNode) -> None:
        """Cut back to the subtree within the limit with the most gain plus rows right."""
        nodes = list(root.walk())
        if sum(not node.children for node in nodes) <= self._leaves:
            return
        # best[node][n]: the most that n + 1 leaves can gain. shares: each child's part of n.
        best: dict[GrowingNode, Floats] = {}
        shares: dict[GrowingNode, list[Numbers]] = {}
        for node in reversed(nodes):
            if not node.children:
                best[node] = np.array([float(node.right)])
                continue
            gains = best.pop(node.children[0]) + node.split.gain
            shares[node] = []
            for child in node.children[1:]:
                gains, share = _combine(gains, best.pop(child), self._leaves)
                shares[node].append(share)
            gains[0] = node.right
            best[node] = gains

        pending = [(root, int(best[root].argmax()))]
        for node, extra in pending:
            if extra == 0:
                node.children = ()
                continue
            for child, share in zip(node.children[:0:-1], shares[node][::-1], strict=True):
                pending.append((child, int(share[extra])))
                extra -= int(share[extra]) + 1
            pending.append((node.children[0], extra))


def _rank(node: GrowingNode, parent: _Rank) -> _Rank:
    """Best-first growth takes splits in descending order of this.

    It reaches a split only through the weakest on its path, then the weakest below that, and so on.
    """
    gain = node.split.gain
    return (*(above for above in parent if above <= gain), gain, math.inf)


def _combine(first: Floats, second: Floats, most: int) -> tuple[Floats, Numbers]:
    """The best gain of two forests together for each number of leaves, and the second's part."""
    size = len(first) + len(second)
    gains, shares = np.full(size, -np.inf), np.zeros(size, dtype=np.int32)
    short, long = (second, first) if len(second) <= len(first) else (first, second)
    for index, gain in enumerate(short.tolist()):
        better = (long + gain > gains[index + 1 : index + 1 + len(long)]).nonzero()[0]
        gains[better + index + 1] = long[better] + gain
        shares[better + index + 1] = index if short is second else better
    return gains[:most], shares[:most]
