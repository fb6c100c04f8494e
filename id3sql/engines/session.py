"""The one place that runs statements, logs them and turns failures into clear errors."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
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


class Interrupted(KeyboardInterrupt):
    """The session was stopped from another thread."""


class Session:
    """A connection on which each statement commits, unless it is inside `transaction`."""

    def __init__(
        self, database: Database, connection: Connection, bridge: Callable[[Callable[[], Any]], Any]
    ) -> None:
        self.database = database
        self.dialect = database.dialect
        self.connection = connection
        self.server_id: Any = None
        """What the dialect needs to interrupt this connection."""
        self.queries = 0
        self.stopped = False
        self._bridge = bridge
        self._idle = threading.Event()
        self._idle.set()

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
        with self._between(self.dialect.begin):
            yield

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All of the reads inside see one state."""
        with self._between(self.dialect.begin_snapshot):
            yield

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
            self._idle.set()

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
        try:
            yield
            self.run(Sql("COMMIT"))
        except BaseException:
            self.tidy(Sql("ROLLBACK"))
            raise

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

        self.queries += 1
        return self.call(execute)
