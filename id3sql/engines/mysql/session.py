"""Setting up a connection to MySQL or MariaDB, and keeping its work away from replicas."""

import math
import secrets
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from typing import Any

from sqlalchemy import CursorResult

from id3sql.engines.mysql.connector import CONNECTION_LOST, PACKET_TOO_LARGE
from id3sql.engines.mysql.dialect import DIALECT
from id3sql.engines.session import Parameters, Runnable, Session, T
from id3sql.errors import DatabaseError, UsageError
from id3sql.sql.compose import Sql, sql
from id3sql.sql.schema import TableName

_READ_ONLY = 1290
NEEDS_PRIVILEGE = 1227

# Of the server's modes, only those that say how to read the user's own SQL are kept.
_KEPT_MODES = Sql(
    "IF(FIND_IN_SET('ANSI_QUOTES', @@sql_mode), 'ANSI_QUOTES', NULL),"
    " IF(FIND_IN_SET('PIPES_AS_CONCAT', @@sql_mode), 'PIPES_AS_CONCAT', NULL),"
    " IF(FIND_IN_SET('NO_BACKSLASH_ESCAPES', @@sql_mode), 'NO_BACKSLASH_ESCAPES', NULL),"
    " 'NO_ENGINE_SUBSTITUTION'"
)
LENIENT = sql("SET SESSION sql_mode = CONCAT_WS(',', {})", _KEPT_MODES)
STRICT = sql("SET SESSION sql_mode = CONCAT_WS(',', {}, 'STRICT_ALL_TABLES')", _KEPT_MODES)
SETTINGS = sql(
    "{}, sql_safe_updates = 0, sql_select_limit = 18446744073709551615, sql_big_selects = 1,"
    " sql_auto_is_null = 0, sql_notes = 0, max_sort_length = 16384, sort_buffer_size = 2097152,"
    " group_concat_max_len = 16777216, lock_wait_timeout = 60, net_write_timeout = 3600,"
    # One connection lies idle, with its locks and work tables, while another works.
    " wait_timeout = CAST(GREATEST(@@wait_timeout, 86400) AS UNSIGNED)",
    STRICT,
)
"""What every statement of id3sql assumes of its session."""
_MARIADB_SETTINGS = Sql("idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0")

