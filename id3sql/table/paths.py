"""Taking hold of the rows, by the fastest path that the account and the budget allow."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass

from id3sql.engines.compose import Sql
from id3sql.errors import DatabaseError
from id3sql.sql.coding import coding
from id3sql.table.coded import CodedRows, coded_routes, table_bytes
from id3sql.table.direct import DirectRows, source_routes
from id3sql.table.holders import Holder
from id3sql.table.packing import PackedWords, Packing, SeparateCodes
from id3sql.table.reader import Partition, Reader
from id3sql.table.routes import Routes
from id3sql.table.survey import Survey

DEFAULT_SERVER_MEMORY = 512
"""In MB."""


@dataclass(frozen=True, slots=True)
class Path:
    """How the rows are counted, and why."""

    name: str
    """`memory` or `temporary` (a coded copy), or `source`."""
    reason: str
    server_memory: int
    """The most bytes that it takes on the server, where id3sql controls that."""
    packing: Packing
    routes: Routes
    holders: Mapping[Partition, Holder]


class PathFinder:
    def __init__(self, reader: Reader, survey: Survey, fold: Sql | None, budget: int) -> None:
        source = reader.source
        self._reader = reader
        self._dialect = source.dialect
        self._survey = survey
        self._fold = fold
        self._budget = budget
        self._target, *self._codings = (
            coding(source.dialect, source.columns[each.name], each)
            for each in (survey.target, *survey.features)
        )

    def take(self, resources: ExitStack, *, fill: bool = True) -> Path:
        """The rows are held until `resources` close. With `fill` off, none is coded."""
        coded = self._code_rows(resources, fill)
        return coded if isinstance(coded, Path) else self._read_source(resources, coded)

    def _code_rows(self, resources: ExitStack, fill: bool) -> Path | str:
        """Code the rows into work tables, or give the reason why not."""
        dialect, survey, partitions = self._dialect, self._survey, self._reader.partitions
        if not dialect.codes_into_work_table:
            return "this engine counts the source fastest"
        packing = PackedWords(self._target, self._codings)
        grouping = min(dialect.grouping_memory * len(partitions), self._budget // 4)
        coded = table_bytes(self._reader.session, len(packing.columns), survey.rows)
        if dialect.uses_server_memory and coded + grouping > self._budget:
            needed = coded + dialect.grouping_memory * len(partitions)
            return f"a coded copy would need --server-memory {needed // 2**20 + 1}"
        holders = {each: CodedRows(each, packing.columns, self._fold) for each in partitions}

        def code(partition: Partition) -> str | None:
            share = (survey.partition_rows[partition.session] + 1) / (survey.rows + len(holders))
            try:
                if obstacle := dialect.allow_work_tables(partition.session):
                    return obstacle
                resources.callback(holders[partition].drop)
                dialect.prepare_counting(partition.session, grouping // len(holders))
                holders[partition].create(int((self._budget - grouping) * share))
                if fill:
                    holders[partition].fill()
            except DatabaseError as error:
                if error.code not in dialect.no_work_table_errors:
                    raise
                cause = str(error).partition(". ")[0]
                return f"no work table could be used (error {error.code}: {cause})"
            return None

        if refusal := next(filter(None, self._reader.on_each(code)), None):
            resources.close()
            return refusal
        held = packing, coded_routes(dialect, survey.features, packing), holders
        reason = "rows are coded once into temporary tables"
        if not dialect.uses_server_memory:
            return Path("temporary", reason, 0, *held)
        # A level's batch may be as large again.
        return Path("memory", f"{reason} in memory", min(2 * coded + grouping, self._budget), *held)

    def _read_source(self, resources: ExitStack, why: str) -> Path:
        partitions = self._reader.partitions
        packing = SeparateCodes(self._target, self._codings)
        # Half, because a query has both its shared rows and its groups in memory.
        memory = self._budget // len(partitions) // 2
        for partition in partitions:
            self._dialect.prepare_counting(partition.session, memory)
            resources.enter_context(partition.session.snapshot())
        return Path(
            "source",
            f"each level is counted from the source, as {why}",
            self._budget if self._dialect.uses_server_memory else 0,
            packing,
            source_routes(self._reader.source, self._survey.features),
            {each: DirectRows(each, packing.columns, self._fold, memory) for each in partitions},
        )
