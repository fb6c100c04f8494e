"""What a regression tree knows of its target, and the exact sums that it is worked out from."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Self

MAX_AMOUNT = 1e300
STEPS = 2**24
"""From a scale's centre to either end, while a tree grows."""
MAX_UNITS = 2**31
"""The same in an exact sum, so that a square fits in 64 bits."""

_MAX_OUTLIERS = 4
_MAX_TAIL = 1000  # in widths of the middle nine tenths


@dataclass(frozen=True)
class Scale:
    """Turns amounts into integers, whose sums do not depend on the order of the rows.

    An amount that is further than `reach` from the centre is an outlier. It counts as if it lay
    at that distance when splits are chosen, and in full in a node's mean and spread.
    """

    centre: float
    reach: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        """For a sample's distinct values, in order. Those too few to fill a leaf may lie beyond."""
        values = [each for each in values if abs(each) <= MAX_AMOUNT] or [0.0]
        outer = min(_MAX_OUTLIERS, max(len(values) // 2 - 1, 0))
        inner = max(outer, len(values) // 20)
        tail = _MAX_TAIL * (values[-1 - inner] - values[inner])
        low = max(values[outer], values[inner] - tail)
        high = min(values[-1 - outer], values[-1 - inner] + tail)
        reach = float(f"{max(2.5 * (high - low) or abs(low) or 1, 1e-280):.2g}")
        return cls(round(low / 2 + high / 2, 2 - _magnitude(reach)) + 0.0, reach)

    @cached_property
    def unit(self) -> Fraction:
        """Of exact sums. It is a power of ten, so that money loses nothing."""
        return Fraction(10) ** (_magnitude(self.reach / MAX_UNITS) + 1)

    @property
    def step(self) -> float:
        return self.reach / STEPS

    def amount(self, units: Fraction | int) -> float:
        """The amount that lies so far from the centre."""
        return float(self._exact_centre + units * self.unit)

    def root_of(self, square: Fraction) -> float:
        """The length whose square has so many square units."""
        exact = square * self.unit**2
        return float((Decimal(exact.numerator) / exact.denominator).sqrt())

    def words(self, amount: float) -> str:
        """With four significant digits, or as many as tell it from others on this scale."""
        size = _magnitude(abs(amount)) if abs(amount) > self.unit else _magnitude(self.reach)
        decimals = 3 - min(size, _magnitude(self.reach))
        if not -7 < size < 15:
            return f"{amount:z.{min(decimals + size + 1, 17)}g}"
        text = f"{amount:z,.{max(decimals, 0)}f}"
        return text.rstrip("0").rstrip(".") if decimals > 0 else text

    @cached_property
    def _exact_centre(self) -> Fraction:
        return Fraction(repr(self.centre))


@dataclass(frozen=True, slots=True)
class Moments:
    """Sums over some rows of their distances from a scale's centre, in its units."""

    rows: int = 0
    total: int = 0
    squares: int = 0

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.rows + other.rows, self.total + other.total, self.squares + other.squares
        )

    @property
    def mean(self) -> Fraction:
        return Fraction(self.total, self.rows)

    @property
    def variance(self) -> Fraction:
        return Fraction(self.squares * self.rows - self.total**2, self.rows**2)


@dataclass(frozen=True, slots=True)
class Amounts:
    """The target at one node of a regression tree."""

    value: float
    """The prediction: the mean, shrunk toward those of the nodes above."""
    mean: float
    spread: float
    """The standard deviation."""
    excess: float = 0.0
    """The part of the value that outliers add beyond the scale's reach."""


@dataclass(frozen=True)
class Regression:
    """What a regression tree has in place of classes."""

    scale: Scale
    edges: tuple[float, ...]
    """They part the predictions into a few bands, whose mix is watched as that of classes is."""

    def band_of(self, amount: float) -> int:
        return bisect_right(self.edges, amount)

    @property
    def bands(self) -> tuple[str, ...]:
        edges = [repr(each).removesuffix(".0") for each in self.edges]
        if not edges:
            return ("any amount",)
        inner = (f"{low} to {high}" for low, high in pairwise(edges))
        return (f"under {edges[0]}", *inner, f"from {edges[-1]} up")


def _magnitude(number: float) -> int:
    """The power of ten of its first digit."""
    return Decimal(repr(number)).adjusted() if math.isfinite(number) else 308
