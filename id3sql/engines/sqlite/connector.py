"""SQLite's files, and what its errors mean."""

from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import URL, Connection, SingletonThreadPool, StaticPool

from id3sql.engines.connector import Connector
from id3sql.engines.sqlite.dialect import SQLiteDialect
from id3sql.errors import DatabaseError, ErrorCode, ErrorKind, Id3sqlError, did_you_mean

_BAD_KEYS = (
    "SQLITE_CONSTRAINT_NOTNULL",
    "SQLITE_CONSTRAINT_PRIMARYKEY",
    "SQLITE_CONSTRAINT_UNIQUE",
)


class SQLiteConnector(Connector):
    name = "sqlite"
    dialect = SQLiteDialect()
    driver = "pysqlite"
    hints: ClassVar = {
        "SQLITE_BUSY": "Another connection kept writing. Run it again.",
        "SQLITE_CANTOPEN": "Check that its folder exists and can be written to.",
        "SQLITE_FULL": "Free some space on the disks of the database and of temporary files.",
        "SQLITE_IOERR": "Check that the disk has space.",
        "SQLITE_NOTADB": "Check the path. A CSV file goes in with `id3sql import`.",
        "SQLITE_READONLY": "Make the file and its folder writable; models can go to a --store.",
    }
    error_kinds: ClassVar = {
        ErrorKind.TRANSIENT: ("SQLITE_BUSY", "SQLITE_LOCKED"),
        ErrorKind.BAD_KEY: _BAD_KEYS,
        ErrorKind.NO_WORK_TABLE: (
            "SQLITE_CANTOPEN",
            "SQLITE_FULL",
            "SQLITE_IOERR",
            "SQLITE_READONLY",
        ),
    }

    @property
    def has_one_connection(self) -> bool:
        is_in_memory = database_path(self.engine.url) is None
        return is_in_memory or isinstance(self.engine.pool, StaticPool | SingletonThreadPool)

    def exists(self) -> bool:
        path = database_path(self.engine.url)
        if path is not None and not path.parent.is_dir():
            raise DatabaseError(f"There is no folder {path.parent} for the SQLite file. Create it.")
        return path is None or path.exists()

    def check_exists(self) -> None:
        if (path := database_path(self.engine.url)) is not None and not path.exists():
            names = [each.name for each in path.parent.glob("*")]
            mend = did_you_mean(path.name, names, "An absolute path follows four slashes.")
            raise DatabaseError(f"There is no SQLite file at {path}. {mend}", "SQLITE_CANTOPEN")

    def connect(self) -> Connection:
        self._check_is_free()
        return super().connect()

    def _check_is_free(self) -> None:
        """Such a pool lends its one connection to all, and a return rolls it back."""
        if isinstance(self.engine.pool, StaticPool):
            driver = self.engine.pool.connection.driver_connection
        elif isinstance(self.engine.pool, SingletonThreadPool):
            with closing(
                self.engine.pool.connect()
            ) as lent:  # counted, so this return is not the last
                driver = lent.driver_connection
        else:
            return
        if driver is not None and driver.in_transaction:
            raise Id3sqlError(
                "This Engine has one connection, and a transaction of yours is open on it."
                " Commit it or roll it back first."
            )

    def _engine_options(self, url: URL) -> dict[str, Any]:
        if database_path(url) is None and "uri" not in url.query:
            return {"poolclass": StaticPool}
        return {"connect_args": {"check_same_thread": False, "timeout": 30}}

    def _read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        code = getattr(error, "sqlite_errorname", None)
        if code == "SQLITE_INTERRUPT":
            # Ctrl-C struck inside the progress handler, and sqlite3 swallowed it there.
            raise KeyboardInterrupt
        if code is not None and code not in _BAD_KEYS:
            code = "_".join(code.split("_")[:2])
        return code, f"SQLite says: {error}"


def database_path(url: URL) -> Path | None:
    """The database's file; None if it is in memory."""
    name = url.database or ":memory:"
    if "uri" in url.query:
        name = name.removeprefix("file:")
    return None if name == ":memory:" or url.query.get("mode") == "memory" else Path(name)
