"""Where along a column a class begins or ends, so that a bin edge can lie exactly there."""

from typing import NamedTuple

import numpy as np

from id3sql.learn.ragged import Flags, Floats, Integers, Ragged

MAX_BOUNDARIES = 2000
_MIN_BITS = 10
_REACHES = (0, 2, 6, 14, 30)
"""How many more of a class's values are taken to measure its density."""


class ClassValues(NamedTuple):
    """A sample's rows by value and class. Shape (entries,), and each pair occurs once."""

    values: Integers
    """Ranks among the distinct values, from 0."""
    classes: Integers
    rows: Integers


class Boundaries(NamedTuple):
    gaps: Integers
    """Ascending. Gap i lies between the values of ranks i and i + 1."""
    is_sharp: Flags
    """Whether a rare class begins or ends there, or one class gives way to another outright."""


def find_boundaries(sample: ClassValues, is_rare: Flags) -> Boundaries:
    """The gaps that chance would not leave. `is_rare` has shape (classes,)."""
    totals = np.bincount(sample.values, sample.rows).astype(np.int64)
    if len(changes := _lookup_changes(sample, totals)):
        return Boundaries(changes, np.ones(len(changes), dtype=bool))
    order = np.lexsort((sample.values, sample.classes))
    values, classes, rows = (each[order] for each in sample)
    begins = _beginnings(ClassValues(values, classes, rows), totals)
    mirrored = ClassValues(len(totals) - 1 - values[::-1], classes[::-1], rows[::-1])
    ends = _beginnings(mirrored, totals[::-1])[::-1]

    strengths, of_rare = np.zeros((2, len(totals))), np.zeros(len(totals), dtype=bool)
    for side, found, gaps in zip(strengths, (begins, ends), (values - 1, values), strict=True):
        at = (found > 1).nonzero()[0]
        np.maximum.at(side, gaps[at], found[at])
        of_rare[gaps[at[is_rare[classes[at]]]]] = True
    strongest = strengths.max(axis=0).round(6)
    gaps = strongest.nonzero()[0]
    gaps = np.sort(gaps[(-strongest[gaps]).argsort(kind="stable")[:MAX_BOUNDARIES]])
    return Boundaries(gaps, of_rare[gaps] | (strengths.min(axis=0)[gaps] > 2))


def _lookup_changes(sample: ClassValues, totals: Integers) -> Integers:
    """Every change of class, where values repeat and each has one class, as codes do."""
    if len(sample.values) == len(totals) <= 2 * np.count_nonzero(totals > 1):
        changes = np.diff(sample.classes[sample.values.argsort()]).nonzero()[0]
        if len(changes) <= MAX_BOUNDARIES:
            return changes
    return np.zeros(0, dtype=np.int64)


def _beginnings(sample: ClassValues, totals: Integers) -> Floats:
    """For entries in order of class and value: the evidence that the class begins there, above 1
    where it is enough.

    Say g rows without the class are followed by s rows that have k + 1 of it. If the class were
    spread evenly, the chance of that would be (s / (s + g))^k.
    """
    values, classes, rows = sample
    by_class = Ragged.of_equal(classes)
    through = totals.cumsum()[values]
    before = through - totals[values]
    absent = before - np.concatenate([[0], through[:-1]])
    absent[by_class.starts] = before[by_class.starts]
    evidence = np.zeros(len(values))
    at = absent.nonzero()[0]
    # A stray row just outside a dense stretch must not hide where that begins.
    usual = by_class.spread(totals.sum() / by_class.sums(rows) - 1)[at]
    gap, class_ends, so_far = np.maximum(absent[at], usual), by_class.stops - 1, rows.cumsum()
    class_ends, earlier, start = by_class.spread(class_ends)[at], (so_far - rows)[at], before[at]
    bits = np.zeros(len(at))
    for reach in _REACHES:
        last = np.minimum(at + reach, class_ends)
        np.maximum(
            bits,
            (so_far[last] - earlier - 1) * np.log2(1 + gap / (through[last] - start)),
            out=bits,
        )
    evidence[at] = bits / by_class.spread(_MIN_BITS + np.log2(by_class.lengths))[at]
    return evidence
