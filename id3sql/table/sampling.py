"""A sample of a large table's rows that their keys alone determine."""

import itertools
import math

from id3sql.engines.compose import Sql, all_of, any_of, sql
from id3sql.sql.hashing import PRIME, in_runs
from id3sql.table.reader import Partition, Reader
from id3sql.tree import Kind

SAMPLE_ROWS = 10_000

_RUN = 25  # neighbouring keys, so that an index finds the sample without a scan
_MOST_RANGES = 800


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
        is_indexed and 0 <= keys.start < keys.stop <= min(PRIME, keys.start + stride * _MOST_RANGES)
    ):
        return condition
    starts = range(keys.start // stride * stride, keys.stop, stride)
    key = source.key[0].raw
    ranges = any_of(sql("{} BETWEEN {} AND {}", key, at, at + _RUN - 1) for at in starts)
    return all_of([ranges, condition])


def _is_prime(number: int) -> bool:
    return all(number % divisor for divisor in range(2, math.isqrt(number) + 1))
