"""SQLite."""

from collections.abc import Mapping, Sequence

from id3sql.engines.aggregator import Aggregator
from id3sql.engines.backend import Backend
from id3sql.engines.publisher import Publisher
from id3sql.engines.sqlite.catalog import SQLiteCatalog
from id3sql.engines.sqlite.connector import SQLiteConnector
from id3sql.engines.sqlite.loader import SQLiteLoader
from id3sql.engines.sqlite.session import SQLiteSession
from id3sql.sql.compose import Sql, join, sql
from id3sql.sql.dialect import table_definition


class SQLiteAggregator(Aggregator):
    # It groups by sorting, which costs about the same for any number of groups.
    groups_per_query = 300_000
    rows_per_group = 2.5

    def listing(self, numbers: Sequence[Sql]) -> Sql:
        return sql("group_concat({})", join(numbers, " || ',' || "))


class SQLitePublisher(Publisher):
    def _create(self, comment: str, columns: Mapping[Sql, Sql], rows: Sql) -> list[Sql]:
        definition = table_definition(columns, self._key_names)
        return [
            sql("CREATE TABLE {} (/* {} */ {})", self._scores, Sql(comment), definition),
            sql("INSERT INTO {} {}", self._scores, rows),
        ]


BACKEND = Backend(
    connector=SQLiteConnector,
    session=SQLiteSession,
    catalog=SQLiteCatalog,
    aggregator=SQLiteAggregator,
    publisher=SQLitePublisher,
    loader=SQLiteLoader,
)
