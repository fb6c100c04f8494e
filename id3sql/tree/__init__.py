"""The key-value tree and what describes it: plain values, with no SQL."""

from id3sql.tree.date_parts import DatePart
from id3sql.tree.decision import Decision
from id3sql.tree.explanation import Explanation
from id3sql.tree.features import NULL_CODE, Feature
from id3sql.tree.node_view import NodeView
from id3sql.tree.nodes import MAX_DEPTH, Condition, Key, Node, Prediction, Relation
from id3sql.tree.provenance import Origin, Training
from id3sql.tree.settings import Settings
from id3sql.tree.tree import Tree
from id3sql.tree.values import Kind, Value

__all__ = [
    "MAX_DEPTH",
    "NULL_CODE",
    "Condition",
    "DatePart",
    "Decision",
    "Explanation",
    "Feature",
    "Key",
    "Kind",
    "Node",
    "NodeView",
    "Origin",
    "Prediction",
    "Relation",
    "Settings",
    "Training",
    "Tree",
    "Value",
]
