"""The colours of the classes, the same in every picture."""

from collections.abc import Collection, Sequence

from id3sql.tree import NodeView, Tree, Value
from id3sql.tree.words import value_words

# Okabe and Ito's palette and two of Paul Tol's colours, which colour-blind readers tell apart.
_COLOURS = (
    "#0072b2",
    "#e69f00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#d55e00",
    "#f0e442",
    "#332288",
    "#882255",
)
_RISING = ("#9ecae1", "#4a98c9", "#1764ab", "#08306b")
_GREY = "#b4bac2"
_BLANK = "#e9ecf0"


class Legend:
    """The commonest classes have a colour each, and the rest share grey. Amounts darken."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        groups = tree.groups
        palette: Sequence[str] = _COLOURS
        by_size = [*range(len(groups))]
        if tree.regression:
            palette = _RISING[:: 1 if len(groups) > 2 else 3]
            amounts = [each.label for each in tree.places]
            self._lowest, self._highest = min(0, *amounts), max(0, *amounts)
        else:
            by_size.sort(key=lambda at: -tree.root.counts[at])
        self._colours = dict(zip(sorted(by_size[: len(palette)]), palette, strict=False))
        self.entries = [(value_words(groups[at]), colour) for at, colour in self._colours.items()]
        """The name and colour of each entry."""
        if rest := by_size[len(palette) :]:
            only = value_words(groups[rest[0]])
            self.entries.append((f"{len(rest):,} others" if len(rest) > 1 else only, _GREY))

    def colour(self, label: Value) -> str:
        return self.colour_at(self._tree.group_of(label))

    def colour_at(self, group: int) -> str:
        return self._colours.get(group, _GREY)

    def distinct_colours(self, labels: Collection[object]) -> list[str]:
        """For a few classes side by side. A grey one borrows a colour that none of them has."""
        own = [self._colours.get(self._tree.group_of(label)) for label in labels]
        spare = (colour for colour in _COLOURS if colour not in own)
        return [colour or next(spare, _GREY) for colour in own]

    def bar(self, place: NodeView) -> list[tuple[str, float]]:
        """The colour and share of each part of a bar that shows a node's classes, or its amount."""
        if self._tree.regression:
            width = self._highest - self._lowest or 1
            low, high = ((each - self._lowest) / width for each in sorted((0, place.label)))
            parts = [(_BLANK, low), (self.colour(place.label), high - low), (_BLANK, 1 - high)]
            return [each for each in parts if each[1] > 0]
        counts = [place.node.counts[at] for at in self._colours]
        counts.append(place.rows - sum(counts))
        colours = (*self._colours.values(), _GREY)
        return [(colour, n / place.rows) for colour, n in zip(colours, counts, strict=True) if n]


def tint(colour: str) -> str:
    """A pale form of a colour, for behind dark text."""
    return "#" + bytes(255 - (255 - part) // 7 for part in bytes.fromhex(colour[1:])).hex()
