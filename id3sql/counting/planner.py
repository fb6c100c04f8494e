"""Choosing how to count: the fastest strategy that the account and the budget allow."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from id3sql.counting.copied_sample import copy_sample
from id3sql.counting.direct import DirectStrategy, source_frontier
from id3sql.counting.frontier import Frontier, coded_frontier
from id3sql.counting.growth_sample import GrowthSample
from id3sql.counting.measures import Measures
from id3sql.counting.packing import PackedWords, Packing, SeparateCodes
from id3sql.counting.profile import Profile
from id3sql.counting.strategy import CodedRow, CountStrategy
from id3sql.counting.work_table import WorkTableStrategy, copies_of
from id3sql.errors import DatabaseError, ErrorKind
from id3sql.learn.counts import Layout
from id3sql.sql.compose import FALSE, TRUE, Sql, all_of, sql
from id3sql.sql.conditions import Coding, coding
from id3sql.table.reader import Partition, Reader
from id3sql.tree import NULL_CODE, Feature

DEFAULT_SERVER_MEMORY = 512
"""In MB."""


@dataclass(frozen=True, slots=True)
class CountingPlan:
    """How the rows are counted, and why."""

    name: str
    """`memory` or `temporary` (a coded copy), or `source`."""
    reason: str
    server_memory: int
    """The most bytes that it takes on the server, where id3sql controls that."""
    layout: Layout
    packing: Packing
    frontier: Frontier
    strategies: Mapping[Partition, CountStrategy]

    @property
    def holds_a_copy(self) -> bool:
        return self.name != "source"


class Planner:
    def __init__(
        self,
        reader: Reader,
        profile: Profile,
        features: Sequence[Feature],
        sample: GrowthSample,
        fold: Sql | None,
        budget: int,
        measures: Measures | None,
    ) -> None:
        """With `measures`, those take the place of the classes."""
        source = reader.source
        self._reader = reader
        self._aggregator = reader.aggregator
        self._sample = sample
        self._budget = budget
        self._codings = [coding(source.dialect, source.column_for(each), each) for each in features]
        others = source.weight_column | (measures.inputs if measures else {})
        self._row = CodedRow({}, others, fold, measures)
        self._labelled = TRUE
        if measures is None:
            self._target = coding(source.dialect, source.column_for(profile.target), profile.target)
        else:
            # Every row has the lowest digit, and `Aggregator.fetch` counts up from it.
            self._target = Coding(
                Sql("0"), [*range(1, measures.count + 1), NULL_CODE, measures.count + 1]
            )
            self._labelled = sql("{} IS NOT NULL", profile.column.fetched)
        self._layout = Layout(features, len(self._target.codes) - 2, is_summed=bool(measures))

    def _among(self, partition: Partition) -> Sql:
        return all_of([self._sample.holds(partition), self._labelled])

    def take(self, resources: ExitStack, *, fill: bool = True) -> CountingPlan:
        """The rows are held until `resources` close. With `fill` off, none is coded."""
        coded = self._code_rows(resources, fill)
        return coded if isinstance(coded, CountingPlan) else self._read_source(resources, coded)

    def _code_rows(self, resources: ExitStack, fill: bool) -> CountingPlan | str:
        """Code the rows into work tables, or give the reason why not."""
        aggregator, extent, partitions = (
            self._aggregator,
            self._sample.extent,
            self._reader.partitions,
        )
        if aggregator.copies_samples and self._sample.size is not None:
            return self._copy_sample(resources, fill)
        if not aggregator.codes_into_work_table:
            return "this engine counts the source fastest"
        packing = PackedWords(self._target, self._codings)
        grouping = min(aggregator.grouping_memory * len(partitions), self._budget // 4)
        row = replace(self._row, codes=packing.columns)
        coded = aggregator.table_bytes(len(row.names), self._sample.rows) * copies_of(row)
        if aggregator.uses_server_memory and coded + grouping > self._budget:
            needed = coded + aggregator.grouping_memory * len(partitions)
            return f"a coded copy would need --server-memory {needed // 2**20 + 1}"
        strategies = {each: WorkTableStrategy(each, self._among(each), row) for each in partitions}

        def code(partition: Partition) -> str | None:
            share = (extent.by_session[partition.session] + 1) / (extent.rows + len(strategies))
            try:
                if obstacle := partition.aggregator.allow_work_tables():
                    return obstacle
                resources.callback(strategies[partition].drop)
                partition.aggregator.prepare(grouping // len(strategies))
                strategies[partition].create(int((self._budget - grouping) * share))
                if fill:
                    strategies[partition].fill()
            except DatabaseError as error:
                if error.kind is not ErrorKind.NO_WORK_TABLE:
                    raise
                return _refusal(error)
            return None

        if refusal := next(filter(None, self._reader.on_each(code)), None):
            resources.close()
            return refusal
        self._reader.scans += self._sample.takes_a_scan(self._reader)
        held = (
            self._layout,
            packing,
            coded_frontier(self._reader.source.dialect, self._layout.features, packing),
            strategies,
        )
        reason = "rows are coded once into temporary tables"
        if not aggregator.uses_server_memory:
            return CountingPlan("temporary", reason, 0, *held)
        # A level's batch may be as large again.
        return CountingPlan(
            "memory", f"{reason} in memory", min(2 * coded + grouping, self._budget), *held
        )

    def _copy_sample(self, resources: ExitStack, fill: bool) -> CountingPlan | str:
        [partition], dialect = self._reader.partitions, self._reader.source.dialect
        among = self._among(partition) if fill else FALSE
        codes = SeparateCodes(self._target, self._codings)
        try:
            packing, strategy = copy_sample(
                resources, partition, among, codes, replace(self._row, codes=codes.columns)
            )
        except DatabaseError as error:  # any fault of the source's own comes up again
            resources.close()
            return _refusal(error)
        self._reader.scans += 1
        frontier = coded_frontier(dialect, self._layout.features, packing)
        reason = "the sample is coded once into a table of the connection's schema"
        return CountingPlan(
            "temporary", reason, 0, self._layout, packing, frontier, {partition: strategy}
        )

    def _read_source(self, resources: ExitStack, why: str) -> CountingPlan:
        partitions = self._reader.partitions
        packing = SeparateCodes(self._target, self._codings)
        # Half, because a query has both its shared rows and its groups in memory.
        memory = self._budget // len(partitions) // 2
        for partition in partitions:
            partition.aggregator.prepare(memory)
            resources.callback(partition.aggregator.release)
        return CountingPlan(
            "source",
            f"each level is counted from the source, as {why}",
            self._budget if self._aggregator.uses_server_memory else 0,
            self._layout,
            packing,
            source_frontier(self._reader.source, self._layout.features),
            {
                each: DirectStrategy(
                    each, self._among(each), replace(self._row, codes=packing.columns), memory
                )
                for each in partitions
            },
        )


def _refusal(error: DatabaseError) -> str:
    cause = str(error).partition(". ")[0]
    return f"no work table could be used (error {error.code}: {cause})"
