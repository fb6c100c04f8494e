"""`max_leaves`: growing little more than is needed, and keeping the best part of that."""

import math
from collections.abc import Sequence

import numpy as np

from id3sql.learn.runs import Floats, Numbers
from id3sql.learn.sprout import Sprout

_SPARE_SPLITS = 8

_Rank = tuple[float, ...]


class LeafLimit:
    def __init__(self, leaves: int) -> None:
        self._leaves = leaves
        # A weak split may open the way to strong ones, and pruning takes some, so grow extra.
        self._most_splits = 2 * leaves + _SPARE_SPLITS
        self._ranks: list[_Rank] = []
        self._parent_ranks: dict[Sprout, _Rank] = {}
        self._levels = 0

    def admit(self, parents: Sequence[Sprout]) -> list[Sprout]:
        """Of a level's splits, those that best-first growth could reach within the limit.

        The others stay in the tree, but nothing grows under them.
        """
        self._levels += 1
        if self._levels >= self._leaves - 1:  # each level adds at least one leaf
            return []
        ranks = {each: _rank(each, self._parent_ranks.get(each, ())) for each in parents}
        self._ranks = sorted([*self._ranks, *ranks.values()], reverse=True)[: self._most_splits]
        admitted = [each for each in parents if ranks[each] >= self._ranks[-1]]
        self._parent_ranks = {child: ranks[each] for each in admitted for child in each.children}
        return admitted

    def trim(self, root: Sprout) -> None:
        """Cut back to the subtree within the limit with the most gain plus rows right."""
        sprouts = list(root.walk())
        if sum(not sprout.children for sprout in sprouts) <= self._leaves:
            return
        # best[sprout][n]: the most that n + 1 leaves can be worth. shares: each child's part of n.
        best: dict[Sprout, Floats] = {}
        shares: dict[Sprout, list[Numbers]] = {}
        for sprout in reversed(sprouts):
            if not sprout.children:
                best[sprout] = np.array([float(sprout.right)])
                continue
            worths = best.pop(sprout.children[0]) + sprout.split.worth
            shares[sprout] = []
            for child in sprout.children[1:]:
                worths, share = _combine(worths, best.pop(child), self._leaves)
                shares[sprout].append(share)
            worths[0] = sprout.right
            best[sprout] = worths

        pending = [(root, int(best[root].argmax()))]
        for sprout, extra in pending:
            if extra == 0:
                sprout.children = ()
                continue
            for child, share in zip(sprout.children[:0:-1], shares[sprout][::-1], strict=True):
                pending.append((child, int(share[extra])))
                extra -= int(share[extra]) + 1
            pending.append((sprout.children[0], extra))


def _rank(sprout: Sprout, parent: _Rank) -> _Rank:
    """Best-first growth takes splits in descending order of this.

    It reaches a split only through the weakest on its path, then the weakest below that, and so on.
    """
    worth = sprout.split.worth
    return (*(above for above in parent if above <= worth), worth, math.inf)


def _combine(first: Floats, second: Floats, most: int) -> tuple[Floats, Numbers]:
    """The best worth of two forests together for each number of leaves, and the second's part."""
    size = len(first) + len(second)
    worths, shares = np.full(size, -np.inf), np.zeros(size, dtype=np.int32)
    short, long = (second, first) if len(second) <= len(first) else (first, second)
    for index, worth in enumerate(short.tolist()):
        better = (long + worth > worths[index + 1 : index + 1 + len(long)]).nonzero()[0]
        worths[better + index + 1] = long[better] + worth
        shares[better + index + 1] = index if short is second else better
    return worths[:most], shares[:most]
