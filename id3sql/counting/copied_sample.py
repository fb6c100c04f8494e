"""The strategy for an engine with no temporary tables, where only a scan can find the sample.

One scan codes the sample into a real table, which each level then reads in place of the source.
"""

import secrets
from contextlib import ExitStack
from dataclasses import replace

from id3sql.counting.direct import DirectStrategy
from id3sql.counting.packing import SeparateCodes
from id3sql.counting.strategy import FOLD, CodedRow
from id3sql.engines.backend import backend_of
from id3sql.sql.compose import TRUE, Sql, sql
from id3sql.sql.layers import named
from id3sql.table.reader import Partition
from id3sql.table.source import Source


def copy_sample(
    resources: ExitStack, partition: Partition, among: Sql, codes: SeparateCodes, row: CodedRow
) -> tuple[SeparateCodes, DirectStrategy]:
    """Raises a DatabaseError where no table can be made."""
    session, source = partition.session, partition.source
    work = backend_of(session).work_tables(session, (f"training {secrets.token_hex(8)}",))
    name = work.name(Sql("id3sql_coded"))
    resources.enter_context(work.in_use())
    small = {**row.codes, **({FOLD: row.fold} if row.fold else {})}
    stored = {column: sql("CAST({} AS INTEGER)", value) for column, value in small.items()}
    stored |= {column: source.dialect.widened(value) for column, value in row.others.items()}
    session.run(sql("CREATE TABLE {} AS {}", name, source.select(named(stored), among)))

    pairs = zip((codes.target, *codes.codings), row.codes, strict=True)
    target, *rest = (replace(coding, expression=column) for coding, column in pairs)
    copy = Partition(session, Source(source.dialect, source.title, name, {}, (), ()), range(0))
    return SeparateCodes(target, rest), DirectStrategy(copy, TRUE, row.as_stored(), 0)
