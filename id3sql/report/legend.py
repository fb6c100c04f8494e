"""The colours of the classes, the same in every picture."""

from collections.abc import Collection, Sequence

from id3sql.tree import Tree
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
_GREY = "#b4bac2"


class Legend:
    """The commonest classes have a colour each, and the rest share grey."""

    def __init__(self, tree: Tree) -> None:
        by_size = sorted(range(len(tree.classes)), key=lambda at: -tree.root.counts[at])
        self._coloured = sorted(by_size[: len(_COLOURS)])
        self._colours = {
            tree.classes[at]: colour for at, colour in zip(self._coloured, _COLOURS, strict=False)
        }
        self.entries = [(value_words(label), colour) for label, colour in self._colours.items()]
        """The name and colour of each entry."""
        if rest := by_size[len(_COLOURS) :]:
            only = value_words(tree.classes[rest[0]])
            self.entries.append((f"{len(rest):,} others" if len(rest) > 1 else only, _GREY))

    def colour(self, label: object) -> str:
        return self._colours.get(label, _GREY)

    def distinct_colours(self, labels: Collection[object]) -> list[str]:
        """For a few classes side by side. A grey one borrows a colour that none of them has."""
        own = [self._colours.get(label) for label in labels]
        spare = (colour for colour in _COLOURS if colour not in own)
        return [colour or next(spare, _GREY) for colour in own]

    def segments(self, counts: Sequence[int]) -> list[tuple[str, float]]:
        """The colour and share of each part of a bar that shows these class counts."""
        rows = sum(counts)
        parts = [counts[at] for at in self._coloured]
        parts.append(rows - sum(parts))
        colours = (*self._colours.values(), _GREY)
        return [(colour, part / rows) for colour, part in zip(colours, parts, strict=True) if part]


def tint(colour: str) -> str:
    """A pale form of a colour, for behind dark text."""
    return "#" + bytes(255 - (255 - part) // 7 for part in bytes.fromhex(colour[1:])).hex()
