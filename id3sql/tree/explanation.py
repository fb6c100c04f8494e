"""A model's answer for one row, and why."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from id3sql.tree.node_view import NodeView
from id3sql.tree.nodes import Relation
from id3sql.tree.values import Value


@dataclass(frozen=True, slots=True)
class Explanation:
    """Why a row got its label."""

    label: Value
    probabilities: Mapping[Value, float]
    node_id: int
    path: list[tuple[str, Relation]] = field(repr=False)
    rule: str
    rows: int
    """Training rows that the rule covers."""
    unmatched: str | None
    """The column whose value matched no Relation, if the row stopped short of a leaf."""
    conditions: tuple[str, ...]
    """The parts of the rule, one for each column, with long lists of values cut short."""
    reasons: tuple[str, ...]
    """The conditions that raised the probability of `reasons_for`, strongest first."""
    reasons_for: Value
    """The positive class or, where there is none, the label. For an amount, the target's name."""
    answer: str = ""
    """The label and its probability, or the amount, in words."""
    spread: float | None = None
    """For an amount: the standard deviation of the rule's training rows."""
    is_boosted: bool = False
    """Whether the answer comes from a sum of trees, of which the rule tells only the first."""

    def __str__(self) -> str:
        link = "; the readable tree has" if self.is_boosted else " because"
        stop = f"; no branch for this {self.unmatched}" if self.unmatched else ""
        return f"{self.answer}{link} {self.rule} [{self.rows:,} training rows{stop}]"


class Answer(NamedTuple):
    """What a model says of a row."""

    place: NodeView
    """Where it stops in the readable tree."""
    label: Value
    probabilities: tuple[float, ...]
