"""A tree of tests, apart from the form that its SQL takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from id3sql.sql.compose import Part
from id3sql.tree import Condition, Feature

Subtree: TypeAlias = "Fork | Part"
"""A further test, or the result for the rows that get here."""


@dataclass(frozen=True)
class Fork:
    feature: Feature
    branches: Sequence[tuple[Condition, Subtree]]
    otherwise: Part | None = None
    """The result for rows that match no branch; None if there can be none."""

    @cached_property
    def nesting(self) -> int:
        """How deep its CASE nests when the most nested branch carries on in the same CASE."""
        *lesser, deepest = sorted(nesting_of(step) for _, step in self.branches)
        return max(deepest, 1 + max(lesser, default=0))

    @cached_property
    def size(self) -> int:
        """The branches here and below."""
        return sum(1 + size_of(step) for _, step in self.branches)


def nesting_of(step: Subtree) -> int:
    return step.nesting if isinstance(step, Fork) else 0


def size_of(step: Subtree) -> int:
    return step.size if isinstance(step, Fork) else 0
