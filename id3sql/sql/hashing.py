"""Fixed hashes of a key, the same on every engine.

Stored models rely on `scatter` to know their held-out rows, so it must never change.
"""

from collections.abc import Sequence

from id3sql.sql.compose import Sql, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column
from id3sql.tree import Kind

PRIME = 2**31 - 1
_ABOVE_ANY_PRODUCT = 2**62  # keeps negative keys positive, as engines differ on their remainders


def held_out(dialect: Dialect, key: Sequence[Column], share: float) -> Sql:
    """True for about this share of keys. A smaller share is a subset of a larger one."""
    return sql("{} < {}", scatter(dialect, key), round(share * PRIME))


def fold(dialect: Dialect, key: Sequence[Column], folds: int) -> Sql:
    return sql("({} % {})", scatter(dialect, key), folds)


def in_runs(dialect: Dialect, key: Sequence[Column], length: int, stride: int) -> Sql:
    """True for a run of so many integers in every `stride`, or that share of any other keys."""
    return sql("ABS({}) % {} < {}", _number(dialect, key), stride, length)


def scatter(dialect: Dialect, key: Sequence[Column]) -> Sql:
    """A number from 0 to 2^31 - 2 that follows no pattern in the keys."""
    number = _number(dialect, key)
    left, right = _linear(number, 950_706_376, 40_503), _linear(number, 742_938_285, 69_621)
    return sql("({} * {} % {})", left, right, PRIME)


def _linear(number: Sql, factor: int, offset: int) -> Sql:
    return sql("(({} * {} + {}) % {})", number, factor, _ABOVE_ANY_PRODUCT + offset, PRIME)


def _number(dialect: Dialect, key: Sequence[Column]) -> Sql:
    """All of a key's columns as one 64-bit integer that is smaller than the prime."""
    number, *rest = (_column_number(dialect, column) for column in key)
    for following in rest:
        number = sql("(({} * 1000003 + {}) % {})", number, following, PRIME)
    return number


def _column_number(dialect: Dialect, column: Column) -> Sql:
    if column.kind is None or column.kind is Kind.TEXT:
        number = dialect.digest(column)
    else:
        whole = dialect.whole_part(column.exact, column.kind)
        number = dialect.remainder(
            dialect.seconds(column.exact) if column.kind.is_temporal else whole, PRIME
        )
    return sql("COALESCE({}, 0)", number)
