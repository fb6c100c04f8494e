"""Reading the export format, and validating all of it."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from id3sql.errors import Id3sqlError, InvalidModelError
from id3sql.tree.amounts import MAX_AMOUNT, Amounts, Regression, Scale
from id3sql.tree.boosting import MAX_CLASSES, Boosting, Scores, score_count
from id3sql.tree.date_parts import DatePart
from id3sql.tree.decision import Decision
from id3sql.tree.features import Feature
from id3sql.tree.nodes import MAX_DEPTH, Key, Node, Prediction, Relation
from id3sql.tree.provenance import Training
from id3sql.tree.serialization import FORMAT, Document, TreeFields
from id3sql.tree.settings import MAX_TREES, Settings
from id3sql.tree.values import Kind, Value, coerce

T = TypeVar("T")

_MAX_SCORE = 2**30
_MAX_BANDS = 50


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


def amount(raw: object, least: float = -math.inf) -> float:
    if not (isinstance(raw, int | float) and abs(raw) <= 100 * MAX_AMOUNT and raw >= least):
        raise ValueError(f"{raw!r:.40} is no amount")
    return float(raw)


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
        self._regression = self._regression_of(document.get("regression"))
        listed = document.get("features") or _implied_features(document["root"])
        self._features = {feature.name: feature for feature in map(self._feature, listed)}
        self._points = {
            name: frozenset(feature.values or feature.edges)
            for name, feature in self._features.items()
        }

    def tree(self) -> TreeFields:
        document = self._document
        root, settings = self._node(document["root"], 0), Settings.of(document.get("settings", {}))
        return TreeFields(
            target=typed(document["target"], str, "target"),
            target_kind=self._target_kind,
            classes=self._classes,
            root=root,
            features=self._features,
            decision=self._decision(),
            regression=self._regression,
            settings=settings.for_task("regression" if self._regression else "classification"),
            training=self._training(document.get("training", {})),
            boosting=self._boosting(document.get("boosting")),
        )

    def _regression_of(self, document: Document | None) -> Regression | None:
        if document is None:
            return None
        is_of_numbers = self._target_kind.family == "numbers" and self._document["format"] > 1
        require(is_of_numbers and not self._classes, "a regression tree has numbers and no classes")
        edges = tuple(map(amount, _sorted_values(document["edges"], Kind.FLOAT, "edges")))
        require(len(edges) < _MAX_BANDS, "there are too many bands of amounts")
        return Regression(
            Scale(amount(document["centre"]), amount(document["reach"], 1e-280)), edges
        )

    def _boosting(self, document: Document | None) -> Boosting | None:
        if document is None:
            return None
        groups = len(self._regression.bands if self._regression else self._classes)
        fits = self._document["format"] > 1 and (self._regression or 1 < groups <= MAX_CLASSES)
        require(fits, f"boosting needs amounts, or from 2 to {MAX_CLASSES} classes")
        starts, trees = tuple(map(self._scores, document["starts"])), document["trees"]
        require(len(starts) == self._nodes, "each node needs one of the 'starts'")
        require(0 < len(trees) <= MAX_TREES, f"there must be from 1 to {MAX_TREES} more trees")
        predicted = _counts(document["predicted"], groups) if document.get("predicted") else ()
        return Boosting(starts, tuple(self._correction(each, 0) for each in trees), predicted)

    def _scores(self, raw: object) -> Scores:
        scores, length = tuple(typed(raw, list, "scores")), score_count(len(self._classes))
        whole = all(type(each) is int and abs(each) <= _MAX_SCORE for each in scores)
        require(whole and len(scores) == length, f"scores must be {length} whole numbers")
        return scores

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
        amounts = {
            int(node_id): (_counts([rows], 1)[0], amount(mean), amount(spread, 0))
            for node_id, (rows, mean, spread) in document.get("held_out_amounts", {}).items()
        }
        stops = (*held_out, *amounts)
        require(all(0 <= at < self._nodes for at in stops), "held-out rows stop at no node")
        require(all(rows for rows, _, _ in amounts.values()), "a held-out mean is of no rows")
        require(sum(map(sum, held_out.values())) < 2**63, "the held-out counts are too large")
        start = document.get("held_out_from")
        return Training(
            held_out_counts=held_out,
            held_out_amounts=amounts,
            held_out_from=start
            if start is None or _is_number(start)
            else typed(start, str, "a time"),
            has_zone={
                typed(name, str, "a column's name"): typed(flag, bool, "has_zone")
                for name, flag in document.get("has_zone", {}).items()
            },
            from_frame=typed(document.get("from_frame", False), bool, "from_frame"),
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
        self._nodes += 1
        counts = _counts(typed(document, dict, "a node")["counts"], len(self._classes) or 1)
        require(sum(counts), "a node has no rows")
        gains: Mapping[str, float] = typed(document.get("gains", {}), dict, "gains")
        require(all(map(_is_number, gains.values())), "gains must be numbers")
        probabilities: tuple[float, ...] = ()
        amounts = None
        if self._regression:
            figures = amount(document["value"]), amount(document["mean"])
            amounts = Amounts(
                *figures, amount(document["spread"], 0), amount(document.get("excess", 0))
            )
        elif self._document["format"] > 1:
            probabilities = _probabilities(document["probabilities"], len(counts))
        if "column" not in document:
            label = amount(document["label"]) if amounts else self._label(document["label"])
            require(not amounts or label == amounts.value, "a leaf's label is not its value")
            return Prediction(label, counts, gains, probabilities, amounts)
        column, relations = self._test(document, depth, self._node)
        below = tuple(map(sum, zip(*(each.child.counts for each in relations), strict=True)))
        require(below == counts, f"the counts under a test of {column!r} do not add up")
        return Key(column, counts, relations, gains, probabilities, amounts)

    def _correction(self, document: Document, depth: int) -> Node:
        scores = self._scores(typed(document, dict, "a node")["scores"])
        counts = _counts(document["counts"], 1)
        if "column" not in document:
            return Prediction(None, counts, scores=scores)
        column, relations = self._test(document, depth, self._correction)
        return Key(column, counts, relations, scores=scores)

    def _test(
        self, document: Document, depth: int, read: Callable[[Document, int], Node]
    ) -> tuple[str, tuple[Relation, ...]]:
        if depth >= MAX_DEPTH:
            raise RecursionError
        column = document["column"]
        require(column in self._features, f"the column {column!r} is not among the features")
        feature, relations = self._features[column], []
        for each in document["relations"]:
            relations.append(self._relation(each, feature, read(each["child"], depth + 1)))
        require(relations, f"a test of {column!r} has no relations")
        require(_are_disjoint(relations), f"two relations on {column!r} overlap")
        return column, tuple(relations)

    def _relation(self, document: Document, feature: Feature, child: Node) -> Relation:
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
