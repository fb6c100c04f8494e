"""The SQL of MySQL and MariaDB."""

import re
import sys
from collections.abc import Mapping, Sequence
from typing import ClassVar

from id3sql.sql.compose import Part, Sql, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column, TableName
from id3sql.sql.tokens import Tokenizer
from id3sql.tree import DatePart, Kind, Value

_PLAIN_TEXT = re.compile(r"[ -&(-\[\]-~]*")  # printable ASCII but for ' and \
_NULL_MARK = Sql("X'ff'")
_LONGEST_VARCHAR = 700  # that an index can cover


class MySQLDialect(Dialect):
    name_quote = "`"
    tokenizer = Tokenizer(r"'(?:[^'\\]|\\.)*'", r"#|--(?!\S)")
    types: ClassVar = {
        Kind.TEXT: Sql("LONGTEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"),
        Kind.BOOLEAN: Sql("BOOLEAN"),
        Kind.INTEGER: Sql("BIGINT"),
        Kind.DECIMAL: Sql("DECIMAL(65, 30)"),
        Kind.FLOAT: Sql("DOUBLE"),
        Kind.FLOAT32: Sql("FLOAT"),
        Kind.DATE: Sql("DATE"),
        Kind.DATETIME: Sql("DATETIME"),
    }
    now = Sql("UTC_TIMESTAMP()")
    ordered_join = Sql("STRAIGHT_JOIN")

    def text(self, value: str) -> Sql:
        """Hex means the same under every sql_mode and in every client's character set."""
        if _PLAIN_TEXT.fullmatch(value):
            return super().text(value)
        return sql("_utf8mb4 {}", hex_literal(value.encode()))

    def double(self, value: float) -> Sql:
        return super().double(max(-sys.float_info.max, min(value, sys.float_info.max)))

    def label_type(self, kind: Kind, labels: Sequence[Value], room: int = 255) -> Sql:
        if kind is Kind.TEXT and (length := max(room, *map(len, labels))) <= _LONGEST_VARCHAR:
            return sql("VARCHAR({}) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin", length)
        if kind is Kind.INTEGER and labels[-1] >= 2**63:
            return Sql("BIGINT UNSIGNED")
        return self.types[kind]

    def as_text(self, value: Sql) -> Sql:
        return sql("CAST({} AS BINARY)", value)

    def lowered(self, text: Sql) -> Sql:
        return self.as_text(super().lowered(sql("CONVERT({} USING utf8mb4)", text)))

    def concat(self, parts: Sequence[Sql]) -> Sql:
        return sql("CONCAT({})", join(parts))

    def as_double(self, number: Sql) -> Sql:
        return sql("({} + 0e0)", number)

    def floor(self, number: Sql) -> Sql:
        return sql("CAST(FLOOR({}) AS SIGNED)", number)

    def quotient(self, integer: Sql, divisor: Part) -> Sql:
        return sql("({} DIV {})", integer, divisor)

    def halved(self, integer: Sql, times: Sql) -> Sql:
        return sql("CAST({} >> {} AS SIGNED)", integer, times)

    def exact_sum(self, integer: Sql) -> Sql:
        """Integers would be added as decimals, which is slower."""
        return sql("CAST(SUM({}) AS SIGNED)", self.as_double(integer))

    def computed_once(self, select: Sql) -> Sql:
        return sql("{} LIMIT {}", select, 2**63 - 1)

    def remainder(self, number: Sql, divisor: int) -> Sql:
        return sql("CAST(TRUNCATE({} % {}, 0) AS SIGNED)", number, divisor)

    def differ(self, left: Sql, right: Sql, kind: Kind) -> Sql:
        return sql("NOT ({} <=> {})", self.as_text(left) if kind is Kind.TEXT else left, right)

    def seconds(self, moment: Sql) -> Sql:
        return sql("(TO_SECONDS({}) - 62167219200)", moment)

    def date_part(self, part: DatePart, moment: Sql) -> Sql:
        template = {"weekday": "(WEEKDAY({}) + 1)", "month": "MONTH({})", "hour": "HOUR({})"}
        return sql(template[part], moment)

    def moment_at(self, seconds: Part) -> Sql:
        return sql("(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL ({}) SECOND)", seconds)

    def local_time_at(self, seconds: Part) -> Sql:
        return sql("FROM_UNIXTIME(GREATEST({}, 0))", seconds)

    def digest(self, column: Column) -> Sql:
        return sql("CAST(CONV(LEFT(SHA2({}, 256), 7), 16, 10) AS SIGNED)", column.exact)

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        if not edges:
            return super().bin_code(column, edges)
        subject, kind, bounds = self._bin_search(column, edges)
        return sql("(INTERVAL({}, {}) + 1)", subject, join(self.literal(e, kind) for e in bounds))

    def position(self, subject: Sql, options: Sequence[Sql]) -> Sql:
        if subject.endswith(
            f"{self.as_text(_NULL_MARK)})"
        ):  # FIELD is faster, but is exact only for bytes
            return sql("FIELD({}, {})", subject, join(options))
        return super().position(subject, options)

    def null_marked(self, column: Column) -> tuple[Sql, Sql] | None:
        """The mark is no UTF-8. Being binary, it also makes the column's value so, uncopied."""
        if column.kind is not Kind.TEXT:
            return None
        text = column.raw if column.exact == self.as_text(column.raw) else column.exact
        return sql("IFNULL({}, {})", text, self.as_text(_NULL_MARK)), _NULL_MARK

    def create_work_table(
        self, name: Sql, columns: Mapping[Sql, Sql], key: Sequence[Sql], *, in_memory: bool = False
    ) -> Sql:
        # Keys arrive and are sought in order, which suits a tree better than MEMORY's hash.
        index = {Sql("PRIMARY KEY USING BTREE"): sql("({})", join(key))} if key else {}
        table = super().create_work_table(name, {**columns, **index}, ())
        return sql("{} ENGINE = {}", table, Sql("MEMORY" if in_memory else "InnoDB"))

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TEMPORARY TABLE IF EXISTS {}", name)

    def lock_name(self, schema: TableName, name: str) -> Sql:
        """Lock names are server-wide and at most 64 characters long."""
        # In lower case, because a server may ignore the case of a database's name.
        place = sql("LOWER(CONVERT({} USING utf8mb4))", self.schema_name(schema))
        return sql("SHA2(CONCAT_WS('/', 'id3sql', HEX({}), HEX({})), 256)", place, self.text(name))

    def schema_name(self, schema: TableName) -> Sql:
        return self.text(schema[0]) if schema else Sql("DATABASE()")

    def about_table(self, fact: Sql, table: TableName) -> Sql:
        """A query for a column of the table's row in the information schema."""
        return sql(
            "SELECT {} FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            fact,
            self.schema_name(table[:-1]),
            self.text(table[-1]),
        )

    def lacks_transactions(self, table: TableName) -> Sql:
        """A query that gives true for a table which cannot roll back."""
        engines = Sql("SELECT engine FROM information_schema.engines WHERE transactions = 'NO'")
        return self.about_table(sql("engine IN ({})", engines), table)


def hex_literal(data: bytes) -> Sql:
    return sql("X'{}'", Sql(data.hex()))


DIALECT = MySQLDialect()
