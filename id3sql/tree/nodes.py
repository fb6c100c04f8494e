"""Keys, Relations and Predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from id3sql.tree.amounts import Amounts
from id3sql.tree.values import Value

MAX_DEPTH = 128
"""No tree is deeper, so that nested JSON and recursive walks stay within Python's stack."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Condition:
    """A set of values or, where `values` is None, the range from `at_least` up to `below`.

    `null` adds NULL. `other` adds every value that the column's Feature does not list.
    """

    values: tuple[Value, ...] | None = None
    at_least: Value | None = None
    below: Value | None = None
    null: bool = False
    other: bool = False

    def narrowed(self, later: "Condition") -> "Condition":
        """The condition that holds where both this and a later one on the same column do."""
        null = self.null and later.null
        if self.values is None and later.values is None:
            lows = [bound for bound in (self.at_least, later.at_least) if bound is not None]
            highs = [bound for bound in (self.below, later.below) if bound is not None]
            return Condition(
                at_least=max(lows, default=None), below=min(highs, default=None), null=null
            )
        allowed = set(self.values or ())
        values = tuple(value for value in later.values or () if value in allowed)
        return Condition(values=values, null=null, other=self.other and later.other)


@dataclass(frozen=True, slots=True, kw_only=True)
class Relation(Condition):
    """One outcome of a Key's test, and the node that it leads to."""

    child: "Node"


@dataclass(frozen=True, slots=True)
class Key:
    """A node that tests one column. `counts` are its training rows, one number per class."""

    column: str
    counts: tuple[int, ...]
    relations: tuple[Relation, ...]
    gains: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)
    """What the best split on each candidate column would gain here, per row."""
    probabilities: tuple[float, ...] = field(default=(), compare=False, repr=False)
    """One per class. Empty in a model of format 1, where they follow from the counts."""
    amounts: Amounts | None = field(default=None, repr=False)
    """In a regression tree, where `counts` has one number."""
    scores: tuple[int, ...] = field(default=(), repr=False)
    """In a tree that corrects another: what it adds for a row that stops here."""


@dataclass(frozen=True, slots=True)
class Prediction:
    """A leaf."""

    label: Value
    counts: tuple[int, ...]
    gains: Mapping[str, float] = field(default_factory=dict, compare=False, repr=False)
    probabilities: tuple[float, ...] = field(default=(), compare=False, repr=False)
    amounts: Amounts | None = field(default=None, repr=False)
    scores: tuple[int, ...] = field(default=(), repr=False)


Node: TypeAlias = Key | Prediction
