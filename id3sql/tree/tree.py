"""A whole tree, and its answers for rows held in Python."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

from id3sql.tree.nodes import Condition, Key, Node, Prediction, Relation
from id3sql.tree.predictor import Batch, Predictor, Row, TableRows, check_rows
from id3sql.tree.serialization import TreeFields, from_document, to_document
from id3sql.tree.values import Value
from id3sql.tree.words import merged, rule_words, value_words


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

    def __str__(self) -> str:
        answer = f"{value_words(self.label)} ({self.probabilities[self.label]:.0%})"
        stop = f"; no branch for this {self.unmatched}" if self.unmatched else ""
        return f"{answer} because {self.rule} [{self.rows:,} training rows{stop}]"


@dataclass(frozen=True, kw_only=True, repr=False)
class Tree(TreeFields):
    """A trained model. Class counts and probabilities follow the order of `classes`."""

    @cached_property
    def places(self) -> tuple[NodeView, ...]:
        """Every node, indexed by its id."""
        places: list[NodeView] = []
        pending: list[tuple[Node, NodeView | None, Relation | None]] = [(self.root, None, None)]
        while pending:
            node, parent, relation = pending.pop()
            place = self._place(len(places), node, parent, relation)
            places.append(place)
            if parent is not None:
                parent.children.append(place)
            if isinstance(node, Key):
                pending.extend((each.child, place, each) for each in reversed(node.relations))
        return tuple(places)

    @property
    def rows(self) -> int:
        return sum(self.root.counts)

    @cached_property
    def leaves(self) -> int:
        return sum(isinstance(place.node, Prediction) for place in self.places)

    @cached_property
    def depth(self) -> int:
        return max(place.depth for place in self.places)

    @property
    def majority(self) -> Value:
        """The commonest class in training: the guess to beat."""
        return self.classes[self.root.counts.index(max(self.root.counts))]

    @property
    def positive(self) -> int | None:
        """The index of the class that `p_positive` is about, if there is one."""
        if self.decision.positive is not None:
            return self.decision.positive
        return 1 if len(self.classes) == 2 else None

    @property
    def importances(self) -> dict[str, float]:
        """Each tested column's share of the information that all splits gain, largest first."""
        bits = [place.rows * entropy(place.node.counts) for place in self.places]
        gained: defaultdict[str, float] = defaultdict(float)
        for place in self.places:
            if isinstance(place.node, Key):
                left = sum(bits[child.id] for child in place.children)
                gained[place.node.column] += max(0.0, bits[place.id] - left)
        total = sum(gained.values()) or 1
        return {name: gained[name] / total for name in sorted(gained, key=lambda c: -gained[c])}

    def with_training(self, **facts: Any) -> "Tree":
        """With other facts of `Training`. It shares what is cached, which may be large."""
        tree = replace(self, training=replace(self.training, **facts))
        vars(tree).update(vars(self) | vars(tree))
        return tree

    def to_dict(self) -> dict[str, Any]:
        """The export format, ready for `json.dumps`."""
        return to_document(self)

    @staticmethod
    def from_dict(document: object) -> "Tree":
        """The tree that `to_dict` described. All of it is validated."""
        return Tree(**vars(from_document(document)))

    def locate(self, row: Row) -> NodeView:
        """The place at which a row stops."""
        return self.places[self._predictor.walk(row)]

    def predict(self, row: Row) -> Value:
        return self.locate(row).label

    def predict_proba(self, row: Row) -> dict[Value, float]:
        return dict(zip(self.classes, self.locate(row).probabilities, strict=True))

    def predict_many(self, rows: Iterable[Row]) -> Iterator[Value]:
        """The label of each row, one at a time."""
        check_rows(rows)
        labels = [place.label for place in self.places]
        stops: Iterable[int] = map(self._predictor.walk, rows)
        if isinstance(rows, TableRows) and rows.is_untouched:
            stops = chain.from_iterable(self._stops_by_batch(rows.batches))
        return map(labels.__getitem__, stops)

    def explain(self, row: Row) -> Explanation:
        place = self.locate(row)
        return Explanation(
            label=place.label,
            probabilities=dict(zip(self.classes, place.probabilities, strict=True)),
            node_id=place.id,
            path=place.path,
            rule=rule_words(place.conditions),
            rows=place.rows,
            unmatched=place.node.column if isinstance(place.node, Key) else None,
        )

    def __repr__(self) -> str:
        return f"<Tree for {self.target!r}: {self.leaves:,} leaves, depth {self.depth}>"

    def __str__(self) -> str:
        from id3sql.report.text import tree_text

        return tree_text(self)

    def _repr_svg_(self) -> str:
        from id3sql.report.svg import notebook_svg

        return notebook_svg(self)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields alone; what is cached is built again."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.root, self.features, strict=self.settings.on_unseen == "error")

    def _stops_by_batch(self, batches: Iterable[Batch]) -> Iterator[Iterable[int]]:
        predictor, strict = None, self.settings.on_unseen == "error"
        for names, rows in batches:
            if predictor is None:
                self._predictor.walk(
                    dict(zip(names, rows[0], strict=True))
                )  # names what is missing
                predictor = Predictor(self.root, self.features, strict=strict, names=names)
            yield map(predictor.descend, rows)

    def _place(
        self, number: int, node: Node, parent: NodeView | None, relation: Relation | None
    ) -> NodeView:
        probabilities = node.probabilities or self.decision.smoothed(
            node.counts, parent.probabilities if parent else None
        )
        if isinstance(node, Prediction):
            chosen = self.classes.index(node.label)
        elif node.probabilities:
            chosen = self.decision.choose(probabilities, total=1)
        else:
            chosen = self.decision.choose(node.counts)
        return NodeView(
            id=number,
            node=node,
            parent=parent,
            relation=relation,
            depth=parent.depth + 1 if parent else 0,
            label=self.classes[chosen],
            probabilities=probabilities,
            confidence=probabilities[chosen],
        )


def entropy(counts: Sequence[int]) -> float:
    """Bits per row."""
    rows = sum(counts)
    return sum(count * math.log2(rows / count) for count in counts if count) / rows
