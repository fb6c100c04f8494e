"""The counting path that needs only SELECT: each level is counted straight from the source."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from id3sql.engines.compose import Sql, join, sql
from id3sql.learn.counter import FINISHED, ROOT, Split
from id3sql.sql.routing import Fork, Step, route
from id3sql.table.holders import Holder, RowCoding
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
    """Its session must stay in one snapshot, so that every level sees the same rows."""

    def __init__(self, partition: Partition, coding: RowCoding, memory: int) -> None:
        super().__init__(partition, coding)
        row_bytes = _BYTES_A_CODE * (len(coding.codings) + 2)
        self._rows_a_scan = max(memory // row_bytes, _FEWEST_ROWS_A_SCAN)
        self.restart(None)

    def restart(self, without_fold: int | None) -> None:
        self._root = _Spot(ROOT)
        self._live = {ROOT: self._root}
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
        scans = -(-rows // self._rows_a_scan) if self.dialect.uses_server_memory else 1
        totals: list[list[Groups]] = [[] for _ in keys]
        for piece, _ in self.partition.pieces(scans):
            wanted = self._coded(piece, node, nodes)
            for total, groups in zip(totals, self.count_together(wanted, keys), strict=True):
                total[:] = [joined([*total, groups])]
        return [total[0] for total in totals]

    def _coded(self, source: Source, node: Sql, nodes: range) -> Sql:
        """The codes of the rows at these nodes. Other rows are dropped before they are coded."""
        dialect = self.dialect
        outputs = [
            sql("{} AS {}", node, _ROUTED),
            *(column.raw for column in source.columns.values()),
        ]
        routed = dialect.computed_once(source.select(outputs, *self._conditions))
        codes = {NODE: _ROUTED} | {name: of.expression for name, of in self.coding.named.items()}
        coded = sql(
            "SELECT {} FROM ({}) AS routed WHERE {} BETWEEN {} AND {}",
            join(sql("{} AS {}", dialect.widened(code), name) for name, code in codes.items()),
            routed,
            _ROUTED,
            nodes.start,
            nodes.stop - 1,
        )
        return dialect.computed_once(coded)


def _steps_to(nodes: range, spot: _Spot) -> Step:
    """The tests that lead to these nodes. All other rows end at FINISHED."""
    if spot.feature is None:
        return spot.node if spot.node in nodes else FINISHED
    branches = [(condition, _steps_to(nodes, child)) for condition, child in spot.branches]
    if all(step == FINISHED for _, step in branches):
        return FINISHED
    return Fork(spot.feature, branches)
