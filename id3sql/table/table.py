"""The public handle on a user's table."""

import copy
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any, Self, TypeAlias

from id3sql.arguments import checked, column_names
from id3sql.engines.database import Connectable, Database
from id3sql.errors import UsageError
from id3sql.sql.compose import Sql
from id3sql.table.reader import Reader
from id3sql.table.source import describe
from id3sql.tree import Value
from id3sql.tree.predictor import Batch, TableRows, as_dicts
from id3sql.tree.values import coerce

if TYPE_CHECKING:
    from sqlalchemy import FromClause, SelectBase, TextClause

Selectable: TypeAlias = "str | FromClause | SelectBase | TextClause | type"
"""A name, a SELECT, or what stands for one in SQLAlchemy."""


class Table:
    """A table, a view or a SELECT, with an optional filter. Nothing is read until it is asked for.

    `key` names the columns that identify a row, where the source has no primary key.
    """

    @checked
    def __init__(
        self,
        db: Connectable,
        source: Selectable,
        *,
        where: str | None = None,
        key: Sequence[str] = (),
    ) -> None:
        key = column_names("key", key)
        self.database = Database.of(db)
        if not isinstance(source, str):
            from id3sql.table.selectables import source_and_key

            source, known_key = source_and_key(self.database, source)
            key = key or known_key
        self.source = source
        self.filters: tuple[str, ...] = (where,) if where and where.strip() else ()
        self.given_key = tuple(key)

    @classmethod
    @checked
    def from_frame(cls, frame: Any, *, key: Sequence[str] = ()) -> Self:
        """A copy of a pandas or Polars frame, in a private SQLite database.

        By default the key is a named index or a column such as `id`, or else the rows' numbers.
        """
        from id3sql.frames.database import TABLE_NAME, FrameDatabase
        from id3sql.frames.frame import Frame

        key = column_names("key", key)
        columns = Frame(frame)
        return cls(FrameDatabase([*columns.values()], key, columns.index_names), TABLE_NAME)

    def __repr__(self) -> str:
        where = f", where={self.where!r}" if self.where else ""
        if self.database.connector.holds_frame:
            return f"Table(a frame{where})"
        return f"Table({self.database.address!r}, {self.source!r}{where})"

    @property
    def where(self) -> str | None:
        """All of the filters as one."""
        if len(self.filters) > 1:
            return " AND ".join(f"({each}\n)" for each in self.filters)
        return self.filters[0] if self.filters else None

    @property
    def columns(self) -> list[str]:
        with self.open() as reader:
            return list(reader.source.columns)

    @property
    def key(self) -> list[str]:
        with self.open() as reader:
            return [column.name for column in reader.source.key]

    @checked
    def filter(self, where: str | None) -> Self:
        """The rows of this table that also meet an SQL condition."""
        narrowed = copy.copy(self)
        if where and where.strip():
            narrowed.filters = (*self.filters, where)
        return narrowed

    def count(self, where: str | None = None) -> int:
        with self.filter(where).open() as reader:
            return int(reader.session.value(reader.source.select([Sql("COUNT(*)")])))

    def count_by(self, *columns: str, where: str | None = None) -> dict[tuple[Value, ...], int]:
        """The rows with each combination of values, in sorted order with NULL (None) first."""
        if not column_names("count_by", columns):
            raise UsageError("count_by needs at least one column.")
        with self.filter(where).open() as reader:
            usable = [reader.source.usable_column(name) for name in columns]
            groups = reader.count_groups([column.exact for column, _ in usable])
        kinds = [kind for _, kind in usable]
        counts = {tuple(map(coerce, values, kinds)): rows for values, rows in groups.items()}
        return dict(sorted(counts.items(), key=lambda item: [(v is not None, v) for v in item[0]]))

    def rows(self, *columns: str, where: str | None = None) -> Iterator[dict[str, Any]]:
        """Stream rows as dicts, with all columns unless some are named."""
        return TableRows.of(self._fetch(columns, where))

    def batches(
        self, *columns: str, where: str | None = None
    ) -> Generator[list[dict[str, Any]], None, None]:
        """The same rows as `rows`, a few thousand at a time."""
        with closing(self._fetch(columns, where)) as batches:
            yield from map(as_dicts, batches)

    def _fetch(self, columns: Sequence[str], where: str | None) -> Generator[Batch, None, None]:
        with self.filter(where).open() as reader:
            source = reader.source
            chosen = [
                source.column(name) for name in column_names("rows", columns) or source.columns
            ]
            names = [column.name for column in chosen]
            converted = [
                (at, column.kind)
                for at, column in enumerate(chosen)
                if column.kind is not None and column.kind in source.dialect.converted_kinds
            ]
            for fetched in reader.session.stream(source.select(each.fetched for each in chosen)):
                rows = list(map(list, fetched)) if converted else fetched
                for at, kind in converted:
                    for row in rows:
                        row[at] = coerce(row[at], kind)
                yield names, rows

    @contextmanager
    def open(self, connections: int = 1) -> Iterator[Reader]:
        """Connect, and describe the source as it is now."""
        with self.database.session() as session:
            source = describe(session, self.source, self.filters, self.given_key)
            with Reader(session, source, connections) as reader:
                yield reader
