"""MySQL and MariaDB."""

from __future__ import annotations

import logging
import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, ClassVar

from id3sql.engines.base import SCORES_MARK, Dialect, ErrorCode, TableName
from id3sql.engines.compose import Sql, join, sql
from id3sql.engines.costs import Costs
from id3sql.engines.mysql_tls import take_tls_options
from id3sql.engines.schema import Column, Schema
from id3sql.errors import DatabaseError, UsageError
from id3sql.tree import Kind, Value
from id3sql.tree.values import to_seconds

if TYPE_CHECKING:
    from sqlalchemy import URL

    from id3sql.engines.database import Database
    from id3sql.engines.events import Events
    from id3sql.engines.loading import Loader
    from id3sql.engines.session import Session

_KINDS = {
    **dict.fromkeys(
        ("tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit"), Kind.INTEGER
    ),
    **dict.fromkeys(("char", "varchar", "tinytext", "text", "mediumtext", "longtext"), Kind.TEXT),
    **dict.fromkeys(("enum", "set", "uuid", "inet4", "inet6"), Kind.TEXT),
    "decimal": Kind.DECIMAL,
    "float": Kind.FLOAT32,
    "double": Kind.FLOAT,
    "date": Kind.DATE,
    "datetime": Kind.DATETIME,
    "timestamp": Kind.DATETIME,
}
# The type codes of the client protocol; the codes of strings are left out.
_PROTOCOL_TYPES = {
    **dict.fromkeys((2, 3, 9, 13), "bigint"),
    1: "tinyint({length})",
    4: "float",
    5: "double",
    6: "null",
    7: "timestamp({scale})",
    8: "decimal(20,0)",  # the protocol's description does not say whether a BIGINT is signed
    10: "date",
    11: "time({scale})",
    12: "datetime({scale})",
    16: "bit({length})",
    245: "json",
    246: "decimal(65,{scale})",
    255: "geometry",
}
_ANY_SCALE = 31  # below it, a DOUBLE is printed and compared at so many decimals
_BAD_CONVERSION = (
    "The filter or view converts a value that does not fit, which scoring does not pass over."
    " Guard it there, as with NULLIF(column, '')."
)
_NO_SUCH_TABLE = (1049, 1103, 1146)
_PLAIN_TEXT = re.compile(r"[ -&(-\[\]-~]*")  # printable ASCII but for ' and \
_LONGEST_VARCHAR = 700  # that an index can cover

# Of the server's modes, only those that say how to read the user's own SQL are kept.
_KEPT_MODES = Sql(
    "IF(FIND_IN_SET('ANSI_QUOTES', @@sql_mode), 'ANSI_QUOTES', NULL),"
    " IF(FIND_IN_SET('PIPES_AS_CONCAT', @@sql_mode), 'PIPES_AS_CONCAT', NULL),"
    " IF(FIND_IN_SET('NO_BACKSLASH_ESCAPES', @@sql_mode), 'NO_BACKSLASH_ESCAPES', NULL),"
    " 'NO_ENGINE_SUBSTITUTION'"
)
SESSION_SETTINGS = (
    # Under REPEATABLE READ, INSERT ... SELECT would make the source's writers wait.
    Sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"),
    sql(
        "SET SESSION sql_mode = CONCAT_WS(',', {}, 'STRICT_ALL_TABLES'), sql_safe_updates = 0,"
        " sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_auto_is_null = 0,"
        " sql_notes = 0,"
        " max_sort_length = 16384, sort_buffer_size = 2097152,"
        " group_concat_max_len = 16777216, lock_wait_timeout = 60, net_write_timeout = 3600",
        _KEPT_MODES,
    ),
)
"""What every statement of id3sql assumes of its session."""


