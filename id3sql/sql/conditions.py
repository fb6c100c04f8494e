"""A Relation's condition and a Feature's codes as SQL. Training, scoring and export share them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from id3sql.sql.compose import FALSE, TRUE, Sql, all_of, any_of, case, join, one_of, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column
from id3sql.tree import NULL_CODE, Condition, Feature, Value


def matches(dialect: Dialect, column: Column, feature: Feature, condition: Condition) -> Sql:
    """True for the rows that meet the condition; false or NULL for the rest."""
    subject = column.exact
    if condition.values is not None and (marked := dialect.null_marked(column)):
        return _matches_marked(dialect, *marked, feature, condition)
    if condition.values is None:
        tests = [
            sql("{} {} {}", subject, Sql(operator), *literals(dialect, column, [bound]))
            for operator, bound in ((">=", condition.at_least), ("<", condition.below))
            if bound is not None
        ]
        test = all_of(tests) if tests else sql("{} IS NOT NULL", subject)
    elif not condition.other:
        test = one_of(*dialect.comparable(column, condition.values))
    elif excluded := _listed_but(feature, condition.values):
        compared, options = dialect.comparable(column, excluded)
        test = sql("{} NOT IN ({})", compared, join(options))
    else:
        test = sql("{} IS NOT NULL", subject)
    return any_of([test, sql("{} IS NULL", subject) if condition.null else FALSE])


def matches_none(
    dialect: Dialect,
    column: Column,
    feature: Feature,
    conditions: list[Condition],
    may_be_null: bool,
) -> Sql:
    """True for the rows that meet none of these conditions, which must not overlap."""
    leaves_null = may_be_null and not any(each.null for each in conditions)
    gaps = _gaps(feature, conditions) or [Condition(values=())]
    gaps[0] = replace(gaps[0], null=leaves_null)
    return any_of(matches(dialect, column, feature, gap) for gap in gaps)


def literals(dialect: Dialect, column: Column, values: Iterable[Value]) -> list[Sql]:
    assert column.kind is not None
    return [dialect.literal(value, column.kind) for value in values]


def _matches_marked(
    dialect: Dialect, subject: Sql, null: Sql, feature: Feature, condition: Condition
) -> Sql:
    """One test, where NULL is a value like any other."""
    values = condition.values or ()
    options = [*map(dialect.text, _listed_but(feature, values) if condition.other else values)]
    options += [null] * (condition.null != condition.other)
    if not condition.other:
        return one_of(subject, options)
    return sql("{} NOT IN ({})", subject, join(options)) if options else TRUE


def _listed_but(feature: Feature, values: Iterable[Value]) -> tuple[Value, ...]:
    taken = set(values)
    return tuple(value for value in feature.values or () if value not in taken)


def _gaps(feature: Feature, conditions: list[Condition]) -> list[Condition]:
    """The values, NULL aside, that no condition takes."""
    if feature.is_categorical:
        taken = (value for each in conditions for value in each.values or ())
        takes_other = any(each.other for each in conditions)
        return [Condition(values=_listed_but(feature, taken), other=not takes_other)]
    ranges = sorted(
        (each for each in conditions if each.values is None),
        key=lambda each: (each.at_least is not None, each.at_least),
    )
    gaps = []
    reached = None
    for each in ranges:
        if each.at_least is not None and each.at_least != reached:
            gaps.append(Condition(at_least=reached, below=each.at_least))
        reached = each.below
    if reached is not None or not ranges:
        gaps.append(Condition(at_least=reached))
    return gaps


@dataclass(frozen=True, slots=True)
class Coding:
    """An expression that gives each row a small integer, and the Feature's code for each."""

    expression: Sql
    codes: Sequence[int]


def coding(dialect: Dialect, column: Column, feature: Feature) -> Coding:
    if feature.part:
        code = sql("{} + 1", column.exact) if feature.edges else column.exact
        return Coding(sql("COALESCE({}, {})", code, NULL_CODE), range(feature.width))
    if feature.values is None:
        return Coding(dialect.bin_code(column, feature.edges), range(feature.width))
    listed = list(range(1, feature.last_code))
    if feature.counts:  # a search in order ends soonest with the commonest values first
        listed.sort(key=lambda code: -feature.counts[code])
    values = [feature.values[code - 1] for code in listed]
    if marked := dialect.null_marked(column):
        subject, options = marked[0], [marked[1], *map(dialect.text, values)]
        return Coding(
            _position(dialect, subject, options, 0), [feature.last_code, NULL_CODE, *listed]
        )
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
