"""A SELECT in steps, so that a costly value is worked out once, however often it is used."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeAlias

from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.dialect import Dialect

Select: TypeAlias = Callable[[Iterable[Sql]], Sql]
"""Gives a SELECT of these outputs from some rows."""


class Layers:
    """The values of level 0 read the rows, and those of each further level the levels before.

    With no values, it makes a plain SELECT.
    """

    def __init__(self, dialect: Dialect) -> None:
        self.dialect = dialect
        self._levels: list[dict[Sql, Sql]] = []

    def let(self, level: int, value: Sql) -> Sql:
        """The name by which later levels and the outputs know a value."""
        self._levels += [{} for _ in range(len(self._levels), level + 1)]
        name = sql("id3sql_v{}_{}", level, len(self._levels[level]))
        return self._levels[level].setdefault(value, name)

    def carry(self, value: Sql) -> Sql:
        """A value of the rows, as an output can read it. Call it after the first `let`, if any."""
        return self.let(0, value) if self._levels else value

    def select(self, rows: Select, outputs: Iterable[Sql]) -> Sql:
        """A GROUP BY or a LIMIT may follow."""
        if not self._levels:
            return rows(outputs)
        first, *rest = (
            [sql("{} AS {}", *each) for each in level.items()] for level in self._levels
        )
        selects = [rows(first)]
        for at, values in enumerate(filter(None, rest)):
            selects.append(sql("SELECT *, {} FROM id3sql_layer{}", join(values), at))
        # Side by side, as SQLite's parser has no room for subqueries around a deep CASE.
        tables = (
            sql("id3sql_layer{} AS ({})", at, self.dialect.computed_once(each))
            for at, each in enumerate(selects)
        )
        return sql(
            "WITH {} SELECT {} FROM id3sql_layer{}", join(tables), join(outputs), len(selects) - 1
        )


def named(values: Mapping[Sql, Sql]) -> list[Sql]:
    return [sql("{1} AS {0}", *each) for each in values.items()]
