"""The part of a Dialect that writes work tables and scores."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from id3sql.engines.compose import Part, Sql, all_of, join, sql
from id3sql.engines.expressions import Expressions

if TYPE_CHECKING:
    from id3sql.engines.session import Session

TableName = tuple[str, ...]
"""A table's name, after any schema and catalog."""

SCORES_MARK = "id3sql scores"
"""Kept in a scores table's own definition, so that no other table is mistaken for one."""


class Writing(Expressions):
    has_temporary_tables: ClassVar[bool] = True
    """If not, work tables are real ones beside the scores, under names of their own."""
    has_transactions: ClassVar[bool] = True
    """Whether several writes can commit as one. If not, scores are published by one MERGE."""
    enforces_keys: ClassVar[bool] = True

    def check_can_publish(self, session: Session, table: TableName) -> None:
        """Refuse a place where readers could see half of a write."""

    def constant_rows(self, rows: Sequence[Sequence[Part]]) -> Sql:
        """Rows of literals, to follow INSERT INTO."""
        return sql("VALUES {}", join(sql("({})", join(row)) for row in rows))

    def create_work_table(
        self, name: Sql, columns: Sequence[Sql], key: Sequence[Sql] = (), *, fast: bool = False
    ) -> Sql:
        """A table that only this connection sees. A `fast` one may be refused or run full."""
        return sql("CREATE TEMPORARY TABLE {} ({})", name, self._definition(columns, key))

    @abstractmethod
    def drop_work_table(self, name: Sql) -> Sql:
        """Drop a work table if it exists, and never a real table of that name."""

    def limit_work_tables(self, memory: int) -> list[Sql]:
        """Statements that keep each later fast work table under this many bytes."""
        return []

    @abstractmethod
    def create_scores_table(
        self, table: TableName, columns: Sequence[Sql], key: Sequence[Sql], rows: Sql
    ) -> list[Sql]:
        """Statements for one transaction. The table has SCORES_MARK and rows from birth."""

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

    def delete_among(self, table: Sql, rows: Sql, key: Sequence[Sql]) -> Sql:
        """Delete the rows of a table whose key is among `rows`."""
        return sql("DELETE FROM {} WHERE ({}) IN ({})", table, join(key), rows)

    @staticmethod
    def _same_key(key: Sequence[Sql]) -> Sql:
        return all_of(sql("old.{0} = fresh.{0}", name) for name in key)

    @staticmethod
    def _definition(columns: Sequence[Part], key: Sequence[Sql]) -> Sql:
        return join([*columns, sql("PRIMARY KEY ({})", join(key))] if key else columns)
