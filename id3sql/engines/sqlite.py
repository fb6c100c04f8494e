"""SQLite."""

from __future__ import annotations

import hashlib
import inspect
import math
import os
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from sqlalchemy import SingletonThreadPool, StaticPool

from id3sql.engines.base import Dialect, ErrorCode
from id3sql.engines.compose import Sql, bisect, case, join, sql
from id3sql.engines.costs import Costs
from id3sql.engines.schema import Column, Schema
from id3sql.engines.writing import VOLATILE_DEFAULT, TableName
from id3sql.errors import DatabaseError, Id3sqlError, did_you_mean
from id3sql.tree import Kind, Value
from id3sql.tree.values import float32_bound

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection, Engine

    from id3sql.engines.database import Database
    from id3sql.engines.loading import Loader
    from id3sql.engines.session import Session

# Declared types are free text. The first pattern that matches says what one means.
_DECLARED_KINDS = (
    ("INT", Kind.INTEGER),
    ("CHAR|CLOB|TEXT", Kind.TEXT),
    ("REAL|FLOA|DOUB", Kind.FLOAT),
    ("DECIMAL|NUMERIC|NUMBER", Kind.DECIMAL),
    ("BOOL", Kind.BOOLEAN),
    ("DATETIME|TIMESTAMP", Kind.DATETIME),
    ("DATE", Kind.DATE),
)
_UNUSABLE_TYPES = re.compile(r"BLOB|BINARY|JSON|TIME$|INTERVAL|POINT|GEOMETRY")
# Strings, other names and comments are matched only so that what they hold is passed over.
_COMPARED_NAME = re.compile(
    r"""'[^']*'|`[^`]*`|--[^\n]*|/\*.*?\*/"""
    r"""|"((?:[^"]|"")*)"(?=\s*(?:[-+*/%<>=!]|(?:is|in|not|like|glob|between)\b))|"(?:[^"]|"")*\"""",
    re.IGNORECASE | re.DOTALL,
)
_STEPS_BETWEEN_STOP_CHECKS = 1_000_000
# Rows that refer to a deleted one are touched only where foreign keys are turned on.
_USER_VALUES_TEST = """SELECT coalesce(group_concat(test, ' OR '), '1 = 0') FROM (
SELECT printf('old."%w" IS NOT (%s) COLLATE BINARY', name, coalesce(dflt_value, 'NULL')) AS test
FROM pragma_table_xinfo({table}, {schema})
WHERE hidden = 0 AND name NOT IN ({own}) AND NOT coalesce(dflt_value, '') REGEXP {volatile}
UNION ALL
SELECT printf('EXISTS (SELECT 1 FROM "%w"."%w" AS child WHERE %s)', {schema}, child.name,
  group_concat(printf('child."%w" = old."%w"', link."from", parent.name), ' AND '))
FROM {tables} AS child, pragma_foreign_key_list(child.name, {schema}) AS link,
  pragma_table_info({table}, {schema}) AS parent, pragma_foreign_keys
WHERE foreign_keys AND child.type = 'table' AND link."table" = {table} COLLATE NOCASE
  AND coalesce(parent.name = link."to" COLLATE NOCASE, parent.pk = link.seq + 1)
GROUP BY child.name, link.id)"""


