"""Taking back splits that are unlikely to help on new rows."""

import numpy as np

from id3sql.learn.counter import Integers
from id3sql.learn.criteria import Criterion
from id3sql.learn.runs import Floats
from id3sql.learn.sprout import Sprout

SURE_SCORE = 20.0
"""A split that scored more stays even if it changes no label: it sharpens the probabilities."""
_CONFIDENCE = 0.25
_DEVIATIONS = 0.6745  # the normal quantile for that confidence


def prune(root: Sprout, criterion: Criterion) -> None:
    """From the bottom up, make a leaf of each node that is expected to err no more as one."""
    sprouts = list(root.walk())
    counts = np.array([sprout.counts for sprout in sprouts])
    errors = dict(zip(sprouts, _pessimistic_errors(counts, criterion).tolist(), strict=True))
    for sprout in reversed(sprouts):
        if sprout.children:
            below = sum(errors[child] for child in sprout.children)
            if sprout.score > SURE_SCORE:
                errors[sprout] = -np.inf
            elif below < errors[sprout] - 1e-9:
                errors[sprout] = below
            else:
                sprout.children = ()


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
