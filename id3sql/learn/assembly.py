"""From grown nodes to Keys, Relations and Predictions."""

from collections.abc import Callable, Mapping, Sequence

from id3sql.learn.branches import lowest_code
from id3sql.learn.node import Gains, GrowingNode
from id3sql.tree import Feature, Key, Node, Prediction, Relation, Value

MAX_MERGED_RELATIONS = 12


class Assembler:
    def __init__(
        self,
        features: Sequence[Feature],
        label_of: Callable[[GrowingNode], Value],
        *,
        classic: bool = False,
    ) -> None:
        self._features = features
        self._label_of = label_of
        self._classic = classic
        self._positions = {feature.name: position for position, feature in enumerate(features)}
        self._used: set[int] = set()

    def features_used(self) -> dict[str, Feature]:
        """Those that the nodes made so far test, in table order."""
        return {
            self._features[position].name: self._features[position]
            for position in sorted(self._used)
        }

    def assemble(self, node: GrowingNode) -> Node:
        gains: Mapping[str, float] = Gains(self._positions, node.gains) if node.gains else {}
        answer = node.probabilities, node.amounts, node.scores
        if not node.children:
            return Prediction(self._label_of(node), node.counts, gains, *answer)
        self._used.add(node.feature)
        feature = self._features[node.feature]
        children = _merged_children(node)
        branches = [child.codes for child in children]
        tests = map(feature.condition, branches) if self._classic else feature.conditions(branches)
        relations = []
        for test, child in zip(tests, children, strict=True):
            relations.append(
                Relation(
                    values=test.values,
                    at_least=test.at_least,
                    below=test.below,
                    null=test.null,
                    other=test.other,
                    child=self.assemble(child),
                )
            )
        node.children = ()  # so that two whole trees are never held at once
        return Key(feature.name, node.counts, tuple(relations), gains, *answer)


def _merged_children(parent: GrowingNode) -> list[GrowingNode]:
    """The children in reading order, with those that test the same column replaced by theirs."""
    pending, children = list(parent.children), []
    count = len(pending)
    for child in pending:
        extra = len(child.children) - 1
        if extra > 0 and child.feature == parent.feature and count + extra <= MAX_MERGED_RELATIONS:
            count += extra
            pending.extend(child.children)
        else:
            children.append(child)
    return sorted(children, key=lowest_code)
