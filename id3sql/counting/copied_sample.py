"""The strategy for an engine with no temporary tables, where only a scan can find the sample.

One scan codes the sample into a real table, which each level then reads in place of the source.
"""

import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from id3sql.counting.direct import DirectStrategy
from id3sql.counting.packing import SeparateCodes
from id3sql.engines.backend import backend_of
from id3sql.sql.compose import TRUE, Sql, sql
from id3sql.sql.conditions import Coding
from id3sql.table.reader import Partition
from id3sql.table.source import Source

_FOLD = Sql("fold")


def copy_sample(
    resources: ExitStack,
    partition: Partition,
    among: Sql,
    codings: Sequence[Coding],
    fold: Sql | None,
) -> tuple[SeparateCodes, DirectStrategy]:
    """The target's coding comes first. Raises a DatabaseError where no table can be made."""
    session, source = partition.session, partition.source
    work = backend_of(session).work_tables(session, (f"training {secrets.token_hex(8)}",))
    name = work.name(Sql("id3sql_coded"))
    resources.enter_context(work.in_use())
    columns = SeparateCodes(codings[0], codings[1:]).columns
    stored = columns if fold is None else {**columns, _FOLD: fold}
    outputs = (sql("CAST({1} AS INTEGER) AS {0}", *each) for each in stored.items())
    session.run(sql("CREATE TABLE {} AS {}", name, source.select(outputs, among)))

    target, *rest = (replace(c, expression=n) for c, n in zip(codings, columns, strict=True))
    packing = SeparateCodes(target, rest)
    copy = Partition(session, Source(source.dialect, source.title, name, {}, (), ()), range(0))
    return packing, DirectStrategy(copy, TRUE, packing.columns, fold and _FOLD, 0)
