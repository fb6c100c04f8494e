"""MySQL and MariaDB."""

from __future__ import annotations

import logging
import math
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, ClassVar

from id3sql.engines import mysql_sessions
from id3sql.engines.base import Dialect, ErrorCode
from id3sql.engines.compose import Sql, all_of, join, sql
from id3sql.engines.costs import Costs
from id3sql.engines.mysql_columns import indexable, query_column, table_column, type_bytes
from id3sql.engines.mysql_sessions import catalog_rows
from id3sql.engines.mysql_tls import negotiate_tls, read_tls_error, take_tls_options
from id3sql.engines.schema import Column, Schema
from id3sql.engines.tokens import Tokenizer
from id3sql.engines.writing import VOLATILE_DEFAULT, MemoryLimit, TableName
from id3sql.errors import DatabaseError, RefusedError
from id3sql.tree import Kind, Value
from id3sql.tree.values import to_seconds

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from id3sql.engines.database import Database
    from id3sql.engines.events import Events
    from id3sql.engines.loading import Loader
    from id3sql.engines.session import Session

_NO_SUCH_TABLE = (1049, 1103, 1146)
_PLAIN_TEXT = re.compile(r"[ -&(-\[\]-~]*")  # printable ASCII but for ' and \
_LONGEST_VARCHAR = 700  # that an index can cover
_PACKET_TOO_LARGE = 1153
_CONNECTION_LOST = (2006, 2013)
# MEMORY pads a row and its index entry, and a tree's entry has three pointers and more.
_MEMORY_ROW_OVERHEAD = 16
_MEMORY_INDEX_OVERHEAD = 48
# DEFAULT() is exact, but only MariaDB takes it for an expression. MySQL lists that escaped.
_USER_VALUES_TEST = """SELECT COALESCE(GROUP_CONCAT(test SEPARATOR ' OR '), '1 = 0') FROM (
SELECT CONVERT(IF(usual IS NULL OR usual = 'NULL' AND is_listed_as_sql,
  CONCAT(name, ' IS NOT NULL'),
  CONCAT('NOT (CAST(', name, ' AS BINARY) <=> CAST(', IF(is_escaped,
    REPLACE(REPLACE(usual, {escaped_quote}, {quote}), {escaped_backslash}, {backslash}),
    CONCAT('DEFAULT(', name, ')')), ' AS BINARY))')) USING utf8mb4) AS test
FROM (SELECT CONCAT('old.`', REPLACE(CONVERT(column_name USING utf8mb4), '`', '``'), '`') AS name,
    CONVERT(column_default USING utf8mb4) AS usual, INSTR(extra, 'DEFAULT_GENERATED') AS is_escaped,
    INSTR(VERSION(), 'MariaDB') AS is_listed_as_sql
  FROM information_schema.columns WHERE table_schema = {schema} AND table_name = {table}
    AND CAST(column_name AS BINARY) NOT IN ({own})
    AND NOT LOWER(extra) REGEXP 'auto_increment|on update|(virtual|stored) generated') AS further
WHERE NOT ((is_escaped OR is_listed_as_sql AND ASCII(usual) <> 39)
  AND LOWER(usual) REGEXP {volatile}) OR usual IS NULL
UNION ALL
SELECT CONVERT(CONCAT('EXISTS (SELECT 1 FROM `', REPLACE(table_schema, '`', '``'), '`.`',
  REPLACE(table_name, '`', '``'), '` AS child WHERE ', GROUP_CONCAT('child.`',
    REPLACE(column_name, '`', '``'), '` = old.`', REPLACE(referenced_column_name, '`', '``'), '`'
    SEPARATOR ' AND '), ')') USING utf8mb4)
FROM information_schema.key_column_usage
WHERE referenced_table_schema = {schema} AND referenced_table_name = {table}
  AND (table_schema, table_name) <> (referenced_table_schema, referenced_table_name)
GROUP BY table_schema, table_name, constraint_name) AS tests"""


