"""Staging and publishing scores on MySQL and MariaDB."""

from collections.abc import Mapping, Sequence

from id3sql.engines.mysql.columns import type_bytes
from id3sql.engines.mysql.dialect import MySQLDialect
from id3sql.engines.mysql.session import LENIENT, LOGS_STATEMENTS, STRICT, MySQLSession
from id3sql.engines.publisher import Publisher
from id3sql.engines.steps import Attempt, Check, If, Statement, Steps
from id3sql.engines.work_tables import StageTable, WorkTables
from id3sql.errors import ErrorKind
from id3sql.sql.compose import Sql, all_of, join, sql
from id3sql.sql.dialect import table_definition

STAGE_MEMORY = 256 * 2**20
"""The most bytes of the server's memory for the staged rows. More of them go to disk."""
_CONSTANTS_MEMORY = 32 * 2**20
# MEMORY pads a row and its index entry, and a tree's entry has three pointers and more.
_MEMORY_ROW_OVERHEAD = 16
_MEMORY_INDEX_OVERHEAD = 48
# The number of rows keeps the budget. The server's own limit must only never be met.
_CEILING = 2 * STAGE_MEMORY
_HAS_ROOM = sql("@@max_heap_table_size >= {}", _CEILING)
_OBSTACLE = sql(
    "SELECT IF({}, 'The server has binlog_format=STATEMENT, under which scoring would lock the"
    " source and send work tables to replicas. Set it to ROW or MIXED.', NULL)",
    LOGS_STATEMENTS,
)


class MySQLWorkTables(WorkTables):
    session: MySQLSession
    dialect: MySQLDialect

    def prepare(self) -> Steps:
        """A strict session would fail where the server caps that size."""
        ceiling = sql("SET SESSION max_heap_table_size = {}", _CEILING)
        return [
            Check(_OBSTACLE),
            *map(Statement, [*self.session.before_work_tables(), LENIENT, ceiling, STRICT]),
        ]

    def of_query(self, stage: StageTable, on_bad_key: Sql) -> Steps:
        """Not strict, so that an expression means what it does in SELECT."""
        return [Statement(LENIENT), *super().of_query(stage, on_bad_key), Statement(STRICT)]

    def _fill(self, stage: StageTable) -> Steps:
        """In memory while a LIMIT shows that the rows fit, as no event can catch a full table."""
        key = stage.key if stage.is_searched or self.session.needs_primary_keys else ()
        most = STAGE_MEMORY // _row_bytes(stage.columns, key)
        on_disk = self.create(stage.name, stage.columns, stage.key)
        in_memory = [
            *self._create_in_memory(stage.name, stage.columns, key),
            Statement(sql("{} LIMIT {}", stage.insert, most)),
        ]
        may_fit = sql("{} AND COALESCE({}, 0) < {}", _HAS_ROOM, stage.expected_rows, most)
        is_unfinished = sql("(SELECT COUNT(*) FROM {}) IN (0, {})", stage.name, most)
        return [
            *on_disk,
            If(may_fit, [Attempt(in_memory, ErrorKind.NO_WORK_TABLE, on_disk)]),
            If(is_unfinished, [*on_disk, Statement(stage.insert)]),
        ]

    def _create_small(self, name: Sql, columns: Mapping[Sql, Sql], rows: int) -> Steps:
        on_disk, key = super()._create_small(name, columns, rows), list(columns)[:1]
        if rows * _row_bytes(columns, key) > _CONSTANTS_MEMORY:
            return on_disk
        attempt = Attempt(
            self._create_in_memory(name, columns, key), ErrorKind.NO_WORK_TABLE, on_disk
        )
        return [If(_HAS_ROOM, [attempt]), If(sql("NOT ({})", _HAS_ROOM), on_disk)]

    def _create_in_memory(self, name: Sql, columns: Mapping[Sql, Sql], key: Sequence[Sql]) -> Steps:
        create = self.dialect.create_work_table(name, columns, key, in_memory=True)
        return [Statement(self.dialect.drop_work_table(name)), Statement(create)]


class MySQLPublisher(Publisher):
    def _create(self, comment: str, columns: Mapping[Sql, Sql], rows: Sql) -> list[Sql]:
        """One statement, because DDL commits by itself."""
        table = sql(
            "CREATE TABLE {} ({})", self._scores, table_definition(columns, self._key_names)
        )
        options = sql(
            "ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COMMENT = {}", self.dialect.text(comment)
        )
        return [join([table, options, rows], " ")]

    def _write_keys(self) -> Steps:
        """Nothing may cascade: a foreign key is hidden without a grant on its table."""
        off, on = (Statement(sql("SET SESSION foreign_key_checks = {}", each)) for each in (0, 1))
        return [off, *super()._write_keys(), on]

    def _update(self, columns: Sequence[Sql], rows: Sql) -> Sql:
        same_key = all_of(sql("old.{0} = fresh.{0}", name) for name in self._key_names)
        settings = join(sql("old.{0} = fresh.{0}", name) for name in columns)
        return sql(
            "UPDATE ({}) AS fresh STRAIGHT_JOIN {} AS old ON {} SET {}",
            rows,
            self._scores,
            same_key,
            settings,
        )

    def _delete(self, keys: Sql) -> Sql:
        tables = sql("({}) AS staged STRAIGHT_JOIN {} AS old", keys, self._scores)
        return sql("DELETE old FROM {} ON {}", tables, self._same_key())


def _row_bytes(columns: Mapping[Sql, Sql], key: Sequence[Sql]) -> int:
    """MEMORY stores each string at its full width, in the row and in the index."""
    values = sum(type_bytes(columns[name]) + 2 for name in (*columns, *key))
    return _MEMORY_ROW_OVERHEAD + _MEMORY_INDEX_OVERHEAD * bool(key) + values
