"""The small trees that correct a readable one, and how their sum becomes an answer.

Scores are integers, and all steps up to the last division are too, so every engine gets the same
answer to the last bit. Stored versions rely on these steps, so they must never change.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import mul

from id3sql.tree.decision import Decision
from id3sql.tree.nodes import Key, Node

MAX_CLASSES = 32

DOUBLING = 256
"""A class whose score is higher by this much is twice as likely."""
MAX_GAP = 29 * DOUBLING
ODDS_TERMS = (2**30, 2_816_768, 2_811)
"""a - f·(b - c·f) is 2^30 / 2^(f / DOUBLING) to within 0.3%, and exactly that at both ends."""

Scores = tuple[int, ...]
"""One for each class. With two, only the second's lead; with an amount, that in `Scale.step`s."""


@dataclass(frozen=True)
class Boosting:
    """A row's score is the start at its node in the readable tree, plus one from each tree."""

    starts: tuple[Scores, ...] = field(repr=False)
    trees: tuple[Node, ...] = field(repr=False)
    predicted: tuple[int, ...] = field(default=(), compare=False)
    """The training rows that the sum puts in each of the model's `groups`, if that is known."""

    @cached_property
    def scores(self) -> list[list[Scores]]:
        """Of the starts and then of each tree, by node id."""
        return [[*self.starts], *([node.scores for node in walk(each)] for each in self.trees)]

    @property
    def leaves(self) -> int:
        return sum(not isinstance(node, Key) for each in self.trees for node in walk(each))

    @property
    def bounds(self) -> list[tuple[int, int]]:
        """The lowest and highest that each score can be, at any point of the sum."""
        by_score = zip(*(zip(*each, strict=True) for each in self.scores), strict=True)
        return [
            (sum(min(0, *each) for each in trees), sum(max(0, *each) for each in trees))
            for trees in by_score
        ]

    def total(self, stops: Sequence[int]) -> Scores:
        """For a row that stops at these nodes of the readable tree and of each other."""
        return tuple(map(sum, zip(*map(list.__getitem__, self.scores, stops), strict=True)))


def score_count(classes: int) -> int:
    return classes if classes > 2 else 1


def walk(node: Node) -> Iterator[Node]:
    """In the order of their ids."""
    yield node
    for relation in node.relations if isinstance(node, Key) else ():
        yield from walk(relation.child)


def odds_at(gap: int) -> int:
    """Of a class whose score is so far below the highest."""
    halvings, rest = divmod(min(gap, MAX_GAP), DOUBLING)
    whole, linear, square = ODDS_TERMS
    return (whole - rest * (linear - square * rest)) >> halvings


def class_answer(decision: Decision, scores: Scores) -> tuple[int, tuple[float, ...]]:
    """The index of the label, and each class's probability."""
    scores = (0, *scores) if len(scores) == 1 else scores
    top = max(scores)
    odds = [odds_at(top - each) for each in scores]
    total = sum(odds)
    probabilities = tuple([each / total for each in odds])
    weighted = [*map(mul, map(float, decision.weights), odds)] if decision.weights else [*odds]
    if decision.threshold is not None and decision.positive is not None:
        if probabilities[decision.positive] >= decision.threshold:
            return decision.positive, probabilities
        weighted[decision.positive] = -1
    return weighted.index(max(weighted)), probabilities
