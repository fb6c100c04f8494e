"""Reading a source through a few connections at once, a range of its key each."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from operator import add
from typing import Any, Self, TypeVar

from id3sql.engines.aggregator import Aggregator
from id3sql.engines.backend import backend_of
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError, Id3sqlError, UsageError
from id3sql.sql.compose import Sql, case, join, sql
from id3sql.sql.layers import Layers
from id3sql.table.source import Source
from id3sql.tree import Kind

T = TypeVar("T")

DEFAULT_CONNECTIONS = 2
MAX_CONNECTIONS = 64
MAX_GROUPS = 1_000_000
_KEYS_WORTH_A_CONNECTION = 10_000


@dataclass(frozen=True, eq=False)
class Partition:
    """One connection, and the rows that it reads."""

    session: Session
    source: Source
    keys: range
    """The span of the first key column, when it was looked up; empty if it is no integer."""

    @cached_property
    def aggregator(self) -> Aggregator:
        aggregator = backend_of(self.session).aggregator(self.session)
        return aggregator.summing(self.source.weight is not None)

    def pieces(self, count: int) -> list[tuple[Source, range]]:
        """Cut the rows into about this many key ranges. The outer two are open-ended."""
        span = self.keys.stop - self.keys.start
        if (count := min(count, span)) < 2:
            return [(self.source, self.keys)]
        key = self.source.primary_key[0].raw
        cuts = [self.keys.start + span * at // count for at in range(count + 1)]
        pieces = []
        for low, high in pairwise(cuts):
            tests = [sql("{} >= {}", key, low)] if low > cuts[0] else []
            if high < cuts[-1]:
                tests.append(sql("{} < {}", key, high))
            pieces.append((self.source.filtered(*tests), range(low, high)))
        return pieces


class Reader:
    """An open source. Further connections are made on the first need, and only for large tables."""

    def __init__(self, session: Session, source: Source, connections: int) -> None:
        if not 1 <= connections <= MAX_CONNECTIONS:
            raise UsageError(f"--connections must be from 1 to {MAX_CONNECTIONS}.")
        self.session = session
        self.source = source
        self.aggregator = backend_of(session).aggregator(session)
        is_single = session.connector.has_one_connection or self.aggregator.scans_in_parallel
        self.connections = 1 if is_single else connections
        self._sessions = [session]
        self.scans = 0
        """How often training has read the whole source."""
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._resources.__exit__(*error)

    @property
    def queries(self) -> int:
        return sum(session.queries for session in self._sessions)

    @cached_property
    def keys(self) -> range:
        """As `find_keys` first gave them."""
        return self.find_keys()

    def find_keys(self) -> range:
        """The span of the primary key's first column, if all of it is integers."""
        key = self.source.primary_key
        if not key or key[0].kind is not Kind.INTEGER:
            return range(0)
        # SQLite lets text and NULL into most key columns; they sort at the two ends.
        ends = sql(
            "SELECT (SELECT {key} FROM {table} ORDER BY 1 LIMIT 1),"
            " (SELECT {key} FROM {table} ORDER BY 1 DESC LIMIT 1)",
            key=key[0].raw,
            table=self.source.relation,
        )
        low, high = self.session.rows(ends)[0]
        return range(low, high + 1) if type(low) is type(high) is int else range(0)

    @cached_property
    def partitions(self) -> list[Partition]:
        if self.connections == 1:
            return [Partition(self.session, self.source, self.keys)]
        span = self.keys.stop - self.keys.start
        while len(self._sessions) < min(self.connections, span // _KEYS_WORTH_A_CONNECTION):
            try:
                self._sessions.append(self._resources.enter_context(self.session.another()))
            except DatabaseError:  # the account or the server allows no more
                break
        pieces = Partition(self.session, self.source, self.keys).pieces(len(self._sessions))
        return [Partition(each, *piece) for each, piece in zip(self._sessions, pieces, strict=True)]

    def narrow(self, *conditions: Sql) -> None:
        """Read only the rows that meet the conditions, until the end of any `narrowed` block."""
        self._change(lambda source: source.filtered(*conditions))

    def weigh(self, weight: Sql, is_positive: Sql) -> None:
        self._change(lambda source: replace(source.filtered(is_positive), weight=weight))

    def cap(self, name: str, low: float, high: float) -> None:
        """Read a column of numbers as if none lay outside a range."""
        column, dialect = self.source.column(name), self.source.dialect
        within = dialect.clamped(dialect.as_double(column.exact), *map(dialect.double, (low, high)))
        capped = replace(column, exact=case([(sql("{} IS NOT NULL", column.exact), within)]))
        self._change(lambda source: replace(source, columns={**source.columns, name: capped}))

    def _change(self, changed: Callable[[Source], Source]) -> None:
        self.partitions = [replace(each, source=changed(each.source)) for each in self.partitions]
        self.source = changed(self.source)

    @contextmanager
    def narrowed(self, *conditions: Sql) -> Iterator[None]:
        before = self.source, self.partitions
        self.narrow(*conditions)
        try:
            yield
        finally:
            self.source, self.partitions = before

    def on_each(self, work: Callable[[Partition], T]) -> list[T]:
        """Do the work on all partitions at once. A failure or Ctrl-C stops them all."""
        if len(self.partitions) == 1:
            return [work(self.partitions[0])]
        futures = [self._threads.submit(copy_context().run, work, each) for each in self.partitions]
        try:
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                future.result()
        except BaseException:
            for session in self._sessions:
                session.stop()
            wait(futures)
            raise
        return [future.result() for future in futures]

    def share_out(self, work: Callable[[Session, T], None], tasks: Sequence[T]) -> None:
        """Do tasks that each read all rows, on as many connections as there are."""
        partitions = self.partitions

        def do(partition: Partition) -> None:
            for task in tasks[partitions.index(partition) :: len(partitions)]:
                work(partition.session, task)

        if tasks:
            self.on_each(do)

    def count_groups(
        self, expressions: Sequence[Sql], *conditions: Sql, layers: Layers | None = None
    ) -> Counter[tuple[Any, ...]]:
        """The rows with each combination of the expressions' values, as the driver gives them."""
        weight = self.source.weight
        count = self.source.dialect.count(layers.carry(weight) if layers and weight else weight)
        groups = self.sum_groups(expressions, [count], *conditions, layers=layers)
        return Counter({values: rows for values, [rows] in groups.items()})

    def sum_groups(
        self,
        expressions: Sequence[Sql],
        aggregates: Sequence[Sql],
        *conditions: Sql,
        layers: Layers | None = None,
    ) -> dict[tuple[Any, ...], list[int]]:
        """The same for any aggregates that give whole numbers and add up."""
        width, steps = len(expressions), layers or Layers(self.source.dialect)

        def fetch(partition: Partition) -> Sequence[Any]:
            rows = partition.source.filtered(*conditions).select
            select = steps.select(rows, [*expressions, *aggregates])
            grouped = sql(
                "{} GROUP BY {} LIMIT {}", select, join(range(1, width + 1)), MAX_GROUPS + 1
            )
            return partition.session.rows(grouped)

        sums: dict[tuple[Any, ...], list[int]] = {}
        for group in chain.from_iterable(self.on_each(fetch)):
            values, numbers = tuple(group[:width]), [*map(int, group[width:])]
            sums[values] = [*map(add, sums[values], numbers)] if values in sums else numbers
        if len(sums) > MAX_GROUPS:
            raise Id3sqlError(f"That makes over {MAX_GROUPS:,} groups. Count by fewer columns.")
        return sums

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return self._resources.enter_context(ThreadPoolExecutor(len(self._sessions)))
