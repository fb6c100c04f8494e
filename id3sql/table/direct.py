"""The counting path that needs only SELECT: each level is counted straight from the source."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from id3sql.engines.compose import Sql, join, sql
from id3sql.errors import Id3sqlError
from id3sql.learn.counter import FINISHED, ROOT, Split
from id3sql.sql.routing import Fork, Step, route
from id3sql.table.holders import KEYS_A_STATEMENT, Holder, RowCoding, at_nodes
from id3sql.table.packing import NODE, Groups, joined
from id3sql.table.reader import Partition
from id3sql.table.source import Source
from id3sql.tree import Condition, Feature

_ROUTED = Sql("id3sql_node")
_BYTES_A_CODE = 9  # in the table that the server makes for a query's shared rows
_FEWEST_ROWS_A_SCAN = 50_000


@dataclass
class _Spot:
    """A node of the tree so far."""

    node: int
    feature: Feature | None = None
    branches: list[tuple[Condition, "_Spot"]] = field(default_factory=list)


class DirectRows(Holder):
    """Every level must see the same rows: by its session's snapshot, or else by a check."""

    def __init__(self, partition: Partition, coding: RowCoding, memory: int) -> None:
        super().__init__(partition, coding)
        row_bytes = _BYTES_A_CODE * (len(coding.codings) + 2)
        self._rows_a_scan = max(memory // row_bytes, _FEWEST_ROWS_A_SCAN)
        self.restart(None)

    def restart(self, without_fold: int | None) -> None:
        self._root = _Spot(ROOT)
        self._live = {ROOT: self._root}
        self._fingerprint: list[list[int]] | None = None
        self._conditions = []
        if self.coding.fold is not None and without_fold is not None:
            self._conditions.append(sql("{} <> {}", self.coding.fold, without_fold))

    def move(self, splits: Sequence[Split]) -> None:
        live = {}
        for split in splits:
            spot = self._live[split.node]
            spot.feature = self.coding.features[split.feature]
            for branch in split.branches:
                live[branch.node] = child = _Spot(branch.node)
                spot.branches.append((spot.feature.condition(branch.codes), child))
        self._live = live

    def count(self, keys: Sequence[Sql], nodes: range, rows: int) -> list[Groups]:
        node = route(self.dialect, self.partition.source.columns, _steps_to(nodes, self._root))
        if not self.dialect.has_snapshots:
            return self._count_unchanged(keys, node, nodes)
        scans = -(-rows // self._rows_a_scan) if self.dialect.uses_server_memory else 1
        totals: list[list[Groups]] = [[] for _ in keys]
        for piece, _ in self.partition.pieces(scans):
            wanted = self._coded(piece, node, nodes)
            for total, groups in zip(totals, self.count_together(wanted, keys), strict=True):
                total[:] = [joined([*total, groups])]
        return [total[0] for total in totals]

    def _coded(self, source: Source, node: Sql, nodes: range) -> Sql:
        """The codes of the rows at these nodes. Other rows are dropped before they are coded."""
        outputs = [sql("{} AS {}", node, _ROUTED), *(each.raw for each in source.columns.values())]
        coded = sql(
            "SELECT {} FROM ({}) AS routed WHERE {} BETWEEN {} AND {}",
            join(self._codes(_ROUTED)),
            self.dialect.computed_once(source.select(outputs, *self._conditions)),
            _ROUTED,
            nodes.start,
            nodes.stop - 1,
        )
        return self.dialect.computed_once(coded)

    def _codes(self, node: Sql) -> list[Sql]:
        codes = {NODE: node} | {name: each.expression for name, each in self.coding.named.items()}
        return [sql("{} AS {}", self.dialect.widened(code), name) for name, code in codes.items()]

    def _count_unchanged(self, keys: Sequence[Sql], node: Sql, nodes: range) -> list[Groups]:
        """Count, and prove from the same scan that the rows are those that the root counted.

        Totals alone would not do, because a node's counts may come from its parent's by
        subtraction, and a row can change without changing any total.
        """
        rows = self.partition.source.select(self._codes(node), *self._conditions)
        weights = random.Random(0)
        content = join(
            (sql("{} * {}", name, weights.getrandbits(40)) for name in self.coding.named), " + "
        )
        groups: list[Groups] = []
        for first in range(0, len(keys), KEYS_A_STATEMENT):
            some = keys[first : first + KEYS_A_STATEMENT]
            query = partial(self.dialect.fingerprinted_counts, rows, at_nodes(nodes), some, content)
            *counted, last = self.fetch(query, len(some) + 1)
            fingerprint = [each.tolist() for each in last]
            if self._fingerprint not in (None, fingerprint):
                raise Id3sqlError(
                    f"The rows of {self.partition.source.title} changed during training, and its"
                    " connector keeps no snapshot. Train when nothing writes to it, or on a copy."
                )
            self._fingerprint = fingerprint
            groups += counted
        return groups


def _steps_to(nodes: range, spot: _Spot) -> Step:
    """The tests that lead to these nodes. All other rows end at FINISHED."""
    if spot.feature is None:
        return spot.node if spot.node in nodes else FINISHED
    branches = [(condition, _steps_to(nodes, child)) for condition, child in spot.branches]
    if all(step == FINISHED for _, step in branches):
        return FINISHED
    return Fork(spot.feature, branches)
