"""PostgreSQL."""

from collections.abc import Mapping, Sequence

from id3sql.engines.aggregator import Aggregator
from id3sql.engines.backend import Backend
from id3sql.engines.postgresql.catalog import PostgreSQLCatalog
from id3sql.engines.postgresql.loader import PostgreSQLLoader
from id3sql.engines.postgresql.session import PostgreSQLConnector, PostgreSQLSession
from id3sql.engines.publisher import Publisher
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.dialect import table_definition


class PostgreSQLAggregator(Aggregator):
    has_grouping_sets = True
    codes_into_work_table = False
    grouping_memory = 32 * 2**20

    def prepare(self, query_memory: int) -> None:
        # With no statistics on expressions, the planner expects many groups and would sort.
        kilobytes = min(max(query_memory // 2048, 64), 2**20)  # a hash table may take twice this
        self.session.run(sql("SET work_mem = {}", kilobytes))
        self.session.run(Sql("SET enable_sort = off"))

    def _computed_once(self, rows: Sql) -> Sql:
        return self.dialect.computed_once(rows)

    def listing(self, numbers: Sequence[Sql]) -> Sql:
        return sql("STRING_AGG({}::text, ',')", join(numbers, "::text || ',' || "))


class PostgreSQLPublisher(Publisher):
    def _create(self, comment: str, columns: Mapping[Sql, Sql], rows: Sql) -> list[Sql]:
        name, key = self._scores, join(self._key_names)
        return [
            sql("CREATE TABLE {} ({})", name, table_definition(columns)),
            sql("COMMENT ON TABLE {} IS {}", name, self.dialect.text(comment)),
            sql("INSERT INTO {} {}", name, rows),
            sql("ALTER TABLE {} ADD PRIMARY KEY ({})", name, key),  # faster after the rows
        ]


BACKEND = Backend(
    connector=PostgreSQLConnector,
    session=PostgreSQLSession,
    catalog=PostgreSQLCatalog,
    aggregator=PostgreSQLAggregator,
    publisher=PostgreSQLPublisher,
    loader=PostgreSQLLoader,
)
