"""A tree as a JSON document: the export format. Reading one validates all of it."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from id3sql.errors import Id3sqlError, InvalidModelError
from id3sql.tree.date_parts import DatePart
from id3sql.tree.decision import Decision
from id3sql.tree.features import Feature
from id3sql.tree.nodes import MAX_DEPTH, Condition, Key, Node, Prediction, Relation
from id3sql.tree.provenance import Training
from id3sql.tree.settings import Settings
from id3sql.tree.values import Kind, Value, coerce, to_json

FORMAT = 2
"""It adds probabilities and date parts to format 1. A model keeps the format it was made in."""

Document = dict[str, Any]
T = TypeVar("T")


@dataclass(frozen=True, kw_only=True, repr=False)
class TreeFields:
    """All that a Tree holds, and so all that is stored."""

    target: str
    classes: tuple[Value, ...]
    root: Node
    features: Mapping[str, Feature]
    """The columns that the tree tests, in table order."""
    target_kind: Kind = Kind.TEXT
    decision: Decision = field(default_factory=Decision)
    settings: Settings = field(default_factory=Settings, compare=False)
    training: Training = field(default_factory=Training, compare=False)


def to_document(tree: TreeFields) -> Document:
    return {**header_document(tree), "root": _node_document(tree.root)}


def header_document(tree: TreeFields) -> Document:
    """All of the document but its `root`."""
    decision, training = tree.decision, tree.training
    return {
        "format": FORMAT if tree.root.probabilities else 1,
        "target": tree.target,
        "target_kind": tree.target_kind.value,
        "classes": [to_json(label) for label in tree.classes],
        "weights": decision.weights and list(decision.weights),
        "positive": None if decision.positive is None else to_json(tree.classes[decision.positive]),
        "threshold": decision.threshold,
        "settings": tree.settings.to_dict(),
        "features": [_feature_document(feature) for feature in tree.features.values()],
        "training": {
            "rows_without_target": training.rows_without_target,
            "left_out": dict(training.left_out),
            "giveaways": list(training.giveaways),
            "notes": list(training.notes),
            "evaluations": list(training.evaluations),
            "sample_rows": training.sample_rows,
            "held_out_counts": {str(at): [*rows] for at, rows in training.held_out_counts.items()},
            "held_out_from": training.held_out_from,
        },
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


def from_document(document: object) -> TreeFields:
    """The tree that a parsed JSON document describes. Nothing in it is ever executed."""
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(document, dict) or type(version) is not int:
        raise Id3sqlError("This is no id3sql model: it has no 'format'. Use `models export`.")
    if not 1 <= version <= FORMAT:
        raise Id3sqlError(
            f"The model has format {version}, and this release reads 1 to {FORMAT}. Upgrade id3sql."
        )
    try:
        return _TreeParser(document).tree()
    except KeyError as error:
        problem = f"{error} is missing"
    except RecursionError:
        problem = f"it is more than {MAX_DEPTH} levels deep"
    except (AttributeError, TypeError, ValueError) as error:
        problem = str(error)
    raise InvalidModelError(problem)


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
    if node.probabilities:
        document["probabilities"] = list(node.probabilities)
    if node.gains:
        document["gains"] = dict(node.gains)
    return document


def require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def typed(value: object, expected: type[T], what: str) -> T:
    if not isinstance(value, expected):
        raise TypeError(f"{what} must be a {expected.__name__}, not {type(value).__name__}")
    if isinstance(value, str):
        value.encode()  # JSON can spell lone surrogates, which no database holds
    return value


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and abs(value) < 1e300 and math.isfinite(value)


def _value(raw: object, kind: Kind) -> Value:
    value = coerce(typed(raw, str, "a text value") if kind is Kind.TEXT else raw, kind)
    require(value is not None, f"{raw!r} is no value")
    return value


def _sorted_values(raw: object, kind: Kind, what: str) -> tuple[Value, ...]:
    values = tuple(_value(each, kind) for each in typed(raw, list, what))
    require(all(a < b for a, b in itertools.pairwise(values)), f"{what} must be sorted, each once")
    return values


def _counts(raw: object, length: int) -> tuple[int, ...]:
    counts = tuple(typed(raw, list, "counts"))
    whole = all(type(count) is int and 0 <= count < 2**63 for count in counts)
    require(whole and len(counts) == length, f"counts must be {length} whole numbers")
    return counts


def _probabilities(raw: object, length: int) -> tuple[float, ...]:
    shares = typed(raw, list, "probabilities")
    usable = len(shares) == length and all(type(each) in (int, float) for each in shares)
    usable = usable and min(shares) >= 0 and max(shares) <= 1 and abs(sum(shares) - 1) < 1e-6
    require(usable, f"probabilities must be {length} numbers from 0 to 1 that add up to 1")
    return tuple(map(float, shares))


def _kind_of(values: Sequence[object]) -> Kind:
    if all(isinstance(value, str) for value in values):
        return Kind.TEXT
    return Kind.INTEGER if all(isinstance(value, int) for value in values) else Kind.FLOAT


def _relations_by_column(node: Document) -> Iterator[tuple[str, Document]]:
    for relation in node.get("relations", ()):
        yield node["column"], relation
        yield from _relations_by_column(relation["child"])


def _implied_features(root: Document) -> Iterator[Document]:
    """Stand-ins for a document that lists no features."""
    found: dict[str, dict[str, set[Any]]] = {}
    for column, relation in _relations_by_column(root):
        points = found.setdefault(column, {"values": set(), "edges": set()})
        points["values"].update(relation.get("values") or ())
        points["edges"].update({relation.get("at_least"), relation.get("below")} - {None})
    for column, points in found.items():
        if values := sorted(points["values"]):
            yield {"name": column, "kind": _kind_of(values), "values": values}
        else:
            edges = sorted(points["edges"])
            is_dates = any(isinstance(edge, str) for edge in edges)
            yield {
                "name": column,
                "kind": Kind.DATETIME if is_dates else Kind.FLOAT,
                "edges": edges,
            }


class _TreeParser:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._nodes = 0
        self._target_kind = Kind(document.get("target_kind") or _kind_of(document["classes"]))
        self._classes = _sorted_values(document["classes"], self._target_kind, "classes")
        listed = document.get("features") or _implied_features(document["root"])
        self._features = {feature.name: feature for feature in map(self._feature, listed)}
        self._points = {
            name: frozenset(feature.values or feature.edges)
            for name, feature in self._features.items()
        }

    def tree(self) -> TreeFields:
        document = self._document
        return TreeFields(
            target=typed(document["target"], str, "target"),
            target_kind=self._target_kind,
            classes=self._classes,
            root=self._node(document["root"], 0),
            features=self._features,
            decision=self._decision(),
            settings=Settings.of(document.get("settings", {})),
            training=self._training(document.get("training", {})),
        )

    def _label(self, raw: object) -> Value:
        label = _value(raw, self._target_kind)
        require(label in self._classes, f"the label {raw!r} is not among the classes")
        return label

    def _decision(self) -> Decision:
        weights, positive, threshold = map(self._document.get, ("weights", "positive", "threshold"))
        if weights is not None:
            weights = tuple(weights)
            usable = all(_is_number(weight) and weight > 0 for weight in weights)
            require(usable and len(weights) == len(self._classes), "each class needs one weight")
        if positive is not None:
            positive = self._classes.index(self._label(positive))
        if threshold is not None:
            usable = _is_number(threshold) and 0 < threshold < 1 and positive is not None
            require(usable, "a threshold lies between 0 and 1, and needs a positive class")
        return Decision(weights, positive, threshold)

    def _training(self, document: Document) -> Training:
        def texts(raw: Any) -> tuple[str, ...]:
            return tuple(typed(text, str, "a note or name") for text in raw)

        left_out = document.get("left_out", {})
        sampled = document.get("sample_rows")
        held_out = {
            int(node_id): _counts(rows, len(self._classes) + 1)
            for node_id, rows in document.get("held_out_counts", {}).items()
        }
        require(all(0 <= at < self._nodes for at in held_out), "held-out rows stop at no node")
        require(sum(map(sum, held_out.values())) < 2**63, "the held-out counts are too large")
        start = document.get("held_out_from")
        return Training(
            held_out_counts=held_out,
            held_out_from=start
            if start is None or _is_number(start)
            else typed(start, str, "a time"),
            sample_rows=None if sampled is None else typed(sampled, int, "a count"),
            rows_without_target=typed(document.get("rows_without_target", 0), int, "a count"),
            left_out=dict(zip(texts(left_out), texts(left_out.values()), strict=True)),
            giveaways=texts(document.get("giveaways", ())),
            notes=texts(document.get("notes", ())),
            evaluations=tuple(
                typed(each, dict, "an evaluation") for each in document.get("evaluations", ())
            ),
        )

    @staticmethod
    def _feature(document: Document) -> Feature:
        name, kind = typed(document["name"], str, "a column's name"), Kind(document["kind"])
        values, edges = None, ()
        if "values" in document:
            values = _sorted_values(document["values"], kind, f"the values of {name!r}")
        else:
            require(kind is not Kind.TEXT, f"the text column {name!r} cannot have ranges")
            edges = _sorted_values(document["edges"], kind, f"the edges of {name!r}")
        width = Feature(name, kind, values, edges).width
        counts = _counts(document["counts"], width) if document.get("counts") else ()
        feature = Feature(name, kind, values, edges, counts)
        if "part" not in document:
            return feature
        part = Feature.of_part(DatePart(document["part"]), typed(document["source"], str, "source"))
        feature = replace(feature, part=part.part, source=part.source)
        require(replace(feature, counts=()) == part, f"{name!r} is not the date part that it names")
        return feature

    def _node(self, document: Document, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise RecursionError
        self._nodes += 1
        counts = _counts(typed(document, dict, "a node")["counts"], len(self._classes))
        require(sum(counts), "a node has no rows")
        gains: Mapping[str, float] = typed(document.get("gains", {}), dict, "gains")
        require(all(map(_is_number, gains.values())), "gains must be numbers")
        probabilities: tuple[float, ...] = ()
        if self._document["format"] > 1:
            probabilities = _probabilities(document["probabilities"], len(counts))
        if "column" not in document:
            return Prediction(self._label(document["label"]), counts, gains, probabilities)
        column = document["column"]
        require(column in self._features, f"the column {column!r} is not among the features")
        feature = self._features[column]
        relations = tuple([self._relation(each, feature, depth) for each in document["relations"]])
        below = tuple(map(sum, zip(*(each.child.counts for each in relations), strict=True)))
        require(below == counts, f"the counts under a test of {column!r} do not add up")
        require(_are_disjoint(relations), f"two relations on {column!r} overlap")
        return Key(column, counts, relations, gains, probabilities)

    def _relation(self, document: Document, feature: Feature, depth: int) -> Relation:
        values = document.get("values")
        if values is not None:
            values = tuple(_value(each, feature.kind) for each in typed(values, list, "values"))
        low, high = (
            None if document.get(end) is None else _value(document[end], feature.kind)
            for end in ("at_least", "below")
        )
        null, other = (typed(document.get(flag, False), bool, flag) for flag in ("null", "other"))
        bounds = {low, high} - {None}
        if feature.is_categorical:
            fits = values is not None and not bounds
        else:
            fits = not other and (values is None or not (values or bounds))
        fits = fits and self._points[feature.name] >= {*bounds, *(values or ())}
        require(fits, f"a relation does not fit the column {feature.name!r}")
        is_empty = (values == () and not (null or other)) or (
            low is not None and high is not None and low >= high
        )
        require(not is_empty, f"a relation on {feature.name!r} matches nothing")
        child = self._node(document["child"], depth + 1)
        return Relation(
            values=values, at_least=low, below=high, null=null, other=other, child=child
        )


def _are_disjoint(relations: Sequence[Relation]) -> bool:
    values = [value for relation in relations for value in relation.values or ()]
    ranges = sorted(
        (relation for relation in relations if relation.values is None),
        key=lambda relation: (relation.at_least is not None, relation.at_least or 0),
    )
    return (
        len(values) == len(set(values))
        and sum(relation.null for relation in relations) <= 1
        and sum(relation.other for relation in relations) <= 1
        and all(
            lower.below is not None and upper.at_least is not None and lower.below <= upper.at_least
            for lower, upper in itertools.pairwise(ranges)
        )
    )
