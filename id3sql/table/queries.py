"""Counting a source's rows by the leaf that they reach, and by code."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from id3sql.engines.aggregator import WEIGHT
from id3sql.errors import Id3sqlError
from id3sql.sql.case import tree_route
from id3sql.sql.compose import Sql, batched, bisect, sql
from id3sql.sql.conditions import coding, matches
from id3sql.sql.layers import Layers, named
from id3sql.table.reader import Partition, Reader
from id3sql.table.source import Source
from id3sql.tree import Condition, Feature, Key, Tree, Value
from id3sql.tree.predictor import unseen_value_error
from id3sql.tree.values import coerce
from id3sql.tree.words import shortened

LeafCounts = dict[int, Counter[Value | None]]
"""For each node id, the rows that stop there by their true label."""
NEW_LABEL = object()
_EXPRESSIONS_PER_SCAN = 60


def node_ids(source: Source, tree: Tree, among: int = 1) -> Sql:
    """The id of the node at which each row stops."""
    return tree_route(source.dialect, source.columns_for(tree), tree, among=among)


def count_by_leaf(
    reader: Reader, trees: Sequence[Tree], *conditions: Sql, chooser: Sql | None = None
) -> list[LeafCounts]:
    """In one scan. With several trees, `chooser` gives the index of the tree for each row."""
    source, count = reader.source, len(trees)
    target = trees[0].target_feature
    stop = node_ids(source, trees[0])
    if chooser is not None:
        routes = [
            sql("{} * {} + {}", node_ids(source, t, count), count, at) for at, t in enumerate(trees)
        ]
        stop = bisect(chooser, range(1, count), routes)
    found = count_all_labels(reader, target, stop, *conditions)
    counts: list[LeafCounts] = [defaultdict(Counter) for _ in trees]
    for place, labels in found.items():
        counts[place % count][place // count] = labels
    return counts


def count_all_labels(reader: Reader, target: Feature, stop: Sql, *conditions: Sql) -> LeafCounts:
    """The rows by an integer and by their label. Labels that the target lacks take another scan."""
    source = reader.source
    found = count_labels(reader, target, stop, *conditions)
    if [labels.pop(NEW_LABEL) for labels in found.values() if NEW_LABEL in labels]:
        column = source.column_for(target)
        is_new = matches(source.dialect, column, target, Condition(values=(), other=True))
        groups = reader.count_groups([stop, column.exact], is_new, *conditions)
        for (place, raw), rows in groups.items():
            found[place][coerce(raw, target.kind)] += rows
    return found


def count_labels(reader: Reader, target: Feature, stop: Sql, *conditions: Sql) -> LeafCounts:
    """The rows by an integer and by their label, which is NEW_LABEL if the target lacks it."""
    source = reader.source
    label = coding(source.dialect, source.column_for(target), target)
    labels = [None, *(target.values or ()), NEW_LABEL]
    # One integer groups faster than a number and a text.
    packed = sql("({}) * {} + {}", source.dialect.widened(stop), target.width, label.expression)
    counts: LeafCounts = defaultdict(Counter)
    for (key,), rows in reader.count_groups([packed], *conditions).items():
        place, stored = divmod(int(key), target.width)
        counts[place][labels[label.codes[stored]]] += rows
    return counts


def unmatched_error(reader: Reader, tree: Tree) -> Id3sqlError | None:
    """Name the column and the value of a row that matches no Relation, if there is one."""
    source = reader.source
    columns = source.columns_for(tree)
    position = {name: at for at, name in enumerate(columns)}
    blamed = tree_route(
        source.dialect,
        columns,
        tree,
        lambda place: position[place.node.column] if isinstance(place.node, Key) else -1,
    )
    outputs = [blamed, *(column.exact for column in columns.values())]
    rows = source.select(sql("{} AS v{}", each, at) for at, each in enumerate(outputs))
    found = reader.session.rows(sql("SELECT * FROM ({}) AS routed WHERE v0 >= 0 LIMIT 1", rows))
    if not found:
        return None
    at, *values = found[0]
    feature = list(tree.features.values())[at]
    return unseen_value_error(feature.name, coerce(values[at], feature.kind))


def count_each(
    reader: Reader, expressions: Sequence[Sql], *conditions: Sql, layers: Layers | None = None
) -> list[Counter[int]]:
    """For each integer expression, the rows with each of its values. Many share a scan."""
    steps, counts = layers or Layers(reader.source.dialect), []
    with reader.narrowed(*conditions):
        for batch in batched(expressions, _EXPRESSIONS_PER_SCAN):
            counts += _count_together(reader, batch, steps)
    return counts


def commonest_values(
    reader: Reader, feature: Feature, condition: Sql, most: int, letters: int
) -> list[tuple[Value | None, int]]:
    """A column's commonest values where a condition holds, cut to so many letters, with rows."""
    column = reader.source.column_for(feature)
    assert column.kind is not None
    source = reader.source
    values = source.select(named({Sql("v"): column.exact, **source.weight_column}), condition)
    count = source.dialect.count(source.weight and WEIGHT)
    query = (
        "SELECT v AS found, {} FROM ({}) AS chosen GROUP BY 1 ORDER BY 2 DESC, COUNT(v), 1 LIMIT {}"
    )
    found = (
        (coerce(raw, column.kind), int(n))
        for raw, n in reader.session.rows(sql(query, count, values, most))
    )
    return [(shortened(v, letters) if isinstance(v, str) else v, rows) for v, rows in found]


def _count_together(
    reader: Reader, expressions: Sequence[Sql], layers: Layers
) -> list[Counter[int]]:
    keys = {sql("c{}", at): expression for at, expression in enumerate(expressions)}
    outputs = keys | {
        name: layers.carry(each) for name, each in reader.source.weight_column.items()
    }

    def count(partition: Partition) -> Sequence[tuple[int, int, int]]:
        rows = layers.select(partition.source.select, named(outputs))
        return partition.session.rows(partition.aggregator.grouped_counts(rows, [*keys], "rows"))

    counts: list[Counter[int]] = [Counter() for _ in keys]
    for groups in reader.on_each(count):
        for index, value, rows in groups:
            counts[index][int(value)] += int(rows)
    return counts
