"""A sample of a large table's rows that their keys alone determine, and its values' counts."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from id3sql.counting.selection import InputColumn
from id3sql.engines.aggregator import LABEL
from id3sql.errors import Id3sqlError
from id3sql.sql.compose import Part, Sql, all_of, any_of, case, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.hashing import PRIME, in_runs
from id3sql.table.reader import Partition, Reader
from id3sql.table.source import Source
from id3sql.tree import Kind, Value
from id3sql.tree.values import coerce

SAMPLE_ROWS = 10_000
COMMON_IN_SAMPLE = 4
"""Where a value has fewer rows in the sample, others may have none."""
MAX_VALUE_BYTES = 16_000

_RUN = 25  # neighbouring keys, so that an index finds the sample without a scan
_MAX_RANGES = 800
SHORT_TEXT_BYTES = 100
"""Longer text comes back cut, though still longer than this."""

ValueCounts = Counter[Any]
"""Rows by value, as the driver gives it, with text as bytes."""


def can_sample(reader: Reader, rows: int) -> bool:
    """False with no key, or with one whose values bunch, as times within a few seconds do."""
    source = reader.source
    if not source.key:
        return False
    is_spread = all(column.kind in (Kind.INTEGER, Kind.TEXT) for column in source.key)
    if is_spread and set(source.key) == set(source.primary_key):
        return True
    sizes = reader.on_each(
        lambda each: each.session.value(
            each.source.select([Sql("COUNT(*)")], in_sample(each, rows))
        )
    )
    return bool(SAMPLE_ROWS / 5 <= sum(sizes) <= SAMPLE_ROWS * 2)


def in_sample(partition: Partition, rows: int) -> Sql:
    """True for about SAMPLE_ROWS of a source's rows, however it is partitioned."""
    source, keys = partition.source, partition.keys
    # A prime, so that it is out of step with keys that go up by tens or by twos.
    stride = prime_from(rows * _RUN // SAMPLE_ROWS)
    condition = in_runs(source.dialect, source.key, _RUN, stride)
    is_indexed = source.is_keyed_by_one_index
    if not (
        is_indexed and 0 <= keys.start < keys.stop <= min(PRIME, keys.start + stride * _MAX_RANGES)
    ):
        return condition
    starts = range(keys.start // stride * stride, keys.stop, stride)
    key = source.key[0].raw
    ranges = any_of(sql("{} BETWEEN {} AND {}", key, at, at + _RUN - 1) for at in starts)
    return all_of([ranges, condition])


def prime_from(least: int) -> int:
    def is_prime(number: int) -> bool:
        return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))

    return next(filter(is_prime, itertools.count(least)))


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
        named = [sql("{1} AS {0}", *each) for each in (*outputs.items(), (LABEL, label))]
        rows = partition.source.select(named, among(partition))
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
    outputs = [sql("{} AS v", kept), sql("{} AS label", label), Sql("COUNT(*) AS n")]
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
