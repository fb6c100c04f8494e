"""The words on nodes and edges, which every format shares."""

from dataclasses import dataclass

from id3sql.tree import Key, Node, NodeView, Tree
from id3sql.tree.words import condition_words, percent, printable, value_words

_MAX_CLASSES = 3


@dataclass(frozen=True, slots=True)
class NodeLabel:
    """What a node shows."""

    title: str
    """The column that a Key tests, or a leaf's answer."""
    size: str
    shares: tuple[str, ...]
    """The commonest classes with their shares of the node's rows, then the rest together.

    For an amount: its mean and its spread.
    """

    @property
    def mix(self) -> str:
        return ", ".join(self.shares)

    @property
    def details(self) -> str:
        return f"{self.size}: {self.mix}"


def node_label(tree: Tree, place: NodeView) -> NodeLabel:
    node = place.node
    title = f"{printable(node.column)}?" if isinstance(node, Key) else tree.words(node.label)
    if node.amounts:
        shares = (
            f"mean {tree.words(node.amounts.mean)}",
            f"spread {tree.words(node.amounts.spread)}",
        )
        return NodeLabel(title, counted(place.rows, "row"), shares)
    return NodeLabel(title, counted(place.rows, "row"), _class_shares(tree, node, place.rows))


def _class_shares(tree: Tree, node: Node, rows: int) -> tuple[str, ...]:
    present = [at for at, count in enumerate(node.counts) if count]
    present.sort(key=lambda at: -node.counts[at])
    shown = present if len(present) <= _MAX_CLASSES + 1 else present[:_MAX_CLASSES]
    parts = [(value_words(tree.classes[at]), node.counts[at]) for at in shown]
    # A number beside a percentage would read as one figure.
    form = "{} ({})" if any(words[-1].isdigit() for words, _ in parts) else "{} {}"
    if rest := present[len(shown) :]:
        parts.append((f"{len(rest):,} others", sum(node.counts[at] for at in rest)))
    return tuple(form.format(words, percent(count / rows)) for words, count in parts)


def edge_label(tree: Tree, place: NodeView, most_values: int | None = None) -> str:
    """The condition that leads to a node from its parent."""
    if place.step is None:
        return "all rows"
    return condition_words(tree.features[place.step[0]], place.step[1], most_values)


def cut_label(place: NodeView) -> str:
    """What stands in for the part of a tree below a node, where that is not shown."""
    leaves, pending = 0, [place]
    while pending:
        children = pending.pop().children
        leaves += not children
        pending.extend(children)
    return f"{counted(leaves, 'leaf', 'leaves')} below"


def shape_label(tree: Tree) -> str:
    """Such as `14 rows, 5 leaves, depth 2`."""
    leaves = counted(tree.leaves, "leaf", "leaves")
    return f"{counted(tree.rows, 'row')}, {leaves}, depth {tree.depth}"


def boosting_note(tree: Tree) -> str:
    """For whatever shows the readable tree of a model that has more."""
    if tree.boosting is None:
        return ""
    more = counted(len(tree.boosting.trees), "more tree")
    leaves = counted(tree.boosting.leaves, "leaf", "leaves")
    return f"This is the readable tree. Scores come from its sum with {more}, of {leaves} in all."


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"
