"""Filling a new table, so that it appears whole or not at all."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from id3sql.engines.connector import Connector
from id3sql.engines.session import Session
from id3sql.sql.compose import NULL, Sql, join, sql
from id3sql.sql.schema import TableName
from id3sql.tree import Kind, Value

RowBatch = Sequence[Sequence[Any]]
"""Some rows' encoded values, column by column."""


class NewColumn(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> Kind: ...
    @property
    def longest(self) -> int: ...
    @property
    def has_microseconds(self) -> bool: ...
    @property
    def infinity(self) -> str | None: ...


@dataclass(frozen=True)
class NewTable:
    name: TableName
    columns: Sequence[NewColumn]
    key: Sequence[str]
    replaces: bool


class Loader(ABC):
    def __init__(
        self, connector: Connector, open_session: Callable[..., AbstractContextManager[Session]]
    ) -> None:
        self.connector = connector
        self.dialect = connector.dialect
        self.open_session = open_session
        """As `Database.session`."""

    def encoder(self, kind: Kind) -> Callable[[Value], Any]:
        """Brings a value into the form that a RowBatch holds."""
        spell: Callable[[Value], str] = str
        if kind is not Kind.INTEGER:
            literals = {Kind.TEXT: self.dialect.text, Kind.FLOAT: self.dialect.double}
            spell = literals.get(kind, self.dialect.moment)  # type: ignore[assignment]
        return lambda value: NULL if value is None else spell(value)

    def check_holds(self, columns: Sequence[NewColumn]) -> None:  # noqa: B027
        """Refuse values that the engine would not keep as they are."""

    def dependants(self, session: Session, table: TableName) -> list[str]:
        """Tables with a foreign key to this one, unless the engine itself refuses to drop it."""
        return []

    @abstractmethod
    def load(self, table: NewTable, batches: Iterable[RowBatch]) -> None: ...

    def _insert(self, session: Session, table: Sql, batches: Iterable[RowBatch]) -> None:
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


def stage_name(table: TableName) -> str:
    return f"id3sql_import_{hashlib.sha256(repr(table).encode()).hexdigest()[:16]}"
