"""Trino's SQL."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import ClassVar

from id3sql.engines.trino.lookup import lookup_tables
from id3sql.sql.case import tree_route
from id3sql.sql.compose import NULL, Part, Sql, batched, case, join, sql
from id3sql.sql.dialect import Dialect, Outputs, table_definition
from id3sql.sql.forks import Fork
from id3sql.sql.schema import Column
from id3sql.tree import DatePart, Kind, Tree, Value

_MAX_ARGUMENTS = 254
_SHORT_LIST = 16
_DOUBLE = re.compile(r"-?[\d.]+e[-+]?\d+")
_MAX_CASE_BRANCHES = 32
"""The most that one expression compiles. Larger trees go as lookup tables."""


class TrinoDialect(Dialect):
    types: ClassVar = {
        Kind.TEXT: Sql("VARCHAR"),
        Kind.BOOLEAN: Sql("BOOLEAN"),
        Kind.INTEGER: Sql("BIGINT"),
        Kind.DECIMAL: Sql("DECIMAL(38, 18)"),
        Kind.FLOAT: Sql("DOUBLE"),
        Kind.FLOAT32: Sql("REAL"),
        Kind.DATE: Sql("DATE"),
        Kind.DATETIME: Sql("TIMESTAMP(6)"),
    }
    has_strict_types = True
    now = Sql("CAST(date_trunc('second', current_timestamp AT TIME ZONE 'UTC') AS TIMESTAMP(6))")
    max_position_options = _MAX_ARGUMENTS**2

    def stored_name(self, column: str) -> str:
        return column.lower()

    def text(self, value: str) -> Sql:
        """Control characters are spelled out, as a shell would drop or obey them."""
        if not re.search("[\0-\x1f]", value):
            return super().text(value)
        spelled = re.sub(r"[\0-\x1f\\]", lambda found: f"\\{ord(found[0]):04X}", value)
        return sql("U&{}", super().text(spelled))

    def double(self, value: float) -> Sql:
        if math.isinf(value):
            return Sql("infinity()" if value > 0 else "-infinity()")
        return super().double(value)

    def literal(self, value: Value, kind: Kind) -> Sql:
        digits = super().literal(value, kind)
        is_plain_number = re.fullmatch(r"-?[\d.]+", digits)
        return sql("DECIMAL '{}'", digits) if is_plain_number and abs(value) >= 2**63 else digits

    def label_type(self, kind: Kind, labels: Sequence[Value], room: int = 255) -> Sql:
        if kind is not Kind.DECIMAL:
            return super().label_type(kind, labels)
        spelled = [format(abs(label), "f").partition(".") for label in labels]
        whole = max(len(each[0].lstrip("0")) for each in spelled)
        return sql("DECIMAL(38, {})", max(min(18, 38 - whole), *(len(each[2]) for each in spelled)))

    def byte_length(self, text: Sql) -> Sql:
        return sql("length(to_utf8({}))", text)

    def halved(self, integer: Sql, times: Sql) -> Sql:
        return sql("bitwise_right_shift({}, {})", integer, sql("CAST({} AS INTEGER)", times))

    def wide_sums(self, integer: Sql, most: int, weight: Sql | None) -> dict[int, Sql]:
        """A sum of BIGINTs must fit in one."""
        return super().wide_sums(integer, most, weight or Sql("1"))

    def whole_part(self, number: Sql, kind: Kind) -> Sql:
        if kind in (Kind.FLOAT, Kind.FLOAT32):
            return sql("IF(is_finite({0}), truncate({0}))", number)
        return sql("truncate({})", number) if kind is Kind.DECIMAL else number

    def seconds(self, moment: Sql) -> Sql:
        return sql("date_diff('second', TIMESTAMP '1970-01-01 00:00:00', {})", moment)

    def date_part(self, part: DatePart, moment: Sql) -> Sql:
        function = Sql("day_of_week" if part is DatePart.WEEKDAY else part.value)
        return sql("{}({})", function, moment)

    def moment_at(self, seconds: Part) -> Sql:
        return sql("date_add('second', {}, TIMESTAMP '1970-01-01 00:00:00')", seconds)

    def local_time_at(self, seconds: Part) -> Sql:
        return sql("CAST(from_unixtime({}) AS TIMESTAMP(0))", seconds)

    def digest(self, column: Column) -> Sql:
        data = column.raw if column.is_binary else sql("to_utf8({})", column.exact)
        return sql("from_base(substr(to_hex(sha256({})), 1, 7), 16)", data)

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        if not edges:
            return super().bin_code(column, edges)
        subject, kind, edges = self._bin_search(column, edges)
        largest = max(-edges[0], edges[-1])
        bounds = array([self.literal(edge, kind) for edge in edges])
        if kind in (Kind.FLOAT, Kind.FLOAT32) and math.isfinite(largest):
            return sql("coalesce(width_bucket({}, {}) + 1, 0)", subject, bounds)
        search = sql(  # a binary search, as width_bucket takes only finite doubles
            "reduce({steps}, 0, (id3sql_at, id3sql_step) -> IF(element_at({bounds},"
            " id3sql_at + id3sql_step) <= {subject}, id3sql_at + id3sql_step, id3sql_at),"
            " id3sql_at -> id3sql_at + 1)",
            steps=array([2**power for power in reversed(range(len(edges).bit_length()))]),
            bounds=bounds,
            subject=subject,
        )
        return case([(sql("{} IS NULL", subject), 0)], search)

    def position(self, subject: Sql, options: Sequence[Sql]) -> Sql:
        """Never a CASE: those of all a tree's columns would not compile as one expression."""
        if len(options) <= _SHORT_LIST:
            return sql("coalesce(array_position({}, {}), 0)", array(options), subject)
        places = sql("map({}, sequence(1, {}))", array(options), len(options))
        return sql("coalesce(element_at({}, {}), 0)", places, subject)

    def compile_tree(self, columns: Mapping[str, Column], root: Fork, among: int) -> Sql | None:
        if root.size * among <= _MAX_CASE_BRANCHES:
            return None
        tables = lookup_tables(self, columns, root)
        return sql(
            "{results}[-transform(ARRAY[{codes}], codes -> reduce(sequence(1, {depth}), 1,"
            " (fork, step) -> IF(fork < 0, fork,"
            " {moves}[width_bucket(fork * {width}e0 + codes[{tested}[fork]], {starts})]),"
            " fork -> fork))[1]]",
            results=array(tables.results),
            codes=array(tables.codes),
            depth=tables.depth,
            moves=array(tables.moves),
            width=tables.width,
            tested=array(tables.tested),
            starts=_numbers(tables.starts, Sql("DOUBLE")),
        )

    def compile_outputs(
        self, columns: Mapping[str, Column], tree: Tree, outputs: Outputs
    ) -> Sql | None:
        if len(tree.places) - 1 <= _MAX_CASE_BRANCHES:
            return None
        lists = (array([*map(literal, tree.places)]) for literal in outputs.values())
        return sql(
            "\n  transform(ARRAY[{} + 1], place -> ROW({}))[1].* AS ({})",
            tree_route(self, columns, tree),
            join(sql("\n  {}[place]", each) for each in lists),
            join(outputs),
        )

    def create_work_table(self, name: Sql, columns: Mapping[Sql, Sql], key: Sequence[Sql]) -> Sql:
        """NULL is let in, so that the run's own check reports it."""
        nullable = {column: Sql(each.removesuffix(" NOT NULL")) for column, each in columns.items()}
        return sql("CREATE TABLE {} ({})", name, table_definition(nullable))

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TABLE IF EXISTS {}", name)


def array(items: Sequence[Part]) -> Sql:
    """An array of any length. Numbers go as one JSON text, which is far quicker to plan."""
    if len(items) > _SHORT_LIST:
        present = [each for each in items if each != NULL]
        if present and all(isinstance(each, int) for each in present):
            return _numbers(items, Sql("BIGINT"))
        if all(_DOUBLE.fullmatch(str(each)) for each in present):
            return _numbers(items, Sql("DOUBLE"))
    if len(items) <= _MAX_ARGUMENTS:
        return sql("ARRAY[{}]", join(items))
    distinct = {item: at for at, item in enumerate(dict.fromkeys(items), 1)}
    if len(distinct) < len(items) / 2:  # such as the label of each node
        places = array([distinct[item] for item in items])
        return sql("transform({}, item -> {}[item])", places, array(list(distinct)))
    return sql("flatten({})", array(list(map(array, batched(items, _MAX_ARGUMENTS)))))


def _numbers(numbers: Sequence[Part], type_name: Sql) -> Sql:
    listed = Sql(join(numbers, ",").lower())
    return sql("CAST(JSON '[{}]' AS ARRAY({}))", listed, type_name)
