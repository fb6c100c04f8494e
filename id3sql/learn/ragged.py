"""Many short sequences laid end to end in one array, so that one NumPy call serves them all."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Numbers = NDArray[Any]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Ragged:
    """Where each sequence lies. None is empty, and no result depends on a segment's neighbours.

    With lengths [2, 3], `sums([1, 2, 3, 4, 5])` is [3, 12], `spread([7, 8])` is [7, 7, 8, 8, 8]
    and `counting_from(0)` is [0, 1, 0, 1, 2].
    """

    __slots__ = ("lengths", "starts", "stops")

    def __init__(self, lengths: Integers) -> None:
        self.lengths = lengths
        self.stops: Integers = lengths.cumsum()
        self.starts: Integers = self.stops - lengths

    @classmethod
    def of_equal(cls, values: Numbers) -> Self:
        """A segment for each stretch of equal neighbours."""
        is_bound = np.ones(len(values) + 1, dtype=bool)
        np.not_equal(values[1:], values[:-1], out=is_bound[1:-1])
        bounds = is_bound.nonzero()[0]
        return cls(bounds[1:] - bounds[:-1])

    def spread(self, values: Numbers) -> Numbers:
        """Each segment's value at each of its positions."""
        return values.repeat(self.lengths)

    def counting_from(self, firsts: Integers | int) -> Integers:
        """first, first + 1, ... along each segment."""
        steps: Integers = self.spread(firsts - self.starts)
        steps += np.arange(len(steps))
        return steps

    def slices(self) -> Iterator[slice]:
        return map(slice, self.starts.tolist(), self.stops.tolist())

    def groups(self, size: int) -> Iterator[slice]:
        """Consecutive segments that together stay within this size, or else one segment."""
        first = 0
        while first < len(self.lengths):
            stop = max(int(self.stops.searchsorted(self.starts[first] + size, "right")), first + 1)
            yield slice(first, stop)
            first = stop

    def span(self, group: slice) -> slice:
        """The positions of consecutive segments."""
        return slice(self.starts[group.start], self.stops[group.stop - 1])

    def sums(self, values: Numbers) -> Numbers:
        return np.add.reduceat(values, self.starts)

    def accumulate(self, values: Integers, sums: Integers) -> Integers:
        """Turn whole numbers into running totals in place, given each segment's sum."""
        values[self.starts[1:]] -= sums[:-1]
        return values.cumsum(out=values)

    def running_sums(self, values: Floats, bounds: Floats) -> Floats:
        """Running totals of numbers whose totals stay within `bounds`.

        They are added in fixed point, where one segment leaves no rounding error to the next.
        """
        scale = self.spread(2.0**60 / np.maximum(bounds, 1e-200))
        fixed = (values * scale).astype(np.int64)
        totals: Floats = self.accumulate(fixed, self.sums(fixed)) / scale
        return totals
