"""Importing into SQLite."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import NullPool, create_engine

from id3sql.engines.database import Database
from id3sql.engines.loader import Loader, NewTable, RowBatch
from id3sql.engines.session import Session, statement_log
from id3sql.engines.sqlite.connector import database_path
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.schema import TableName
from id3sql.tree import Kind, Value

_MAX_PARAMETERS = 500


class SQLiteLoader(Loader):
    """Rows go into a temporary table, so that other writers wait only while it is copied."""

    _STAGE = Sql("temp.id3sql_import")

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

    def load(self, table: NewTable, batches: Iterable[RowBatch]) -> None:
        if (path := database_path(self.connector.engine.url)) is None or path.exists():
            with self.open_session() as session, self._staged(session, table, batches):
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
        self, session: Session, table: NewTable, batches: Iterable[RowBatch]
    ) -> Iterator[None]:
        session.run(self._create(self._STAGE, table))
        try:
            with session.snapshot():  # a plain BEGIN, which locks only the temporary table
                insert_rows(session, self._STAGE, batches)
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


def insert_rows(session: Session, table: Sql, batches: Iterable[RowBatch]) -> None:
    """Bound values, and many rows a statement, are each faster than the alternative."""
    for columns in batches:
        width = len(columns)
        values = [None] * (width * len(columns[0]))
        for at, column in enumerate(columns):
            values[at::width] = column
        row = sql("({})", join([Sql("?")] * width))
        statement_log.debug("INSERT INTO %s VALUES %s, ...;", table, row)
        # Statements of only two sizes, so that each is prepared once.
        many = max(1, _MAX_PARAMETERS // width) * width
        rest = len(values) - len(values) % many
        for size, starts in (
            (many, range(0, rest, many)),
            (width, range(rest, len(values), width)),
        ):
            if parts := [tuple(values[start : start + size]) for start in starts]:
                rows = join([row] * (size // width))
                _run_bound(session, sql("INSERT INTO {} VALUES {}", table, rows), parts)


def _run_bound(session: Session, statement: Sql, values: list[tuple[Any, ...]]) -> None:
    session.call(lambda connection: connection.exec_driver_sql(statement, values))
