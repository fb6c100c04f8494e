"""PostgreSQL."""

from __future__ import annotations

import hashlib
import re
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar

from id3sql.engines.base import Dialect, ErrorCode
from id3sql.engines.compose import Sql, case, join, sql
from id3sql.engines.loading import Batch, Loader, NewTable, stage_name
from id3sql.engines.schema import Column, Schema
from id3sql.engines.session import ServerSettings
from id3sql.engines.tokens import Tokenizer
from id3sql.engines.writing import VOLATILE_DEFAULT, TableName
from id3sql.errors import DatabaseError, Id3sqlError, UsageError
from id3sql.tree import Kind, Value

if TYPE_CHECKING:
    from sqlalchemy import URL

    from id3sql.engines.database import Database
    from id3sql.engines.session import Session

_KINDS = {
    **dict.fromkeys(("int2", "int4", "int8"), Kind.INTEGER),
    **dict.fromkeys(("text", "varchar", "bpchar", "char", "name", "citext"), Kind.TEXT),
    **dict.fromkeys(("enum", "uuid"), Kind.TEXT),
    **dict.fromkeys(("timestamp", "timestamptz"), Kind.DATETIME),
    "bool": Kind.BOOLEAN,
    "numeric": Kind.DECIMAL,
    "float4": Kind.FLOAT32,
    "float8": Kind.FLOAT,
    "date": Kind.DATE,
}
_LONGEST_NAME = 63  # in bytes; the server would silently cut a longer one
_TABLES_AND_VIEWS = Sql("relkind IN ('r', 'p', 'f', 'v', 'm')")

# Each setting that this server has. The time zone stays, as the user's own SQL may rely on it.
_SETTINGS = Sql(
    "SELECT set_config(name, wanted, FALSE) FROM pg_settings JOIN (VALUES"
    " ('client_encoding', 'UTF8'), ('DateStyle', 'ISO'), ('extra_float_digits', '3'),"
    " ('default_transaction_isolation', 'read committed'), ('lock_timeout', '60s'),"
    " ('idle_session_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),"
    " ('jit', 'off'),"  # compiling a tree takes far longer than running it
    # Ends the query, and frees the locks, of a client that was killed.
    " ('client_connection_check_interval', CASE WHEN version() ~ 'linux' THEN '1s' ELSE '0' END)"
    ") AS settings (name, wanted) USING (name)"
)
# A process number alone could be that of another query, on another server behind a balancer.
_BACKEND = Sql("pid || ' ' || EXTRACT(EPOCH FROM backend_start)")
# Follows each of `given` (place, name, type, modifier, collation) through domains to a plain type.
_PLAIN_TYPES = (
    "WITH RECURSIVE typed (place, name, id, modifier, collated) AS ({given} UNION ALL"
    " SELECT place, name, typbasetype, typtypmod, collated"
    " FROM typed JOIN pg_type ON pg_type.oid = id WHERE typtype = 'd')"
    " SELECT name, CASE typtype WHEN 'e' THEN 'enum' ELSE typname END, format_type(id, modifier),"
    " (SELECT collnamespace::regnamespace || '.' || quote_ident(collname) FROM pg_collation"
    " WHERE oid = collated AND collated <> typcollation), getdatabaseencoding() = 'UTF8'"
    " FROM typed JOIN pg_type ON pg_type.oid = id WHERE typtype <> 'd' ORDER BY place"
)
_NOT_ALLOWED = "42501"
# As text, because some types have no equality.
_USER_VALUES_TEST = """SELECT COALESCE(STRING_AGG(test, ' OR '), '1 = 0') FROM (
SELECT FORMAT('old.%I::text IS DISTINCT FROM (%s)::%s::text', attname, COALESCE(usual, 'NULL'),
  FORMAT_TYPE(atttypid, atttypmod)) AS test
FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
  PG_GET_EXPR(adbin, adrelid) AS usual
WHERE attrelid = {table} AND attnum > 0 AND NOT attisdropped AND attname NOT IN ({own})
  AND attgenerated = '' AND attidentity = '' AND COALESCE(usual, '') !~* {volatile}
UNION ALL
SELECT FORMAT('EXISTS (SELECT 1 FROM %s AS child WHERE %s)', conrelid::regclass,
  STRING_AGG(FORMAT('child.%I = old.%I', child.attname, parent.attname), ' AND '))
FROM pg_constraint, UNNEST(conkey, confkey) AS pair (referring, referred),
  pg_attribute AS child, pg_attribute AS parent
WHERE confrelid = {table} AND (child.attrelid, child.attnum) = (conrelid, referring)
  AND (parent.attrelid, parent.attnum) = (confrelid, referred)
GROUP BY pg_constraint.oid, conrelid) AS tests"""


