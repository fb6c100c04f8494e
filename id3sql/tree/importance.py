"""How mixed a tree's nodes are, and how much of that each column's splits remove."""

import math
from collections import defaultdict
from collections.abc import Sequence

from id3sql.tree.node_view import NodeView
from id3sql.tree.nodes import Key


def entropy(counts: Sequence[int]) -> float:
    """Bits per row."""
    rows = sum(counts)
    return sum(count * math.log2(rows / count) for count in counts if count) / rows


def impurities(places: Sequence[NodeView]) -> list[float]:
    """Each node's bits, or its squared error in units of the widest node's variance."""
    spreads = [each.node.amounts.spread for each in places if each.node.amounts]
    if not spreads:
        return [each.rows * entropy(each.node.counts) for each in places]
    return _squares(places, spreads)


def importances(places: Sequence[NodeView]) -> dict[str, float]:
    if places[0].node.amounts:  # not by the spreads, which one outlier would decide
        steps = _squares(places, [each.label - (each.parent or each).label for each in places])
        gains = [sum(steps[child.id] for child in each.children) for each in places]
    else:
        bits = impurities(places)
        gains = [bits[each.id] - sum(bits[child.id] for child in each.children) for each in places]
    gained: defaultdict[str, float] = defaultdict(float)
    for place in places:
        if isinstance(place.node, Key):
            gained[place.node.column] += max(0.0, gains[place.id])
    total = sum(gained.values()) or 1
    return {name: gained[name] / total for name in sorted(gained, key=lambda c: -gained[c])}


def _squares(places: Sequence[NodeView], lengths: Sequence[float]) -> list[float]:
    """Over each node's rows, and beside the longest, so that none overflows."""
    longest = max(map(abs, lengths)) or 1
    return [p.rows * (each / longest) ** 2 for p, each in zip(places, lengths, strict=True)]
