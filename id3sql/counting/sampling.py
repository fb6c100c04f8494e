"""Counting the values of columns, in a sample or in all rows."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from id3sql.counting.selection import InputColumn
from id3sql.engines.aggregator import LABEL
from id3sql.errors import Id3sqlError
from id3sql.sql.compose import Part, Sql, case, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.layers import named
from id3sql.table.reader import Partition, Reader
from id3sql.table.source import Source
from id3sql.tree import Kind, Value
from id3sql.tree.values import coerce

COMMON_IN_SAMPLE = 4
"""Where a value has fewer rows in the sample, others may have none."""
MAX_VALUE_BYTES = 16_000

SHORT_TEXT_BYTES = 100
"""Longer text comes back cut, though still longer than this."""

ValueCounts = Counter[Any]
"""Rows by value, as the driver gives it, with text as bytes."""


def count_values(
    reader: Reader,
    inputs: Sequence[InputColumn],
    label: Sql,
    among: Callable[[Partition], Sql],
    limit: int | None = None,
) -> list[dict[Any, ValueCounts]]:
    """Each column's values, NULL aside, by label, among the rows that meet a condition."""
    dialect = reader.source.dialect
    outputs = {sql("v{}", at): short_value(dialect, each) for at, each in enumerate(inputs)}
    are_numbers = all(each.has_number_bins for each in inputs)

    def fetch(partition: Partition) -> list[tuple[int, Any, Iterable[tuple[Any, int]]]]:
        columns = {**outputs, LABEL: label, **partition.source.weight_column}
        rows = partition.source.select(named(columns), among(partition))
        aggregator = partition.aggregator
        return [*aggregator.count_values(rows, [*outputs], are_numbers=are_numbers, limit=limit)]

    found: list[dict[Any, ValueCounts]] = [defaultdict(Counter) for _ in inputs]
    for tag, its_label, groups in itertools.chain.from_iterable(reader.on_each(fetch)):
        counts, is_text = found[tag][its_label], inputs[tag].kind is Kind.TEXT
        for value, rows in groups:
            if value is not None:
                value = value.encode() if is_text and isinstance(value, str) else value
                counts[value] = counts.get(value, 0) + rows
    return found


def summed(parts: Iterable[ValueCounts]) -> ValueCounts:
    total: ValueCounts = Counter()
    for counts in parts:
        total.update(counts)
    return total


def value_groups(source: Source, column: InputColumn, *conditions: Sql, label: Part = 0) -> Sql:
    """A query of v, label and n, the rows with those. v is NULL for text that is too long."""
    value = kept = column.column.exact
    if column.kind is Kind.TEXT:
        fits = sql("{} <= {}", source.dialect.byte_length(value), MAX_VALUE_BYTES)
        kept = case([(fits, value)])
    outputs = [sql("{} AS v", kept), sql("{} AS label", label), sql("{} AS n", source.count)]
    select = source.select(outputs, *conditions, sql("{} IS NOT NULL", value))
    return sql("{} GROUP BY {}", select, join([1, 2] if label else [1]))


def value_of(column: InputColumn, raw: object) -> Value:
    try:
        return coerce(raw, column.kind)
    except ValueError:
        raise Id3sqlError(
            f"Column {column.name!r} holds a value that is no valid {column.kind},"
            " such as text that is not UTF-8. Mend it, or leave the column out with --exclude."
        ) from None


def value_order(source: Source, column: InputColumn) -> Sql:
    """The order of `value_groups`' values that all engines agree on."""
    return source.dialect.in_byte_order(Sql("v")) if column.kind is Kind.TEXT else Sql("v")


def short_value(dialect: Dialect, column: InputColumn) -> Sql:
    if column.kind is not Kind.TEXT:
        return column.column.exact
    return dialect.text_start(column.column.exact, SHORT_TEXT_BYTES + 1)
