"""Which edge to print where several part a node's rows alike."""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from functools import cache

from id3sql.tree import Value


class Thresholds:
    """The edges of one feature."""

    def __init__(self, edges: Sequence[Value]) -> None:
        self._position = cache(lambda index: _position(edges[index]))
        self._roundness = cache(lambda index: _roundness(edges[index]))

    def between(self, lower: int, upper: int) -> int:
        """The last code of the lower side: the roundest edge in the middle of the empty bins."""
        first, last = lower - 1, upper - 2
        if first == last:
            return lower
        low, high = self._position(first), self._position(last)
        middle, reach = low / 2 + high / 2, high / 8 - low / 8
        distances = {index: abs(self._position(index) - middle) for index in range(first, last + 1)}
        reach = max(reach, min(distances.values())) * (1 + 1e-9)
        near = [index for index, distance in distances.items() if distance <= reach]
        return 1 + min(near, key=lambda index: (-self._roundness(index), distances[index]))


def _position(edge: Value) -> float:
    if isinstance(edge, datetime):
        return (edge - datetime.min).total_seconds()
    if isinstance(edge, date):
        return edge.toordinal()
    return float(max(min(edge, 1e308), -1e308))


def _roundness(edge: Value) -> float:
    if isinstance(edge, date):
        _, month, day, hour, minute, second = edge.timetuple()[:6]
        return [second, minute, hour, day - 1, month - 1, 1].index(
            second or minute or hour or day - 1 or month - 1 or 1
        )
    _, digits, exponent = Decimal(str(edge)).normalize().as_tuple()
    if not isinstance(exponent, int) or not any(digits):
        return 1000
    return exponent + (digits[-1] == 5) / 2
