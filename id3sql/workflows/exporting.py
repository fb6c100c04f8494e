"""A tree as SQL to run elsewhere."""

from id3sql.arguments import checked
from id3sql.sql.export import scoring_select
from id3sql.table import Table
from id3sql.tree import Tree


@checked
def to_sql(tree: Tree, table: Table) -> str:
    """A SELECT that scores the table's rows, and runs as it is in the database's own client.

    It gives each row's key or, where there is none, the whole row.
    """
    with table.open() as reader:
        source = reader.source
    row = [column.raw for column in source.key or source.columns.values()]
    return f"{scoring_select(source.dialect, source.columns_for(tree), tree, source.select, row)};"
