"""The one place that runs statements, logs them and turns failures into clear errors."""

import logging
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any, ClassVar, Self, TypeVar

from sqlalchemy import Connection, CursorResult, Executable
from sqlalchemy.exc import SQLAlchemyError

from id3sql.engines.async_bridge import current_task
from id3sql.engines.connector import Connector
from id3sql.errors import DatabaseError, ErrorKind, Id3sqlError, UsageError
from id3sql.sql.compose import Sql
from id3sql.sql.schema import TableName

T = TypeVar("T")
Runnable = Sql | Executable
Parameters = Mapping[str, Any] | Sequence[Mapping[str, Any]] | None

Bridge = Callable[[Callable[[], Any]], Any]
"""Runs work where the driver needs it to run."""

statement_log = logging.getLogger("id3sql.sql")

_STREAMED_ROWS = 2_000
_SECONDS_BETWEEN_INTERRUPTS = 0.5
_IDLE_SECONDS_BEFORE_PING = 0.5
_SECONDS_TO_WAIT_FOR_A_LOCK = 600
_TRANSACTION_TRIES = 6
_SECONDS_TO_RETAKE_A_LOCK = 10
_TRIES_TO_REACH_OWN_SERVER = 8


class Interrupted(KeyboardInterrupt):
    """The session was stopped from another thread."""


