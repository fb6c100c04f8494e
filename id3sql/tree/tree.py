"""A whole tree, and its answers for rows held in Python."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any

from id3sql.tree.decision import positive_for, rare_among
from id3sql.tree.features import Feature, columns_read
from id3sql.tree.node_view import NodeView
from id3sql.tree.nodes import Key, Node, Prediction, Relation
from id3sql.tree.predictor import Batch, Predictor, Row, TableRows, check_rows
from id3sql.tree.reasons import reasons_at
from id3sql.tree.serialization import TreeFields, from_document, to_document
from id3sql.tree.values import Value
from id3sql.tree.words import condition_words, percent, rule_words, value_words

_VALUES_PER_CONDITION = 12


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
    """The positive class or, where there is none, the label."""

    def __str__(self) -> str:
        answer = f"{value_words(self.label)} ({percent(self.probabilities[self.label])})"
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
    def rare_class(self) -> int | None:
        """The index of the class that accuracy would hide: that named positive, if it is rare.

        With none named, it is the largest of any rare classes.
        """
        counts = self.root.counts
        rare = [at for at, is_rare in enumerate(rare_among(counts)) if is_rare]
        if self.decision.positive is not None:
            rare = [at for at in rare if at == self.decision.positive]
        return max(rare, key=counts.__getitem__, default=None)

    @property
    def columns(self) -> list[str]:
        """Those that a row must have."""
        return columns_read(self.features)

    @property
    def target_feature(self) -> Feature:
        return Feature(self.target, self.target_kind, self.classes)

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

    def relabelled(self, threshold: float | None, positive: Value | None = None) -> "Tree":
        """With the same probabilities and another threshold. Its `training` is left as it was."""
        if positive is None and self.decision.positive is not None:
            positive = self.classes[self.decision.positive]
        settings = replace(self.settings, threshold=threshold, positive=positive)
        index = positive_for(settings, self.target_feature)
        decision = replace(self.decision, positive=index, threshold=threshold)

        def rebuilt(place: NodeView) -> Node:
            node, shares = place.node, place.probabilities
            if isinstance(node, Prediction):
                label = self.classes[decision.choose(shares, total=1)]
                return replace(node, label=label, probabilities=shares)
            below = zip(node.relations, map(rebuilt, place.children), strict=True)
            relations = tuple(replace(relation, child=child) for relation, child in below)
            return replace(node, relations=relations, probabilities=shares)

        return replace(self, root=rebuilt(self.places[0]), decision=decision, settings=settings)

    def rule(self, place: NodeView, most_values: int | None = None) -> str:
        """The conditions that lead to a node, in words."""
        return rule_words(self.features, place.conditions, most_values)

    def reasons(self, place: NodeView) -> tuple[str, ...]:
        """As `Explanation.reasons`, for a row that stops there."""
        return reasons_at(self.features, place, self.classes.index(self.reasons_for(place)))

    def reasons_for(self, place: NodeView) -> Value:
        return place.label if self.positive is None else self.classes[self.positive]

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
            rule=self.rule(place),
            conditions=tuple(
                condition_words(self.features[name], test, _VALUES_PER_CONDITION)
                for name, test in place.conditions.items()
            ),
            reasons=self.reasons(place),
            reasons_for=self.reasons_for(place),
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
