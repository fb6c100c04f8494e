"""A node while the tree grows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from id3sql.learn.counter import FINISHED


class Assessment(NamedTuple):
    """What is known for and against a split."""

    worth: float
    """The fall in impurity over all its rows."""
    charge: float
    """The bits that chance would gain, given all the splits of all columns."""
    evidence: float
    """The bits gained, less the charge."""
    is_trial: bool
    """Whether it is under the bar, and stays only if a sure split turns up below it."""


_NO_SPLIT = Assessment(0.0, 0.0, 0.0, False)


@dataclass(slots=True, eq=False)
class Sprout:
    counts: tuple[int, ...]
    rows: int
    weight: float
    """The rows, by their classes' weights."""
    right: float
    """The weight of the heaviest class."""
    codes: tuple[int, ...]
    """The codes of the parent's feature that these rows have. Of bins: only NULL and the ends."""
    is_open: bool
    """Whether a split is still possible, going by the class counts alone."""
    node: int = FINISHED
    """The id that the Counter knows these rows by."""
    gains: bytes = b""
    """Each feature's best gain, packed by `gains.pack`."""
    entries: int = 0
    """How many counts the node had, which no child can exceed."""
    feature: int = -1
    children: Sequence["Sprout"] = ()
    split: Assessment = _NO_SPLIT

    def walk(self) -> Iterator["Sprout"]:
        """This node and all below it, parents before children."""
        pending = [self]
        for sprout in pending:
            pending.extend(sprout.children)
            yield sprout
