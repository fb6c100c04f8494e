"""The limits on a tree's size, and saying which of them stopped its growth."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from id3sql.learn.node import GrowingNode, Limit, best_gain
from id3sql.learn.ragged import Floats, Numbers
from id3sql.tree import MAX_DEPTH, Settings

USUAL_DEPTH = 24
"""With no --max-depth, growth goes deeper only until it `has_faded`."""
_LEVEL_SHARE = 0.001
_SPARE_SPLITS = 8
_ERRORS_WORTH_A_NOTE = 0.1

_Rank = tuple[float, ...]


def has_faded(parents: Sequence[GrowingNode], unexplained: float) -> bool:
    """Whether a level's splits explain too few of the table's bits to be worth another scan."""
    splits = [each.split for each in parents]
    evidence = math.fsum(each.bits - each.penalty for each in splits)
    return evidence < unexplained * _LEVEL_SHARE and not any(each.is_exact for each in splits)


def stop_below(parents: Iterable[GrowingNode], limit: Limit) -> None:
    for parent in parents:
        for child in parent.children:
            child.stopped_by = limit if child.is_open else None


def limit_notes(
    root: GrowingNode, settings: Settings, error_of: Callable[[GrowingNode], float]
) -> Iterator[str]:
    """One for each limit whose leaves hold a good part of the tree's error."""
    wrong: defaultdict[Limit | None, float] = defaultdict(float)
    held: Counter[Limit | None] = Counter()
    usual_rows = replace(settings, min_samples_leaf=None).leaf_rows
    for node in root.walk():
        if not node.children and (error := error_of(node)):
            cause = node.stopped_by or _least_unmet(node, settings)
            if cause is Limit.MIN_SAMPLES_LEAF and settings.leaf_rows <= usual_rows:
                cause = None
            wrong[cause] += error
            held[cause] += node.rows
    for limit in Limit:
        if wrong[limit] and wrong[limit] >= _ERRORS_WORTH_A_NOTE * sum(wrong.values()):
            name, mend = _limit_words(limit, settings)
            yield f"{name} stopped growth at mixed leaves that hold {held[limit]:,} rows. {mend}"


def _least_unmet(leaf: GrowingNode, settings: Settings) -> Limit | None:
    if leaf.rows < 2 * settings.leaf_rows:
        return Limit.MIN_SAMPLES_LEAF
    is_too_faint = settings.min_gain and 0 < best_gain(leaf.gains) < settings.min_gain
    return Limit.MIN_GAIN if is_too_faint else None


def _limit_words(limit: Limit, settings: Settings) -> tuple[str, str]:
    """The limit, and the mend."""
    if limit is Limit.USUAL_DEPTH:
        return f"The usual depth of {USUAL_DEPTH}", f"Give --max-depth {MAX_DEPTH} to go on."
    value = getattr(settings, limit.name.lower())
    if limit is Limit.MAX_DEPTH and value in (None, MAX_DEPTH):
        return (
            f"The depth limit of {MAX_DEPTH}",
            "Give one-hot columns as one text column, and name numbered codes in --categorical.",
        )
    change = "Raise" if limit in (Limit.MAX_DEPTH, Limit.MAX_LEAVES) else "Lower"
    return f"{limit.value} {value}", f"{change} it if they should be split further."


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
            stop_below(parents, Limit.MAX_LEAVES)
            return []
        ranks = {each: _rank(each, self._parent_ranks.get(each, ())) for each in parents}
        self._ranks = sorted([*self._ranks, *ranks.values()], reverse=True)[: self._max_splits]
        admitted = [each for each in parents if ranks[each] >= self._ranks[-1]]
        stop_below(set(parents).difference(admitted), Limit.MAX_LEAVES)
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
                if node.children:
                    node.children, node.stopped_by = (), Limit.MAX_LEAVES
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
