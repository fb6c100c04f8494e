"""Filling a new table on each engine, so that it appears whole or not at all."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import NullPool, create_engine

from id3sql.engines.base import TableName
from id3sql.engines.compose import NULL, Sql, join, sql
from id3sql.engines.database import Database
from id3sql.engines.session import Session, statement_log
from id3sql.engines.sqlite import _path as sqlite_path
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError
from id3sql.tree import Kind, Value

Batch = Sequence[Sequence[Any]]
"""Some rows' encoded values, column by column."""

_SECONDS_FOR_ANOTHER_IMPORT = 30
_SECONDS_TO_LET_GO = 10


class NewColumn(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> Kind: ...
    @property
    def longest(self) -> int: ...
    @property
    def has_microseconds(self) -> bool: ...


@dataclass(frozen=True)
class NewTable:
    name: TableName
    columns: Sequence[NewColumn]
    key: Sequence[str]
    replaces: bool


class Loader(ABC):
    def __init__(self, database: Database) -> None:
        self.database = database
        self.dialect = database.dialect

    def database_exists(self) -> bool:
        """False where `load` would create it."""
        return True

    def encoder(self, kind: Kind) -> Callable[[Value], Any]:
        """Brings a value into the form that a Batch holds."""
        spell: Callable[[Value], str] = str
        if kind is not Kind.INTEGER:
            literals = {Kind.TEXT: self.dialect.text, Kind.FLOAT: self.dialect.double}
            spell = literals.get(kind, self.dialect.moment)  # type: ignore[assignment]
        return lambda value: NULL if value is None else spell(value)

    def dependants(self, session: Session, table: TableName) -> list[str]:
        """Tables with a foreign key to this one, unless the engine itself refuses to drop it."""
        return []

    @abstractmethod
    def load(self, table: NewTable, batches: Iterable[Batch]) -> None: ...

    def _insert(self, session: Session, table: Sql, batches: Iterable[Batch]) -> None:
        for columns in batches:
            rows = Sql("),(".join(map(",".join, zip(*columns, strict=True))))
            session.run(sql("INSERT INTO {} VALUES ({})", table, rows))

    def _type(self, column: NewColumn, table: NewTable) -> Sql:
        return self.dialect.types[column.kind]

    def _columns(self, table: NewTable) -> Sql:
        return join(
            sql(
                "{} {} NOT NULL" if column.name in table.key else "{} {}",
                self.dialect.quote(column.name),
                self._type(column, table),
            )
            for column in table.columns
        )

    def _key(self, table: NewTable) -> Sql:
        return sql("PRIMARY KEY ({})", join(map(self.dialect.quote, table.key)))


class PostgreSQLLoader(Loader):
    def load(self, table: NewTable, batches: Iterable[Batch]) -> None:
        """Under another name at first, so that the old table's readers wait only at the end."""
        quote, name = self.dialect.quote, self.dialect.quote(*table.name)
        with self.database.session() as session, session.transaction():
            schema = table.name[:-1]
            if table.replaces:
                place = sql(
                    "SELECT nspname FROM pg_namespace JOIN pg_class"
                    " ON relnamespace = pg_namespace.oid WHERE pg_class.oid = {}::regclass",
                    self.dialect.text(name),
                )
                schema = (session.value(place),)
            stage = quote(*schema, _stage_name(table.name))
            session.run(sql("CREATE TABLE {} ({})", stage, self._columns(table)))
            self._insert(session, stage, batches)
            if table.replaces:
                session.run(sql("DROP TABLE {}", name))
            session.run(sql("ALTER TABLE {} RENAME TO {}", stage, quote(table.name[-1])))
            session.run(sql("ALTER TABLE {} ADD {}", name, self._key(table)))


class MySQLLoader(Loader):
    """DDL commits by itself, so the rows go into a table of ours, which one RENAME puts in place.

    Such a table is in use while its lock is held. Any other was left by a killed import.
    """

    _OURS = re.compile(r"(id3sql_import_[0-9a-f]{16})(_old)?")
    _ROOMY = 255
    _LETTERS_A_ROW = 12_000  # of four bytes each, within a row's 65,535

    def dependants(self, session: Session, table: TableName) -> list[str]:
        query = sql(
            "SELECT table_name FROM information_schema.referential_constraints"
            " WHERE unique_constraint_schema = {} AND referenced_table_name = {}"
            " AND (constraint_schema, table_name)"
            " <> (unique_constraint_schema, referenced_table_name)",
            self.dialect.text(table[0]) if len(table) > 1 else Sql("DATABASE()"),
            self.dialect.text(table[-1]),
        )
        return [row[0] for row in session.rows(query)]

    def load(self, table: NewTable, batches: Iterable[Batch]) -> None:
        quote, ours = self.dialect.quote, _stage_name(table.name)
        name, stage, old = quote(*table.name), quote(ours), quote(f"{ours}_old")
        with self._stage(ours) as session:
            session.run(
                sql(
                    "CREATE TABLE {} ({}, {}) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4",
                    stage,
                    self._columns(table),
                    self._key(table),
                )
            )
            with session.transaction():
                self._insert(session, stage, batches)
            moves = [(name, old)] * table.replaces + [(stage, name)]
            session.run(sql("RENAME TABLE {}", join(sql("{} TO {}", *move) for move in moves)))

    @contextmanager
    def _stage(self, ours: str) -> Iterator[Session]:
        held, session = False, None
        try:
            with (
                self.database.session() as session,
                self.dialect.lock(session, ours, _SECONDS_FOR_ANOTHER_IMPORT) as held,
            ):
                if not held:
                    raise RefusedError("Another import is filling that table. Wait for it to end.")
                self._sweep(session)
                yield session
        finally:
            if held and session is not None:
                self._clean_up(session, ours)

    def _clean_up(self, ended: Session, ours: str) -> None:
        """On a new connection, as Ctrl-C may have left the first one unusable, with its locks."""
        with suppress(DatabaseError), self.database.session(interruptible=False) as session:
            if ended.stopped:
                session.tidy(sql("KILL {}", ended.server_id))
            with self.dialect.lock(session, ours, _SECONDS_TO_LET_GO):
                self._sweep(session)

    def _sweep(self, session: Session) -> None:
        for found in filter(None, map(self._OURS.fullmatch, self.dialect.table_names(session))):
            with self.dialect.lock(session, found[1], 0) as is_abandoned:
                if is_abandoned:
                    session.run(sql("DROP TABLE IF EXISTS {}", self.dialect.quote(found[0])))

    def _type(self, column: NewColumn, table: NewTable) -> Sql:
        if column.has_microseconds and column.kind is Kind.DATETIME:
            return Sql("DATETIME(6)")
        if column.kind is not Kind.TEXT:
            return super()._type(column, table)
        texts = sum(each.kind is Kind.TEXT for each in table.columns)
        room = min(self._ROOMY, self._LETTERS_A_ROW // texts)
        if room < 64:  # InnoDB keeps so short a column within the row's 8 KB
            room = column.longest if column.longest <= room else 0
        if column.longest > room and column.name not in table.key:
            return super()._type(column, table)
        return self.dialect.label_type(Kind.TEXT, [""], max(room, column.longest, 1))


class SQLiteLoader(Loader):
    """Rows go into a temporary table, so that other writers wait only while it is copied."""

    _STAGE = Sql("temp.id3sql_import")
    _MOST_PARAMETERS = 500

    def database_exists(self) -> bool:
        path = sqlite_path(self.database.engine.url)
        if path is not None and not path.parent.is_dir():
            raise Id3sqlError(f"There is no folder {path.parent} for the SQLite file. Create it.")
        return path is None or path.exists()

    def encoder(self, kind: Kind) -> Callable[[Value], Any]:
        return (lambda value: value and str(value)) if kind.is_temporal else (lambda value: value)

    def dependants(self, session: Session, table: TableName) -> list[str]:
        query = sql(
            "SELECT name FROM {}, pragma_foreign_key_list(name) WHERE type = 'table'"
            " AND `table` = {} COLLATE NOCASE AND `table` <> name",
            self.dialect.quote(*table[:-1], "sqlite_master"),
            self.dialect.text(table[-1]),
        )
        return [row[0] for row in session.rows(query)]

    def load(self, table: NewTable, batches: Iterable[Batch]) -> None:
        if (path := sqlite_path(self.database.engine.url)) is None or path.exists():
            with self.database.session() as session, self._staged(session, table, batches):
                self._publish(session, table, self.dialect.quote(*table.name))
            return
        # Connecting would create the file, so it is attached only when the rows are ready.
        scratch = Database(create_engine("sqlite://", poolclass=NullPool))
        try:
            with scratch.session() as session, self._staged(session, table, batches):
                session.run(sql("ATTACH {} AS created", self.dialect.text(str(path))))
                self._publish(session, table, self.dialect.quote("created", table.name[-1]))
        finally:
            if path.exists() and not path.stat().st_size:
                path.unlink()

    @contextmanager
    def _staged(
        self, session: Session, table: NewTable, batches: Iterable[Batch]
    ) -> Iterator[None]:
        session.run(self._create(self._STAGE, table))
        try:
            with session.snapshot():  # a plain BEGIN, which locks only the temporary table
                self._insert(session, self._STAGE, batches)
            yield
        finally:
            session.tidy(sql("DROP TABLE {}", self._STAGE))

    def _publish(self, session: Session, table: NewTable, name: Sql) -> None:
        with session.transaction():
            if table.replaces:
                session.run(sql("DROP TABLE {}", name))
            session.run(self._create(name, table))
            session.run(sql("INSERT INTO {} SELECT * FROM {}", name, self._STAGE))

    def _create(self, name: Sql, table: NewTable) -> Sql:
        return sql("CREATE TABLE {} ({}, {})", name, self._columns(table), self._key(table))

    def _insert(self, session: Session, table: Sql, batches: Iterable[Batch]) -> None:
        """Bound values, and many rows a statement, are each faster than the alternative."""
        for columns in batches:
            width = len(columns)
            values = [None] * (width * len(columns[0]))
            for at, column in enumerate(columns):
                values[at::width] = column
            row = sql("({})", join([Sql("?")] * width))
            statement_log.debug("INSERT INTO %s VALUES %s, ...;", table, row)
            # Statements of only two sizes, so that each is prepared once.
            many = max(1, self._MOST_PARAMETERS // width) * width
            rest = len(values) - len(values) % many
            for size, starts in (
                (many, range(0, rest, many)),
                (width, range(rest, len(values), width)),
            ):
                if parts := [tuple(values[start : start + size]) for start in starts]:
                    rows = join([row] * (size // width))
                    _run_bound(session, sql("INSERT INTO {} VALUES {}", table, rows), parts)


def loader_for(database: Database) -> Loader:
    loaders = {"mysql": MySQLLoader, "postgresql": PostgreSQLLoader, "sqlite": SQLiteLoader}
    if (name := database.dialect.name) not in loaders:
        raise Id3sqlError(f"id3sql cannot import a file into {name}. Load it with its own tools.")
    loader: Callable[[Database], Loader] = loaders[name]
    return loader(database)


def _run_bound(session: Session, statement: Sql, values: list[tuple[Any, ...]]) -> None:
    session.call(lambda connection: connection.exec_driver_sql(statement, values))


def _stage_name(table: TableName) -> str:
    return f"id3sql_import_{hashlib.sha256(repr(table).encode()).hexdigest()[:16]}"
