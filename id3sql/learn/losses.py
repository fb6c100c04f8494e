"""What boosting needs to know of a task: where the scores start, and how a tree moves them."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from id3sql.learn.ragged import Floats, Integers
from id3sql.learn.sum_criterion import LogLoss, SquaredError, SumCriterion
from id3sql.tree import Tree
from id3sql.tree.amounts import STEPS, Scale
from id3sql.tree.boosting import DOUBLING, Scores, score_count

_MAX_NATS = 4
_LEAVES_PER_TREE = 64
_SURE_BITS = 3000
"""A split with so many bits has only half as much held back."""
_LEAST_ODDS = 1e-3
"""A start never makes a class rarer than this, beside its share of the table."""


class Loss(ABC):
    rate: ClassVar[float]
    leaf_rows: ClassVar[int]
    held_back: ClassVar[float]
    """The most of each of the readable tree's splits that is left for the others to find again."""

    criterion: SumCriterion
    starts: tuple[Scores, ...]
    """For each node of the readable tree."""
    unit: float
    """The score for a mean of 1, by the criterion."""
    max_mean: float

    def __init__(self, tree: Tree) -> None:
        left = math.fsum(tree.impurities[each.id] for each in tree.places if not each.children)
        self.noise = left / tree.impurities[0]
        """The share of the root's impurity that the readable tree leaves."""

    @property
    def max_step(self) -> int:
        """The most that one tree adds to a score, or takes from it."""
        return math.ceil(self.rate * self.unit * self.max_mean)

    def steps(self, sums: Integers) -> tuple[Scores, ...]:
        """What nodes with these sums add to the scores."""
        means = self.criterion.means(sums).clip(-self.max_mean, self.max_mean)
        return _as_scores(self.rate * self.unit * means.T)

    def _hold_back(self, tree: Tree, scores: Floats) -> Floats:
        """The tree's own scores, of shape (nodes, outputs), with each split's step made smaller.

        Many small trees estimate a step better than one did. But they must have the rounds and
        the leaves to make up for it, and a tree that is nearly exact has little to gain.
        """
        impurities, held = tree.impurities, scores.copy()
        room = min(5, 0.25 / (1 - self.rate) ** tree.settings.boost) * math.sqrt(self.noise)
        share = min(self.held_back, room) / (
            1 + tree.leaves / (_LEAVES_PER_TREE * tree.settings.boost)
        )
        for place in tree.places:
            if ids := [each.id for each in place.children]:
                bits = max(
                    self._bits(place.rows, impurities[place.id], sum(impurities[at] for at in ids)),
                    0,
                )
                kept = 1 - share * _SURE_BITS / (_SURE_BITS + bits)
                held[ids] = held[place.id] + kept * (scores[ids] - scores[place.id])
        return held

    @abstractmethod
    def _bits(self, rows: int, before: float, after: float) -> float:
        """Of a split, from its node's impurity and its children's."""


class AmountLoss(Loss):
    rate, leaf_rows, held_back = 0.3, 15, 0.85
    unit, max_mean = 1, STEPS
    criterion: SquaredError

    def __init__(self, tree: Tree, scale: Scale) -> None:
        super().__init__(tree)
        self.criterion, self.scale = SquaredError(tree.rows), scale
        amounts = [each.node.amounts for each in tree.places if each.node.amounts]
        clipped = np.array([[each.value - each.excess] for each in amounts])
        steps = ((clipped - scale.centre) / scale.step).clip(-STEPS, STEPS)
        self.starts = _as_scores(self._hold_back(tree, steps))

    def _bits(self, rows: int, before: float, after: float) -> float:
        return rows / 2 * math.log2(max(before, 1e-300) / max(after, 1e-300))


class ClassLoss(Loss):
    rate, leaf_rows, held_back = 0.5, 5, 0.62
    unit, max_mean = DOUBLING / math.log(2), _MAX_NATS
    criterion: LogLoss

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree)
        self.criterion = LogLoss(score_count(len(tree.classes)), tree.rows)
        shares = np.array([each.probabilities for each in tree.places])
        logs = np.log2(np.maximum(shares, np.maximum(_LEAST_ODDS * shares[0], 1e-12)))
        self.starts = self.scores_of(self._hold_back(tree, logs))

    @staticmethod
    def scores_of(logs: Floats) -> tuple[Scores, ...]:
        """From log2 of the odds, of shape (nodes, classes)."""
        return _as_scores(DOUBLING * (logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs))

    def _bits(self, rows: int, before: float, after: float) -> float:
        return before - after


def loss_of(tree: Tree) -> AmountLoss | ClassLoss:
    return AmountLoss(tree, tree.regression.scale) if tree.regression else ClassLoss(tree)


def _as_scores(numbers: Floats) -> tuple[Scores, ...]:
    return tuple(map(tuple, np.rint(numbers).astype(np.int64).tolist()))
