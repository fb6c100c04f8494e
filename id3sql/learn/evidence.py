"""How much information a split must gain before it is believed. All amounts are in bits."""

import math

import numpy as np

from id3sql.learn.counter import Integers
from id3sql.learn.runs import Flags, Floats

SMALL_TABLE = 50
"""Under this many rows, one branch a value competes with two-way splits."""
MANY_VALUES = 32
"""A column of more values than this is passed over where it has under two rows a value."""
LIKELY = 2.0
"""Splits with more evidence make up the tree by which the noise is measured."""
SURE = 16.0
"""A split with more evidence stays even if it changes no label: it sharpens the probabilities."""
LEAST_TRIAL_SCORE = -8.0


def least_score(rows: int) -> float:
    """The bar for growing. Large tables skip the faintest splits, which cost most and add least."""
    return min(max(math.log10(rows) - 3.5, 0.0), 2.0)


def trial_levels(rows: int) -> int:
    """The levels at which a split under the bar is tried, in case columns only work together."""
    return 6 if rows <= 10_000 else 3


def two_way_charges(values: Integers, cuts: Integers, categorical: Flags) -> Floats:
    """log2 of the number of splits on offer: the cuts of a range, or the subsets of categories."""
    doublings = np.maximum(values - 1, 1)
    subsets = doublings + np.log2(1 - 0.5 ** np.minimum(doublings, 60))
    return np.where(categorical, subsets, np.log2(np.maximum(cuts, 1)))


def branch_a_value_charges(values: Integers, classes: Integers) -> Integers:
    """A bit for each share that the split fits beyond those of a two-way split."""
    return (values - 2) * (classes - 1)


def chance_bits(classes: Integers) -> Integers:
    """About what any two-way split gains by chance from each class past the second."""
    return classes - 2
