"""The one place that runs statements, logs them and turns failures into clear errors."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection, CursorResult, Executable
from sqlalchemy.exc import SQLAlchemyError

from id3sql.engines.compose import Sql
from id3sql.errors import DatabaseError, Id3sqlError

if TYPE_CHECKING:
    from id3sql.engines.database import Database

T = TypeVar("T")
Statement = Sql | Executable
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

statement_log = logging.getLogger("id3sql.sql")

_STREAMED_ROWS = 2_000
_SECONDS_BETWEEN_INTERRUPTS = 0.5
_IDLE_SECONDS_BEFORE_PING = 0.5
_SECONDS_TO_RETAKE_A_LOCK = 10
_TRIES_TO_REACH_OWN_SERVER = 8


class Interrupted(KeyboardInterrupt):
    """The session was stopped from another thread."""


@dataclass(frozen=True, slots=True)
class ServerSettings:
    """What a connection has found out about its server."""

    ignores_case: bool = True
    """In the names of tables and schemas."""
    needs_primary_keys: bool = False
    """Even in a work table."""
    max_statement_bytes: int | None = None


class Session:
    """A connection on which each statement commits, unless it is inside `transaction`."""

    def __init__(self, database: Database, bridge: Callable[[Callable[[], Any]], Any]) -> None:
        self.database = database
        self.dialect = database.dialect
        self.server = ServerSettings()
        self.reconnects = False
        """Whether to connect again if it was cut while idle. Work tables would be lost."""
        self.server_id: Any = None
        """What the dialect needs to interrupt this connection."""
        self.queries = 0
        self.stopped = False
        self._bridge = bridge
        self._idle = threading.Event()
        self._idle.set()
        self._locks: list[Callable[[float], bool]] = []
        self._in_transaction = False
        self._may_write = False
        self._connect()

    def run(self, statement: Statement, parameters: Parameters = None) -> int:
        """Run a statement, and give the number of rows that it wrote."""
        return self._execute(statement, parameters, lambda result: max(result.rowcount, 0))

    def rows(self, statement: Statement, parameters: Parameters = None) -> Sequence[Any]:
        return self._execute(statement, parameters, lambda result: result.fetchall())

    def value(self, statement: Statement, parameters: Parameters = None) -> Any:
        """The first value of the first row, or None."""
        return self._execute(statement, parameters, lambda result: result.scalar())

    def description(self, query: Sql) -> Sequence[Sequence[Any]]:
        """The driver's description of a query's columns."""

        def read(result: CursorResult[Any]) -> Sequence[Sequence[Any]]:
            with result:
                return list(result.cursor.description)

        return self._execute(query, None, read)

    def stream(self, query: Sql) -> Iterator[Sequence[Any]]:
        """A query's rows in batches. Leaving early stops the query."""
        with self._between(self.dialect.begin_stream):
            result = self._execute(query, None, lambda result: result, stream_results=True)
            try:
                # SQLAlchemy has read one row ahead. The rest come faster from the driver itself.
                batch = self.call(lambda _: result.fetchmany(1))
                while batch:
                    yield batch
                    batch = self.call(lambda _: result.cursor.fetchmany(_STREAMED_ROWS))
                self.call(lambda _: result.close())
            except GeneratorExit:
                # A driver would otherwise read all the remaining rows in order to close.
                with suppress(Exception):
                    self.dialect.interrupt(self)
                    self._bridge(result.cursor.close)
                raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the writes inside, or none."""
        self.check_can_write()
        with self._between(self.dialect.begin):
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All of the reads inside see one state."""
        with self._between(self.dialect.begin_snapshot):
            yield

    @contextmanager
    def holding(self, take: Callable[[float], bool], release: Sql, wait: float) -> Iterator[bool]:
        """A lock of this connection's. `take` is given the seconds that it may wait."""
        if not take(wait):
            yield False
            return
        self._locks.append(take)
        try:
            yield True
        finally:
            self._locks.remove(take)
            self.tidy(release)

    def check_can_write(self) -> None:
        """Fail on a server that would let this account write to it, but must not be written."""
        if not self._may_write:
            self.dialect.check_can_write(self)
            self._may_write = True

    def on_own_server(self, act: Callable[[Session], bool]) -> None:
        """Act through another connection, until `act` says that it reached this one's server.

        A balancer may lead elsewhere. The misses stay open, for one that counts connections.
        """
        with ExitStack() as others:
            for _ in range(_TRIES_TO_REACH_OWN_SERVER):
                if act(others.enter_context(self.database.session(interruptible=False))):
                    return

    def call(self, work: Callable[[Connection], T]) -> T:
        """Do something with the SQLAlchemy connection, under this session's care."""
        self._idle.clear()
        try:
            if self.stopped:
                raise Interrupted
            return self._bridge(lambda: work(self.connection))  # type: ignore[no-any-return]
        except (SQLAlchemyError, self.database.driver_error) as error:
            if self.stopped:
                raise Interrupted from None
            raise self.database.explain(error) from None
        except UnicodeEncodeError as error:
            raise Id3sqlError(f"The connection cannot carry this text: {error}.") from None
        except KeyboardInterrupt:
            self.stopped = True
            self._interrupt()
            raise
        finally:
            self._used_at = time.monotonic()
            self._idle.set()

    def close(self) -> None:
        with suppress(SQLAlchemyError, self.database.driver_error):  # it may be broken already
            was_dropped = self.connection.invalidated
            self._bridge(self.connection.close)
            # After Ctrl-C SQLAlchemy lets go of a detached connection, locks and all, unclosed.
            if was_dropped and not self.database.has_one_connection:
                self._bridge(self._driver.close)

    def stop(self) -> None:
        """From another thread: end the running statement, and refuse further ones."""
        self.stopped = True
        # Again if need be, as the statement may not have reached the server the first time.
        while not self._idle.is_set():
            self._interrupt()
            self._idle.wait(_SECONDS_BETWEEN_INTERRUPTS)

    def _interrupt(self) -> None:
        with suppress(DatabaseError):  # it may have ended by itself
            self.dialect.interrupt(self)

    def tidy(self, statement: Sql) -> None:
        """Run a clean-up statement that must not hide the error being handled."""
        was_stopped, self.stopped = self.stopped, False
        try:
            # A connection that is about to be closed cleans up after itself.
            if not was_stopped or self.database.has_one_connection:
                self.run(statement)
        except DatabaseError:
            pass
        finally:
            self.stopped = was_stopped

    @contextmanager
    def _between(self, begin: Sequence[Sql]) -> Iterator[None]:
        if not begin:
            yield
            return
        for statement in begin:
            self.run(statement)
        self._in_transaction = True
        try:
            yield
            self.run(Sql("COMMIT"))
        except BaseException:
            self.tidy(Sql("ROLLBACK"))
            raise
        finally:
            self._in_transaction = False

    def _connect(self) -> None:
        self.connection: Connection = self._bridge(self.database.connect)
        self._driver: Any = self.connection.connection.dbapi_connection
        self._used_at = time.monotonic()

    def _reconnect_if_cut(self) -> None:
        """Balancers and firewalls cut idle connections, whatever the server's own timeout."""
        if self._in_transaction or time.monotonic() < self._used_at + _IDLE_SECONDS_BEFORE_PING:
            return
        try:
            self.call(lambda connection: connection.exec_driver_sql("SELECT 1").all())
        except DatabaseError:
            self.close()
            self._connect()
            self._may_write = False
            self.dialect.prepare(self)
            if not all(take(_SECONDS_TO_RETAKE_A_LOCK) for take in self._locks):
                raise DatabaseError(
                    f"The idle connection to {self.database.address} was cut, and another process"
                    " took its turn. Run it again."
                ) from None

    def _execute(
        self,
        statement: Statement,
        parameters: Parameters,
        read: Callable[[CursorResult[Any]], T],
        **options: Any,
    ) -> T:
        def execute(connection: Connection) -> T:
            if isinstance(statement, Sql):
                statement_log.debug("%s;", statement)
                # With no parameters, drivers leave % and : in the text alone.
                plain = {"no_parameters": True, **options}
                return read(connection.exec_driver_sql(statement, execution_options=plain))
            if statement_log.isEnabledFor(logging.DEBUG):
                statement_log.debug("%s;", statement.compile(connection))  # type: ignore[attr-defined]
            return read(connection.execute(statement, parameters))

        if self.reconnects:
            self._reconnect_if_cut()
        self.queries += 1
        try:
            return self.call(execute)
        except DatabaseError as error:
            # A server that is sent too much may hang up without saying why.
            limit = self.server.max_statement_bytes
            if limit and (size := _bytes_to_send(statement, parameters)) > limit:
                raise self.dialect.too_long_error(error, size, limit) from None
            raise


def _bytes_to_send(statement: Statement, parameters: Parameters) -> int:
    if isinstance(statement, Sql):
        return len(statement.encode())
    rows = [parameters] if isinstance(parameters, Mapping) else parameters or ()
    return sum(len(repr(value).encode()) for row in rows for value in row.values())
