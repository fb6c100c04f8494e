"""A connection to SQLite: stopping it, hashing on it, and locks beside its file."""

import hashlib
import inspect
import os
import sqlite3
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from id3sql.engines.session import Session
from id3sql.errors import DatabaseError
from id3sql.sql.compose import Sql
from id3sql.sql.schema import TableName

_STEPS_BETWEEN_STOP_CHECKS = 1_000_000


class SQLiteSession(Session):
    begin = (Sql("BEGIN IMMEDIATE"),)

    def prepare(self) -> None:
        self._check_version("SQLite", (3, 33))  # for UPDATE ... FROM
        digests = _digests(self)
        next(digests)

        def should_stop() -> bool:
            return self.stopped

        def install(connection: Connection) -> None:
            driver: Any = connection.connection.dbapi_connection
            driver.create_function("id3sql_digest", 1, digests.send, deterministic=True)
            _set_progress_handler(connection, should_stop)

        self.call(install)

    def close(self) -> None:
        if self.connector.has_one_connection:  # it goes back to its owner
            self.stopped = False
            with suppress(DatabaseError):
                self.call(lambda connection: _set_progress_handler(connection, None))
        super().close()

    def interrupt(self) -> None:
        """The progress handler sees that the session is stopped."""

    @contextmanager
    def lock(self, name: str, wait: float, schema: TableName = ()) -> Iterator[bool]:
        """A lock on a file of its own, because one on the database would hold up its writers."""
        database = self.rows(Sql("PRAGMA database_list"))[0][2]
        if not database:
            yield True
            return
        path = Path(f"{database}-id3sql-{_digest(name.lower()):07x}.lock")
        deadline = time.monotonic() + wait
        while True:
            with _file_lock(path) as held:
                if held or time.monotonic() >= deadline:
                    yield held
                    return
            time.sleep(0.05)


def _digest(value: object) -> int | None:
    if value is None:
        return None
    data = value if isinstance(value, bytes) else str(value).encode()
    return int(hashlib.sha256(data).hexdigest()[:7], 16)


def _digests(session: Session) -> Generator[int | None, object, None]:
    """`_digest` for SQLite to call. sqlite3 swallows a Ctrl-C that strikes there.

    In a function it would mostly strike on entry, before any `try`. A generator resumes in one.
    """
    try:
        value = None
        while True:
            value = yield _digest(value)
    except KeyboardInterrupt:
        session.stopped = True


def _set_progress_handler(connection: Connection, handler: Callable[[], bool] | None) -> None:
    driver: Any = connection.connection.dbapi_connection
    if inspect.ismethod(getattr(driver, "run_async", None)):
        driver.run_async(lambda own: own.set_progress_handler(handler, _STEPS_BETWEEN_STOP_CHECKS))
    else:
        driver.set_progress_handler(handler, _STEPS_BETWEEN_STOP_CHECKS)


@contextmanager
def _file_lock(path: Path) -> Iterator[bool]:
    """Try once to lock a file, through SQLite because it knows how on every system."""
    try:
        # Not Path.touch: closing any handle on a file drops all of the process's locks on it.
        sqlite3.connect(path).close()
        before = path.stat()
        holder = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False)
    except FileNotFoundError:
        yield False
        return
    except (OSError, sqlite3.Error) as error:
        raise DatabaseError(f"Cannot write beside the database: {error}.") from None
    with closing(holder):
        try:
            holder.execute("PRAGMA journal_mode = OFF")
            holder.execute("BEGIN EXCLUSIVE")
            after = path.stat()
            # The last holder may have removed the file that this one opened.
            held = (before.st_ino, before.st_ctime_ns) == (after.st_ino, after.st_ctime_ns)
        except (sqlite3.OperationalError, FileNotFoundError):
            held = False
        try:
            yield held
        finally:
            # Still under the lock, but for Windows, which cannot remove a file that is open.
            if held and os.name != "nt":
                with suppress(OSError):
                    path.unlink()
    if held and os.name == "nt":
        with suppress(OSError):  # fails, harmlessly, if another process has it open
            path.unlink()
