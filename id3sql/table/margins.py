"""Counting a source's rows by the codes of a tree's columns."""

from collections import Counter
from collections.abc import Sequence

from id3sql.engines.compose import Sql, sql
from id3sql.table.reader import Partition, Reader
from id3sql.tree import Feature, Value
from id3sql.tree.values import coerce

_EXPRESSIONS_A_SCAN = 60


def count_each(reader: Reader, expressions: Sequence[Sql]) -> list[Counter[int]]:
    """For each integer expression, the rows with each of its values. Many share a scan."""
    counts: list[Counter[int]] = []
    for start in range(0, len(expressions), _EXPRESSIONS_A_SCAN):
        counts += _count_together(reader, expressions[start : start + _EXPRESSIONS_A_SCAN])
    return counts


def commonest_values(
    reader: Reader, feature: Feature, condition: Sql, most: int
) -> list[tuple[Value | None, int]]:
    """A column's commonest values among the rows that meet a condition, each with its rows."""
    column = reader.source.column_for(feature)
    assert column.kind is not None
    values = reader.source.select([sql("{} AS found", column.exact)], condition)
    commonest = sql(
        "SELECT found, COUNT(*) FROM ({}) AS chosen GROUP BY 1"
        " ORDER BY 2 DESC, COUNT(found), 1 LIMIT {}",
        values,
        most,
    )
    return [(coerce(raw, column.kind), int(rows)) for raw, rows in reader.session.rows(commonest)]


def _count_together(reader: Reader, expressions: Sequence[Sql]) -> list[Counter[int]]:
    named = {sql("c{}", at): expression for at, expression in enumerate(expressions)}

    def count(partition: Partition) -> Sequence[tuple[int, int, int]]:
        rows = partition.source.select(sql("{1} AS {0}", *each) for each in named.items())
        return partition.session.rows(reader.source.dialect.grouped_counts(rows, [*named], "rows"))

    counts: list[Counter[int]] = [Counter() for _ in named]
    for groups in reader.on_each(count):
        for index, value, rows in groups:
            counts[index][int(value)] += int(rows)
    return counts
