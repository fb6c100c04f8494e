"""Which edge to print where several part a node's rows alike."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property

from id3sql.tree import Value

_HUGE = 10**308


class Thresholds:
    """The edges of one feature."""

    def __init__(self, edges: Sequence[Value]) -> None:
        self._edges = edges
        self._known_roundness: dict[int, float] = {}

    def between(self, lower: int, upper: int) -> int:
        """The last code of the lower side: the roundest edge near the middle of the empty bins."""
        first, last = lower - 1, upper - 2
        if first == last:
            return lower
        positions = self._positions
        low, high = positions[first], positions[last]
        middle, reach = low / 2 + high / 2, high / 8 - low / 8
        start = bisect_left(positions, middle - reach, first, last)
        stop = bisect_right(positions, middle + reach, first, last + 1)
        near = range(start, stop) or range(max(start - 1, first), start + 1)
        return 1 + min(near, key=lambda at: (-self._roundness(at), abs(positions[at] - middle)))

    @cached_property
    def _positions(self) -> list[float]:
        if isinstance(self._edges[0], datetime):
            return [(edge - datetime.min).total_seconds() for edge in self._edges]
        if isinstance(self._edges[0], date):
            return [edge.toordinal() for edge in self._edges]
        return [float(max(min(edge, _HUGE), -_HUGE)) for edge in self._edges]

    def _roundness(self, index: int) -> float:
        if index not in self._known_roundness:
            self._known_roundness[index] = _roundness(self._edges[index])
        return self._known_roundness[index]


def _roundness(edge: Value) -> float:
    """The place of the last digit that is not zero, where a 5 counts for more."""
    if isinstance(edge, date):
        _, month, day, hour, minute, second = edge.timetuple()[:6]
        parts = (second, minute, hour, day - 1, month - 1, 1)
        return next(place for place, part in enumerate(parts) if part)
    _, digits, exponent = Decimal(str(edge)).normalize().as_tuple()
    if not isinstance(exponent, int) or not any(digits):
        return 1000
    return exponent + (digits[-1] == 5) / 2