LOGS_STATEMENTS = Sql("(@@log_bin AND @@sql_log_bin AND @@binlog_format = 'STATEMENT')")
READ_COMMITTED = Sql("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
"""Or INSERT ... SELECT would make the source's writers wait. It rules out `LOGS_STATEMENTS`."""
_REPEATABLE_READ = Sql("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")
IS_READ_ONLY = Sql("(CONCAT(@@read_only) NOT IN ('0', 'OFF'))")


class MySQLSession(Session):
    begin_snapshot = (
        Sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"),
        Sql("START TRANSACTION WITH CONSISTENT SNAPSHOT"),
    )
    _badge: tuple[int, Sql] | None = None
    _max_packet = math.inf

    @property
    def is_mariadb(self) -> bool:
        return bool(getattr(self.connection.dialect, "is_mariadb", False))

    def prepare(self) -> None:
        # CAST(... AS DOUBLE) came with MySQL 8.0.17.
        self._check_version(*(("MariaDB", (10, 4)) if self.is_mariadb else ("MySQL", (8, 0, 17))))
        self.run(sql("{}, {}", SETTINGS, _MARIADB_SETTINGS) if self.is_mariadb else SETTINGS)
        probe = sql(
            "SELECT CONNECTION_ID(), @@character_set_results, {}, @@lower_case_table_names, {},"
            " @@max_allowed_packet",
            LOGS_STATEMENTS,
            0 if self.is_mariadb else Sql("@@sql_require_primary_key"),
        )
        number, charset, logs_statements, ignores_case, needs_keys, packet = self.rows(probe)[0]
        if charset != "utf8mb4":
            raise UsageError(
                f"The connection's character set is {charset}, which would lose text."
                " Create the Engine with ?charset=utf8mb4 in its URL."
            )
        self.ignores_case, self.needs_primary_keys = bool(ignores_case), bool(needs_keys)
        self._max_packet = packet
        self.run(_REPEATABLE_READ if logs_statements else READ_COMMITTED)
        # Its number alone could be another's, behind a balancer or after a restart.
        badge = Sql(f"'id3sql {secrets.token_hex(16)}'")
        with suppress(DatabaseError):  # a cluster may forbid named locks; then nothing is killed
            self.run(sql("DO GET_LOCK({}, 0)", badge))
            self._badge = number, badge

    def interrupt(self) -> None:
        if self._badge is None:
            return
        number, badge = self._badge

        def kill(other: Session) -> bool:
            if other.value(sql("SELECT IS_USED_LOCK({})", badge)) != number:
                return False
            other.run(sql("KILL QUERY {}", number))
            return True

        self._on_own_server(kill)

    def check_can_write(self) -> None:
        """An administrator's account writes even under `read_only`."""
        if self.value(sql("SELECT {}", IS_READ_ONLY)):
            problem = "The server is read-only"
        elif self.is_mariadb and self._would_stop_replicating():
            problem = "The server is a replica under gtid_strict_mode, which a write would stop"
        else:
            return
        raise DatabaseError(f"{problem}. {self.connector.hints[_READ_ONLY]}", _READ_ONLY)

    def _would_stop_replicating(self) -> bool:
        shares_gtids = Sql(
            "SELECT @@log_bin AND @@sql_log_bin AND @@gtid_strict_mode"
            " AND INSTR(CONCAT(',', @@gtid_slave_pos), CONCAT(',', @@gtid_domain_id, '-'))"
        )
        running = Sql("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
        return bool(self.value(shares_gtids)) and self.rows(running)[0][1] != "0"

    def lock(self, name: str, wait: float, schema: TableName = ()) -> AbstractContextManager[bool]:
        lock = DIALECT.lock_name(schema, name)

        def take(seconds: float) -> bool:
            return bool(self.value(sql("SELECT GET_LOCK({}, {})", lock, math.ceil(seconds))))

        return self._holding(take, sql("DO RELEASE_LOCK({})", lock), wait)

    def before_work_tables(self) -> list[Sql]:
        """Under MIXED, MariaDB logs temporary tables, unless the session is logging rows.

        UUID() makes it log rows, which needs no privilege, for as long as it has such a table.
        """
        unlogged = Sql(
            "CREATE TEMPORARY TABLE IF NOT EXISTS id3sql_unlogged (n INTEGER PRIMARY KEY)"
            " IGNORE SELECT LENGTH(UUID()) AS n"
        )
        return [unlogged] if self.is_mariadb else []

    def _execute(
        self,
        statement: Runnable,
        parameters: Parameters,
        read: Callable[[CursorResult[Any]], T],
        **options: Any,
    ) -> T:
        try:
            return super()._execute(statement, parameters, read, **options)
        except DatabaseError as error:
            # A server that is sent too much may hang up without saying why.
            is_cut = error.code in (PACKET_TOO_LARGE, *CONNECTION_LOST)
            if not is_cut or (size := _bytes_to_send(statement, parameters)) <= self._max_packet:
                raise
            raise DatabaseError(
                f"A statement of {size:,} bytes is over the server's limit of"
                f" {self._max_packet:,}. {self.connector.hints[PACKET_TOO_LARGE]}",
                PACKET_TOO_LARGE,
            ) from None


def _bytes_to_send(statement: Runnable, parameters: Parameters) -> int:
    if isinstance(statement, Sql):
        return len(statement.encode())
    rows = [parameters] if isinstance(parameters, Mapping) else parameters or ()
    return sum(len(repr(value).encode()) for row in rows for value in row.values())
