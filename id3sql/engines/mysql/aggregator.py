"""Counting on MySQL and MariaDB, from work tables in the server's memory."""

from collections.abc import Mapping, Sequence

from id3sql.engines.aggregator import Aggregator
from id3sql.engines.mysql.dialect import MySQLDialect
from id3sql.engines.mysql.session import (
    LENIENT,
    LOGS_STATEMENTS,
    NEEDS_PRIVILEGE,
    READ_COMMITTED,
    MySQLSession,
)
from id3sql.errors import DatabaseError
from id3sql.sql.compose import Sql, join, sql

_HEADROOM = 1.03  # for rows that arrive after they were counted
_WORDS_PER_KEY = 4  # a row's number, and its entry in a hash index
_MIN_MEMORY = 2**14


class MySQLAggregator(Aggregator):
    session: MySQLSession
    dialect: MySQLDialect
    uses_server_memory = True
    lists_fractions = True
    shared_rows_hint = Sql("/*+ NO_MERGE(id3sql_rows) */ ")
    grouping_memory = 16 * 2**20
    work_table_grant = "CREATE TEMPORARY TABLES"
    groups_per_query = 25_000
    rows_per_group = 4
    rows_per_statement = 1500

    @property
    def shares_rows(self) -> bool:
        return not self.session.is_mariadb

    def prepare(self, query_memory: int) -> None:
        memory = _as_setting(query_memory)
        # First, as a strict session fails where the server caps these sizes.
        self.session.run(LENIENT)
        self.session.run(sql("SET SESSION tmp_table_size = {0}, max_heap_table_size = {0}", memory))

    def allow_work_tables(self) -> str | None:
        if self.session.value(sql("SELECT {}", LOGS_STATEMENTS)):
            try:
                self.session.run(Sql("SET SESSION sql_log_bin = 0"))
            except DatabaseError as error:
                if error.code != NEEDS_PRIVILEGE:
                    raise
                return "binlog_format=STATEMENT would send work tables to replicas"
            self.session.run(READ_COMMITTED)
        for statement in self.session.before_work_tables():
            self.session.run(statement)
        return None

    def create_work_table(self, name: Sql, columns: Mapping[Sql, Sql], memory: int) -> None:
        if self.session.needs_primary_keys:
            columns = {**columns, Sql("id3sql_row"): Sql("BIGINT AUTO_INCREMENT PRIMARY KEY")}
        self.session.run(sql("SET SESSION max_heap_table_size = {}", _as_setting(memory)))
        self.session.run(self.dialect.create_work_table(name, columns, (), in_memory=True))

    def table_bytes(self, words: int, rows: int) -> int:
        """A row's node or fold and the server's own marks take one more word."""
        key_words = _WORDS_PER_KEY * self.session.needs_primary_keys
        return int(rows * _HEADROOM) * 8 * (words + 1 + key_words)

    def listing(self, numbers: Sequence[Sql]) -> Sql:
        return sql("GROUP_CONCAT({})", join(numbers, ", ',', "))


def _as_setting(memory: int) -> int:
    """In whole kilobytes, or the server warns, and asyncmy prints that."""
    return max(memory, _MIN_MEMORY) // 1024 * 1024
