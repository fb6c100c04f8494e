"""The counting path that needs only SELECT: each level is counted straight from the source."""

import random
from collections.abc import Sequence
from functools import partial

from id3sql.engines.compose import Sql, join, sql
from id3sql.errors import Id3sqlError
from id3sql.learn.counter import Split
from id3sql.table.holders import KEYS_A_STATEMENT, Holder, Wanted
from id3sql.table.packing import NODE
from id3sql.table.reader import Partition
from id3sql.table.routes import Routes, Test, conditions_of
from id3sql.table.source import Source
from id3sql.table.unpacking import Groups, joined
from id3sql.tree import Feature

_ROUTED = Sql("id3sql_node")
_BYTES_A_CODE = 9  # in the table that the server makes for a query's shared rows
_FEWEST_ROWS_A_SCAN = 50_000


def source_routes(source: Source, features: Sequence[Feature]) -> Routes:
    def test_of(split: Split) -> Test:
        feature = features[split.feature]
        return feature, conditions_of(feature, split)

    return Routes(source.dialect, source.columns, test_of)


class DirectRows(Holder):
    """Every level must see the same rows: by its session's snapshot, or else by a check."""

    def __init__(
        self, partition: Partition, columns: dict[Sql, Sql], fold: Sql | None, memory: int
    ) -> None:
        super().__init__(partition, columns, fold)
        row_bytes = _BYTES_A_CODE * (len(columns) + 1)
        self._rows_a_scan = max(memory // row_bytes, _FEWEST_ROWS_A_SCAN)
        self._fingerprints: dict[int | None, list[list[int]]] = {}

    def count(self, wanted: Wanted, keys: Sequence[Sql]) -> list[Groups]:
        if not self.dialect.has_snapshots:
            return self._count_unchanged(wanted, keys)
        scans = -(-wanted.rows // self._rows_a_scan) if self.dialect.uses_server_memory else 1
        totals: list[Groups] = []
        for piece, _ in self.partition.pieces(scans):
            query = partial(self.dialect.grouped_counts, self._coded(piece, wanted))
            counted = self.fetch_all(query, keys)
            totals = list(map(joined, zip(totals, counted, strict=True))) if totals else counted
        return totals

    def _coded(self, source: Source, wanted: Wanted) -> Sql:
        """The codes of the wanted rows. Other rows are dropped before they are coded."""
        outputs = [sql("{} AS {}", wanted.route, _ROUTED)]
        outputs += [each.raw for each in source.columns.values()]
        coded = sql(
            "SELECT {} FROM ({}) AS routed WHERE {} > 0",
            join(self._codes(_ROUTED)),
            self.dialect.computed_once(source.select(outputs, *wanted.in_folds(self.fold))),
            _ROUTED,
        )
        return self.dialect.computed_once(coded)

    def _codes(self, node: Sql) -> list[Sql]:
        codes = {NODE: node} | self.columns
        return [sql("{} AS {}", self.dialect.widened(code), name) for name, code in codes.items()]

    def _count_unchanged(self, wanted: Wanted, keys: Sequence[Sql]) -> list[Groups]:
        """Count, and prove from the same scan that the rows are those that the root counted.

        Totals alone would not do, because a node's counts may come from its parent's by
        subtraction, and a row can change without changing any total.
        """
        rows = self.partition.source.select(self._codes(wanted.route), *wanted.in_folds(self.fold))
        weights, is_wanted = random.Random(0), sql("{} > 0", NODE)
        content = join((sql("{} * {}", c, weights.getrandbits(40)) for c in self.columns), " + ")
        groups: list[Groups] = []
        for first in range(0, len(keys), KEYS_A_STATEMENT):
            some = keys[first : first + KEYS_A_STATEMENT]
            query = partial(self.dialect.fingerprinted_counts, rows, is_wanted, some, content)
            *counted, last = self.fetch(query, len(some) + 1)
            fingerprint = [each.tolist() for each in last]
            if self._fingerprints.setdefault(wanted.fold, fingerprint) != fingerprint:
                raise Id3sqlError(
                    f"The rows of {self.partition.source.title} changed during training, and its"
                    " connector keeps no snapshot. Train when nothing writes to it, or on a copy."
                )
            groups += counted
        return groups
