"""A Relation as SQL. Training, scoring and export all use these."""

from collections.abc import Iterable

from id3sql.engines.base import Dialect
from id3sql.engines.compose import FALSE, Sql, all_of, any_of, join, one_of, sql
from id3sql.engines.schema import Column
from id3sql.tree import Condition, Feature, Value


def matches(dialect: Dialect, column: Column, feature: Feature, condition: Condition) -> Sql:
    """True for the rows that meet the condition; false or NULL for the rest."""
    subject = column.exact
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
    tests = [sql("{} IS NULL", column.exact) if leaves_null else FALSE]
    for gap in _gaps(feature, conditions):
        tests.append(matches(dialect, column, feature, gap))
    return any_of(tests)


def literals(dialect: Dialect, column: Column, values: Iterable[Value]) -> list[Sql]:
    assert column.kind is not None
    return [dialect.literal(value, column.kind) for value in values]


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
