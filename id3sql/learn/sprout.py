"""A node while the tree grows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from id3sql.learn.counter import FINISHED


@dataclass(slots=True, eq=False)
class Sprout:
    counts: tuple[int, ...]
    rows: int
    codes: tuple[int, ...] = ()
    """The codes of the parent's feature that these rows have. Of bins: only NULL and the ends."""
    is_open: bool = True
    """Whether a split is still possible, going by the class counts alone."""
    node: int = FINISHED
    """The id that the Counter knows these rows by."""
    gains: bytes = b""
    """Each feature's best gain, packed by `gains.pack`."""
    entries: int = 0
    """How many counts the node had, which no child can exceed."""
    feature: int = -1
    children: Sequence["Sprout"] = ()
    score: float = 0.0
    """The split's evidence in bits, less the charges for finding it."""
    worth: float = 0.0
    """The split's fall in impurity over all its rows."""

    def walk(self) -> Iterator["Sprout"]:
        """This node and all below it, parents before children."""
        pending = [self]
        for sprout in pending:
            pending.extend(sprout.children)
            yield sprout
