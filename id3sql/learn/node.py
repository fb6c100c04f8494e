"""A node while the tree grows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from id3sql.learn.counts import FINISHED
from id3sql.learn.segments import Floats

_UNITS = 1_000_000


class ChosenSplit(NamedTuple):
    """What is known for and against a split."""

    gain: float
    """The fall in impurity over all its rows."""
    full_penalty: float
    """The bits that chance would gain, given all the splits of all columns."""
    evidence: float
    """The bits gained, less the full penalty."""
    is_lookahead: bool
    """Whether it is under min_score, and stays only if a significant split turns up below it."""


_NO_SPLIT = ChosenSplit(0.0, 0.0, 0.0, False)


@dataclass(slots=True, eq=False)
class GrowingNode:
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
    id: int = FINISHED
    """What the CountSource knows these rows by."""
    gains: bytes = b""
    """Each feature's best gain, packed by `pack_gains`."""
    entries: int = 0
    """How many counts the node had, which no child can exceed."""
    feature: int = -1
    children: Sequence["GrowingNode"] = ()
    split: ChosenSplit = _NO_SPLIT

    def walk(self) -> Iterator["GrowingNode"]:
        """This node and all below it, parents before children."""
        pending = [self]
        for node in pending:
            pending.extend(node.children)
            yield node


def pack_gains(gains: Floats) -> list[bytes]:
    """A string of bytes for each row of gains. A negative gain marks a column with no split."""
    units = np.rint(np.minimum(gains, 2000) * _UNITS).astype(np.intc)
    packed: list[bytes] = units.view(f"V{units.strides[0]}").ravel().tolist()
    return packed


class Gains(Mapping[str, float]):
    __slots__ = ("_packed", "_positions")

    def __init__(self, positions: Mapping[str, int], packed: bytes) -> None:
        self._positions = positions
        self._packed = packed

    def __getitem__(self, name: str) -> float:
        units = memoryview(self._packed).cast("i")[self._positions[name]]
        if units < 0:
            raise KeyError(name)
        return units / _UNITS

    def __iter__(self) -> Iterator[str]:
        units = memoryview(self._packed).cast("i")
        return (name for name, position in self._positions.items() if units[position] >= 0)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
