"""Counting where a tree sends the rows of a source."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from id3sql.engines.compose import Sql, bisect, sql
from id3sql.errors import Id3sqlError
from id3sql.sql.coding import coding
from id3sql.sql.conditions import matches
from id3sql.sql.routing import tree_route
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.tree import Condition, Feature, Key, Tree, Value
from id3sql.tree.values import coerce
from id3sql.tree.walker import unseen_value_error

Stops = dict[int, Counter[Value | None]]
"""For each node id, the rows that stop there by their true label."""


def node_ids(source: Source, tree: Tree, among: int = 1) -> Sql:
    """The id of the node at which each row stops."""
    return tree_route(source.dialect, source.columns_for(tree), tree, among=among)


def count_stops(
    reader: Reader, trees: Sequence[Tree], *conditions: Sql, chooser: Sql | None = None
) -> list[Stops]:
    """In one scan. With several trees, `chooser` gives the index of the tree for each row."""
    source, count = reader.source, len(trees)
    target = Feature(trees[0].target, trees[0].target_kind, trees[0].classes)
    column = source.column_for(target)
    label = coding(source.dialect, column, target)
    routes = [
        sql("{} * {} + {}", node_ids(source, t, count), count, at) for at, t in enumerate(trees)
    ]
    stop = routes[0] if chooser is None else bisect(chooser, range(1, count), routes)
    stops: list[Stops] = [defaultdict(Counter) for _ in trees]
    has_new_labels = False
    # One integer groups faster than a number and a text.
    packed = sql("({}) * {} + {}", source.dialect.widened(stop), target.width, label.expression)
    for (key,), rows in reader.count_groups([packed], *conditions).items():
        place, stored = divmod(int(key), target.width)
        if (code := label.codes[stored]) == target.last_code:
            has_new_labels = True
        else:
            stops[place % count][place // count][trees[0].classes[code - 1] if code else None] += (
                rows
            )
    if has_new_labels:
        is_new = matches(source.dialect, column, target, Condition(values=(), other=True))
        groups = reader.count_groups([stop, column.exact], is_new, *conditions)
        for (place, raw), rows in groups.items():
            stops[place % count][place // count][coerce(raw, target.kind)] += rows
    return stops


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
