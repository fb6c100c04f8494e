"""A node while the tree grows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from id3sql.learn.counts import FINISHED
from id3sql.learn.ragged import Floats
from id3sql.tree.amounts import Amounts

_UNITS = 1_000_000


class ChosenSplit(NamedTuple):
    """What is known for and against a split."""

    gain: float
    """The fall in impurity over all its rows."""
    bits: float
    """The information gained, unweighted, whatever the criterion."""
    penalty: float
    """The bits that name it among all the splits of all columns."""
    is_exact: bool
    """Whether one column is known to determine the class here, so that nothing is luck."""


class Limit(Enum):
    """An option is named as its field of `Settings`."""

    USUAL_DEPTH = ""
    MAX_DEPTH = "--max-depth"
    MAX_LEAVES = "--max-leaves"
    MIN_SAMPLES_LEAF = "--min-samples-leaf"
    MIN_GAIN = "--min-gain"


_NO_SPLIT = ChosenSplit(0.0, 0.0, 0.0, False)


@dataclass(slots=True, eq=False)
class GrowingNode:
    counts: tuple[int, ...]
    """By class or measure."""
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
    determinant: int = -1
    """A feature each of whose values has one class, here and so in all nodes below; or -1."""
    stopped_by: Limit | None = None
    probabilities: tuple[float, ...] = ()
    amounts: Amounts | None = None
    scores: tuple[int, ...] = ()

    def keep_children(self, children: Sequence["GrowingNode"]) -> None:
        """An only child is no split, so the node takes over the child's own."""
        self.children = children
        if len(children) == 1:
            [only] = children
            self.feature, self.children, self.split = only.feature, only.children, only.split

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


def best_gain(packed: bytes) -> float:
    return max(memoryview(packed).cast("i"), default=0) / _UNITS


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
