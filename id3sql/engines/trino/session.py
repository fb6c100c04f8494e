"""Connecting to Trino, and what its errors mean."""

import re
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, ClassVar

from sqlalchemy import URL, Connection, ExceptionContext, event

from id3sql.engines.connector import Connector
from id3sql.engines.session import Session
from id3sql.engines.trino.dialect import TrinoDialect
from id3sql.errors import DatabaseError, ErrorCode, ErrorKind, UsageError
from id3sql.sql.compose import Sql
from id3sql.sql.schema import TableName

_URL_FORM = "Name the catalog and the schema in the URL: trino://user@host:8080/catalog/schema."


class TrinoConnector(Connector):
    name = "trino"
    dialect = TrinoDialect()
    driver = ""
    extras: ClassVar = {"": "trino"}
    hints: ClassVar = {
        **dict.fromkeys(("MISSING_CATALOG_NAME", "MISSING_SCHEMA_NAME"), _URL_FORM),
        "connection": "Check the host and port in the URL. A password needs TLS on that port.",
        **dict.fromkeys((401, 403), "Check the user name and password in the URL."),
        "ICEBERG_COMMIT_ERROR": "If another run wrote the table at the same time, run it again.",
        "PERMISSION_DENIED": "Ask for that grant, or use an account that has it.",
        "QUERY_TEXT_TOO_LARGE": "Raise query.max-length, or lower --max-leaves or --boost.",
    }
    error_kinds: ClassVar = {
        ErrorKind.NO_TABLE: ("CATALOG_NOT_FOUND", "SCHEMA_NOT_FOUND", "TABLE_NOT_FOUND")
    }

    def _engine_options(self, url: URL) -> dict[str, Any]:
        if (url.database or "").count("/") > 1:
            raise UsageError(f"A Trino URL has at most two names after the host. {_URL_FORM}")
        options = {"source": url.query.get("source", "id3sql")}
        # SQLAlchemy's driver would use TLS only on port 443.
        has_secret = url.password or "access_token" in url.query or "cert" in url.query
        if scheme := url.query.get("http_scheme", "https" if has_secret else ""):
            options["http_scheme"] = scheme
        return {"connect_args": options}

    def _read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        if code := getattr(error, "error_name", None):
            return code, re.sub(r"^line \d+:\d+: ", "", error.message)  # type: ignore[attr-defined]
        if type(error).__name__ == "TrinoConnectionError":
            return "connection", "The coordinator does not answer"
        if status := re.match(r"error (\d+)", str(error)):
            return int(status[1]), f"The server answers with HTTP status {status[1]}"
        return None, str(error)


class TrinoSession(Session):
    has_transactions = False
    begin = begin_snapshot = ()
    _cursor: Any = None

    def prepare(self) -> None:
        def remember(connection: Connection, cursor: Any, *_: Any) -> None:
            self._cursor = cursor

        connection = self.connection.execution_options(id3sql=True)
        event.listen(connection, "before_cursor_execute", remember)
        if not event.contains(connection.engine, "handle_error", _as_driver_error):
            event.listen(connection.engine, "handle_error", _as_driver_error, retval=True)
        try:  # the driver connects only for a statement
            version = self.value(Sql("SELECT version()"))
        except DatabaseError as error:
            address = self.connector.address
            raise error.reworded(f"Cannot connect to {address}: {error}") from None
        release = [int(each) for each in re.findall(r"^\d{3,}", version)]
        self._check_version("Trino", (393,), release or ["unknown"])  # for MERGE

    def interrupt(self) -> None:
        from trino.exceptions import Error, HttpError

        if self._cursor is not None:
            with suppress(Error, HttpError):  # it may have ended by itself
                self._cursor.cancel()

    def lock(self, name: str, wait: float, schema: TableName = ()) -> AbstractContextManager[bool]:
        return nullcontext(True)


def _as_driver_error(context: ExceptionContext) -> Exception | None:
    """The driver's HTTP errors are outside its own family of errors."""
    from trino.exceptions import HttpError, OperationalError

    is_ours = context.connection and context.connection.get_execution_options().get("id3sql")
    error = context.original_exception
    return OperationalError(str(error)) if is_ours and isinstance(error, HttpError) else None