class SQLite(Dialect):
    name = "sqlite"
    driver = "pysqlite"
    oldest_versions: ClassVar = {"SQLite": (3, 33)}  # for UPDATE ... FROM
    name_quote = "`"  # a name in double quotes that is no column would become a string

    begin = (Sql("BEGIN IMMEDIATE"),)
    hints: ClassVar = {
        "SQLITE_BUSY": "Another connection kept writing. Run it again.",
        "SQLITE_CANTOPEN": "Check that its folder exists and can be written to.",
        "SQLITE_FULL": "Free some space on the disks of the database and of temporary files.",
        "SQLITE_IOERR": "Check that the disk has space.",
        "SQLITE_NOTADB": "Check the path. A CSV file goes in with `id3sql import`.",
        "SQLITE_READONLY": "Make the file and its folder writable; models can go to a --store.",
    }
    passing_errors = frozenset({"SQLITE_BUSY", "SQLITE_LOCKED"})
    bad_key_errors = frozenset(
        {"SQLITE_CONSTRAINT_NOTNULL", "SQLITE_CONSTRAINT_PRIMARYKEY", "SQLITE_CONSTRAINT_UNIQUE"}
    )
    no_work_table_errors = frozenset(
        {"SQLITE_CANTOPEN", "SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY"}
    )

    types: ClassVar = {
        Kind.TEXT: Sql("TEXT"),
        Kind.BOOLEAN: Sql("BOOLEAN"),
        Kind.INTEGER: Sql("INTEGER"),
        Kind.DECIMAL: Sql("DECIMAL"),
        Kind.FLOAT: Sql("REAL"),
        Kind.FLOAT32: Sql("REAL"),
        Kind.DATE: Sql("DATE"),
        Kind.DATETIME: Sql("DATETIME"),
    }
    converted_kinds = frozenset({Kind.DATE, Kind.DATETIME})
    now = Sql("datetime('now')")
    ordered_join = Sql("CROSS JOIN")
    max_case_nesting = 7
    listing = Sql("group_concat(k || ',' || n)")
    # It groups by sorting, which costs about the same for any number of groups.
    costs = Costs(groups_per_query=300_000, rows_per_group=2.5)

    def engine_arguments(self, url: URL) -> tuple[URL, dict[str, Any]]:
        if database_path(url) is None and "uri" not in url.query:
            return url, {"poolclass": StaticPool}
        return url, {"connect_args": {"check_same_thread": False, "timeout": 30}}

    def exists(self, url: URL) -> bool:
        path = database_path(url)
        if path is not None and not path.parent.is_dir():
            raise DatabaseError(f"There is no folder {path.parent} for the SQLite file. Create it.")
        return path is None or path.exists()

    def check_exists(self, url: URL) -> None:
        if (path := database_path(url)) is not None and not path.exists():
            hint = did_you_mean(path.name, [each.name for each in path.parent.glob("*")])
            mend = hint if hint.endswith("?") else "An absolute path follows four slashes."
            raise DatabaseError(f"There is no SQLite file at {path}. {mend}", "SQLITE_CANTOPEN")

    def has_one_connection(self, engine: Engine) -> bool:
        is_in_memory = database_path(engine.url) is None
        return is_in_memory or isinstance(engine.pool, StaticPool | SingletonThreadPool)

    def check_is_free(self, engine: Engine) -> None:
        """Such a pool lends its one connection to all, and a return rolls it back."""
        if isinstance(engine.pool, StaticPool):
            driver = engine.pool.connection.driver_connection
        elif isinstance(engine.pool, SingletonThreadPool):
            with closing(engine.pool.connect()) as lent:  # counted, so this return is not the last
                driver = lent.driver_connection
        else:
            return
        if driver is not None and driver.in_transaction:
            raise Id3sqlError(
                "This Engine has one connection, and a transaction of yours is open on it."
                " Commit it or roll it back first."
            )

    def prepare(self, session: Session) -> None:
        self.check_version("SQLite", session.connection.dialect.server_version_info)
        digests = _digests(session)
        next(digests)

        def should_stop() -> bool:
            return session.stopped

        def install(connection: Connection) -> None:
            driver: Any = connection.connection.dbapi_connection
            driver.create_function("id3sql_digest", 1, digests.send, deterministic=True)
            _set_progress_handler(connection, should_stop)

        session.call(install)

    def release(self, session: Session) -> None:
        session.call(lambda connection: _set_progress_handler(connection, None))

    def interrupt(self, session: Session) -> None:
        """The progress handler sees that the session is stopped."""

    def read_error(self, error: BaseException) -> tuple[ErrorCode, str]:
        code = getattr(error, "sqlite_errorname", None)
        if code == "SQLITE_INTERRUPT":
            # Ctrl-C struck inside the progress handler, and sqlite3 swallowed it there.
            raise KeyboardInterrupt
        if code is not None and code not in self.bad_key_errors:
            code = "_".join(code.split("_")[:2])
        return code, f"SQLite says: {error}"

    @contextmanager
    def lock(self, session: Session, name: str, wait: float) -> Iterator[bool]:
        """A lock on a file of its own, because one on the database would hold up its writers."""
        database = session.rows(Sql("PRAGMA database_list"))[0][2]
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

    def table_names(self, session: Session, schema: TableName = ()) -> list[str]:
        names = sql(
            "SELECT name FROM {} WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite_%'",
            self.quote(*schema, "sqlite_master"),
        )
        return [row[0] for row in session.rows(names)]

    def describe_table(self, session: Session, table: TableName) -> Schema | None:
        attached = {row[1] for row in session.rows(Sql("PRAGMA database_list"))}
        if len(table) > 2 or not attached.issuperset(table[:-1]):
            return None
        info = sql(
            "SELECT name, upper(type), pk FROM pragma_table_xinfo({}) WHERE hidden <> 1",
            join(map(self.text, reversed(table))),
        )
        if not (described := session.rows(info)):
            return None
        source = self.quote(*table)
        columns = tuple(self._column(session, source, *row[:2]) for row in described)
        key = sorted((row for row in described if row[2]), key=lambda row: row[2])
        return Schema(columns, tuple(row[0] for row in key))

    def describe_query(self, session: Session, query: Sql) -> Schema:
        # Only a view reports the declared types of a query's columns.
        session.run(sql("CREATE TEMPORARY VIEW id3sql_query AS SELECT * FROM {}", query))
        try:
            schema = self.describe_table(session, ("temp", "id3sql_query"))
        finally:
            session.tidy(Sql("DROP VIEW temp.id3sql_query"))
        assert schema is not None
        return schema

    def table_comment(self, session: Session, table: TableName) -> str:
        definition = sql(
            "SELECT sql FROM {} WHERE type = 'table' AND name = {} COLLATE NOCASE",
            self.quote(*table[:-1], "sqlite_master"),
            self.text(table[-1]),
        )
        return " ".join(re.findall(r"/\*(.*?)\*/", session.value(definition) or ""))

    def user_sql(self, text: str) -> Sql:
        """A mistyped "name" in a comparison must fail, and not be read as a string."""

        def requote(found: re.Match[str]) -> str:
            return found[0] if found[1] is None else self.quote(found[1].replace('""', '"'))

        return super().user_sql(_COMPARED_NAME.sub(requote, text))

    def text(self, value: str) -> Sql:
        """Its shell would drop a carriage return, and no statement can hold a NUL."""
        pieces = re.split("([\0\r])", value)
        if len(pieces) == 1:
            return super().text(value)
        if len(pieces) > 500:
            return sql("CAST(X'{}' AS TEXT)", Sql(value.encode().hex()))
        spelled = [
            sql("char({})", ord(piece)) if at % 2 else Dialect.text(self, piece)
            for at, piece in enumerate(pieces)
        ]
        return sql("({})", join(spelled, " || "))

    def double(self, value: float) -> Sql:
        """SQLite misreads some shortest forms by one bit, but not 17 digits."""
        if math.isinf(value):
            return Sql("9e999" if value > 0 else "-9e999")
        return Sql(f"{value:.1f}" if value.is_integer() and abs(value) < 2**53 else f"{value:.16e}")

    def moment(self, value: date) -> Sql:
        return self.text(str(value))

    def literal(self, value: Value, kind: Kind) -> Sql:
        if kind.family != "numbers":
            return super().literal(value, kind)
        if kind is Kind.FLOAT32:
            value = float32_bound(float(value))
        is_whole = math.isfinite(value) and value == int(value) and abs(value) < 2**63
        return sql("{}", int(value)) if is_whole else self.double(float(value))

    def known_present(self, column: Column) -> Column:
        is_checked = column.exact == case([(_is_number(column.raw), column.raw)])
        return replace(column, exact=column.raw) if is_checked else column

    def as_text(self, value: Sql) -> Sql:
        """A result column holds values of any type."""
        return value

    def byte_length(self, text: Sql) -> Sql:
        return sql("length(CAST({} AS BLOB))", text)

    def text_start(self, text: Sql, length: int) -> Sql:
        """substr would stop at a NUL in text."""
        return sql("coalesce(substr(CAST({0} AS BLOB), 1, {1}), {0})", text, length)

    def remainder(self, number: Sql, divisor: int) -> Sql:
        return sql("(CAST({} AS INTEGER) % {})", number, divisor)

    def differ(self, left: Sql, right: Sql, kind: Kind) -> Sql:
        return sql("{} IS NOT {}", left, right)

    def seconds(self, moment: Sql) -> Sql:
        return sql("CAST(strftime('%s', {}) AS INTEGER)", moment)

    def digest(self, column: Column) -> Sql:
        return sql("id3sql_digest({})", column.exact)

    def bin_code(self, column: Column, edges: Sequence[Value]) -> Sql:
        assert column.kind is not None
        if column.kind.is_temporal:  # read the text once, not at each step of the search
            search = super().bin_code(replace(column, exact=Sql("moment")), edges)
            return sql("(SELECT {} FROM (SELECT {} AS moment))", search, column.exact)
        bounds = [self.literal(edge, column.kind) for edge in edges]
        search = bisect(column.raw, bounds, range(1, len(edges) + 2))
        return case([(_is_number(column.raw), search)], 0)

    def create_work_table(
        self,
        name: Sql,
        columns: Sequence[Sql],
        key: Sequence[Sql] = (),
        *,
        in_memory: bool = False,
    ) -> Sql:
        """As a rowid, a key that is NULL would be given a number instead of an error."""
        table = super().create_work_table(name, columns, key)
        return sql("{} WITHOUT ROWID", table) if key else table

    def drop_work_table(self, name: Sql) -> Sql:
        return sql("DROP TABLE IF EXISTS temp.{}", name)

    def holds_key(self, held: Column, key: Column) -> bool:
        return held.key_type == "BLOB" or super().holds_key(held, key)

    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        return sql(
            _USER_VALUES_TEST,
            table=self.text(table[-1]),
            schema=self.text(table[0] if len(table) > 1 else "main"),
            own=join(map(self.text, own_columns)),
            tables=self.quote(*table[:-1], "sqlite_master"),
            volatile=self.text(f"(?i){VOLATILE_DEFAULT}"),
        )

    def create_scores_table(
        self, table: TableName, comment: str, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        name, definition = self.quote(*table), self._definition(columns, key)
        return [
            sql("CREATE TABLE {} (/* {} */ {})", name, Sql(comment), definition),
            sql("INSERT INTO {} {}", name, rows),
        ]

    def loader(self, database: Database) -> Loader:
        from id3sql.engines.sqlite_loading import SQLiteLoader

        return SQLiteLoader(database)

    def _column(self, session: Session, source: Sql, name: str, declared: str) -> Column:
        raw = fetched = exact = self.quote(name)
        kind = next((kind for words, kind in _DECLARED_KINDS if re.search(words, declared)), None)
        holds_only_text, is_blank = kind is Kind.TEXT, False
        if kind is not Kind.DATETIME and _UNUSABLE_TYPES.search(declared):
            kind = None
        elif kind is None or kind is Kind.BOOLEAN or kind.is_temporal:
            kind, is_blank = _kind_of_values(session, source, raw, kind)
        if kind is Kind.TEXT:
            text = sql("CAST({} AS TEXT)", raw)  # even a TEXT column can hold a blob
            fetched, exact = raw if holds_only_text else text, sql("{} COLLATE BINARY", text)
        elif kind is not None:
            read = _read_moment(raw, kind) if kind.is_temporal else case([(_is_number(raw), raw)])
            fetched = exact = read
        # Any spelling with the same affinity will do, and only INTEGER makes a key the rowid.
        is_mixed = kind is Kind.TEXT and not holds_only_text
        key_type = Sql("BLOB") if kind is None or is_mixed else self.types[kind]
        return Column(name, kind, declared, raw, fetched, exact, key_type, kind is None, is_blank)


def _kind_of_values(
    session: Session, source: Sql, raw: Sql, declared: Kind | None
) -> tuple[Kind | None, bool]:
    """The kind of a column whose declared type does not settle it, and whether it is all NULL."""

    def holds(condition: Sql) -> bool:
        return bool(session.value(sql("SELECT 1 FROM {} WHERE {} LIMIT 1", source, condition)))

    if declared is not None:
        is_such = (
            _is_number(raw)
            if declared is Kind.BOOLEAN
            else sql("{} NOTNULL", _read_moment(raw, declared))
        )
        if holds(is_such):
            return declared, False
    # Numbers sort before text, and text before blobs.
    extremes = sql("SELECT typeof(min({0})), typeof(max({0})) FROM {1}", raw, source)
    found = set(session.rows(extremes)[0])
    if found == {"null"}:
        return declared or Kind.TEXT, True
    if found == {"text"}:  # such as what date() and datetime() give
        for kind in (Kind.DATE, Kind.DATETIME):
            if not holds(sql("{} IS NOT {}", raw, _read_moment(raw, kind))):
                return kind, False
    kinds = {"blob": None, "text": Kind.TEXT, "real": Kind.FLOAT, "integer": Kind.INTEGER}
    return next(kind for name, kind in kinds.items() if name in found), False


def _is_number(raw: Sql) -> Sql:
    """Text such as '' or 'NA' in a column of numbers sorts above every number."""
    return sql("{} < ''", raw)


def _read_moment(raw: Sql, kind: Kind) -> Sql:
    """ISO 8601 text in one spelling, in UTC. Fractions are cut off, or SQLite would round them."""
    whole = sql(
        "iif(substr({0}, 20, 1) = '.',"
        " substr({0}, 1, 19) || ltrim(substr({0}, 21), '0123456789'), {0})",
        raw,
    )
    function = Sql("date" if kind is Kind.DATE else "datetime")
    is_date = sql("{0} >= '0001-' AND substr({0}, 5, 1) = '-'", raw)
    return case([(is_date, sql("{}({}, '+0 days')", function, whole))])


def database_path(url: URL) -> Path | None:
    """The database's file; None if it is in memory."""
    name = url.database or ":memory:"
    if "uri" in url.query:
        name = name.removeprefix("file:")
    return None if name == ":memory:" or url.query.get("mode") == "memory" else Path(name)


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


DIALECT = SQLite()
