"""Taking back splits that are unlikely to help on new rows."""

from collections.abc import Sequence

import numpy as np

from id3sql.learn import evidence
from id3sql.learn.counter import Integers
from id3sql.learn.criteria import Criterion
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


def prune(root: Sprout, criterion: Criterion) -> None:
    """From the bottom up, make a leaf of each node that is expected to err no more as one.

    The noisier the table, the more of a split's fit is luck, so the more its charge counts.
    """
    sprouts = list(root.walk())
    counts = np.array([sprout.counts for sprout in sprouts])
    errors = dict(zip(sprouts, _pessimistic_errors(counts, criterion).tolist(), strict=True))
    mean_weights = (criterion.weigh(counts).sum(axis=1) / counts.sum(axis=1)).tolist()
    price = _ERRORS_A_BIT * _noise(sprouts, counts, criterion)
    sure = _leading_to(sprouts, evidence.SURE)
    for sprout, weight in zip(reversed(sprouts), reversed(mean_weights), strict=True):
        if sprout.children and sprout not in sure:
            below = sum(map(errors.__getitem__, sprout.children))
            below += price * weight * sprout.split.charge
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


def _noise(sprouts: Sequence[Sprout], counts: Integers, criterion: Criterion) -> float:
    """The share of rows that the likely splits alone get wrong."""
    if sprouts[0].rows < evidence.SMALL_TABLE:
        return 0.0  # too few rows for any split to be likely, however clean they are
    likely = _leading_to(sprouts, evidence.LIKELY)
    reached = {sprouts[0]}.union(*(sprout.children for sprout in likely)) - likely
    amounts = criterion.weigh(counts[[sprout in reached for sprout in sprouts]])
    wrong = 1 - amounts.max(axis=1).sum() / amounts.sum()
    # Errors that scatter over many classes seldom line up into a false pattern.
    return float(wrong / max(np.count_nonzero(counts[0]) - 1, 1) ** (1 / 3))


def _pessimistic_errors(counts: Integers, criterion: Criterion) -> Floats:
    """C4.5's upper confidence limit on the errors of a leaf with each row of counts."""
    rows, amounts = counts.sum(axis=1), criterion.weigh(counts)
    sizes = amounts.sum(axis=1)
    wrong = rows * (1 - amounts.max(axis=1) / sizes)
    rate = np.minimum((np.maximum(wrong, 1) + 0.5) / rows, 1)
    pull = _DEVIATIONS**2 / rows
    limit = (rate + pull / 2 + np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)) / (1 + pull)
    flawless = 1 - _CONFIDENCE ** (1 / rows)
    errors: Floats = sizes * (flawless + np.minimum(wrong, 1) * (limit - flawless))
    return errors
