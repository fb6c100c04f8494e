"""Setting up a connection to MySQL or MariaDB, and keeping its work away from replicas."""

import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from id3sql.engines.compose import Sql, sql
from id3sql.engines.session import ServerSettings, Session
from id3sql.errors import DatabaseError, UsageError

_READ_ONLY = 1290
_NEEDS_PRIVILEGE = 1227
_TABLE_SKIPPED = 1684
_SECONDS_FOR_DDL = 60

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
WORK_TABLE_OBSTACLE = sql(
    "IF({}, 'The server has binlog_format=STATEMENT, under which scoring would lock the source"
    " and send work tables to replicas. Set it to ROW or MIXED.', NULL)",
    LOGS_STATEMENTS,
)


def is_mariadb(session: Session) -> bool:
    return bool(getattr(session.connection.dialect, "is_mariadb", False))


def prepare(session: Session) -> None:
    on_mariadb = is_mariadb(session)
    session.run(sql("{}, {}", SETTINGS, _MARIADB_SETTINGS) if on_mariadb else SETTINGS)
    probe = sql(
        "SELECT CONNECTION_ID(), @@character_set_results, {}, @@lower_case_table_names, {},"
        " @@max_allowed_packet",
        LOGS_STATEMENTS,
        0 if on_mariadb else Sql("@@sql_require_primary_key"),
    )
    number, charset, logs_statements, ignores_case, needs_keys, packet = session.rows(probe)[0]
    if charset != "utf8mb4":
        raise UsageError(
            f"The connection's character set is {charset}, which would lose text."
            " Create the Engine with ?charset=utf8mb4 in its URL."
        )
    session.server = ServerSettings(bool(ignores_case), bool(needs_keys), packet)
    session.run(_REPEATABLE_READ if logs_statements else READ_COMMITTED)
    # Its number alone could be another's, on another server behind a balancer or after a restart.
    badge = Sql(f"'id3sql {secrets.token_hex(16)}'")
    with suppress(DatabaseError):  # a cluster may forbid named locks; then nothing is killed
        session.run(sql("DO GET_LOCK({}, 0)", badge))
        session.server_id = number, badge


def interrupt(session: Session) -> None:
    if session.server_id is None:
        return
    number, badge = session.server_id

    def kill(other: Session) -> bool:
        if other.value(sql("SELECT IS_USED_LOCK({})", badge)) != number:
            return False
        other.run(sql("KILL QUERY {}", number))
        return True

    session.on_own_server(kill)


def catalog_rows(session: Session, query: Sql) -> Sequence[Any]:
    """For a session that holds a lock, MariaDB skips a table that DDL is busy with."""
    deadline = time.monotonic() + _SECONDS_FOR_DDL
    while time.monotonic() < deadline:
        try:
            rows = session.rows(query)
        except DatabaseError as error:
            if error.code != _TABLE_SKIPPED:
                raise
        else:
            may_have_skipped = is_mariadb(session) and not query.startswith("SHOW")
            warnings = session.rows(Sql("SHOW WARNINGS")) if may_have_skipped else ()
            if all(each.Code != _TABLE_SKIPPED for each in warnings):
                return rows
        time.sleep(0.05)
    raise DatabaseError("Another connection is still altering the table. Run it again.")


def check_can_write(session: Session) -> None:
    """An administrator's account writes even under `read_only`."""
    if session.value(sql("SELECT {}", IS_READ_ONLY)):
        problem = "The server is read-only"
    elif is_mariadb(session) and _would_stop_replicating(session):
        problem = "The server is a replica under gtid_strict_mode, which a write would stop"
    else:
        return
    raise DatabaseError(f"{problem}. {session.dialect.hints[_READ_ONLY]}", _READ_ONLY)


def _would_stop_replicating(session: Session) -> bool:
    shares_gtids = Sql(
        "SELECT @@log_bin AND @@sql_log_bin AND @@gtid_strict_mode"
        " AND INSTR(CONCAT(',', @@gtid_slave_pos), CONCAT(',', @@gtid_domain_id, '-'))"
    )
    running = Sql("SHOW GLOBAL STATUS LIKE 'Slaves_running'")
    return bool(session.value(shares_gtids)) and session.rows(running)[0][1] != "0"


def allow_work_tables(session: Session) -> str | None:
    if session.value(sql("SELECT {}", LOGS_STATEMENTS)):
        try:
            session.run(Sql("SET SESSION sql_log_bin = 0"))
        except DatabaseError as error:
            if error.code != _NEEDS_PRIVILEGE:
                raise
            return "binlog_format=STATEMENT would send work tables to replicas"
        session.run(READ_COMMITTED)
    for statement in before_work_tables(session):
        session.run(statement)
    return None


def before_work_tables(session: Session) -> list[Sql]:
    """Under MIXED, MariaDB logs temporary tables, unless the session is logging rows.

    UUID() makes it log rows, which needs no privilege, and it goes on so while it has such a table.
    """
    unlogged = Sql(
        "CREATE TEMPORARY TABLE IF NOT EXISTS id3sql_unlogged (n INTEGER PRIMARY KEY)"
        " IGNORE SELECT LENGTH(UUID()) AS n"
    )
    return [unlogged] if is_mariadb(session) else []