class MySQL(Dialect):
    name = "mysql"
    driver = "pymysql"
    extras: ClassVar = {"asyncmy": "asyncmy"}
    name_quote = "`"
    schemas_are_databases = True
    undoes_ddl = False

    begin_snapshot = (
        Sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"),
        Sql("START TRANSACTION WITH CONSISTENT SNAPSHOT"),
    )
    hints: ClassVar = {
        **dict.fromkeys((1045, 1698), "Check the user name and password in the URL."),
        1044: (
            "Check the database's name, and the account's grants on it: reading needs SELECT,"
            " scoring also CREATE TEMPORARY TABLES, and a schedule's event also EVENT."
        ),
        1046: "Name a database at the end of the URL.",
        1049: "Check the database's name at the end of the URL.",
        **dict.fromkeys((1142, 1143), "Ask for that grant, or use an account that has it."),
        1153: "Raise the server's max_allowed_packet, or use a smaller tree (--max-leaves).",
        **dict.fromkeys((1205, 1213), "Another connection held a lock. Run it again."),
        **dict.fromkeys((1290, 1792), "Write to the primary server; models can go to a --store."),
        **dict.fromkeys((1264, 1406), "Widen that column of the scores table to match the source."),
        **dict.fromkeys((1292, 1365, 1366), _BAD_CONVERSION),
        1665: "Set binlog_format to ROW or MIXED, so that scoring need not block writers.",
        2003: "Check the host and port in the URL, and that the server runs.",
        **dict.fromkeys((2006, 2013), "The connection was cut. Run it again."),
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

    def engine_arguments(self, url: URL) -> tuple[URL, dict[str, Any]]:
        url, tls = take_tls_options(url)
        return url, {"connect_args": {"charset": "utf8mb4", **tls}}

    def prepare(self, session: Session) -> None:
        for statement in SESSION_SETTINGS:
            session.run(statement)
        probe = Sql("SELECT CONNECTION_ID(), @@character_set_results")
        session.server_id, charset = session.rows(probe)[0]
        if charset != "utf8mb4":
            raise UsageError(
                f"The connection's character set is {charset}, which would lose text."
                " Create the Engine with ?charset=utf8mb4 in its URL."
            )

    def interrupt(self, session: Session) -> None:
        if session.server_id is not None:
            with session.database.session(interruptible=False) as other:
                other.run(sql("KILL QUERY {}", session.server_id))

    def read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        match error.args:
            case (int(code), str(message), *_):
                return code, message or "The connection to the server was lost"
        return None, str(error)

    def lock_name(self, schema: TableName, name: str) -> Sql:
        """Lock names are server-wide and at most 64 characters long."""
        # In lower case, because a server may ignore the case of a database's name.
        place = sql("LOWER(CONVERT({} USING utf8mb4))", self._schema_name(schema))
        return sql("SHA2(CONCAT_WS('/', 'id3sql', HEX({}), HEX({})), 256)", place, self.text(name))

    def lock(self, session: Session, name: str, wait: float) -> AbstractContextManager[bool]:
        return self.lock_in(session, (), name, wait)

    @contextmanager
    def lock_in(
        self, session: Session, schema: TableName, name: str, wait: float
    ) -> Iterator[bool]:
        lock = self.lock_name(schema, name)
        held = session.value(sql("SELECT GET_LOCK({}, {})", lock, math.ceil(wait)))
        try:
            yield held == 1
        finally:
            if held:
                session.tidy(sql("DO RELEASE_LOCK({})", lock))

    def _schema_name(self, schema: TableName) -> Sql:
        return self.text(schema[0]) if schema else Sql("DATABASE()")

    def table_names(self, session: Session, schema: TableName = ()) -> list[str]:
        where = sql(" FROM {}", self.quote(*schema)) if schema else Sql("")
        return [row[0] for row in session.rows(sql("SHOW TABLES{}", where))]

    def describe_table(self, session: Session, table: TableName) -> Schema | None:
        name = self.quote(*table)
        try:
            described = session.rows(sql("SHOW FULL COLUMNS FROM {}", name))
        except DatabaseError as error:
            if error.code in _NO_SUCH_TABLE:
                return None
            raise
        columns = tuple(self._column(row[0], _decoded(row[1]), row[2]) for row in described)
        key = [row[0] for row in described if row[4] == "PRI"]
        if key:  # PRI also marks a unique index that stands in for a primary key
            indexes = session.rows(sql("SHOW KEYS FROM {} WHERE Key_name = 'PRIMARY'", name))
            key = [row[4] for row in indexes] or key
        return Schema(columns, tuple(key) if set(key) <= {row[0] for row in described} else ())

    def describe_query(self, session: Session, query: Sql) -> Schema:
        no_rows = sql("(SELECT * FROM {} AS source LIMIT 0) AS source", query)
        described = session.description(sql("SELECT * FROM {}", no_rows))
        probes = join(sql("COLLATION({})", self.quote(each[0])) for each in described)
        one_row = sql("SELECT {} FROM (SELECT 1) AS one LEFT JOIN {} ON TRUE", probes, no_rows)
        columns = []
        for (name, code, _, _, length, scale, _), collation in zip(
            described, session.rows(one_row)[0], strict=True
        ):
            string_type = "blob" if collation == "binary" else "text"
            declared = _PROTOCOL_TYPES.get(code, string_type).format(length=length, scale=scale)
            if declared == "double" and scale < _ANY_SCALE:
                declared = f"double({max(length, scale)},{scale})"
            is_text = declared == "text"
            kind = Kind.INTEGER if code == 8 else None
            columns.append(self._column(name, declared, collation if is_text else None, kind))
        return Schema(tuple(columns))

    def is_scores_table(self, session: Session, table: TableName) -> bool:
        comment = sql(
            "SELECT table_comment FROM information_schema.tables"
            " WHERE table_schema = {} AND table_name = {}",
            self._schema_name(table[:-1]),
            self.text(table[-1]),
        )
        return SCORES_MARK in (session.value(comment) or "")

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

    def prepare_counting(self, session: Session, query_memory: int) -> None:
        # Not strict, so that a filter means in INSERT ... SELECT what it means in SELECT.
        settings = sql(
            "SET SESSION sql_mode = CONCAT_WS(',', {modes}),"
            " tmp_table_size = {memory}, max_heap_table_size = {memory}",
            modes=_KEPT_MODES,
            memory=max(query_memory, 2**14),
        )
        session.run(settings)

    def create_work_table(
        self, name: Sql, columns: Sequence[Sql], key: Sequence[Sql] = (), *, fast: bool = False
    ) -> Sql:
        # Keys arrive and are sought in order, which suits a tree better than MEMORY's hash.
        index = [sql("PRIMARY KEY USING BTREE ({})", join(key))] if key else []
        table = super().create_work_table(name, [*columns, *index])
        return sql("{} ENGINE = {}", table, Sql("MEMORY" if fast else "InnoDB"))

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TEMPORARY TABLE IF EXISTS {}", name)

    def limit_work_tables(self, memory: int) -> list[Sql]:
        return [sql("SET SESSION max_heap_table_size = {}", max(memory, 2**14))]

    def create_scores_table(
        self, table: TableName, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        """One statement, because DDL commits by itself."""
        return [
            sql(
                "CREATE TABLE {} ({}) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT = {} {}",
                self.quote(*table),
                self._definition(columns, key),
                self.text(SCORES_MARK),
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

    def delete_among(self, table: Sql, rows: Sql, key: Sequence[Sql]) -> Sql:
        return sql(
            "DELETE old FROM ({}) AS fresh STRAIGHT_JOIN {} AS old ON {}",
            rows,
            table,
            self._same_key(key),
        )

    def events(self) -> Events:
        from id3sql.engines.mysql_events import MySQLEvents

        return MySQLEvents()

    def loader(self, database: Database) -> Loader:
        from id3sql.engines.mysql_loading import MySQLLoader

        return MySQLLoader(database)

    def _column(
        self, name: str, declared: str, collation: str | None, kind: Kind | None = None
    ) -> Column:
        base = re.split(r"\W", declared, maxsplit=1)[0].lower()
        is_binary = base.endswith(("binary", "blob"))
        kind = Kind.BOOLEAN if declared in ("tinyint(1)", "bit(1)") else kind or _KINDS.get(base)
        raw = fetched = exact = self.quote(name)
        if kind is Kind.TEXT or (kind is None and not is_binary):
            is_utf8 = (collation or "").startswith("utf8")
            exact = self.as_text(raw if is_utf8 else sql("CONVERT({} USING utf8mb4)", raw))
        elif kind is Kind.FLOAT32 or (kind is Kind.FLOAT and "," in declared):
            fetched = exact = sql("CAST({} AS DOUBLE)", raw)
        elif base in ("bit", "year") or "zerofill" in declared:
            # The cast keeps the widest BIT unsigned, and a YEAR from reading 70 as 1970.
            template = (
                "({} + 0)" if kind is Kind.DECIMAL or kind is Kind.FLOAT else "CAST({} AS UNSIGNED)"
            )
            fetched = exact = sql(template, raw)
        elif kind is not None and kind.is_temporal:
            fetched = exact = self._valid_moment(raw, base)
            if re.search(r"\([1-6]\)", declared):
                exact = sql(
                    "CAST({0} - INTERVAL MICROSECOND({0}) MICROSECOND AS DATETIME)", fetched
                )
        key_type = Sql(declared)
        if base.endswith(("text", "blob")):
            key_type = Sql("VARBINARY(255)" if is_binary else "VARCHAR(255)")
        if base == "timestamp":  # with no default, some servers would set it at every UPDATE
            key_type = sql("{} DEFAULT '2000-01-01 00:00:00'", key_type)
        if collation:
            key_type = sql("{} COLLATE {}", key_type, self.quote(collation))
        return Column(name, kind, declared, raw, fetched, exact, key_type, is_binary)

    @staticmethod
    def _valid_moment(raw: Sql, base: str) -> Sql:
        """NULL for zero and impossible dates, and a TIMESTAMP in UTC in any session."""
        if base == "timestamp":
            since = sql("NULLIF(UNIX_TIMESTAMP({}), 0)", raw)
            return sql("(TIMESTAMP '1970-01-01 00:00:00' + INTERVAL {} SECOND)", since)
        is_day = sql("DAY({0}) BETWEEN 1 AND IF(DAY({0}) > 28, DAY(LAST_DAY({0})), 28)", raw)
        return sql("IF(YEAR({0}) > 0 AND MONTH({0}) > 0 AND {1}, {0}, NULL)", raw, is_day)


def _hex(data: bytes) -> Sql:
    return sql("X'{}'", Sql(data.hex()))


def _decoded(text: str | bytes) -> str:
    return text.decode() if isinstance(text, bytes) else text


# asyncmy logs every warning, and MySQL gives one for being strict while allowing zero dates.
logging.getLogger("asyncmy").addFilter(lambda entry: "'NO_ZERO_DATE'," not in entry.getMessage())

DIALECT = MySQL()
