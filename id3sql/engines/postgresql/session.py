"""Connecting to PostgreSQL, setting a connection up, and what its errors mean."""

import hashlib
import re
import time
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from sqlalchemy import URL

from id3sql.engines.connector import Connector
from id3sql.engines.postgresql.dialect import PostgreSQLDialect
from id3sql.engines.session import Session
from id3sql.errors import ErrorCode, ErrorKind
from id3sql.sql.compose import Sql, sql
from id3sql.sql.schema import TableName

NOT_ALLOWED = "42501"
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


class PostgreSQLConnector(Connector):
    name = "postgresql"
    dialect = PostgreSQLDialect()
    driver = "psycopg"
    extras: ClassVar = {"psycopg": "postgresql", "psycopg_async": "postgresql"}
    hints: ClassVar = {
        "08001": "Check the host, port, database, user name and password in the URL.",
        "tls": "Check sslmode, sslrootcert and any sslcert in the URL against the server's TLS.",
        **dict.fromkeys(("08006", "57P01"), "The connection was cut. Run it again."),
        "22P05": "The database's encoding lacks that character. Use a UTF8 database.",
        "25006": "Write to the primary server; models can go to a --store.",
        **dict.fromkeys(("40P01", "55P03"), "Another connection held a lock. Run it again."),
        "40001": "Run it again. On a standby, raise max_standby_streaming_delay.",
        NOT_ALLOWED: "Ask for that grant, or use an account that has it.",
        "53100": "Free some space on the server's disk.",
        "57014": "If the server's statement_timeout ended it, raise that for this account.",
    }
    error_kinds: ClassVar = {
        ErrorKind.TRANSIENT: ("40001", "40P01", "55P03"),
        ErrorKind.BAD_KEY: ("23502", "23505"),
    }

    def _engine_options(self, url: URL) -> dict[str, Any]:
        if not url.get_driver_name().startswith("psycopg") or url.get_driver_name() == "psycopg2":
            return {}
        options = {"client_encoding": "utf8", "fallback_application_name": "id3sql"}
        connect_args = {**options, "prepare_threshold": None}
        return {"connect_args": connect_args, "use_native_hstore": False}

    def _read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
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


class PostgreSQLSession(Session):
    begin_snapshot = (Sql("BEGIN ISOLATION LEVEL REPEATABLE READ"),)
    begin_stream = (Sql("BEGIN"),)
    backend: str | None = None

    def prepare(self) -> None:
        self._check_version("PostgreSQL", (12,))
        self.ignores_case = False
        self.run(_SETTINGS)
        own = sql("SELECT {} FROM pg_stat_get_activity(pg_backend_pid())", _BACKEND)
        self.backend = self.value(own)

    def interrupt(self) -> None:
        if self.backend is not None:
            cancel = sql(
                "SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE {} = {}",
                _BACKEND,
                self.dialect.text(self.backend),
            )
            self._on_own_server(lambda other: bool(other.value(cancel)))

    def lock(self, name: str, wait: float, schema: TableName = ()) -> AbstractContextManager[bool]:
        number = int.from_bytes(hashlib.sha256(f"id3sql/{name}".encode()).digest()[:7])
        attempt = sql("SELECT pg_try_advisory_lock({})", number)

        def take(seconds: float) -> bool:
            deadline = time.monotonic() + seconds
            while not (held := self.value(attempt)) and time.monotonic() < deadline:
                time.sleep(0.05)
            return bool(held)

        return self._holding(take, sql("SELECT pg_advisory_unlock({})", number), wait)
