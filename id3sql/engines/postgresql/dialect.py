"""PostgreSQL's SQL."""

from collections.abc import Sequence
from typing import ClassVar

from id3sql.errors import Id3sqlError, UsageError
from id3sql.sql.compose import Part, Sql, case, join, sql
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import Column
from id3sql.sql.tokens import Tokenizer
from id3sql.tree import DatePart, Kind, Value

MAX_NAME_BYTES = 63  # in bytes; the server would silently cut a longer one


class RecodedColumn(Column):
    """A column of a database whose encoding lacks some of Unicode."""


class PostgreSQLDialect(Dialect):
    tokenizer = Tokenizer(r"\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|(?P<tag>\$\w*\$).*?(?P=tag)")
    types: ClassVar = {
        Kind.TEXT: Sql("TEXT"),
        Kind.BOOLEAN: Sql("BOOLEAN"),
        Kind.INTEGER: Sql("BIGINT"),
        Kind.DECIMAL: Sql("NUMERIC"),
        Kind.FLOAT: Sql("DOUBLE PRECISION"),
        Kind.FLOAT32: Sql("REAL"),
        Kind.DATE: Sql("DATE"),
        Kind.DATETIME: Sql("TIMESTAMP"),
    }
    now = Sql("DATE_TRUNC('second', STATEMENT_TIMESTAMP() AT TIME ZONE 'UTC')")
    has_strict_types = True

    def quote(self, *names: str) -> Sql:
        for name in names:
            if len(name.encode()) > MAX_NAME_BYTES:
                raise UsageError(
                    f"The name {name!r} is over PostgreSQL's limit of {MAX_NAME_BYTES} bytes."
                    " Choose a shorter one."
                )
        return super().quote(*names)

    def text(self, value: str) -> Sql:
        """An E string means the same whatever standard_conforming_strings says."""
        if "\0" in value:
            raise Id3sqlError(f"PostgreSQL cannot hold the NUL in {value!r}. Take it out.")
        if "\\" not in value:
            return super().text(value)
        return sql("E{}", super().text(value.replace("\\", "\\\\")))

    def double(self, value: float) -> Sql:
        return sql("{}::float8", self.text(repr(value)))

    def literal(self, value: Value, kind: Kind) -> Sql:
        if kind is Kind.DECIMAL and abs(value) == float("inf"):
            return Sql("'Infinity'::numeric" if value > 0 else "'-Infinity'::numeric")
        return super().literal(value, kind)

    def comparable(self, column: Column, values: Sequence[Value]) -> tuple[Sql, list[Sql]]:
        """As bytes, where a model has text that this database could not hold."""
        if column.kind is Kind.TEXT:
            letters = "".join(values)
            if "\0" in letters or (isinstance(column, RecodedColumn) and not letters.isascii()):
                spelled = (self.text("\\x" + each.encode().hex()) for each in values)
                return _utf8(column.exact), [sql("{}::bytea", each) for each in spelled]
        return super().comparable(column, values)

    def byte_length(self, text: Sql) -> Sql:
        return super().byte_length(_utf8(text))

    def text_start(self, text: Sql, length: int) -> Sql:
        """In a SQL_ASCII database SUBSTR counts bytes, so the rest of a cut letter is added."""
        rest = sql(
            "SUBSTRING(SUBSTR({}, {}, 3) FROM {})", text, length + 1, self.text(r"^[\x80-\xbf]*")
        )
        start = sql("{} || {}", super().text_start(text, length), rest)
        return case([(sql("OCTET_LENGTH({}) > {}", text, length), start)], text)

    def in_byte_order(self, text: Sql) -> Sql:
        return _utf8(text)

    def computed_once(self, select: Sql) -> Sql:
        """A bare 0 needs a cast, and the planner would then rule out a parallel scan."""
        return sql("{} OFFSET '0'", select)

    def whole_part(self, number: Sql, kind: Kind) -> Sql:
        if kind is Kind.DECIMAL:
            return sql("CASE WHEN ABS({0}) < 1e1000 THEN TRUNC({0}) END", number)
        if kind in (Kind.FLOAT, Kind.FLOAT32):
            return sql("CASE WHEN ABS({0}) < 2 ^ 63 THEN TRUNC({0})::bigint END", number)
        return number

    def seconds(self, moment: Sql) -> Sql:
        return sql("DATE_PART('epoch', {})::bigint", moment)

    def date_part(self, part: DatePart, moment: Sql) -> Sql:
        field = self.text("isodow" if part is DatePart.WEEKDAY else part.value)
        return sql("DATE_PART({}, {})::integer", field, moment)

    def moment_at(self, seconds: Part) -> Sql:
        return sql("(TIMESTAMP '1970-01-01' + ({})::bigint * INTERVAL '1 second')", seconds)

    def local_time_at(self, seconds: Part) -> Sql:
        return sql("TO_TIMESTAMP({})::timestamp", seconds)

    def digest(self, column: Column) -> Sql:
        data = column.raw if column.is_binary else _utf8(column.exact)
        return sql("('x' || LEFT(ENCODE(SHA256({}), 'hex'), 7))::bit(28)::bigint", data)

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        """WIDTH_BUCKET searches quickly only among values of one size, which numerics are not."""
        kind = column.kind
        assert kind is not None
        if edges and kind.family == "numbers" and kind not in (Kind.FLOAT, Kind.FLOAT32):
            is_exact_as_float = kind is not Kind.DECIMAL and max(-edges[0], edges[-1]) < 2**53
            kind = Kind.FLOAT if is_exact_as_float else Kind.DECIMAL
        if not edges or kind is Kind.DECIMAL:
            return super().bin_code(column, edges)
        return sql(
            "COALESCE(WIDTH_BUCKET(({subject})::{type}, ARRAY[{bounds}]::{type}[]) + 1, 0)",
            subject=column.exact,
            bounds=join(self.literal(edge, kind) for edge in edges),
            type=Sql("timestamp" if kind.is_temporal else "float8"),
        )

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TABLE IF EXISTS pg_temp.{}", name)


def _utf8(text: Sql) -> Sql:
    return sql("CONVERT_TO({}, 'UTF8')", text)
