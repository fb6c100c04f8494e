"""An engine's SQL syntax: names, values and expressions, as most engines write them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import ClassVar, TypeAlias, cast

from id3sql.sql.compose import Part, Sql, any_of, batched, bisect, case, join, sql
from id3sql.sql.forks import Fork
from id3sql.sql.schema import Column
from id3sql.sql.tokens import Tokenizer
from id3sql.tree import DatePart, Kind, NodeView, Tree, Value
from id3sql.tree.values import SECONDS_PER_DAY, coerce, float32_bound, to_seconds

Outputs: TypeAlias = Mapping[Sql, Callable[[NodeView], Part]]
"""Columns, each with its literal for the rows that stop at a node."""


_RANGES_IN_TURN = 3
_MAX_ARGUMENTS = 100


class Dialect(ABC):
    name_quote: ClassVar[str] = '"'
    tokenizer: ClassVar[Tokenizer] = Tokenizer()
    types: ClassVar[Mapping[Kind, Sql]]
    """The column type that holds any value of each kind."""
    has_strict_types: ClassVar[bool] = False
    """Whether booleans are not integers, and arithmetic keeps to its operands' sizes."""
    now: ClassVar[Sql]
    """The current time in UTC."""
    ordered_join: ClassVar[Sql] = Sql("JOIN")
    """An inner join that reads its left table first and in order, where that can be asked for."""
    greatest_function: ClassVar[Sql] = Sql("GREATEST")
    least_function: ClassVar[Sql] = Sql("LEAST")
    max_case_nesting: ClassVar[int] = 100
    max_position_options: ClassVar[int] = 32
    """The most options that `position` searches quickly."""

    converted_kinds: ClassVar[frozenset[Kind]] = frozenset({Kind.FLOAT32})
    """Kinds that the driver does not fetch in their Python form."""

    def stored_name(self, column: str) -> str:
        """What a column that was given this name is called."""
        return column

    def quote(self, *names: str) -> Sql:
        mark = self.name_quote
        return Sql(".".join(mark + name.replace(mark, mark * 2) + mark for name in names))

    def user_sql(self, text: str) -> Sql:
        """A filter or SELECT that the user wrote. The line break ends any comment in it."""
        return sql("({}\n)", Sql(self.tokenizer.without_terminator(text)))

    def text(self, value: str) -> Sql:
        return Sql("'" + value.replace("'", "''") + "'")

    def double(self, value: float) -> Sql:
        digits = repr(value)
        return Sql(digits if "e" in digits else digits + "e0")

    def moment(self, value: date) -> Sql:
        if isinstance(value, datetime):
            return sql("TIMESTAMP {}", Sql(f"'{value.isoformat(sep=' ')}'"))
        return sql("DATE {}", Sql(f"'{value.isoformat()}'"))

    def literal(self, value: Value, kind: Kind) -> Sql:
        """A value as it must be written to compare exactly with a column of this kind."""
        if kind is Kind.TEXT:
            return self.text(value)
        if type(value) is int and kind is Kind.INTEGER:
            return Sql(value)
        if kind.is_temporal:
            is_midnight = to_seconds(value) % SECONDS_PER_DAY == 0
            return self.moment(cast(date, coerce(value, kind if is_midnight else Kind.DATETIME)))
        if kind is Kind.FLOAT32:
            return self.double(float32_bound(float(value)))
        if kind is Kind.FLOAT or not math.isfinite(value):
            return self.double(float(value))
        return Sql(format(Decimal(str(value)), "f"))

    def comparable(self, column: Column, values: Sequence[Value]) -> tuple[Sql, list[Sql]]:
        """A column and some values, in forms that compare exactly."""
        assert column.kind is not None
        return column.exact, [self.literal(value, column.kind) for value in values]

    def known_present(self, column: Column) -> Column:
        """The column as it can be read, perhaps more quickly, once it is known not to be NULL."""
        return column

    def label_kind(self, kind: Kind, labels: Sequence[Value]) -> Kind:
        """The kind of column that holds these labels, which may come from another engine."""
        if self.has_strict_types and kind in (Kind.BOOLEAN, Kind.INTEGER):
            if labels[-1] >= 2**63:
                return Kind.DECIMAL
            return kind if set(labels) <= {0, 1} else Kind.INTEGER
        return kind

    def label_type(self, kind: Kind, labels: Sequence[Value], room: int = 255) -> Sql:
        """The type of a column of these labels, with room for later ones of so many letters."""
        return self.types[self.label_kind(kind, labels)]

    def label_literals(self, kind: Kind, labels: Sequence[Value]) -> list[Sql]:
        """The labels, as a column of their `label_type` takes them."""
        if self.has_strict_types and self.label_kind(kind, labels) is Kind.BOOLEAN:
            return [Sql("TRUE" if label else "FALSE") for label in labels]
        return [self.literal(label, kind) for label in labels]

    def as_text(self, value: Sql) -> Sql:
        """An exact value in a form that any other can share a result column with, without loss."""
        return sql("CAST({} AS VARCHAR)", value)

    def cast_text(self, text: Sql, kind: Kind) -> Sql:
        """A number or an ISO date that is held as text."""
        return sql("CAST({} AS {})", text, self.types[kind])

    def lowered(self, text: Sql) -> Sql:
        """An exact text with at least its ASCII letters in lower case."""
        return sql("LOWER({})", text)

    def concat(self, parts: Sequence[Sql]) -> Sql:
        return join(map(self.as_text, parts), " || ")

    def byte_length(self, text: Sql) -> Sql:
        return sql("OCTET_LENGTH({})", text)

    def text_start(self, text: Sql, length: int) -> Sql:
        """At least the first so many bytes of a text."""
        return sql("SUBSTR({}, 1, {})", text, length)

    def in_byte_order(self, text: Sql) -> Sql:
        """An exact text in a form that sorts by its UTF-8 bytes."""
        return text

    def widened(self, integer: Sql) -> Sql:
        """An integer in a form on which arithmetic has 64 bits."""
        return sql("CAST({} AS BIGINT)", integer) if self.has_strict_types else integer

    def greatest(self, numbers: Sequence[Sql]) -> Sql:
        """Of any number of them, none NULL."""
        if len(numbers) > _MAX_ARGUMENTS:
            return self.greatest([*map(self.greatest, batched(numbers, _MAX_ARGUMENTS))])
        return sql("{}({})", self.greatest_function, join(numbers)) if numbers[1:] else numbers[0]

    def least(self, numbers: Sequence[Sql]) -> Sql:
        return sql("{}({})", self.least_function, join(numbers))

    def clamped(self, number: Sql, low: Sql, high: Sql) -> Sql:
        return self.least([self.greatest([number, low]), high])

    def as_double(self, number: Sql) -> Sql:
        return sql("CAST({} AS {})", number, self.types[Kind.FLOAT])

    def floor(self, number: Sql) -> Sql:
        """Of one that is not negative, as a signed 64-bit integer."""
        return sql("CAST(FLOOR({}) AS BIGINT)", number)

    def quotient(self, integer: Sql, divisor: Part) -> Sql:
        """Rounded down. Neither is negative."""
        return sql("({} / {})", integer, divisor)

    def halved(self, integer: Sql, times: Sql) -> Sql:
        """Rounded down, as a signed 64-bit integer. Neither is negative."""
        return sql("({} >> CAST({} AS INTEGER))", integer, times)

    def count(self, weight: Sql | None) -> Sql:
        """The aggregate for the rows, each of which may have a weight."""
        return Sql("COUNT(*)") if weight is None else self.exact_sum(weight)

    def exact_sum(self, integer: Sql) -> Sql:
        """An aggregate whose result is under 2^53."""
        return sql("CAST(SUM({}) AS BIGINT)", integer)

    def wide_sums(self, integer: Sql, most: int, weight: Sql | None) -> dict[int, Sql]:
        """Aggregates that make up a weighted sum of any size, by what each must be multiplied with.

        The integer lies from 0 to `most`.
        """
        if weight is None:
            return {1: sql("SUM({})", integer)}
        return {1: sql("SUM(CAST({} AS DECIMAL(38, 0)) * {})", integer, weight)}

    def computed_once(self, select: Sql) -> Sql:
        """A SELECT whose outputs the planner will not copy into each place that reads them."""
        return select

    def whole_part(self, number: Sql, kind: Kind) -> Sql:
        """A number in the form that `remainder` takes."""
        return number

    def remainder(self, number: Sql, divisor: int) -> Sql:
        """Of a number's whole part, as a signed 64-bit integer with the number's sign."""
        return sql("CAST({} % {} AS BIGINT)", number, divisor)

    def differ(self, left: Sql, right: Sql, kind: Kind) -> Sql:
        """Whether two values differ at all, NULL being a value."""
        return sql("{} IS DISTINCT FROM {}", left, right)

    @abstractmethod
    def seconds(self, moment: Sql) -> Sql:
        """A date or time as whole seconds since 1970."""

    @abstractmethod
    def date_part(self, part: DatePart, moment: Sql) -> Sql:
        """An integer, as `DatePart.of` gives it."""

    @abstractmethod
    def moment_at(self, seconds: Part) -> Sql:
        """The moment, in UTC, so many seconds after 1970."""

    @abstractmethod
    def local_time_at(self, seconds: Part) -> Sql:
        """What the session's clock shows so many seconds after 1970."""

    def holds_times_as(self, kind: Kind) -> bool:
        """Whether a column of another kind may well hold times, which `seconds` then reads."""
        return False

    @abstractmethod
    def digest(self, column: Column) -> Sql:
        """The first 7 hex digits of the SHA-256 of a value's bytes or UTF-8 text, as a number."""

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        """0 for NULL, else 1 plus the number of edges at or below the value."""
        assert column.kind is not None
        bounds = [self.literal(edge, column.kind) for edge in edges]
        search = bisect(column.exact, bounds, range(1, len(edges) + 2))
        return case([(sql("{} IS NULL", column.exact), 0)], search)

    def in_ranges(self, key: Sql, ranges: Sequence[tuple[int, int]]) -> Sql:
        """For ascending ranges, ends included. An index can serve it, and a row's test is quick."""
        if len(ranges) <= _RANGES_IN_TURN:
            return any_of(sql("{} BETWEEN {} AND {}", key, *each) for each in ranges)
        half = len(ranges) // 2
        below, above = (self.in_ranges(key, part) for part in (ranges[:half], ranges[half:]))
        return sql("({0} < {1} AND {2} OR {0} >= {1} AND {3})", key, ranges[half][0], below, above)

    def position(self, subject: Sql, options: Sequence[Sql]) -> Sql:
        """Where a value stands among a few options, from 1; 0 if it is none of them or NULL."""
        arms = [sql("WHEN {} THEN {}", each, at) for at, each in enumerate(options, 1)]
        return sql("CASE {} {} ELSE 0 END", subject, join(arms, " "))

    def null_marked(self, column: Column) -> tuple[Sql, Sql] | None:
        """A text column with NULL as a mark that no text equals, and the mark, if it is faster."""
        return None

    def _bin_search(self, column: Column, edges: Sequence[Value]) -> tuple[Sql, Kind, list[Value]]:
        """A column, its kind and its edges, as doubles where those are exact: they are fastest."""
        assert column.kind is not None
        subject, kind, bounds = column.exact, column.kind, list(edges)
        if kind.is_temporal:
            subject, kind, bounds = self.seconds(subject), Kind.INTEGER, [*map(to_seconds, edges)]
        if kind in (Kind.INTEGER, Kind.BOOLEAN) and max(-bounds[0], bounds[-1]) < 2**53:
            kind = Kind.FLOAT
        return subject, kind, bounds

    def compile_tree(self, columns: Mapping[str, Column], root: Fork, among: int) -> Sql | None:
        """The tree as an expression, if not as a CASE. The expression will hold `among` trees."""
        return None

    def compile_outputs(
        self, columns: Mapping[str, Column], tree: Tree, outputs: Outputs
    ) -> Sql | None:
        """A select list of several answers of one tree, if not as a CASE for each."""
        return None

    def create_work_table(self, name: Sql, columns: Mapping[Sql, Sql], key: Sequence[Sql]) -> Sql:
        return sql("CREATE TEMPORARY TABLE {} ({})", name, table_definition(columns, key))

    @abstractmethod
    def drop_work_table(self, name: Sql) -> Sql:
        """Drop a work table if it exists, and never a real table of that name."""


def table_definition(columns: Mapping[Sql, Sql], key: Sequence[Sql] = ()) -> Sql:
    """The columns with their types, and any primary key."""
    parts = [sql("{} {}", *column) for column in columns.items()]
    return join([*parts, sql("PRIMARY KEY ({})", join(key))] if key else parts)
