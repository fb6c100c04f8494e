"""How much each column contributes to a tree."""

import math
from collections import defaultdict
from collections.abc import Sequence

from id3sql.tree.nodes import Key
from id3sql.tree.tree import Tree


def entropy(counts: Sequence[int]) -> float:
    """Bits a row."""
    rows = sum(counts)
    return sum(count * math.log2(rows / count) for count in counts if count) / rows


def importances(tree: Tree) -> dict[str, float]:
    bits = [place.rows * entropy(place.node.counts) for place in tree.places]
    gained: defaultdict[str, float] = defaultdict(float)
    for place in tree.places:
        if isinstance(place.node, Key):
            left = sum(bits[child.id] for child in place.children)
            gained[place.node.column] += max(0.0, bits[place.id] - left)
    total = sum(gained.values()) or 1
    return {column: gained[column] / total for column in sorted(gained, key=lambda c: -gained[c])}
