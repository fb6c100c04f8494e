"""What a split is worth, going by sums over the rows on either side.

Where a layout `is_summed`, its "classes" are measures: the rows first, and then sums of whole
numbers that are never negative. Arrays of sums have shape (measures, groups).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from id3sql.learn.ragged import Floats, Integers
from id3sql.tree.amounts import STEPS

_EXACT_BITS = 50  # a double holds 53, and a sample may have more rows than was thought
_BITS_PER_NAT = 1 / math.log(2)
_WELCH_SHARE = 0.5

N = TypeVar("N", float, Floats)


def bits_per_row(rows: int) -> int:
    """The most bits that each of so many rows may add to a sum."""
    return _EXACT_BITS - rows.bit_length()


def split_noise(rows: Sequence[N], errors: Sequence[N]) -> N:
    """The squared error that a split's fall is weighed against, from that of its two sides.

    It is more than their sum where the smaller side is the noisier, as in Welch's test. Else a few
    large amounts would buy a split for whatever they happen to share.
    """
    welch = errors[0] * rows[1] / rows[0] + errors[1] * rows[0] / rows[1]
    return np.maximum(errors[0] + errors[1], _WELCH_SHARE * welch)  # type: ignore[no-any-return]


class SumCriterion(ABC):
    measures: int

    @abstractmethod
    def falls(self, left: Integers, whole: Integers) -> Floats:
        """The loss that is saved by parting these groups from the rest of their nodes."""

    @abstractmethod
    def bits(self, falls: Floats, whole: Integers) -> Floats:
        """The evidence in such falls."""

    @abstractmethod
    def falls_per_bit(self, whole: Integers) -> Floats:
        """For a faint split."""

    @abstractmethod
    def means(self, sums: Integers) -> Floats:
        """What each group would add to each output. Shape (outputs, groups)."""

    def relative_to(self, root: Integers) -> None:  # noqa: B027
        """Make ready for a tree whose root has these sums."""

    def leading_outputs(self, whole: Integers) -> Integers:
        """The outputs by whose means a node's categories are sorted. Shape (turns, groups)."""
        return np.zeros((1, whole.shape[1]), dtype=np.int64)

    def can_gain(self, sums: Integers) -> Floats:
        """The most that any split of each group could save."""
        return np.full(sums.shape[1], np.inf)


class SquaredError(SumCriterion):
    """For distances d, from -STEPS to STEPS. The sums are of (d + STEPS) / `unit` and of
    d² / `square_unit`, each rounded. Losses are in units of the root's variance."""

    measures = 3

    def __init__(self, table_rows: int) -> None:
        bits = bits_per_row(table_rows)
        self.unit = max(2 * STEPS >> bits, 1)
        self.square_unit = max(STEPS**2 >> bits, 1)
        self._variance = 1.0

    def relative_to(self, root: Integers) -> None:
        self._variance = 1.0
        self._variance = float(self.errors(root)[0] / root[0, 0])

    def errors(self, sums: Integers) -> Floats:
        """Each group's squared error. It is never under what rounding may have hidden."""
        rows = sums[0].clip(1)
        errors = sums[2] * float(self.square_unit) - self._totals(sums) ** 2 / rows
        floored: Floats = np.maximum(errors / self._variance, self._least_errors(rows))
        return floored

    def falls(self, left: Integers, whole: Integers) -> Floats:
        rows, all_rows = left[0].astype(np.float64), whole[0].clip(1)
        excess = (left[1] - rows * (whole[1] / all_rows)) * self.unit
        falls = excess**2 * all_rows / (rows * (all_rows - rows)).clip(1) / self._variance
        errors = self.errors(left), self.errors(whole - left)
        noise = split_noise((rows.clip(1), (all_rows - rows).clip(1)), errors)
        # The fall that has as many bits where the sides are equally noisy.
        trusted: Floats = (sum(errors) + falls) * falls / (noise + falls)
        return trusted

    def bits(self, falls: Floats, whole: Integers) -> Floats:
        left = np.maximum(self.errors(whole) - falls, self._least_errors(whole[0].clip(1)))
        bits: Floats = whole[0] / 2 * np.log2(1 + falls / left)
        return bits

    def falls_per_bit(self, whole: Integers) -> Floats:
        per_bit: Floats = 2 * self.errors(whole) / whole[0].clip(1) / _BITS_PER_NAT
        return per_bit

    def means(self, sums: Integers) -> Floats:
        means: Floats = self._totals(sums)[None] / sums[0].clip(1)
        return means

    def can_gain(self, sums: Integers) -> Floats:
        return self.errors(sums)

    def _totals(self, sums: Integers) -> Floats:
        totals: Floats = sums[1] * float(self.unit) - sums[0] * float(STEPS)
        return totals

    def _least_errors(self, rows: Integers) -> Floats:
        least: Floats = rows.astype(np.float64) * (self.square_unit / 2 / self._variance)
        return least


class LogLoss(SumCriterion):
    """By Newton's method. For each output, the sums are of (1 + y - p)·`one`, and then for each,
    of p·(1 - p)·`one`."""

    L2 = 2.0
    _LEADING = 4

    def __init__(self, outputs: int, table_rows: int) -> None:
        self.measures = 1 + 2 * outputs
        self.one = 1 << min(bits_per_row(table_rows) - 1, 24)
        self._outputs = outputs
        # One of several classes follows from the others.
        self._share = (outputs - 1) / outputs or 1.0

    def falls(self, left: Integers, whole: Integers) -> Floats:
        falls: Floats = self._fit(left) + self._fit(whole - left) - self._fit(whole)
        return falls * (self._share / 2)

    def bits(self, falls: Floats, whole: Integers) -> Floats:
        return falls * _BITS_PER_NAT

    def falls_per_bit(self, whole: Integers) -> Floats:
        return np.full(whole.shape[1], 1 / _BITS_PER_NAT)

    def means(self, sums: Integers) -> Floats:
        gradients, hessians = self._derivatives(sums)
        return gradients / (hessians + self.L2)

    def leading_outputs(self, whole: Integers) -> Integers:
        return (-whole[1 + self._outputs :]).argsort(axis=0, kind="stable")[: self._LEADING]

    def _fit(self, sums: Integers) -> Floats:
        gradients, hessians = self._derivatives(sums)
        fit: Floats = (gradients**2 / (hessians + self.L2)).sum(axis=0)
        return fit

    def _derivatives(self, sums: Integers) -> tuple[Floats, Floats]:
        gradients = sums[1 : 1 + self._outputs] - sums[0] * self.one
        return gradients / self.one, sums[1 + self._outputs :] / self.one
