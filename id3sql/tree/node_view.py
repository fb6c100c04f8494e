"""A node together with its place in a tree."""

from dataclasses import dataclass, field

from id3sql.tree.nodes import Condition, Key, Node, Relation
from id3sql.tree.values import Value
from id3sql.tree.words import merged


@dataclass(frozen=True, slots=True, eq=False)
class NodeView:
    """A node where it stands in its tree, with the answer for a row that stops there."""

    id: int
    """The `node_id` of scores: nodes are numbered depth first, from 0 at the root."""
    node: Node = field(repr=False)
    parent: "NodeView | None" = field(repr=False)
    relation: Relation | None = field(repr=False)
    depth: int
    label: Value
    probabilities: tuple[float, ...]
    confidence: float
    """The probability of the label. An amount has none, and so 0."""
    children: list["NodeView"] = field(default_factory=list, repr=False)

    @property
    def rows(self) -> int:
        return sum(self.node.counts)

    @property
    def step(self) -> tuple[str, Relation] | None:
        """The column and Relation that lead here from the parent; None at the root."""
        if self.parent and self.relation and isinstance(self.parent.node, Key):
            return self.parent.node.column, self.relation
        return None

    @property
    def path(self) -> list[tuple[str, Relation]]:
        """The column and Relation of each step from the root to here."""
        return [*self.parent.path, step] if self.parent and (step := self.step) else []

    @property
    def conditions(self) -> dict[str, Condition]:
        """The path, merged to one condition per column."""
        return merged(self.path)
