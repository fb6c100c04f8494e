"""What the page's script needs to know of a tree. All wording is done here, in Python."""

import heapq
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict
from itertools import count
from typing import Any

from id3sql.evaluation.metrics import Evaluation
from id3sql.evaluation.stored import AnyEvaluation
from id3sql.report.labels import edge_label, node_label
from id3sql.report.legend import Legend
from id3sql.report.summary import decision_text
from id3sql.report.thresholds import spread_thresholds, threshold_words
from id3sql.tree import Feature, Key, Kind, Node, NodeView, Tree
from id3sql.tree.boosting import DOUBLING, MAX_GAP, ODDS_TERMS, Boosting, walk
from id3sql.tree.values import MISSING_MARKS
from id3sql.tree.words import category_words, condition_words, percent, printable, value_words

_MAX_VALUES = 6
_MAX_PROBABILITIES = 5
_SLIDER_STOPS = 400


def page_data(tree: Tree, legend: Legend, evaluation: AnyEvaluation) -> dict[str, Any]:
    """Nodes repeat most of their text, so they hold positions in `words` in its place."""
    words: defaultdict[str, int] = defaultdict(count().__next__)
    roots = (tree.root, *(tree.boosting.trees if tree.boosting else ()))
    tested = {node.column for root in roots for node in walk(root) if isinstance(node, Key)}
    features = [feature for feature in tree.features.values() if feature.name in tested]
    positions = {feature.name: at for at, feature in enumerate(features)}
    inputs = list(dict.fromkeys(each.column for each in features))
    nodes = []
    for place in tree.places:
        node = _node(tree, place, legend, words)
        if isinstance(place.node, Key):
            node["column"] = positions[place.node.column]
        if place.parent and place.step:
            column, relation = place.step
            merged = place.conditions[column]
            node["parent"] = place.parent.id
            node["codes"] = tree.features[column].code_ranges(relation)
            node["test"] = words[condition_words(tree.features[column], merged, _MAX_VALUES)]
            node["fullTest"] = words[condition_words(tree.features[column], merged)]
        nodes.append(node)
    return {
        "nodes": nodes,
        "columns": [_column(each) | {"input": inputs.index(each.column)} for each in features],
        "missingMarks": sorted(MISSING_MARKS),
        "inputs": [*map(printable, inputs)],
        "classes": [words[value_words(each)] for each in tree.groups],
        "thresholds": _thresholds(evaluation, tree.decision.threshold or 1)
        if isinstance(evaluation, Evaluation)
        else [],
        "boosting": tree.boosting and _boosting(tree, tree.boosting, positions, legend),
        "hasReasonsByLabel": tree.has_reasons_by_label,
        "decision": decision_text(tree),
        "refusesUnseen": tree.settings.on_unseen == "error",
        "words": list(words),
    }


def _node(tree: Tree, place: NodeView, legend: Legend, words: dict[str, int]) -> dict[str, Any]:
    probabilities, amounts, group = (
        place.probabilities,
        place.node.amounts,
        tree.group_of(place.label),
    )
    likeliest = heapq.nlargest(
        _MAX_PROBABILITIES, range(len(tree.classes)), probabilities.__getitem__
    )
    share = amounts.spread if amounts else round(place.node.counts[group] / place.rows, 6)
    raised = "the probability of " * bool(probabilities) + value_words(tree.reasons_for(place))
    return {
        "edge": words[edge_label(tree, place, _MAX_VALUES)],
        "rows": place.rows,
        "mix": words[node_label(tree, place).mix],
        "bar": [[words[colour], round(part, 4)] for colour, part in legend.bar(place)],
        "label": words[tree.words(place.label)],
        "group": words[value_words(tree.groups[group])],
        **({"amount": amounts.value} if amounts else {}),
        "colour": words[legend.colour(place.label)],
        "share": share,
        "shareWords": words[tree.words(share) if amounts else percent(share)],
        "reasons": [words[each] for each in tree.reasons(place)],
        "reasonsFor": words[raised],
        "likeliest": [
            [words[value_words(tree.classes[at])], words[percent(probabilities[at], 1)]]
            for at in likeliest
        ],
    }


def _boosting(
    tree: Tree, boosting: Boosting, positions: Mapping[str, int], legend: Legend
) -> dict[str, Any]:
    def nested(node: Node) -> dict[str, Any]:
        if not isinstance(node, Key):
            return {"scores": node.scores, "children": []}
        ranges = tree.features[node.column].code_ranges
        children = [nested(each.child) | {"codes": ranges(each)} for each in node.relations]
        return {"scores": node.scores, "column": positions[node.column], "children": children}

    data = {
        "starts": boosting.starts,
        "trees": [*map(nested, boosting.trees)],
        "colours": [*map(legend.colour_at, range(len(tree.groups)))],
    }
    if tree.regression is None:
        return (
            data
            | asdict(tree.decision)
            | {"oddsTerms": ODDS_TERMS, "doubling": DOUBLING, "maxGap": MAX_GAP}
        )
    scale, amounts = tree.regression.scale, (each.node.amounts for each in tree.places)
    excesses = [each.excess for each in amounts if each]
    return (
        data
        | asdict(scale)
        | {"step": scale.step, "edges": tree.regression.edges, "excesses": excesses}
    )


def _column(feature: Feature) -> dict[str, Any]:
    """Edges travel as text, because a JSON number would lose digits in the browser."""
    column: dict[str, Any] = {"name": printable(feature.name), "kind": feature.kind.value}
    if feature.part:
        column["part"] = feature.part.value
    if feature.values is not None:
        return {**column, "values": [category_words(feature, value) for value in feature.values]}
    middle = feature.edges[len(feature.edges) // 2 :][:1]
    example = value_words(middle[0]) if middle else ""
    if feature.kind is Kind.DECIMAL:
        scales = (-edge.as_tuple().exponent for edge in feature.edges if edge.is_finite())
        column["scale"] = max(scales, default=0)
    return {**column, "edges": [str(edge) for edge in feature.edges], "example": example}


def _thresholds(evaluation: Evaluation, current: float) -> list[dict[str, Any]]:
    """From the lowest."""
    return [
        {
            "threshold": threshold_words(each.threshold),
            "flagged": each.flagged,
            "missed": evaluation.thresholds[-1].hits - each.hits,
            "share": percent(each.flagged / evaluation.rows),
            "precision": percent(each.precision),
            "recall": percent(each.recall),
        }
        for each in reversed(spread_thresholds(evaluation, _SLIDER_STOPS, current))
    ]
