"""Counting on Trino."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from sqlalchemy import Connection

from id3sql.engines.aggregator import (
    NODE,
    Aggregator,
    CountsForm,
    Groups,
    SourceScan,
)
from id3sql.engines.session import Interrupted
from id3sql.errors import DatabaseError
from id3sql.sql.compose import Sql, join, sql


class TrinoAggregator(Aggregator):
    codes_into_work_table = False
    copies_samples = True
    scans_in_parallel = True
    has_grouping_sets = True

    def prepare(self, query_memory: int) -> None:
        """Iceberg then keeps each table at the snapshot first read."""
        self.session.call(lambda connection: _driver(connection).start_transaction())

    def release(self) -> None:
        """In a transaction, a work table that is refused would fail every later statement."""
        with suppress(DatabaseError, Interrupted):
            self.session.call(lambda connection: _driver(connection).rollback())

    def count_source(self, scan: SourceScan, keys: Sequence[Sql]) -> list[Groups]:
        return self.fetch_all(partial(self._unnested_counts, scan), keys)

    def _unnested_counts(self, scan: SourceScan, keys: Sequence[Sql], form: CountsForm) -> Sql:
        """One integer for all the keys groups faster than GROUPING SETS do."""
        counts = sql(
            "SELECT tagged % {count} AS tag, tagged / {count} AS k, {totals}"
            " FROM ({rows}) AS id3sql_rows"
            " CROSS JOIN UNNEST(IF({node} > 0, ARRAY[{keys}])) AS keyed (tagged) GROUP BY tagged",
            count=len(keys),
            totals=self._totals,
            rows=scan.coded(scan.select, self._codes(scan, scan.route)),
            node=NODE,
            keys=join(sql("{} * {} + {}", key, len(keys), at) for at, key in enumerate(keys)),
        )
        return self._in_form(counts, form)

    def listing(self, numbers: Sequence[Sql]) -> Sql:
        return sql("array_join(array_agg(array_join(ARRAY[{}], ',')), ',')", join(numbers))


def _driver(connection: Connection) -> Any:
    return connection.connection.dbapi_connection
