"""Counting on Trino, where most connectors keep no snapshot."""

import random
from collections.abc import Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection

from id3sql.engines.aggregator import (
    KEYS_PER_STATEMENT,
    NODE,
    Aggregator,
    CountsForm,
    Groups,
    SourceScan,
)
from id3sql.engines.session import Session
from id3sql.errors import Id3sqlError
from id3sql.sql.compose import Sql, batched, join, sql


class TrinoAggregator(Aggregator):
    codes_into_work_table = False
    scans_in_parallel = True
    has_grouping_sets = True
    listing = Sql("array_join(array_agg(CAST(k AS VARCHAR) || ',' || CAST(n AS VARCHAR)), ',')")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._checksums: dict[int | None, list[list[int]]] = {}

    def prepare(self, query_memory: int) -> None:
        """Until the session ends. Iceberg then keeps each table at the snapshot first read."""

        def begin(connection: Connection) -> None:
            driver: Any = connection.connection.dbapi_connection
            if driver.transaction is None:
                driver.start_transaction()

        self.session.call(begin)

    def count_source(self, scan: SourceScan, keys: Sequence[Sql]) -> list[Groups]:
        """Count, and prove from the same scan that the rows are those that the root counted.

        Totals alone would not do, because a node's counts may come from its parent's by
        subtraction, and a row can change without changing any total.
        """
        groups: list[Groups] = []
        for some in batched(keys, KEYS_PER_STATEMENT):
            *counted, last = self.fetch(partial(self._with_checksum, scan, some), len(some) + 1)
            checksum = [each.tolist() for each in last]
            if self._checksums.setdefault(scan.fold, checksum) != checksum:
                raise Id3sqlError(
                    "The table's rows changed during training, and its connector keeps no"
                    " snapshot. Train when nothing writes to it, or on a copy."
                )
            groups += counted
        return groups

    def _with_checksum(self, scan: SourceScan, keys: Sequence[Sql], form: CountsForm) -> Sql:
        """The counts, and one more key whose only value is a checksum of all the coded rows.

        One integer for all the keys groups faster than GROUPING SETS do.
        """
        weights = random.Random(0)
        counts = sql(
            "SELECT IF(tagged < 0, {count}, tagged % {count}) AS tag, IF(tagged < 0,"
            " from_big_endian_64(checksum(IF(tagged < 0, {content}))), tagged / {count}) AS k,"
            " COUNT(*) AS n FROM ({rows}) AS id3sql_rows"
            " CROSS JOIN UNNEST(IF({wanted}, ARRAY[-1, {keys}], ARRAY[-1])) AS keyed (tagged)"
            " GROUP BY tagged",
            count=len(keys),
            content=join((sql("{} * {}", c, weights.getrandbits(40)) for c in scan.codes), " + "),
            rows=scan.select(self._codes(scan, scan.route)),
            wanted=sql("{} > 0", NODE),
            keys=join(sql("{} * {} + {}", key, len(keys), at) for at, key in enumerate(keys)),
        )
        return self._in_form(counts, form)
