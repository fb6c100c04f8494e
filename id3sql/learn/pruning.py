"""Taking back splits that are unlikely to help on new rows."""

import math
from collections.abc import Sequence

import numpy as np

from id3sql.learn import evidence
from id3sql.learn.runs import Floats
from id3sql.learn.sprout import Sprout

_CONFIDENCE = 0.25
_DEVIATIONS = 0.6745  # the normal quantile for that confidence
_ERRORS_A_BIT = 0.85
"""What each bit of a split's charge counts as, times the noise."""


def end_trials(root: Sprout) -> None:
    """Take back the splits under the bar that led to no sure one."""
    sprouts = list(root.walk())
    sure = _leading_to(sprouts, evidence.SURE)
    for sprout in sprouts:
        if sprout.split.is_trial and sprout not in sure:
            sprout.children = ()


def prune(root: Sprout) -> None:
    """From the bottom up, make a leaf of each node that is expected to err no more as one.

    The noisier the table, the more of a split's fit is luck, so the more its charge counts.
    """
    sprouts = list(root.walk())
    errors = dict(zip(sprouts, _pessimistic_errors(sprouts).tolist(), strict=True))
    price = _ERRORS_A_BIT * _noise(sprouts)
    sure = _leading_to(sprouts, evidence.SURE)
    for sprout in reversed(sprouts):
        if sprout.children and sprout not in sure:
            below = sum(map(errors.__getitem__, sprout.children))
            below += price * sprout.split.charge * sprout.weight / sprout.rows
            if below < errors[sprout] * (1 - 1e-9):
                errors[sprout] = below
            else:
                sprout.children = ()


def _leading_to(sprouts: Sequence[Sprout], bits: float) -> set[Sprout]:
    """The splits with more evidence than this, and their ancestors."""
    found: set[Sprout] = set()
    for sprout in reversed(sprouts):
        if sprout.children and (
            sprout.split.evidence > bits or not found.isdisjoint(sprout.children)
        ):
            found.add(sprout)
    return found


def _noise(sprouts: Sequence[Sprout]) -> float:
    """The share of rows that the likely splits alone get wrong."""
    root = sprouts[0]
    if root.rows < evidence.SMALL_TABLE:
        return 0.0  # too few rows for any split to be likely, however clean they are
    likely = _leading_to(sprouts, evidence.LIKELY)
    leaves = {root}.union(*(sprout.children for sprout in likely)) - likely
    wrong = max(1 - math.fsum(leaf.right for leaf in leaves) / root.weight, 0)
    # Errors that scatter over many classes seldom line up into a false pattern.
    return wrong / math.cbrt(max(sum(map(bool, root.counts)) - 1, 1))


def _pessimistic_errors(sprouts: Sequence[Sprout]) -> Floats:
    """C4.5's upper confidence limit on the errors of each sprout as a leaf."""
    rows, sizes, right = np.array([(each.rows, each.weight, each.right) for each in sprouts]).T
    wrong = rows * (1 - right / sizes)
    rate = np.minimum((np.maximum(wrong, 1) + 0.5) / rows, 1)
    pull = _DEVIATIONS**2 / rows
    limit = (rate + pull / 2 + np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)) / (1 + pull)
    flawless = 1 - _CONFIDENCE ** (1 / rows)
    errors: Floats = sizes * (flawless + np.minimum(wrong, 1) * (limit - flawless))
    return errors
