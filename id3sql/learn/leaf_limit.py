"""`max_leaves`: growing little more than is needed, and keeping the best part of that."""

import math
from collections.abc import Sequence

import numpy as np

from id3sql.learn.criteria import Criterion
from id3sql.learn.runs import Floats
from id3sql.learn.sprout import Sprout

_SPARE_LEAVES = 8


class LeafLimit:
    def __init__(self, leaves: int, criterion: Criterion) -> None:
        self._leaves = leaves
        self._criterion = criterion
        # A weak split may open the way to strong ones, and pruning takes some, so grow extra.
        self._most_splits = 2 * leaves + _SPARE_LEAVES if leaves > 2 else leaves - 1
        self._ranks: list[float] = []
        self._ceilings: dict[Sprout, float] = {}

    def admit(self, parents: Sequence[Sprout]) -> list[Sprout]:
        """Of a level's splits, those that best-first growth could reach within the limit.

        It reaches a split only after all above it, so a split ranks as the weakest on its path.
        The others stay in the tree, but nothing grows under them.
        """
        ranks = [min(each.split.worth, self._ceilings.get(each, math.inf)) for each in parents]
        self._ranks = sorted([*self._ranks, *ranks], reverse=True)[: self._most_splits + 1]
        bar = self._ranks[-1] if len(self._ranks) > self._most_splits else -math.inf
        if self._leaves <= 2:
            return []
        admitted = {each: rank for each, rank in zip(parents, ranks, strict=True) if rank >= bar}
        self._ceilings = {child: rank for each, rank in admitted.items() for child in each.children}
        return list(admitted)

    def trim(self, root: Sprout) -> None:
        """Cut back to the subtree within the limit that is worth most, by dynamic programming."""
        sprouts = list(root.walk())
        if sum(not sprout.children for sprout in sprouts) <= self._leaves:
            return
        amounts = self._criterion.weigh(np.array([sprout.counts for sprout in sprouts]))
        right = dict(zip(sprouts, amounts.max(axis=1).tolist(), strict=True))
        # best[sprout][n]: the most that n + 1 leaves can be worth. shares: each child's part of n.
        best: dict[Sprout, Floats] = {}
        shares: dict[Sprout, list[np.ndarray]] = {}
        for sprout in reversed(sprouts):
            if not sprout.children:
                best[sprout] = np.array([float(right[sprout])])
                continue
            worths = best.pop(sprout.children[0]) + sprout.split.worth
            shares[sprout] = []
            for child in sprout.children[1:]:
                worths, share = _combine(worths, best.pop(child), self._leaves)
                shares[sprout].append(share)
            worths[0] = right[sprout]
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


def _combine(first: Floats, second: Floats, most: int) -> tuple[Floats, np.ndarray]:
    """The best worth of two forests together for each number of leaves, and the second's part."""
    size = len(first) + len(second)
    worths, shares = np.full(size, -np.inf), np.zeros(size, dtype=np.int32)
    short, long = (second, first) if len(second) <= len(first) else (first, second)
    for index, worth in enumerate(short.tolist()):
        better = (long + worth > worths[index + 1 : index + 1 + len(long)]).nonzero()[0]
        worths[better + index + 1] = long[better] + worth
        shares[better + index + 1] = index if short is second else better
    return worths[:most], shares[:most]
