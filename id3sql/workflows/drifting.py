"""Watching a table move away from training."""

from id3sql.arguments import checked
from id3sql.scoring.drift import Drift, measure_drift
from id3sql.table import Table
from id3sql.table.reader import DEFAULT_CONNECTIONS
from id3sql.tree import Tree


@checked
def drift(
    tree: Tree, table: Table, *, where: str | None = None, connections: int = DEFAULT_CONNECTIONS
) -> Drift:
    """How far each column that the tree uses, and its predictions, have moved. Needs no labels."""
    with table.filter(where).open(connections) as reader:
        return measure_drift(reader, tree)
