"""Each candidate column's gain at a node, in four bytes a column."""

from collections.abc import Iterator, Mapping

import numpy as np

from id3sql.learn.runs import Floats

_UNITS = 1_000_000


def pack(gains: Floats) -> list[bytes]:
    """A string of bytes for each row of gains. A negative gain marks a column with no split."""
    units = np.rint(np.minimum(gains, 2000) * _UNITS).astype(np.intc)
    packed: list[bytes] = units.view(f"V{units.strides[0]}").ravel().tolist()
    return packed


class Gains(Mapping[str, float]):
    __slots__ = ("_packed", "_places")

    def __init__(self, places: Mapping[str, int], packed: bytes) -> None:
        self._places = places
        self._packed = packed

    def __getitem__(self, name: str) -> float:
        units = memoryview(self._packed).cast("i")[self._places[name]]
        if units < 0:
            raise KeyError(name)
        return units / _UNITS

    def __iter__(self) -> Iterator[str]:
        units = memoryview(self._packed).cast("i")
        return (name for name, place in self._places.items() if units[place] >= 0)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))
