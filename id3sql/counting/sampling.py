"""A sample of a large table's rows that their keys alone determine, and its values' counts."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from id3sql.counting.selection import InputColumn
from id3sql.sql.compose import Sql, all_of, any_of, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.hashing import PRIME, in_runs
from id3sql.table.reader import Partition, Reader
from id3sql.tree import Kind

SAMPLE_ROWS = 10_000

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
    stride = next(filter(_is_prime, itertools.count(rows * _RUN // SAMPLE_ROWS)))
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


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))


def count_values(
    reader: Reader,
    inputs: Sequence[InputColumn],
    among: Callable[[Partition], Sql],
    limit: int | None = None,
) -> list[ValueCounts]:
    """Each column's values, NULL aside, among the rows that meet a condition."""
    dialect = reader.source.dialect
    outputs = {sql("v{}", at): _shortened(dialect, each) for at, each in enumerate(inputs)}
    are_numbers = all(each.has_number_bins for each in inputs)

    def fetch(partition: Partition) -> Iterable[tuple[int, Any, int]]:
        named = [sql("{1} AS {0}", *each) for each in outputs.items()]
        rows = partition.source.select(named, among(partition))
        return partition.aggregator.count_values(
            rows, [*outputs], are_numbers=are_numbers, limit=limit
        )

    found: list[ValueCounts] = [Counter() for _ in inputs]
    is_text = [each.kind is Kind.TEXT for each in inputs]
    for groups in reader.on_each(fetch):
        for tag, value, rows in groups:
            if value is not None:
                value = value.encode() if is_text[tag] and isinstance(value, str) else value
                found[tag][value] = found[tag].get(value, 0) + rows
    return found


def _shortened(dialect: Dialect, column: InputColumn) -> Sql:
    if column.kind is not Kind.TEXT:
        return column.column.exact
    return dialect.text_start(column.column.exact, SHORT_TEXT_BYTES + 1)
