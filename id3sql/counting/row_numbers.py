"""Columns that only number the rows. In a sorted table they predict the class, and no new row's."""

from collections.abc import Callable

from id3sql.counting.edges import OrderedSample
from id3sql.counting.extent import has_integer_key
from id3sql.sql.compose import Sql, sql
from id3sql.sql.hashing import PRIME
from id3sql.table.reader import Partition, Reader
from id3sql.table.source import Source
from id3sql.tree import Kind

_MIN_ROWS = 10


def is_row_number(
    reader: Reader, whole: Source, sample: OrderedSample, among: Callable[[Partition], Sql] | None
) -> bool:
    """Whether it keeps step with an integer key or, with none, stands first and counts the rows.

    `whole` has the held-out rows too, and `among` picks the sample, if the key does that.
    """
    if sample.kind is not Kind.INTEGER or not sample.is_unique or len(sample.numbers) < _MIN_ROWS:
        return False
    column, dialect = sample.column.column, whole.dialect
    if has_integer_key(whole) and among is not None:
        offset = sql(
            "{} - {}", *(dialect.remainder(each.exact, PRIME) for each in (column, *whole.key))
        )
        outputs = [sql("MIN({0}), MAX({0}), COUNT(*) - COUNT({0})", offset)]
        found = reader.on_each(
            lambda each: each.session.rows(each.source.select(outputs, among(each)))[0]
        )
        offsets = {each for row in found for each in row[:2] if each is not None}
        return len(offsets) == 1 and not any(row[2] for row in found)
    if column is not next(each for each in whole.columns.values() if each not in whole.key):
        return False
    outputs = [sql("MIN({0}), MAX({0}), COUNT({0}), COUNT(*)", column.exact)]
    reader.scans += 1
    lowest, highest, filled, rows = reader.session.rows(whole.select(outputs))[0]
    return bool(lowest in (0, 1) and highest - lowest + 1 == filled == rows)
