"""A Feature's codes as SQL."""

from collections.abc import Sequence
from dataclasses import dataclass

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql, case, one_of, sql
from id3sql.engines.schema import Column
from id3sql.tree import NULL_CODE, Feature


@dataclass(frozen=True, slots=True)
class Coding:
    """An expression that gives each row a small integer, and the Feature's code for each."""

    expression: Sql
    codes: Sequence[int]


def coding(dialect: Dialect, column: Column, feature: Feature) -> Coding:
    if feature.values is None:
        return Coding(dialect.bin_code(column, feature.edges), range(feature.width))
    listed = list(range(1, feature.last_code))
    if feature.counts:  # a search in order ends soonest with the commonest values first
        listed.sort(key=lambda code: -feature.counts[code])
    values = [feature.values[code - 1] for code in listed]
    if marked := dialect.null_marked(column, values):
        return Coding(_position(dialect, *marked, 0), [feature.last_code, NULL_CODE, *listed])
    subject, options = dialect.comparable(column, values)
    found = sql("{} + 1", _position(dialect, subject, options, 0)) if options else 1
    expression = case([(sql("{} IS NULL", column.fetched), 0)], found)
    return Coding(expression, [NULL_CODE, feature.last_code, *listed])


def _position(dialect: Dialect, subject: Sql, options: Sequence[Sql], before: int) -> Sql:
    """`dialect.position` for any number of options: IN is a fast way to halve a long list."""
    if len(options) <= dialect.max_position_options:
        position = dialect.position(subject, options)
        return sql("{} + {}", position, before) if before else position
    cut = len(options) // 2 if before else dialect.max_position_options
    later = _position(dialect, subject, options[cut:], before + cut)
    return case(
        [(one_of(subject, options[cut:]), later)],
        _position(dialect, subject, options[:cut], before),
    )
