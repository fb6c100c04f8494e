"""The strategy that needs only SELECT: each level is counted straight from the source."""

from collections.abc import Sequence
from functools import partial

from id3sql.counting.frontier import Frontier, Test
from id3sql.counting.packing import joined
from id3sql.counting.strategy import CodedRow, CountRequest, CountStrategy
from id3sql.engines.aggregator import Groups, SourceScan
from id3sql.learn.counts import Split
from id3sql.sql.compose import Sql
from id3sql.table.reader import Partition
from id3sql.table.source import Source
from id3sql.tree import Feature

_BYTES_PER_CODE = 9  # in the table that the server makes for a query's shared rows
_MIN_ROWS_PER_SCAN = 50_000


def source_frontier(source: Source, features: Sequence[Feature]) -> Frontier:
    def test_of(split: Split) -> Test:
        feature = features[split.feature]
        return feature, feature.conditions([each.codes for each in split.branches])

    return Frontier(source.dialect, source.columns_of(features), test_of)


class DirectStrategy(CountStrategy):
    """It holds no snapshot, which would hold up an ALTER. So rows may change between levels."""

    def __init__(self, partition: Partition, among: Sql, row: CodedRow, memory: int) -> None:
        super().__init__(partition, among, row)
        row_bytes = _BYTES_PER_CODE * (len(row.names) + 1)
        self._rows_per_scan = max(memory // row_bytes, _MIN_ROWS_PER_SCAN)

    def add_scores(self, steps: Sequence[Sql]) -> None:
        self.row = self.row.with_scores(steps)

    def count(self, request: CountRequest, keys: Sequence[Sql]) -> list[Groups]:
        scans = -(-request.rows // self._rows_per_scan) if self.aggregator.uses_server_memory else 1
        totals: list[Groups] = []
        for piece, _ in self.partition.pieces(scans):
            select = piece.filtered(self.among, *request.in_folds(self.row.fold)).select
            columns = [each.raw for each in piece.columns.values()]
            codes, coded = (
                {**request.columns, **self.row.others},
                partial(self.row.select, self.dialect),
            )
            scan = SourceScan(select, columns, request.route, codes, coded)
            counted = self.aggregator.count_source(scan, keys)
            totals = list(map(joined, zip(totals, counted, strict=True))) if totals else counted
        return totals
