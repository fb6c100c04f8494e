"""Walking many rows down a tree at once. It gives what `Predictor` gives for each."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from id3sql.errors import UsageError
from id3sql.frames.columns import FrameColumn
from id3sql.tree import Feature, Key, Kind, Node, Tree, Value
from id3sql.tree.boosting import walk
from id3sql.tree.date_parts import DatePart
from id3sql.tree.features import NULL_CODE
from id3sql.tree.predictor import feature_value, missing_columns_error, unseen_value_error
from id3sql.tree.zones import check_zone

Indexes = NDArray[np.intp]

_TIME = re.compile(r"\s*\d{4}-?\d\d-?\d\d[^-+Z]*(?P<zone>[-+Z]?)")
_ROWS_AT_ONCE = 8192  # so that their codes stay in the processor's cache
_LEVELS_AT_ONCE = 4
_FEW_EDGES = 100  # comparing with each is then quicker than a search


def find_stops(tree: Tree, columns: Mapping[str, FrameColumn], rows: int) -> list[Indexes]:
    """The id of the node at which each row stops, in the readable tree and then in any others."""
    if not set(tree.columns) <= set(columns):
        raise missing_columns_error("frame", [*columns], tree.features)
    read = {name: columns[name] for name in tree.columns}
    for name, column in read.items():
        if name in tree.training.has_zone:
            for has_zone in _zones(column):
                check_zone(tree.training, name, has_zone=has_zone, in_frame=True)
    roots = [tree.root, *(tree.boosting.trees if tree.boosting else ())]
    features = _with_tested_edges(tree.features, roots)
    widest = max((each.width for each in features.values()), default=0)
    codes = np.zeros((len(features) or 1, rows), np.min_scalar_type(widest))
    for at, feature in enumerate(features.values()):
        codes[at] = _codes(feature, read[feature.column])
    stops = [_StepTable(root, features).walk(codes) for root in roots]
    if tree.settings.on_unseen == "error":
        is_inner = np.array([bool(each.children) for each in tree.places])
        for row in np.flatnonzero(is_inner[stops[0]])[:1].tolist():
            key = tree.places[stops[0][row]].node
            assert isinstance(key, Key)
            feature = features[key.column]
            value = feature_value(feature, read[feature.column].value_at(row))
            raise unseen_value_error(key.column, value)
    return stops


class _StepTable:
    """A row at `node` with `code` goes to `steps[starts[node] + code]`, or stays where it stops."""

    def __init__(self, root: Node, features: Mapping[str, Feature]) -> None:
        nodes = [*walk(root)]
        places = {name: at for at, name in enumerate(features)}
        self._tested = np.array([places[n.column] if isinstance(n, Key) else -1 for n in nodes])
        widths = np.array([*(each.width for each in features.values()), 0])[self._tested]
        # A leaf's one entry serves for any code, as `walk` caps the code there.
        self._caps = (widths - 1).clip(0)
        self._starts = np.cumsum(self._caps + 1) - self._caps - 1
        self._steps = np.arange(len(nodes), dtype=np.int32).repeat(self._caps + 1)
        self._features = features
        self._link(root, 0)

    def walk(self, codes: NDArray[np.integer]) -> Indexes:
        """`codes` has the shape (features, rows)."""
        count, flat = codes.shape[1], codes.ravel()
        offsets, stops = self._tested.clip(0) * count, np.zeros(count, np.intp)
        for start in range(0, count, _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, count))
            nodes = stops[rows]
            while len(rows):
                for _ in range(_LEVELS_AT_ONCE):
                    before = nodes
                    found = np.minimum(
                        flat.take(offsets.take(nodes) + rows), self._caps.take(nodes)
                    )
                    nodes = self._steps.take(self._starts.take(nodes) + found).astype(np.intp)
                stops[rows] = nodes
                moving = np.flatnonzero((nodes != before) & (self._caps.take(nodes) > 0))
                rows, nodes = rows.take(moving), nodes.take(moving)
        return stops

    def _link(self, node: Node, node_id: int) -> int:
        """Gives the id that follows those of its subtree."""
        start, child = self._starts[node_id], node_id + 1
        if isinstance(node, Key):
            for relation in node.relations:
                for first, last in self._features[node.column].code_ranges(relation):
                    self._steps[start + first : start + last + 1] = child
                child = self._link(relation.child, child)
        return child


def _zones(column: FrameColumn) -> set[bool]:
    """Whether its times have a zone. As text, as from read_csv, each says for itself."""
    if (kind := column.kind) is Kind.TEXT:
        times = filter(None, map(_TIME.match, filter(None, column.distinct or ())))
        return {bool(each["zone"]) for each in times}
    has_times = kind in (Kind.DATE, Kind.DATETIME) and not column.is_null.all()
    return {column.has_zone} if has_times else set()


def _with_tested_edges(
    features: Mapping[str, Feature], roots: Iterable[Node]
) -> dict[str, Feature]:
    """Few edges are quicker to search."""
    edges: dict[str, set[Value]] = {name: set() for name in features}
    for key in (node for root in roots for node in walk(root) if isinstance(node, Key)):
        edges[key.column].update(end for r in key.relations for end in (r.at_least, r.below))
    return {
        name: replace(each, edges=tuple(sorted(edges[name] - {None})))
        for name, each in features.items()
    }


def _codes(feature: Feature, column: FrameColumn) -> NDArray[np.integer]:
    if column.is_null.all():
        return np.full(len(column), NULL_CODE)
    _check_kind(feature, column)
    if not column.array.flags.contiguous:
        column = replace(column, array=column.array.copy())
    if feature.part and column.array.dtype.kind == "M":
        column = replace(column, array=column.array.astype("M8[h]"))
    if column.distinct is None and not (feature.is_categorical or feature.part):
        codes = _bins(column.array, _edges_among(feature, column))
    else:
        distinct, indexes = column.factorized()
        known = [feature.code(feature_value(feature, column.read(each))) for each in distinct]
        codes = np.array(known, np.min_scalar_type(feature.width)).take(indexes)
    codes[column.is_null] = NULL_CODE
    return codes


def _check_kind(feature: Feature, column: FrameColumn) -> None:
    """Refuse a type that has lost what the tree tests, such as a code's leading zeros."""
    if feature.kind is Kind.TEXT and column.kind is not Kind.TEXT:
        raise UsageError(
            f"Column {column.name!r} was text in training, but is {column.kind or 'no text'} in"
            " the frame. Read it as text, as with read_csv(dtype=str)."
        )
    if feature.part is DatePart.HOUR and column.kind is Kind.DATE:
        raise UsageError(
            f"The tree uses the hour of {column.name!r}, which holds only dates in the frame."
            " Give it dates with their times."
        )


def _bins(values: NDArray[Value], edges: NDArray[Value]) -> NDArray[np.integer]:
    if len(edges) > _FEW_EDGES:
        return np.searchsorted(edges, values, "right") + 1
    codes = np.ones(len(values), np.uint8)
    for start in range(0, len(values), 4 * _ROWS_AT_ONCE):
        some = slice(start, start + 4 * _ROWS_AT_ONCE)
        for edge in edges:
            codes[some] += (values[some] >= edge).view(np.uint8)
    return codes


def _edges_among(feature: Feature, column: FrameColumn) -> NDArray[Value]:
    """Each edge as the column's least value that reaches it, so that NumPy compares as we do."""
    ordered = np.sort(column.array[~column.is_null] if column.is_null.any() else column.array)

    def value(each: np.generic) -> Value:
        return feature_value(feature, column.read(each.item()))

    places = [bisect_left(ordered, edge, key=value) for edge in feature.edges]
    return ordered[[at for at in places if at < len(ordered)]]
