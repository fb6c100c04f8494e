"""The part of a Dialect that writes work tables and scores."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from id3sql.engines.compose import Part, Sql, all_of, join, sql
from id3sql.engines.expressions import Expressions
from id3sql.engines.schema import Column, TypeName
from id3sql.tree import Kind

if TYPE_CHECKING:
    from id3sql.engines.session import Session

TableName = tuple[str, ...]
"""A table's name, after any schema and catalog."""

VOLATILE_DEFAULT = (
    "^(?!.*(interval|[-+] ?[0-9])).*(current_(time|date)|localtime|nextval|'now'"
    "|(now|curdate|curtime|sysdate|timestamp|utc_[a-z]+|unixepoch|uuid[a-z0-9_]*|rand[a-z]*)[(])"
)
"""Matches a default by which the server stamps a row. One that adds to the time is a due date."""


@dataclass(frozen=True, slots=True)
class MemoryLimit:
    """How many rows a work table in memory may take."""

    rows: int
    allow: Sequence[Sql]
    """Statements that ask the server for that much room."""
    is_allowed: Sql
    """Whether it gave it."""


class Writing(Expressions):
    has_temporary_tables: ClassVar[bool] = True
    """If not, work tables are real ones beside the scores, under names of their own."""
    has_transactions: ClassVar[bool] = True
    """Whether several writes can commit as one. If not, scores are published by one MERGE."""
    enforces_keys: ClassVar[bool] = True
    work_table_obstacle: ClassVar[Sql | None] = None
    """An expression that says why no work table may be made now, or is NULL."""
    lenient: ClassVar[tuple[Sql, ...]] = ()
    """Makes an expression mean in INSERT ... SELECT what it means in SELECT."""
    strict: ClassVar[tuple[Sql, ...]] = ()
    """Undoes `lenient`, so that a value which does not fit its column is an error again."""
    without_cascades: ClassVar[tuple[Sql, ...]] = ()
    """Keeps deletes from reaching other tables, where a foreign key can be hidden from us."""
    with_cascades: ClassVar[tuple[Sql, ...]] = ()
    default_time_digits: ClassVar[float] = math.inf
    """The decimals of a second in a type that names none."""

    # Work tables

    def before_work_tables(self, session: Session) -> list[Sql]:
        """Statements that keep a connection's later work tables to itself."""
        return []

    def constant_rows(self, rows: Sequence[Sequence[Part]]) -> Sql:
        """Rows of literals, to follow INSERT INTO."""
        return sql("VALUES {}", join(sql("({})", join(row)) for row in rows))

    def create_work_table(
        self,
        name: Sql,
        columns: Sequence[Sql],
        key: Sequence[Sql] = (),
        *,
        in_memory: bool = False,
    ) -> Sql:
        """A table that only this connection sees. One `in_memory` may be refused."""
        return sql("CREATE TEMPORARY TABLE {} ({})", name, self._definition(columns, key))

    @abstractmethod
    def drop_work_table(self, name: Sql) -> Sql:
        """Drop a work table if it exists, and never a real table of that name."""

    def limit_work_tables(self, memory: int) -> list[Sql]:
        """Statements that keep each later work table in memory under this many bytes."""
        return []

    def memory_limit(
        self, types: Collection[Sql], key_types: Collection[Sql], memory: int
    ) -> MemoryLimit | None:
        """For so many bytes and columns of these types. None where all tables are on disk."""
        return None

    # Keys

    def key_types(self, key: Sequence[Column]) -> list[Sql]:
        """The `key_type` of each column, narrowed until one index covers them all."""
        return [column.key_type for column in key]

    def holds_key(self, held: Column, key: Column) -> bool:
        """Whether copying the key's values into that column either keeps them or fails."""
        if held.is_blank or key.is_blank:
            return True
        ours, theirs = TypeName.of(held.key_type), TypeName.of(key.key_type)
        is_whole = key.kind in (Kind.INTEGER, Kind.BOOLEAN)
        if is_whole and held.kind in (Kind.INTEGER, Kind.BOOLEAN, Kind.DECIMAL):
            return ours.base not in ("year", "bit") or ours.base == theirs.base
        if (held.kind, key.kind) == (Kind.FLOAT, Kind.FLOAT32):
            return not ours.sizes
        if ours.base == "binary":  # it pads
            return ours == theirs
        forms = {each.unsized.replace("character varying", "text") for each in (ours, theirs)}
        return len(forms) == 1 and self._decimals(ours) >= self._decimals(TypeName.of(key.type))

    # Scores

    def check_can_publish(self, session: Session, table: TableName) -> None:
        """Refuse a place where readers could see half of a write."""

    def hides_rows(self, session: Session, query: Sql) -> bool:
        """Whether the server may keep some of a query's rows from this account."""
        return False

    @abstractmethod
    def create_scores_table(
        self, table: TableName, comment: str, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        """Statements for one transaction. The table has its comment and rows from birth."""

    @abstractmethod
    def user_values_test(self, table: TableName, own_columns: Collection[str]) -> Sql:
        """A query for the text of a condition, never NULL, on the table's row `old`.

        It holds where deleting the row would lose a value that the user wrote: one other than
        the default in a further column, or in a row that refers to this one. It is a query so
        that an event can ask too, since columns are added after an event is made.
        """

    def update_from(
        self, table: Sql, values: Mapping[Sql, Sql], rows: Sql, key: Sequence[Sql]
    ) -> Sql:
        """Set `values` in the rows of a table whose key is among `rows`, which is named `fresh`."""
        settings = join(sql("{} = {}", *each) for each in values.items())
        return sql(
            "UPDATE {} AS old SET {} FROM ({}) AS fresh WHERE {}",
            table,
            settings,
            rows,
            self._same_key(key),
        )

    def delete_among(self, table: Sql, rows: Sql, key: Mapping[Sql, Sql]) -> Sql:
        """Delete the rows, named `old`, whose key is among `rows`. An AND may follow.

        `key` maps the names in `rows` to the table's.
        """
        return sql("DELETE FROM {} AS old WHERE ({}) IN ({})", table, join(key.values()), rows)

    def _decimals(self, name: TypeName) -> float:
        if "time" in name.base:
            return name.sizes[0] if name.sizes else self.default_time_digits
        return name.sizes[1] if len(name.sizes) > 1 else math.inf

    @staticmethod
    def _same_key(key: Sequence[Sql]) -> Sql:
        return all_of(sql("old.{0} = fresh.{0}", name) for name in key)

    @staticmethod
    def _definition(columns: Sequence[Part], key: Sequence[Sql]) -> Sql:
        return join([*columns, sql("PRIMARY KEY ({})", join(key))] if key else columns)
