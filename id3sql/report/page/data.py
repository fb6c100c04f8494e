"""What the page's script needs to know of a tree. All wording is done here, in Python."""

import heapq
from collections import defaultdict
from itertools import count
from typing import Any

from id3sql.evaluation.metrics import Evaluation
from id3sql.report.labels import edge_label, node_label
from id3sql.report.legend import Legend
from id3sql.report.summary import decision_text
from id3sql.report.thresholds import spread_thresholds, threshold_words
from id3sql.tree import Feature, Key, Kind, NodeView, Tree
from id3sql.tree.values import MISSING_MARKS
from id3sql.tree.words import category_words, condition_words, percent, printable, value_words

_MAX_VALUES = 6
_MAX_PROBABILITIES = 5
_SLIDER_STOPS = 400


def page_data(tree: Tree, legend: Legend, evaluation: Evaluation) -> dict[str, Any]:
    """Nodes repeat most of their text, so they hold positions in `words` in its place."""
    words: defaultdict[str, int] = defaultdict(count().__next__)
    tested = {place.node.column for place in tree.places if isinstance(place.node, Key)}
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
        "classes": [words[value_words(each)] for each in tree.classes],
        "thresholds": _thresholds(evaluation, tree.decision.threshold or 1),
        "decision": decision_text(tree),
        "refusesUnseen": tree.settings.on_unseen == "error",
        "words": list(words),
    }


def _node(tree: Tree, place: NodeView, legend: Legend, words: dict[str, int]) -> dict[str, Any]:
    counts, probabilities = place.node.counts, place.probabilities
    likeliest = heapq.nlargest(_MAX_PROBABILITIES, range(len(counts)), probabilities.__getitem__)
    share = counts[tree.classes.index(place.label)] / place.rows
    return {
        "edge": words[edge_label(tree, place, _MAX_VALUES)],
        "rows": place.rows,
        "mix": words[node_label(tree, place).mix],
        "bar": [[words[colour], round(part, 4)] for colour, part in legend.segments(counts)],
        "label": words[value_words(place.label)],
        "colour": words[legend.colour(place.label)],
        "share": round(share, 6),
        "shareWords": words[percent(share)],
        "reasons": [words[each] for each in tree.reasons(place)],
        "reasonsFor": words[value_words(tree.reasons_for(place))],
        "likeliest": [
            [words[value_words(tree.classes[at])], words[percent(probabilities[at], 1)]]
            for at in likeliest
        ],
    }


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
