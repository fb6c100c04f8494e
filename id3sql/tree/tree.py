"""A whole tree, and its answers for rows held in Python."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

from id3sql.arguments import checked
from id3sql.errors import UsageError
from id3sql.tree.boosting import class_answer
from id3sql.tree.decision import positive_for, rare_among
from id3sql.tree.explanation import Answer, Explanation
from id3sql.tree.features import Feature, columns_read
from id3sql.tree.importance import importances, impurities
from id3sql.tree.node_view import NodeView
from id3sql.tree.nodes import Key, Node, Prediction, Relation
from id3sql.tree.parsing import from_document
from id3sql.tree.predictor import Batch, Predictor, Row, TableRows, check_rows
from id3sql.tree.reasons import check_reasons, reasons_at
from id3sql.tree.serialization import TreeFields, to_document
from id3sql.tree.values import Value
from id3sql.tree.words import condition_words, percent, rule_words, value_words

_VALUES_PER_CONDITION = 12


@dataclass(frozen=True, kw_only=True, repr=False)
class Tree(TreeFields):
    """A trained model. Class counts and probabilities follow the order of `classes`.

    Of a boosted model, the predictions are those of the whole sum, and all else is about `root`.
    """

    @property
    def groups(self) -> tuple[Value, ...]:
        """What predictions are counted by: the classes, or a few bands of amounts."""
        return self.classes if self.regression is None else self.regression.bands

    def group_of(self, label: Value) -> int:
        return (
            self._class_indexes[label]
            if self.regression is None
            else self.regression.band_of(label)
        )

    def words(self, label: Value) -> str:
        """A class or an amount, as it is shown."""
        return value_words(label) if self.regression is None else self.regression.scale.words(label)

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
        """The commonest class in training, or the mean amount: the guess to beat."""
        if self.root.amounts:
            return self.root.amounts.mean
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
        counts = self.root.counts if self.classes else ()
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
        return Feature(self.target, self.target_kind, self.classes or None)

    @cached_property
    def impurities(self) -> list[float]:
        return impurities(self.places)

    @property
    def importances(self) -> dict[str, float]:
        """Each tested column's share of the information that all splits gain, largest first.

        In a regression tree, it is their share of the variance of the predictions.
        """
        return importances(self.places)

    def with_training(self, **facts: Any) -> "Tree":
        """With other facts of `Training`. It shares what is cached, which may be large."""
        tree = replace(self, training=replace(self.training, **facts))
        vars(tree).update(vars(self) | vars(tree))
        return tree

    def relabelled(self, threshold: float | None, positive: Value | None = None) -> "Tree":
        """With the same probabilities and another threshold. Its `training` is left as it was."""
        if self.regression:
            raise UsageError(
                f"The model predicts an amount, {self.target!r}, so it has no threshold, positive"
                " class or costs. For those, train on a column of classes."
            )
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

        boosting = self.boosting and replace(self.boosting, predicted=())
        root = rebuilt(self.places[0])
        return replace(self, root=root, decision=decision, settings=settings, boosting=boosting)

    def rule(self, place: NodeView, most_values: int | None = None) -> str:
        """The conditions that lead to a node, in words."""
        return rule_words(self.features, place.conditions, most_values)

    def reasons(self, place: NodeView) -> tuple[str, ...]:
        """As `Explanation.reasons`, for a row that stops there and gets its label."""
        if self.regression:
            reach = self.regression.scale.reach
            return reasons_at(self.features, place, lambda view: view.label / reach)
        at = self.group_of(self.reasons_for(place))
        return reasons_at(self.features, place, lambda view: view.probabilities[at])

    def reasons_for(self, place: NodeView) -> Value:
        if self.regression:
            return self.target
        return place.label if self.positive is None else self.classes[self.positive]

    @property
    def has_reasons_by_label(self) -> bool:
        """Whether reasons are for the readable tree's label, and so say nothing of another."""
        return self.regression is None and self.positive is None

    def to_dict(self) -> dict[str, Any]:
        """The export format, ready for `json.dumps`."""
        return to_document(self)

    @staticmethod
    def from_dict(document: object) -> "Tree":
        """The tree that `to_dict` described. All of it is validated."""
        return Tree(**vars(from_document(document)))

    def locate(self, row: Row) -> NodeView:
        """The place at which a row stops."""
        return self.places[self._predictors[0].walk(row)]

    def answer(self, row: Row) -> Answer:
        first, *others = self._predictors
        return self._answer_at([first.walk(row), *(each.descend(row) for each in others)])

    def predict(self, row: Row) -> Value:
        return (self.answer(row) if self.boosting else self.locate(row)).label

    def predict_proba(self, row: Row) -> dict[Value, float]:
        if self.regression:
            raise UsageError(f"{self.target!r} is an amount, with no probabilities. Use predict.")
        return dict(zip(self.classes, self.answer(row).probabilities, strict=True))

    def predict_many(self, rows: Iterable[Row]) -> Iterator[Value]:
        """The label of each row, one at a time."""
        check_rows(rows)
        if isinstance(rows, TableRows) and rows.is_untouched:
            return chain.from_iterable(self._labels_by_batch(rows.batches))
        return self._labels(self._predictors, self._predictors[0].walk, rows)

    @checked
    def predict_frame(self, frame: Any, *, reasons: int = 0) -> Any:
        """A scores table's columns for the rows of a pandas or Polars frame, as such a frame."""
        from id3sql.frames.scores import score_frame

        check_reasons(reasons)
        return score_frame(self, frame, reasons)

    def explain(self, row: Row) -> Explanation:
        place, label, probabilities = self.answer(row)
        shares = dict(zip(self.classes, probabilities, strict=True))
        is_overruled = self.has_reasons_by_label and label != place.label
        return Explanation(
            label=label,
            probabilities=shares,
            node_id=place.id,
            path=place.path,
            rule=self.rule(place),
            conditions=tuple(
                condition_words(self.features[name], test, _VALUES_PER_CONDITION)
                for name, test in place.conditions.items()
            ),
            reasons=() if is_overruled else self.reasons(place),
            reasons_for=label if is_overruled else self.reasons_for(place),
            rows=place.rows,
            unmatched=place.node.column if isinstance(place.node, Key) else None,
            answer=self.words(label) + (f" ({percent(shares[label])})" if shares else ""),
            spread=place.node.amounts.spread if place.node.amounts else None,
            is_boosted=self.boosting is not None,
        )

    def __repr__(self) -> str:
        more = f", and {len(self.boosting.trees)} more trees" if self.boosting else ""
        return f"<Tree for {self.target!r}: {self.leaves:,} leaves, depth {self.depth}{more}>"

    def __str__(self) -> str:
        from id3sql.report.text import tree_text

        return tree_text(self)

    def _repr_svg_(self) -> str:
        from id3sql.report.svg import notebook_svg

        return notebook_svg(self)

    def _repr_html_(self) -> str:
        from id3sql.report.notebook import tree_html

        return tree_html(self)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fields alone; what is cached is built again."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def _class_indexes(self) -> dict[Value, int]:
        return {label: at for at, label in enumerate(self.classes)}

    @cached_property
    def _predictors(self) -> list[Predictor]:
        return self._predictors_for(None)

    def _predictors_for(self, names: Sequence[str] | None) -> list[Predictor]:
        """Of the readable tree, and then of any others."""
        strict = self.settings.on_unseen == "error"
        return [
            Predictor(root, self.features, strict=strict and root is self.root, names=names)
            for root in (self.root, *(self.boosting.trees if self.boosting else ()))
        ]

    def _answer_at(self, stops: Sequence[int]) -> Answer:
        place = self.places[stops[0]]
        if self.boosting is None:
            return Answer(place, place.label, place.probabilities)
        scores = self.boosting.total(stops)
        if self.regression and place.node.amounts:
            scale = self.regression.scale
            return Answer(
                place, scores[0] * scale.step + scale.centre + place.node.amounts.excess, ()
            )
        chosen, probabilities = class_answer(self.decision, scores)
        return Answer(place, self.classes[chosen], probabilities)

    def _labels(
        self, predictors: Sequence[Predictor], first: Callable[[Any], int], rows: Iterable[Any]
    ) -> Iterator[Value]:
        if self.boosting is None:
            return map(self._place_labels.__getitem__, map(first, rows))
        steps = [first, *(each.descend for each in predictors[1:])]
        return (self._answer_at([step(row) for step in steps]).label for row in rows)

    @cached_property
    def _place_labels(self) -> list[Value]:
        return [place.label for place in self.places]

    def _labels_by_batch(self, batches: Iterable[Batch]) -> Iterator[Iterable[Value]]:
        predictors = None
        for names, rows in batches:
            if predictors is None:
                self.locate(dict(zip(names, rows[0], strict=True)))  # names what is missing
                predictors = self._predictors_for(names)
            yield self._labels(predictors, predictors[0].descend, rows)

    def _place(
        self, number: int, node: Node, parent: NodeView | None, relation: Relation | None
    ) -> NodeView:
        depth = parent.depth + 1 if parent else 0
        if node.amounts:
            return NodeView(number, node, parent, relation, depth, node.amounts.value, (), 0.0)
        probabilities = node.probabilities or self.decision.smoothed(
            node.counts, parent.probabilities if parent else None
        )
        if isinstance(node, Prediction):
            chosen = self.group_of(node.label)
        elif node.probabilities:
            chosen = self.decision.choose(probabilities, total=1)
        else:
            chosen = self.decision.choose(node.counts)
        label, confidence = self.classes[chosen], probabilities[chosen]
        return NodeView(number, node, parent, relation, depth, label, probabilities, confidence)