class MySQL(Dialect):
    name = "mysql"
    driver = "pymysql"
    extras: ClassVar = {"asyncmy": "asyncmy"}
    # CAST(... AS DOUBLE) came with MySQL 8.0.17.
    oldest_versions: ClassVar = {"MySQL": (8, 0, 17), "MariaDB": (10, 4)}
    name_quote = "`"
    tokenizer = Tokenizer(r"'(?:[^'\\]|\\.)*'", r"#|--(?!\S)")
    schemas_are_databases = True
    undoes_ddl = False

    begin_snapshot = (
        Sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"),
        Sql("START TRANSACTION WITH CONSISTENT SNAPSHOT"),
    )
    hints: ClassVar = {
        1045: "Check the user name and password in the URL, and whether the account needs TLS.",
        1698: "Check the user name and password in the URL.",
        1044: (
            "Check the database's name, and the account's grants on it: reading needs SELECT,"
            " scoring also CREATE TEMPORARY TABLES, and a schedule's event also EVENT."
        ),
        1046: "Name a database at the end of the URL.",
        1049: "Check the database's name at the end of the URL.",
        **dict.fromkeys((1142, 1143), "Ask for that grant, or use an account that has it."),
        _PACKET_TOO_LARGE: (
            "Raise the server's max_allowed_packet, or use a smaller tree (--max-leaves)."
        ),
        **dict.fromkeys((1205, 1213), "Another connection held a lock. Run it again."),
        **dict.fromkeys((1290, 1792), "Write to the primary server; models can go to a --store."),
        **dict.fromkeys((1264, 1265, 1366, 1406), "Widen that scores column to match the source."),
        1364: "Give that column of the scores table a default, or allow NULL in it.",
        2003: "Check the host and port in the URL, and that the server runs.",
        **dict.fromkeys(_CONNECTION_LOST, "The connection was cut. Run it again."),
        3159: "The server requires TLS. Put ssl-mode=REQUIRED, or a stricter mode, in the URL.",
    }
    passing_errors = frozenset({1205, 1213})
    bad_key_errors = frozenset({1048, 1062})
    no_work_table_errors = frozenset(
        {1030, 1044, 1071, 1114, 1117, 1118, 1142, 1163, 1286, 1290, 1787, 1792, 3161, 3750}
    )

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
    uses_server_memory = True
    costs = Costs(groups_per_query=25_000, rows_per_group=4, rows_per_statement=1500)
    lists_fractions = True
    listing = Sql("GROUP_CONCAT(k, ',', n)")
    shared_rows_hint = Sql("/*+ NO_MERGE(id3sql_rows) */ ")
    grouping_memory = 16 * 2**20
    work_table_grant = "CREATE TEMPORARY TABLES"
    work_table_obstacle = mysql_sessions.WORK_TABLE_OBSTACLE
    lenient = (mysql_sessions.LENIENT,)
    strict = (mysql_sessions.STRICT,)
    without_cascades = (Sql("SET SESSION foreign_key_checks = 0"),)
    with_cascades = (Sql("SET SESSION foreign_key_checks = 1"),)
    default_time_digits = 0

    def engine_arguments(self, url: URL) -> tuple[URL, dict[str, Any]]:
        url, tls = take_tls_options(url)
        return url, {"connect_args": {"charset": "utf8mb4", **tls}}

    def adapt(self, engine: Engine) -> None:
        negotiate_tls(engine)

    def prepare(self, session: Session) -> None:
        version = session.connection.dialect.server_version_info
        self.check_version("MariaDB" if mysql_sessions.is_mariadb(session) else "MySQL", version)
        mysql_sessions.prepare(session)

    def check_can_write(self, session: Session) -> None:
        mysql_sessions.check_can_write(session)

    def interrupt(self, session: Session) -> None:
        mysql_sessions.interrupt(session)

    def too_long_error(self, error: DatabaseError, size: int, limit: int) -> DatabaseError:
        if error.code not in (_PACKET_TOO_LARGE, *_CONNECTION_LOST):
            return error
        return DatabaseError(
            f"A statement of {size:,} bytes is over the server's limit of {limit:,}."
            f" {self.hints[_PACKET_TOO_LARGE]}",
            _PACKET_TOO_LARGE,
        )

    def read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        match error.args:
            case (int(code), str(message), *_):
                message = message or "The connection to the server was lost"
                return read_tls_error(code, message) or (code, message)
        return None, str(error)

    def lock_name(self, schema: TableName, name: str) -> Sql:
        """Lock names are server-wide and at most 64 characters long."""
        # In lower case, because a server may ignore the case of a database's name.
        place = sql("LOWER(CONVERT({} USING utf8mb4))", self.schema_name(schema))
        return sql("SHA2(CONCAT_WS('/', 'id3sql', HEX({}), HEX({})), 256)", place, self.text(name))

    def lock(self, session: Session, name: str, wait: float) -> AbstractContextManager[bool]:
        return self.lock_in(session, (), name, wait)

    def lock_in(
        self, session: Session, schema: TableName, name: str, wait: float
    ) -> AbstractContextManager[bool]:
        lock = self.lock_name(schema, name)

        def take(seconds: float) -> bool:
            return bool(session.value(sql("SELECT GET_LOCK({}, {})", lock, math.ceil(seconds))))

        return session.holding(take, sql("DO RELEASE_LOCK({})", lock), wait)

    def schema_name(self, schema: TableName) -> Sql:
        return self.text(schema[0]) if schema else Sql("DATABASE()")

    def table_names(self, session: Session, schema: TableName = ()) -> list[str]:
        where = sql(" FROM {}", self.quote(*schema)) if schema else Sql("")
        return [row[0] for row in session.rows(sql("SHOW TABLES{}", where))]

    def describe_table(self, session: Session, table: TableName) -> Schema | None:
        name = self.quote(*table)
        try:
            described = catalog_rows(session, sql("SHOW FULL COLUMNS FROM {}", name))
        except DatabaseError as error:
            if error.code in _NO_SUCH_TABLE:
                return None
            raise
        columns = tuple(table_column(self, row[0], _decoded(row[1]), row[2]) for row in described)
        key = [row[0] for row in described if row[4] == "PRI"]
        if key:  # PRI also marks a unique index that stands in for a primary key
            indexes = catalog_rows(
                session, sql("SHOW KEYS FROM {} WHERE Key_name = 'PRIMARY'", name)
            )
            key = [row[4] for row in indexes] or key
        return Schema(columns, tuple(key) if set(key) <= {row[0] for row in described} else ())

    def describe_query(self, session: Session, query: Sql) -> Schema:
        no_rows = sql("(SELECT * FROM {} AS source LIMIT 0) AS source", query)
        described = session.description(sql("SELECT * FROM {}", no_rows))
        probes = join(sql("COLLATION({})", self.quote(each[0])) for each in described)
        one_row = sql("SELECT {} FROM (SELECT 1) AS one LEFT JOIN {} ON TRUE", probes, no_rows)
        pairs = zip(described, session.rows(one_row)[0], strict=True)
        return Schema(tuple(query_column(self, *pair) for pair in pairs))

    def table_comment(self, session: Session, table: TableName) -> str:
        found = catalog_rows(session, self.about_table(Sql("table_comment"), table))
        return found[0][0] if found else ""

    def about_table(self, fact: Sql, table: TableName) -> Sql:
        """A query for a column of the table's row in the information schema."""
        return sql(
            "SELECT {} FROM information_schema.tables WHERE table_schema = {} AND table_name = {}",
            fact,
            self.schema_name(table[:-1]),
            self.text(table[-1]),
        )

    def text(self, value: str) -> Sql:
        """Hex means the same under every sql_mode and in every client's character set."""
        if _PLAIN_TEXT.fullmatch(value):
            return super().text(value)
        return sql("_utf8mb4 {}", _hex(value.encode()))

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

    def concat(self, parts: Sequence[Sql]) -> Sql:
        return sql("CONCAT({})", join(parts))

    def remainder(self, number: Sql, divisor: int) -> Sql:
        return sql("CAST(TRUNCATE({} % {}, 0) AS SIGNED)", number, divisor)

    def differ(self, left: Sql, right: Sql, kind: Kind) -> Sql:
        return sql("NOT ({} <=> {})", self.as_text(left) if kind is Kind.TEXT else left, right)

    def seconds(self, moment: Sql) -> Sql:
        return sql("(TO_SECONDS({}) - 62167219200)", moment)

    def digest(self, column: Column) -> Sql:
        return sql("CAST(CONV(LEFT(SHA2({}, 256), 7), 16, 10) AS SIGNED)", column.exact)

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        assert column.kind is not None
        subject, kind = column.exact, column.kind
        if not edges:
            return super().bin_code(column, edges)
        if kind.is_temporal:
            subject, kind, edges = self.seconds(subject), Kind.INTEGER, list(map(to_seconds, edges))
        if kind is Kind.INTEGER and max(-edges[0], edges[-1]) < 2**53:
            kind = Kind.FLOAT  # just as exact here, and faster than INTERVAL's decimals
        return sql("(INTERVAL({}, {}) + 1)", subject, join(self.literal(e, kind) for e in edges))

    def position(self, subject: Sql, options: Sequence[Sql]) -> Sql:
        if options[0].startswith("X'"):  # FIELD is faster, but is exact only for bytes
            return sql("FIELD({}, {})", subject, join(options))
        return super().position(subject, options)

    def null_marked(self, column: Column, values: Sequence[Value]) -> tuple[Sql, list[Sql]] | None:
        """The mark is no UTF-8. Being binary, it also makes the column's value so, uncopied."""
        if column.kind is not Kind.TEXT:
            return None
        options = [_hex(each) for each in (b"\xff", *(value.encode() for value in values))]
        text = column.raw if column.exact == self.as_text(column.raw) else column.exact
        return sql("IFNULL({}, {})", text, self.as_text(options[0])), options

    def allow_work_tables(self, session: Session) -> str | None:
        return mysql_sessions.allow_work_tables(session)

    def prepare_counting(self, session: Session, query_memory: int) -> None:
        memory = max(query_memory, 2**14)
        # First, as a strict session fails where the server caps these sizes.
        session.run(mysql_sessions.LENIENT)
        session.run(sql("SET SESSION tmp_table_size = {0}, max_heap_table_size = {0}", memory))

    def before_work_tables(self, session: Session) -> list[Sql]:
        return mysql_sessions.before_work_tables(session)

    def create_work_table(
        self,
        name: Sql,
        columns: Sequence[Sql],
        key: Sequence[Sql] = (),
        *,
        in_memory: bool = False,
    ) -> Sql:
        # Keys arrive and are sought in order, which suits a tree better than MEMORY's hash.
        index = [sql("PRIMARY KEY USING BTREE ({})", join(key))] if key else []
        table = super().create_work_table(name, [*columns, *index])
        return sql("{} ENGINE = {}", table, Sql("MEMORY" if in_memory else "InnoDB"))

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TEMPORARY TABLE IF EXISTS {}", name)

    def limit_work_tables(self, memory: int) -> list[Sql]:
        return [sql("SET SESSION max_heap_table_size = {}", max(memory, 2**14))]

    def memory_limit(
        self, types: Collection[Sql], key_types: Collection[Sql], memory: int
    ) -> MemoryLimit:
        """MEMORY stores each string at its full width, in the row and in the index."""
        row_bytes = _MEMORY_ROW_OVERHEAD + sum(type_bytes(each) + 2 for each in types)
        if key_types:
            row_bytes += _MEMORY_INDEX_OVERHEAD + sum(type_bytes(each) + 2 for each in key_types)
        # The number of rows keeps the budget. The server's own limit must only never be met.
        ceiling = 2 * memory
        is_allowed = sql("@@max_heap_table_size >= {}", ceiling)
        return MemoryLimit(memory // row_bytes, self.limit_work_tables(ceiling), is_allowed)

    def key_types(self, key: Sequence[Column]) -> list[Sql]:
        return indexable(super().key_types(key))

    def check_can_publish(self, session: Session, table: TableName) -> None:
        if session.value(self.lacks_transactions(table)):
            raise RefusedError(
                f"{table[-1]!r} has a storage engine with no transactions, so readers could see"
                " half of a run. Alter it to ENGINE = InnoDB."
            )

    def lacks_transactions(self, table: TableName) -> Sql:
        """A query that gives true for a table which cannot roll back."""
        engines = Sql("SELECT engine FROM information_schema.engines WHERE transactions = 'NO'")
        return self.about_table(sql("engine IN ({})", engines), table)

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            _USER_VALUES_TEST,
            schema=self.schema_name(table[:-1]),
            table=self.text(table[-1]),
            own=join(_hex(name.encode()) for name in own_columns),
            volatile=self.text(VOLATILE_DEFAULT),
            quote=self.text("'"),
            escaped_quote=self.text("\\'"),
            backslash=self.text("\\"),
            escaped_backslash=self.text("\\\\"),
        )

    def create_scores_table(
        self, table: TableName, comment: str, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        """One statement, because DDL commits by itself."""
        return [
            sql(
                "CREATE TABLE {} ({}) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT = {} {}",
                self.quote(*table),
                self._definition(columns, key),
                self.text(comment),
                rows,
            )
        ]

    def update_from(
        self, table: Sql, values: Mapping[Sql, Sql], rows: Sql, key: Sequence[Sql]
    ) -> Sql:
        settings = join(sql("old.{} = {}", *each) for each in values.items())
        return sql(
            "UPDATE ({}) AS fresh STRAIGHT_JOIN {} AS old ON {} SET {}",
            rows,
            table,
            self._same_key(key),
            settings,
        )

    def delete_among(self, table: Sql, rows: Sql, key: Mapping[Sql, Sql]) -> Sql:
        same_key = all_of(sql("fresh.{} = old.{}", *names) for names in key.items())
        return sql(
            "DELETE old FROM ({}) AS fresh STRAIGHT_JOIN {} AS old ON {}", rows, table, same_key
        )

    def events(self) -> Events:
        from id3sql.engines.mysql_events import MySQLEvents

        return MySQLEvents()

    def loader(self, database: Database) -> Loader:
        from id3sql.engines.mysql_loading import MySQLLoader

        return MySQLLoader(database)


def _hex(data: bytes) -> Sql:
    return sql("X'{}'", Sql(data.hex()))


def _decoded(text: str | bytes) -> str:
    return text.decode() if isinstance(text, bytes) else text


# asyncmy logs every warning, and MySQL gives these for the session's settings.
logging.getLogger("asyncmy").addFilter(
    lambda entry: not re.search("'NO_ZERO_DATE',|binlog_format", entry.getMessage())
)

DIALECT = MySQL()
