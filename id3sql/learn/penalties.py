"""Minimum description length: what a split must gain to be believed. All amounts are in bits."""

import math

import numpy as np

from id3sql.learn.segments import Flags, Floats, Integers
from id3sql.tree import Feature

SMALL_TABLE = 50
"""Under this many rows, a multiway split competes with binary ones, and the rules
that need many rows to measure something are off."""
MANY_VALUES = 32
"""A column of more values than this is passed over where it has under two rows per value."""
LIKELY = 2.0
"""Splits with more evidence make up the tree by which the noise is measured."""
SIGNIFICANT = 16.0
"""A split with more evidence stays even if it changes no label: it sharpens the probabilities."""
MIN_LOOKAHEAD_SCORE = -8.0


def min_score(rows: int, information: float) -> float:
    """The score that a split must exceed.

    Large tables skip the faintest splits, which cost most and add least. A split must also explain
    a millionth of the table's information, so that the size of the tree levels off.
    """
    return max(min(math.log10(rows) - 3.5, 2.0), information * 1e-6)


def lookahead_levels(rows: int) -> int:
    """The levels at which a split under min_score is tried, in case columns only work together."""
    return 6 if rows <= 10_000 else 3


def binary_penalty(values: Integers, cuts: Integers, categorical: Flags) -> Floats:
    """log2 of the number of possible splits: the cuts of a range, or the subsets of categories."""
    doublings = np.maximum(values - 1, 1)
    subsets = doublings + np.log2(1 - 0.5 ** np.minimum(doublings, 60))
    return np.where(categorical, subsets, np.log2(np.maximum(cuts, 1)))


def sparsity_penalty(feature: Feature) -> float:
    """What a column pays everywhere if its values have few rows each, as an identifier's have.

    Deep in the tree only a few of them meet, and would look like a cheap column of few values.
    """
    if not feature.is_categorical:
        return 0.0
    listed = [rows for rows in feature.counts[1:-1] if rows]
    is_sparse = len(listed) >= 10 and sum(listed) < 8 * len(listed)
    return 2 * math.log2(len(listed)) if is_sparse else 0.0


def multiway_penalty(values: Integers, classes: Integers) -> Integers:
    """A bit for each share that the split fits beyond those of a binary split."""
    return (values - 2) * (classes - 1)


def chance_bits(classes: Integers) -> Integers:
    """About what any binary split gains by chance from each class past the second."""
    return classes - 2


def prior_bonus(past_scores: Integers) -> Floats:
    """A column that scored higher up is less likely to be noise, so it costs less to choose."""
    bits: Floats = 0.75 * np.log2(1.0 + past_scores)
    return bits
