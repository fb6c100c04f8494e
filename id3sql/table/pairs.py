"""Counting the answers of two trees side by side."""

from id3sql.engines.compose import Sql, sql
from id3sql.sql.routing import tree_route
from id3sql.table.reader import Reader
from id3sql.table.source import Source
from id3sql.tree import Tree, Value


def label_indexes(source: Source, tree: Tree) -> Sql:
    """The index, among the tree's classes, of each row's prediction."""
    index = {label: at for at, label in enumerate(tree.classes)}
    columns = source.columns_for(tree)
    return tree_route(source.dialect, columns, tree, lambda place: index[place.label])


def count_answer_pairs(reader: Reader, old: Tree, new: Tree) -> dict[tuple[Value, Value], int]:
    """The rows with each pair of predictions, in one scan."""
    width = len(new.classes)
    before, after = (label_indexes(reader.source, tree) for tree in (old, new))
    groups = reader.count_groups([sql("({}) * {} + ({})", before, width, after)])
    return {
        (old.classes[int(pair) // width], new.classes[int(pair) % width]): rows
        for (pair,), rows in sorted(groups.items())
    }
