"""The grower's Counter on a database, by the fastest path that the account and the budget allow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from id3sql.engines.compose import Sql
from id3sql.errors import DatabaseError, Id3sqlError
from id3sql.learn.counter import ROOT, Counts, Layout, Split
from id3sql.sql.coding import coding
from id3sql.table.coded import CodedRows, coded_routes, memory_for
from id3sql.table.direct import DirectRows, source_routes
from id3sql.table.holders import Holder, RowCoding, Wanted
from id3sql.table.packing import Bundle, Groups, Packing, joined
from id3sql.table.reader import Partition, Reader
from id3sql.table.survey import Survey
from id3sql.tree import Feature

DEFAULT_SERVER_MEMORY = 512
"""In MB."""

_MOST_JOINT_GROUPS = 2_000_000  # held by the client at once


@dataclass(frozen=True, slots=True)
class Path:
    """How the rows are counted, and why."""

    name: str
    """`memory` or `temporary` (a coded copy), or `source`."""
    reason: str
    server_memory: int
    """The most bytes that it takes on the server, where id3sql controls that."""


@dataclass(frozen=True, slots=True)
class Start:
    """The counts of the root, and the Features with their counts filled in from them."""

    layout: Layout
    counts: Counts
    target: Feature
    rows_of_new_classes: int


class TableCounter:
    def __init__(self, reader: Reader, survey: Survey, fold: Sql | None, budget: int) -> None:
        source = reader.source
        self._reader = reader
        self._dialect = source.dialect
        self._survey = survey
        self._budget = budget
        self._target = survey.target
        target, *codings = (
            coding(source.dialect, source.columns[each.name], each)
            for each in (survey.target, *survey.features)
        )
        self._coding = RowCoding(survey.features, codings, target, fold)
        self._packing = Packing(Layout(survey.features, survey.target.width - 2), codings, target)
        self._holders: dict[Partition, Holder] = {}
        self._routes = source_routes(source, self._coding)
        self._without_fold: int | None = None
        self.on_level: Callable[[int], None] = lambda rows: None
        """Told how many rows are still to be split, after each level."""

    @contextmanager
    def holding(self, *, fill: bool = True) -> Iterator[Path]:
        """Take hold of the rows. With `fill` off, only find out which path that would take."""
        with ExitStack() as resources:
            coded = self._code_rows(resources, fill)
            yield coded if isinstance(coded, Path) else self._read_source(resources, coded)

    def start(self, without_fold: int | None = None) -> Start:
        """Count the root. Call it again with each fold to grow a tree without that fold's rows."""
        self._routes.restart()
        self._without_fold = without_fold
        nodes = range(ROOT, ROOT + 1)
        counted = self._count(nodes, self._survey.rows)
        class_rows, unknown = self._packing.class_rows(counted[0][1])
        if not class_rows.sum():
            raise Id3sqlError("No rows are left to train on. Use fewer folds, or run it again.")
        counts, layout = self._packing.unpack(counted, nodes), self._packing.layout
        cells = counts.keys // layout.classes - ROOT * layout.cells
        by_cell = np.bincount(cells, counts.rows, layout.cells).astype(np.int64).tolist()
        features = [
            replace(feature, counts=tuple(by_cell[offset : offset + feature.width]))
            for feature, offset in zip(layout.features, layout.offsets.tolist(), strict=True)
        ]
        self._packing.codes_in_use = [each.width - each.counts.count(0) for each in features]
        target = replace(self._target, counts=(0, *class_rows.tolist(), 0))
        return Start(Layout(features, layout.classes), counts, target, unknown)

    def move(self, splits: Sequence[Split]) -> None:
        self._routes.move(splits)
        self.on_level(sum(each.rows for split in splits for each in split.branches if each.node))

    def count(self, nodes: range, rows: int) -> Counts:
        return self._packing.unpack(self._count(nodes, rows), nodes)

    def _count(self, nodes: range, rows: int) -> list[tuple[Bundle, Groups]]:
        each_rows = rows // len(self._holders)
        costs, features = self._dialect.costs, len(self._coding.features)
        most_groups = min(
            costs.groups_per_query,
            int(each_rows / costs.rows_per_group),
            _MOST_JOINT_GROUPS // max(1, features * len(self._holders) // 2),
        )
        bundles = self._packing.bundles(most_groups // len(nodes))
        keys = [self._packing.key(bundle, nodes) for bundle in bundles]
        wanted = Wanted(nodes, self._routes.to(nodes), self._without_fold, each_rows)
        counted = self._reader.on_each(lambda each: self._holders[each].count(wanted, keys))
        return list(zip(bundles, map(joined, zip(*counted, strict=True)), strict=True))

    def _code_rows(self, resources: ExitStack, fill: bool) -> Path | str:
        """Code the rows into work tables, or give the reason why not."""
        dialect, survey = self._dialect, self._survey
        if not dialect.codes_into_work_table:
            return "this engine counts the source fastest"
        grouping = min(dialect.grouping_memory * len(self._reader.partitions), self._budget // 4)
        least, most = memory_for(dialect, self._coding, survey.rows)
        needed = least + grouping
        if dialect.uses_server_memory and needed > self._budget:
            return f"a coded copy would need --server-memory {needed // 2**20 + 1}"
        holders = {each: CodedRows(each, self._coding) for each in self._reader.partitions}

        def code(partition: Partition) -> DatabaseError | None:
            share = (survey.partition_rows[partition.session] + 1) / (survey.rows + len(holders))
            try:
                dialect.prepare_counting(partition.session, grouping // len(holders))
                holders[partition].create(int((self._budget - grouping) * share))
                if fill:
                    holders[partition].fill()
            except DatabaseError as error:
                if error.code not in dialect.no_work_table_errors:
                    raise
                return error
            return None

        for holder in holders.values():
            resources.callback(holder.drop)
        if refusal := next(filter(None, self._reader.on_each(code)), None):
            resources.close()
            return f"no work table could be used (error {refusal.code})"
        self._holders.update(holders)
        self._routes = coded_routes(dialect, self._coding)
        if dialect.uses_server_memory:
            return Path(
                "memory",
                "rows are coded once into temporary tables in memory",
                min(most + grouping, self._budget),
            )
        return Path("temporary", "rows are coded once into temporary tables", 0)

    def _read_source(self, resources: ExitStack, why: str) -> Path:
        partitions = self._reader.partitions
        # Half, because a query has both its shared rows and its groups in memory.
        memory = self._budget // len(partitions) // 2
        for partition in partitions:
            self._dialect.prepare_counting(partition.session, memory)
            resources.enter_context(partition.session.snapshot())
            self._holders[partition] = DirectRows(partition, self._coding, memory)
        reason = f"each level is counted from the source, as {why}"
        return Path("source", reason, self._budget if self._dialect.uses_server_memory else 0)
