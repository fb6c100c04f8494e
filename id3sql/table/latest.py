"""Where the latest rows begin, for --holdout-last. A few counts find it with no sort."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from id3sql.engines.aggregator import WEIGHT
from id3sql.errors import UsageError
from id3sql.sql.compose import Sql, sql
from id3sql.sql.layers import named
from id3sql.table.reader import Partition, Reader
from id3sql.tree import Kind, Value
from id3sql.tree.values import coerce

_BUCKETS = 4000
_MAX_VALUES = 20_000


class _Bucket(NamedTuple):
    low: Any
    high: Any
    rows: int


def start_of_latest(reader: Reader, name: str, share: float, among: Sql) -> Value:
    """The value from which on the rows come nearest to that share, with some left before it."""
    column, kind = reader.source.usable_column(name)
    if not kind.is_ordered:
        raise UsageError(
            f"--holdout-last needs dates, times or numbers, but {name!r} is {kind}."
            f" Name another column, or cast it {reader.source.where_to_cast}."
        )
    dialect = reader.source.dialect
    value = dialect.seconds(column.exact) if kind.is_temporal else column.exact

    def literal(number: Any) -> Sql:
        return dialect.literal(number, Kind.FLOAT if isinstance(number, float) else Kind.DECIMAL)

    conditions = [among, sql("{} IS NOT NULL", value)]
    buckets = _count(reader, value, Sql("0"), conditions)
    if not buckets or buckets[0].low == buckets[0].high:
        raise UsageError(
            f"--holdout-last needs earlier and later rows, but {name!r} has"
            f" {'one' if buckets else 'no'} value in the rows with a target. Name another column."
        )
    inside, lowest = buckets[0], buckets[0].low
    wanted, later, next_value = share * inside.rows, 0, None
    while buckets and inside.low < inside.high:
        bucket, width = value, float(inside.high) - float(inside.low)
        if inside.rows > _MAX_VALUES and 1e-100 < width < 1e100:
            offset = sql("{} - {}", value, dialect.double(float(inside.low)))
            bucket = sql("ROUND(({}) * {})", offset, dialect.double(_BUCKETS / width))
        within = sql("{} BETWEEN {} AND {}", value, literal(inside.low), literal(inside.high))
        buckets = _count(reader, value, bucket, [*conditions, within])
        for inside in buckets:
            if later + inside.rows >= wanted:
                break
            later, next_value = later + inside.rows, inside.low
    overshoots = later + inside.rows - wanted > wanted - later or inside.low == lowest
    start = next_value if overshoots and next_value is not None else inside.low
    return coerce(
        datetime(1970, 1, 1) + timedelta(seconds=start) if kind.is_temporal else start, kind
    )


def _count(reader: Reader, value: Sql, bucket: Sql, conditions: Sequence[Sql]) -> list[_Bucket]:
    """From the top. Engines may round rows into other buckets, which never changes their order."""

    def count(each: Partition) -> Sequence[Any]:
        source = each.source
        outputs = [sql("{} AS v, {} AS bucket", value, bucket), *named(source.weight_column)]
        query = "SELECT bucket, MIN(v), MAX(v), {} FROM ({}) AS dated GROUP BY bucket"
        total = source.dialect.count(source.weight and WEIGHT)
        return each.session.rows(sql(query, total, source.select(outputs, *conditions)))

    reader.scans += 1
    found: dict[Any, _Bucket] = {}
    for key, low, high, rows in (row for part in reader.on_each(count) for row in part):
        seen = found.get(key, _Bucket(low, high, 0))
        found[key] = _Bucket(min(low, seen.low), max(high, seen.high), seen.rows + rows)
    return sorted(found.values(), reverse=True)