class _RecodedColumn(Column):
    """A column of a database whose encoding lacks some of Unicode."""


class PostgreSQL(Dialect):
    name = "postgresql"
    driver = "psycopg"
    extras: ClassVar = {"psycopg": "postgresql", "psycopg_async": "postgresql"}
    oldest_versions: ClassVar = {"PostgreSQL": (12,)}
    tokenizer = Tokenizer(r"\b[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|(?P<tag>\$\w*\$).*?(?P=tag)")

    begin_snapshot = (Sql("BEGIN ISOLATION LEVEL REPEATABLE READ"),)
    begin_stream = (Sql("BEGIN"),)
    hints: ClassVar = {
        "08001": "Check the host, port, database, user name and password in the URL.",
        "tls": "Check sslmode, sslrootcert and any sslcert in the URL against the server's TLS.",
        **dict.fromkeys(("08006", "57P01"), "The connection was cut. Run it again."),
        "22P05": "The database's encoding lacks that character. Use a UTF8 database.",
        "25006": "Write to the primary server; models can go to a --store.",
        **dict.fromkeys(("40P01", "55P03"), "Another connection held a lock. Run it again."),
        "40001": "Run it again. On a standby, raise max_standby_streaming_delay.",
        _NOT_ALLOWED: "Ask for that grant, or use an account that has it.",
        "53100": "Free some space on the server's disk.",
        "57014": "If the server's statement_timeout ended it, raise that for this account.",
    }
    passing_errors = frozenset({"40001", "40P01", "55P03"})
    bad_key_errors = frozenset({"23502", "23505"})
    no_work_table_errors = frozenset({"0A000", "25006", _NOT_ALLOWED, "53100", "53400", "54011"})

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
    has_grouping_sets = True
    codes_into_work_table = False
    listing = Sql("STRING_AGG(k::text || ',' || n::text, ',')")
    grouping_memory = 32 * 2**20

    def engine_arguments(self, url: URL) -> tuple[URL, dict[str, Any]]:
        if not url.get_driver_name().startswith("psycopg") or url.get_driver_name() == "psycopg2":
            return url, {}
        options = {"client_encoding": "utf8", "fallback_application_name": "id3sql"}
        connect_args = {**options, "prepare_threshold": None}
        return url, {"connect_args": connect_args, "use_native_hstore": False}

    def prepare(self, session: Session) -> None:
        self.check_version("PostgreSQL", session.connection.dialect.server_version_info)
        session.server = ServerSettings(ignores_case=False)
        session.run(_SETTINGS)
        own = sql("SELECT {} FROM pg_stat_get_activity(pg_backend_pid())", _BACKEND)
        session.server_id = session.value(own)

    def interrupt(self, session: Session) -> None:
        if session.server_id is not None:
            cancel = sql(
                "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE {} = {}",
                _BACKEND,
                self.text(session.server_id),
            )
            session.on_own_server(lambda other: bool(other.value(cancel)))

    def read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        code = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
        report = getattr(error, "diag", None)
        if code and report is not None:
            return code, ". ".join(filter(None, (report.message_primary, report.message_detail)))
        message = str(error).partition("\n")[0]
        if code is None and type(error).__name__ in ("OperationalError", "ConnectionTimeout"):
            # The client library gives no code for trouble with the connection itself.
            is_new = message.startswith(("connection failed", "connection timeout", "failed to"))
            code = "08001" if is_new else "08006"
            if re.match(r"connection .*(SSL error|support SSL|certificate |invalid ssl)", message):
                code = "tls"
        return code, message

    def lock(self, session: Session, name: str, wait: float) -> AbstractContextManager[bool]:
        number = int.from_bytes(hashlib.sha256(f"id3sql/{name}".encode()).digest()[:7])
        attempt = sql("SELECT pg_try_advisory_lock({})", number)

        def take(seconds: float) -> bool:
            deadline = time.monotonic() + seconds
            while not (held := session.value(attempt)) and time.monotonic() < deadline:
                time.sleep(0.05)
            return bool(held)

        return session.holding(take, sql("SELECT pg_advisory_unlock({})", number), wait)

    def table_names(self, session: Session, schema: TableName = ()) -> list[str]:
        schemas = sql("ARRAY[{}]", self.text(schema[-1])) if schema else None
        names = sql(
            "SELECT relname FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace"
            " WHERE {} AND nspname = ANY ({}) ORDER BY 1",
            _TABLES_AND_VIEWS,
            schemas or Sql("current_schemas(FALSE)"),
        )
        return [row[0] for row in session.rows(names)]

    def describe_table(self, session: Session, table: TableName) -> Schema | None:
        if any(len(part.encode()) > _LONGEST_NAME for part in table):
            return None
        found = sql(
            "SELECT oid::bigint FROM pg_class WHERE oid = {} AND {}",
            self._table_id(table),
            _TABLES_AND_VIEWS,
        )
        if (table_id := session.value(found)) is None:
            return None
        # With no right to any column, all are listed, so that the first read says what is wrong.
        given = sql(
            "SELECT attnum, attname, atttypid, atttypmod, attcollation FROM pg_attribute"
            " WHERE attrelid = {} AND attnum > 0 AND NOT attisdropped"
            " AND (has_column_privilege(attrelid, attnum, 'SELECT')"
            " OR NOT has_any_column_privilege(attrelid, 'SELECT'))",
            table_id,
        )
        columns = self._columns(session, given)
        key_columns = sql(
            "SELECT attname FROM pg_constraint JOIN pg_attribute"
            " ON attrelid = conrelid AND attnum = ANY (conkey)"
            " WHERE conrelid = {} AND contype = 'p' ORDER BY array_position(conkey, attnum)",
            table_id,
        )
        key = tuple(row[0] for row in session.rows(key_columns))
        return Schema(columns, key if set(key) <= {each.name for each in columns} else ())

    def describe_query(self, session: Session, query: Sql) -> Schema:
        described = session.description(sql("SELECT * FROM {} AS source LIMIT 0", query))
        rows = join(
            sql("({}, {}, {}::oid, -1, 0::oid)", at, self.text(each[0]), each[1])
            for at, each in enumerate(described)
        )
        return Schema(self._columns(session, sql("VALUES {}", rows)))

    def table_comment(self, session: Session, table: TableName) -> str:
        comment = sql("SELECT obj_description({}, 'pg_class')", self._table_id(table))
        return session.value(comment) or ""

    def quote(self, *names: str) -> Sql:
        for name in names:
            if len(name.encode()) > _LONGEST_NAME:
                raise UsageError(
                    f"The name {name!r} is over PostgreSQL's limit of {_LONGEST_NAME} bytes."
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
            if "\0" in letters or (isinstance(column, _RecodedColumn) and not letters.isascii()):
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

    def whole_part(self, number: Sql, kind: Kind) -> Sql:
        if kind is Kind.DECIMAL:
            return sql("CASE WHEN ABS({0}) < 1e1000 THEN TRUNC({0}) END", number)
        if kind in (Kind.FLOAT, Kind.FLOAT32):
            return sql("CASE WHEN ABS({0}) < 2 ^ 63 THEN TRUNC({0})::bigint END", number)
        return number

    def seconds(self, moment: Sql) -> Sql:
        return sql("DATE_PART('epoch', {})::bigint", moment)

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

    def computed_once(self, rows: Sql) -> Sql:
        """A bare 0 needs a cast, and the planner would then rule out a parallel scan."""
        return sql("{} OFFSET '0'", rows)

    def prepare_counting(self, session: Session, query_memory: int) -> None:
        # With no statistics on expressions, the planner expects many groups and would sort.
        kilobytes = min(max(query_memory // 2048, 64), 2**20)  # a hash table may take twice this
        session.run(sql("SET work_mem = {}", kilobytes))
        session.run(Sql("SET enable_sort = off"))

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TABLE IF EXISTS pg_temp.{}", name)

    def hides_rows(self, session: Session, query: Sql) -> bool:
        """With row security off, a query that a policy would filter fails, through views too."""
        try:
            with session.snapshot():
                session.run(Sql("SET LOCAL row_security = off"))
                session.rows(sql("{} LIMIT 0", query))
        except DatabaseError as error:
            if error.code != _NOT_ALLOWED:
                raise
            return True
        return False

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            _USER_VALUES_TEST,
            table=self._table_id(table),
            own=join(map(self.text, own_columns)),
            volatile=self.text(VOLATILE_DEFAULT),
        )

    def create_scores_table(
        self, table: TableName, comment: str, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        name = self.quote(*table)
        return [
            sql("CREATE TABLE {} ({})", name, join(columns)),
            sql("COMMENT ON TABLE {} IS {}", name, self.text(comment)),
            sql("INSERT INTO {} {}", name, rows),
            sql("ALTER TABLE {} ADD PRIMARY KEY ({})", name, join(key)),  # faster after the rows
        ]

    def loader(self, database: Database) -> Loader:
        return _Loader(database)

    def _table_id(self, table: TableName) -> Sql:
        return sql("to_regclass({})", self.text(self.quote(*table)))

    def _columns(self, session: Session, given: Sql) -> tuple[Column, ...]:
        return tuple(self._column(*row) for row in session.rows(sql(_PLAIN_TYPES, given=given)))

    def _column(
        self, name: str, base: str, declared: str, collation: str | None, is_utf8: bool
    ) -> Column:
        kind, is_binary = _KINDS.get(base), base == "bytea"
        raw = fetched = exact = super().quote(name)
        if kind is Kind.TEXT or (kind is None and not is_binary):
            exact = sql('{}::text COLLATE "C"', raw)
            if kind is Kind.TEXT and base not in ("text", "varchar"):
                fetched = sql("{}::text", raw)
        elif kind is Kind.BOOLEAN:
            exact = sql("{}::integer", raw)
        elif kind in (Kind.DECIMAL, Kind.FLOAT, Kind.FLOAT32):
            number = sql("{}::float8", raw) if kind is Kind.FLOAT32 else raw
            fetched = exact = sql("NULLIF({}, 'NaN')", number)
        elif kind is not None and kind.is_temporal:
            moment = sql("({} AT TIME ZONE 'UTC')", raw) if base == "timestamptz" else raw
            is_ordinary = sql("{0} >= '0001-01-01' AND {0} < '10000-01-01'", moment)
            fetched = exact = case([(is_ordinary, moment)])
            if kind is Kind.DATETIME:
                exact = sql("DATE_TRUNC('second', {})", fetched)
        key_type = Sql(f"{declared} COLLATE {collation}" if collation else declared)
        column = Column if is_utf8 else _RecodedColumn
        return column(name, kind, declared, raw, fetched, exact, key_type, is_binary)


class _Loader(Loader):
    def load(self, table: NewTable, batches: Iterable[Batch]) -> None:
        """Under another name at first, so that the old table's readers wait only at the end."""
        quote, name = self.dialect.quote, self.dialect.quote(*table.name)
        with self.database.session() as session, session.transaction():
            schema = table.name[:-1]
            if table.replaces:
                place = sql(
                    "SELECT nspname FROM pg_namespace JOIN pg_class"
                    " ON relnamespace = pg_namespace.oid WHERE pg_class.oid = {}::regclass",
                    self.dialect.text(name),
                )
                schema = (session.value(place),)
            stage = quote(*schema, stage_name(table.name))
            session.run(sql("CREATE TABLE {} ({})", stage, self._columns(table)))
            self._insert(session, stage, batches)
            if table.replaces:
                session.run(sql("DROP TABLE {}", name))
            session.run(sql("ALTER TABLE {} RENAME TO {}", stage, quote(table.name[-1])))
            session.run(sql("ALTER TABLE {} ADD {}", name, self._key(table)))


def _utf8(text: Sql) -> Sql:
    return sql("CONVERT_TO({}, 'UTF8')", text)


DIALECT = PostgreSQL()
