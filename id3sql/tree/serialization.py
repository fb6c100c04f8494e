"""A tree as a JSON document: the export format."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from id3sql.tree.amounts import Amounts, Regression
from id3sql.tree.boosting import Boosting
from id3sql.tree.decision import Decision
from id3sql.tree.features import Feature
from id3sql.tree.nodes import Condition, Node, Prediction
from id3sql.tree.provenance import Training
from id3sql.tree.settings import Settings, Task
from id3sql.tree.values import Kind, Value, to_json

FORMAT = 2
"""It adds probabilities, date parts, amounts and boosting. A model keeps its own format."""

Document = dict[str, Any]


@dataclass(frozen=True, kw_only=True, repr=False)
class TreeFields:
    """All that a Tree holds, and so all that is stored."""

    target: str
    classes: tuple[Value, ...]
    """Empty in a regression tree."""
    root: Node
    features: Mapping[str, Feature]
    """The columns that any of its trees tests, in table order."""
    target_kind: Kind = Kind.TEXT
    decision: Decision = field(default_factory=Decision)
    regression: Regression | None = None
    boosting: Boosting | None = None
    settings: Settings = field(default_factory=Settings, compare=False)
    training: Training = field(default_factory=Training, compare=False)

    @property
    def task(self) -> Task:
        return "classification" if self.regression is None else "regression"


def to_document(tree: TreeFields) -> Document:
    return {**header_document(tree), "root": _node_document(tree.root)}


def header_document(tree: TreeFields) -> Document:
    """All of the document but its `root`."""
    decision, training = tree.decision, tree.training
    zones = {"has_zone": dict(training.has_zone), "from_frame": training.from_frame}
    return {
        "format": FORMAT if tree.root.probabilities or tree.regression else 1,
        "target": tree.target,
        "target_kind": tree.target_kind.value,
        "classes": [to_json(label) for label in tree.classes],
        "weights": decision.weights and list(decision.weights),
        "positive": None if decision.positive is None else to_json(tree.classes[decision.positive]),
        "threshold": decision.threshold,
        "settings": tree.settings.for_task(tree.task).to_dict(),
        "features": [_feature_document(feature) for feature in tree.features.values()],
        "training": {
            "rows_without_target": training.rows_without_target,
            "left_out": dict(training.left_out),
            "giveaways": list(training.giveaways),
            "notes": list(training.notes),
            "evaluations": list(training.evaluations),
            "sample_rows": training.sample_rows,
            "held_out_counts": {str(at): [*rows] for at, rows in training.held_out_counts.items()},
            "held_out_amounts": {str(at): [*of] for at, of in training.held_out_amounts.items()},
            "held_out_from": training.held_out_from,
            **(zones if training.has_zone else {}),
        },
        **({"regression": _regression_document(tree.regression)} if tree.regression else {}),
        **({"boosting": _boosting_document(tree.boosting)} if tree.boosting else {}),
    }


def condition_document(condition: Condition) -> Document:
    document: Document = {}
    if condition.values is not None:
        document["values"] = [to_json(value) for value in condition.values]
    if condition.at_least is not None:
        document["at_least"] = to_json(condition.at_least)
    if condition.below is not None:
        document["below"] = to_json(condition.below)
    if condition.other:
        document["other"] = True
    document["null"] = condition.null
    return document


def amounts_document(amounts: Amounts) -> Document:
    document = {"value": amounts.value, "mean": amounts.mean, "spread": amounts.spread}
    return document | ({"excess": amounts.excess} if amounts.excess else {})


def _regression_document(regression: Regression) -> Document:
    scale = regression.scale
    return {"centre": scale.centre, "reach": scale.reach, "edges": list(regression.edges)}


def _boosting_document(boosting: Boosting) -> Document:
    return {
        "starts": [*map(list, boosting.starts)],
        "trees": [*map(_node_document, boosting.trees)],
        "predicted": list(boosting.predicted),
    }


def _feature_document(feature: Feature) -> Document:
    name, points = (
        ("edges", feature.edges) if feature.values is None else ("values", feature.values)
    )
    return {
        "name": feature.name,
        "kind": feature.kind.value,
        name: [to_json(point) for point in points],
        "counts": list(feature.counts),
        **({"part": feature.part.value, "source": feature.source} if feature.part else {}),
    }


def _node_document(node: Node) -> Document:
    document: Document
    if isinstance(node, Prediction):
        document = {"label": to_json(node.label), "counts": list(node.counts)}
    else:
        relations = [
            {**condition_document(relation), "child": _node_document(relation.child)}
            for relation in node.relations
        ]
        document = {"column": node.column, "counts": list(node.counts), "relations": relations}
    if node.scores:
        document.pop("label", None)
        document["scores"] = list(node.scores)
    if node.amounts:
        document |= amounts_document(node.amounts)
    if node.probabilities:
        document["probabilities"] = list(node.probabilities)
    if node.gains:
        document["gains"] = dict(node.gains)
    return document
