"""Importing into MySQL and MariaDB."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from id3sql.engines.loader import Loader, NewColumn, NewTable, RowBatch, stage_name
from id3sql.engines.mysql.catalog import MySQLCatalog
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, RefusedError
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.schema import TableName
from id3sql.tree import Kind

_SECONDS_FOR_ANOTHER_IMPORT = 30
_SECONDS_TO_LET_GO = 10


class MySQLLoader(Loader):
    """DDL commits by itself, so the rows go into a table of ours, which one RENAME puts in place.

    Such a table is in use while its lock is held. Any other was left by a killed import.
    """

    _OURS = re.compile(r"(id3sql_import_[0-9a-f]{16})(_old)?")
    _ROOMY = 255
    _LETTERS_PER_ROW = 12_000  # of four bytes each, within a row's 65,535

    def check_holds(self, columns: Sequence[NewColumn]) -> None:
        for column in columns:
            if cell := column.infinity:
                raise Id3sqlError(
                    f"Column {column.name!r} has {cell}, which MySQL cannot hold."
                    f" Give --missing={cell}, or write a large number in its place."
                )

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

    def load(self, table: NewTable, batches: Iterable[RowBatch]) -> None:
        quote, ours = self.dialect.quote, stage_name(table.name)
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
        held = False
        try:
            with (
                self.open_session() as session,
                session.lock(ours, _SECONDS_FOR_ANOTHER_IMPORT) as held,
            ):
                if not held:
                    raise RefusedError("Another import is filling that table. Wait for it to end.")
                self._sweep(session)
                yield session
        finally:
            if held:
                self._clean_up(ours)

    def _clean_up(self, ours: str) -> None:
        """On a new connection, as Ctrl-C may have left the first one unusable."""
        with (
            suppress(DatabaseError),
            self.open_session(interruptible=False) as session,
            session.lock(ours, _SECONDS_TO_LET_GO),
        ):
            self._sweep(session)

    def _sweep(self, session: Session) -> None:
        session.check_can_write()
        for found in filter(None, map(self._OURS.fullmatch, MySQLCatalog(session).table_names())):
            with session.lock(found[1], 0) as is_abandoned:
                if is_abandoned:
                    session.run(sql("DROP TABLE IF EXISTS {}", self.dialect.quote(found[0])))

    def _type(self, column: NewColumn, table: NewTable) -> Sql:
        if column.has_microseconds and column.kind is Kind.DATETIME:
            return Sql("DATETIME(6)")
        if column.kind is not Kind.TEXT:
            return super()._type(column, table)
        texts = sum(each.kind is Kind.TEXT for each in table.columns)
        room = min(self._ROOMY, self._LETTERS_PER_ROW // texts)
        if room < 64:  # InnoDB keeps so short a column within the row's 8 KB
            room = column.longest if column.longest <= room else 0
        if column.longest > room and column.name not in table.key:
            return super()._type(column, table)
        return self.dialect.label_type(Kind.TEXT, [""], max(room, column.longest, 1))
