"""SQLite's SQL."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import ClassVar

from id3sql.sql.compose import Part, Sql, any_of, bisect, case, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column
from id3sql.tree import DatePart, Kind, Value
from id3sql.tree.values import float32_bound

# Strings, other names and comments are matched only so that what they hold is passed over.
_COMPARED_NAME = re.compile(
    r"""'[^']*'|`[^`]*`|--[^\n]*|/\*.*?\*/"""
    r"""|"((?:[^"]|"")*)"(?=\s*(?:[-+*/%<>=!]|(?:is|in|not|like|glob|between)\b))|"(?:[^"]|"")*\"""",
    re.IGNORECASE | re.DOTALL,
)


class SQLiteDialect(Dialect):
    name_quote = "`"  # a name in double quotes that is no column would become a string
    types: ClassVar = {
        Kind.TEXT: Sql("TEXT"),
        Kind.BOOLEAN: Sql("BOOLEAN"),
        Kind.INTEGER: Sql("INTEGER"),
        Kind.DECIMAL: Sql("DECIMAL"),
        Kind.FLOAT: Sql("REAL"),
        Kind.FLOAT32: Sql("REAL"),
        Kind.DATE: Sql("DATE"),
        Kind.DATETIME: Sql("DATETIME"),
    }
    converted_kinds = frozenset({Kind.DATE, Kind.DATETIME, Kind.FLOAT32})
    now = Sql("datetime('now')")
    ordered_join = Sql("CROSS JOIN")
    greatest_function = Sql("max")
    least_function = Sql("min")
    max_case_nesting = 7

    def user_sql(self, text: str) -> Sql:
        """A mistyped "name" in a comparison must fail, and not be read as a string."""

        def requote(found: re.Match[str]) -> str:
            return found[0] if found[1] is None else self.quote(found[1].replace('""', '"'))

        return super().user_sql(_COMPARED_NAME.sub(requote, text))

    def text(self, value: str) -> Sql:
        """Its shell would drop a carriage return, and no statement can hold a NUL."""
        pieces = re.split("([\0\r])", value)
        if len(pieces) == 1:
            return super().text(value)
        if len(pieces) > 500:
            return sql("CAST(X'{}' AS TEXT)", Sql(value.encode().hex()))
        spelled = [
            sql("char({})", ord(piece)) if at % 2 else Dialect.text(self, piece)
            for at, piece in enumerate(pieces)
        ]
        return sql("({})", join(spelled, " || "))

    def double(self, value: float) -> Sql:
        """SQLite misreads some shortest forms by one bit, but not 17 digits."""
        if math.isinf(value):
            return Sql("9e999" if value > 0 else "-9e999")
        return Sql(f"{value:.1f}" if value.is_integer() and abs(value) < 2**53 else f"{value:.16e}")

    def moment(self, value: date) -> Sql:
        return self.text(str(value))

    def literal(self, value: Value, kind: Kind) -> Sql:
        if kind.family != "numbers":
            return super().literal(value, kind)
        if kind is Kind.FLOAT32:
            value = float32_bound(float(value))
        is_whole = math.isfinite(value) and value == int(value) and abs(value) < 2**63
        return sql("{}", int(value)) if is_whole else self.double(float(value))

    def known_present(self, column: Column) -> Column:
        is_checked = column.exact == case([(is_number(column.raw), column.raw)])
        return replace(column, exact=column.raw) if is_checked else column

    def as_text(self, value: Sql) -> Sql:
        """A result column holds values of any type."""
        return value

    def cast_text(self, text: Sql, kind: Kind) -> Sql:
        """A cast to a date would give the year."""
        if kind.is_temporal:
            return sql("date({})" if kind is Kind.DATE else "datetime({})", text)
        return super().cast_text(text, kind)

    def byte_length(self, text: Sql) -> Sql:
        return sql("length(CAST({} AS BLOB))", text)

    def text_start(self, text: Sql, length: int) -> Sql:
        """substr would stop at a NUL in text."""
        return sql("coalesce(substr(CAST({0} AS BLOB), 1, {1}), {0})", text, length)

    def floor(self, number: Sql) -> Sql:
        return sql("CAST({} AS INTEGER)", number)

    def wide_sums(self, integer: Sql, most: int, weight: Sql | None) -> dict[int, Sql]:
        """It has only 64 bits, so the integer is summed in pieces."""
        bits, factor = (32, Sql("")) if weight is None else (22, sql(" * {}", weight))
        return {
            1 << shift: sql("SUM((({}) >> {} & {}){})", integer, shift, 2**bits - 1, factor)
            for shift in range(0, most.bit_length(), bits)
        }

    def computed_once(self, select: Sql) -> Sql:
        return sql("{} LIMIT -1 OFFSET 0", select)

    def remainder(self, number: Sql, divisor: int) -> Sql:
        return sql("(CAST({} AS INTEGER) % {})", number, divisor)

    def differ(self, left: Sql, right: Sql, kind: Kind) -> Sql:
        return sql("{} IS NOT {}", left, right)

    def seconds(self, moment: Sql) -> Sql:
        return sql("CAST(strftime('%s', {}) AS INTEGER)", moment)

    def date_part(self, part: DatePart, moment: Sql) -> Sql:
        if part is DatePart.WEEKDAY:  # %w is 0 on Sunday, and %u needs SQLite 3.44
            return sql("((strftime('%w', {}) + 6) % 7 + 1)", moment)
        return sql(
            "CAST(substr({}, {}, 2) AS INTEGER)", moment, 6 if part is DatePart.MONTH else 12
        )

    def moment_at(self, seconds: Part) -> Sql:
        return sql("datetime({}, 'unixepoch')", seconds)

    def holds_times_as(self, kind: Kind) -> bool:
        return kind is Kind.TEXT

    def local_time_at(self, seconds: Part) -> Sql:
        return sql("datetime({}, 'unixepoch', 'localtime')", seconds)

    def digest(self, column: Column) -> Sql:
        return sql("id3sql_digest({})", column.exact)

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        assert column.kind is not None
        if column.kind.is_temporal:  # read the text once, not at each step of the search
            search = super().bin_code(replace(column, exact=Sql("moment")), edges)
            return sql("(SELECT {} FROM (SELECT {} AS moment))", search, column.exact)
        bounds = [self.literal(edge, column.kind) for edge in edges]
        search = bisect(column.raw, bounds, range(1, len(edges) + 2))
        return case([(is_number(column.raw), search)], 0)

    def in_ranges(self, key: Sql, ranges: Sequence[tuple[int, int]]) -> Sql:
        """Only a flat list uses the index, and only if each range is said to be narrow."""
        narrow = "likelihood({0} >= {1}, 1e-4) AND likelihood({0} <= {2}, 1e-4)"
        return any_of(sql(narrow, key, *each) for each in ranges)

    def create_work_table(self, name: Sql, columns: Mapping[Sql, Sql], key: Sequence[Sql]) -> Sql:
        """As a rowid, a key that is NULL would be given a number instead of an error."""
        table = super().create_work_table(name, columns, key)
        return sql("{} WITHOUT ROWID", table) if key else table

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TABLE IF EXISTS temp.{}", name)


def is_number(raw: Sql) -> Sql:
    """Text such as '' or 'NA' in a column of numbers sorts above every number."""
    return sql("{} < ''", raw)