class Session(ABC):
    """A connection on which each statement commits, unless it is inside `transaction`."""

    has_transactions: ClassVar[bool] = True
    """Whether the engine has the transactions, keys and locks that a store is kept with."""
    begin: ClassVar[tuple[Sql, ...]] = (Sql("BEGIN"),)
    """Starts a transaction that will write."""
    begin_snapshot: ClassVar[tuple[Sql, ...]] = (Sql("BEGIN"),)
    """Starts a transaction whose reads all see one state."""
    begin_stream: ClassVar[tuple[Sql, ...]] = ()
    """Starts any transaction that the driver needs in order to stream rows."""

    def __init__(self, connector: Connector, bridge: Bridge) -> None:
        self.connector = connector
        self.dialect = connector.dialect
        self.ignores_case = True
        """In the names of tables and schemas."""
        self.reconnects = False
        """Whether to connect again if it was cut while idle. Work tables would be lost."""
        self.queries = 0
        self.stopped = False
        self._bridge = bridge
        self._idle = threading.Event()
        self._idle.set()
        self._locks: list[Callable[[float], bool]] = []
        self._in_transaction = False
        self._connect()

    @classmethod
    @contextmanager
    def open(cls, connector: Connector, *, interruptible: bool = True) -> Iterator[Self]:
        task = current_task.get()
        if connector.engine.dialect.is_async and task is None:
            raise UsageError("An async driver needs the async API: use id3sql.aio.")
        is_bridged = task is not None and connector.engine.dialect.is_async
        session = cls(connector, task.on_loop if task and is_bridged else lambda work: work())
        try:
            if task is not None and interruptible:
                task.sessions.add(session)
                if task.cancelled:
                    raise Interrupted
            session.prepare()
            yield session
        finally:
            session.close()

    def another(self, *, interruptible: bool = True) -> AbstractContextManager[Self]:
        return self.open(self.connector, interruptible=interruptible)

    @abstractmethod
    def prepare(self) -> None:
        """Check the server's version, and set up a new connection."""

    @abstractmethod
    def interrupt(self) -> None:
        """Stop the running statement, from any thread."""

    @abstractmethod
    def lock(self, name: str, wait: float, schema: TableName = ()) -> AbstractContextManager[bool]:
        """Hold a lock that dies with its holder. Gives False if it stays taken for `wait` seconds.

        All sessions that reach the schema share it. By default that is the session's own.
        """

    @contextmanager
    def locked(self, name: str, doing: str, schema: TableName = ()) -> Iterator[None]:
        """Wait for a turn at a `lock`, whose holder is `doing` something."""
        with self.lock(name, _SECONDS_TO_WAIT_FOR_A_LOCK, schema) as held:
            if not held:
                raise Id3sqlError(f"Another process is still {doing}. Run it again later.")
            yield

    def check_can_write(self) -> None:
        """Fail on a server that would let this account write to it, but must not be written."""
        return

    def run(self, statement: Runnable, parameters: Parameters = None) -> int:
        """Run a statement, and give the number of rows that it wrote."""
        return self._execute(statement, parameters, lambda result: max(result.rowcount, 0))

    def rows(self, statement: Runnable, parameters: Parameters = None) -> Sequence[Any]:
        return self._execute(statement, parameters, lambda result: result.fetchall())

    def value(self, statement: Runnable, parameters: Parameters = None) -> Any:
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
        with self._between(self.begin_stream):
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
                    self.interrupt()
                    self._bridge(result.cursor.close)
                raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the writes inside, or none."""
        self.check_can_write()
        with self._between(self.begin):
            yield

    def atomically(self, work: Callable[[], T]) -> T:
        """Do the work in a transaction; again after a deadlock, or after another took its key."""
        kinds = ErrorKind.TRANSIENT, ErrorKind.BAD_KEY
        return retrying(self.transaction()(work), kinds, _TRANSACTION_TRIES)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All of the reads inside see one state."""
        with self._between(self.begin_snapshot):
            yield

    @contextmanager
    def _holding(self, take: Callable[[float], bool], release: Sql, wait: float) -> Iterator[bool]:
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

    def _on_own_server(self, act: Callable[[Self], bool]) -> None:
        """Act through another connection, until `act` says that it reached this one's server.

        A balancer may lead elsewhere. The misses stay open, for one that counts connections.
        """
        with ExitStack() as others:
            for _ in range(_TRIES_TO_REACH_OWN_SERVER):
                if act(others.enter_context(self.another(interruptible=False))):
                    return

    def call(self, work: Callable[[Connection], T]) -> T:
        """Do something with the SQLAlchemy connection, under this session's care."""
        self._idle.clear()
        try:
            if self.stopped:
                raise Interrupted
            return self._bridge(lambda: work(self.connection))  # type: ignore[no-any-return]
        except (SQLAlchemyError, self.connector.driver_error) as error:
            if self.stopped:
                raise Interrupted from None
            raise self.connector.explain(error) from None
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
        with suppress(SQLAlchemyError, self.connector.driver_error):  # it may be broken already
            was_dropped = self.connection.invalidated
            self._bridge(self.connection.close)
            # After Ctrl-C SQLAlchemy lets go of a detached connection, locks and all, unclosed.
            if was_dropped and not self.connector.has_one_connection:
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
            self.interrupt()

    def tidy(self, statement: Sql) -> None:
        """Run a clean-up statement that must not hide the error being handled."""
        was_stopped, self.stopped = self.stopped, False
        try:
            # A connection that is about to be closed cleans up after itself.
            if not was_stopped or self.connector.has_one_connection:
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

    def _check_version(
        self, product: str, oldest: tuple[int, ...], found: Sequence[Any] = ()
    ) -> None:
        found = found or self.connection.dialect.server_version_info or ()
        numbers = tuple(part for part in found if isinstance(part, int))[:3]
        if numbers and numbers < oldest:
            has, needs = (".".join(map(str, each)) for each in (numbers, oldest))
            raise DatabaseError(
                f"This is {product} {has}, and id3sql needs {product} {needs} or later."
                f" Upgrade {product}, or work on a copy of the table in a newer one."
            )

    def _connect(self) -> None:
        self.connection: Connection = self._bridge(self.connector.connect)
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
            self.prepare()
            if not all(take(_SECONDS_TO_RETAKE_A_LOCK) for take in self._locks):
                raise DatabaseError(
                    f"The idle connection to {self.connector.address} was cut, and another process"
                    " took its turn. Run it again."
                ) from None

    def _execute(
        self,
        statement: Runnable,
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
        return self.call(execute)


def retrying(work: Callable[[], T], kinds: Collection[ErrorKind], tries: int) -> T:
    """Do the work, and again after a short wait if it meets one of these errors."""
    for tried in range(tries - 1):
        try:
            return work()
        except DatabaseError as error:
            if error.kind not in kinds:
                raise
        time.sleep(random.uniform(0, 0.05 * 2**tried))
    return work()
