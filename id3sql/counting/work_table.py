"""The fast strategy: rows are coded once into a work table of a few integers."""

from collections.abc import Iterable, Sequence
from functools import partial

from id3sql.counting.strategy import CountRequest, CountStrategy
from id3sql.engines.aggregator import NODE, Groups
from id3sql.errors import DatabaseError, ErrorKind
from id3sql.sql.compose import Sql, all_of, join, sql

_CODED = Sql("id3sql_coded")
_BATCH = Sql("id3sql_batch")  # the rows that one level counts, each with its node
_FOLD = Sql("fold")


class WorkTableStrategy(CountStrategy):
    _memory = 0
    _has_batch = False

    def create(self, memory: int) -> None:
        """Raises a DatabaseError where work tables are not allowed."""
        self._memory = memory
        self._create(_CODED)

    def fill(self) -> None:
        """One statement, so each row is read in one state. Raises a DatabaseError if it is full."""
        select = self.partition.source.select(
            filter(None, (self.fold, *self.columns.values())), self.among
        )
        rows = self._insert(_CODED, select)
        self._memory -= self.aggregator.table_bytes(len(self.columns), rows)

    def drop(self) -> None:
        for name in (_CODED, _BATCH)[: 1 + self._has_batch]:
            self.session.tidy(self.dialect.drop_work_table(name))

    def count(self, request: CountRequest, keys: Sequence[Sql]) -> Iterable[Groups]:
        aggregator = self.aggregator
        if request.still_open is not None:
            self.session.run(sql("DELETE FROM {} WHERE {} = 0", _CODED, request.still_open))
        relation = sql(
            "(SELECT {route} AS {node}, {words} FROM {coded} WHERE {in_folds}) AS routed"
            " WHERE {node} > 0",
            route=request.route,
            node=NODE,
            words=join(self.columns),
            coded=_CODED,
            in_folds=all_of(request.in_folds(_FOLD)),
        )
        rows = sql("SELECT * FROM {}", relation)
        if request.rows < aggregator.rows_per_statement:
            return aggregator.fetch_all(partial(aggregator.paired_counts, rows), keys)
        if not request.is_nearly_all and len(keys) > 1 and self._fill_batch(rows, request.rows):
            relation = _BATCH
        # One at a time, so that each key's groups can be summed up and let go before the next.
        return (
            aggregator.fetch(partial(aggregator.counts_by, relation, key, 0), 1)[0] for key in keys
        )

    def _fill_batch(self, rows: Sql, expected: int) -> bool:
        """Copy the rows, so that each query scans only them. False if there is no room."""
        is_too_large = self.aggregator.table_bytes(len(self.columns), expected) > self._memory
        if is_too_large and self.aggregator.uses_server_memory:
            return False
        try:
            if self._has_batch:
                self.session.run(sql("DELETE FROM {}", _BATCH))
            else:
                self._create(_BATCH)
                self._has_batch = True
            self._insert(_BATCH, rows)
        except DatabaseError as error:
            if error.kind is not ErrorKind.NO_WORK_TABLE:
                raise
            return False
        return True

    def _create(self, name: Sql) -> None:
        columns = dict.fromkeys(self._leading(name), Sql("INTEGER NOT NULL"))
        columns |= dict.fromkeys(self.columns, Sql("BIGINT NOT NULL"))
        self.aggregator.create_work_table(name, columns, self._memory)

    def _insert(self, name: Sql, rows: Sql) -> int:
        columns = join([*self._leading(name), *self.columns])
        return self.session.run(sql("INSERT INTO {} ({}) {}", name, columns, rows))

    def _leading(self, name: Sql) -> list[Sql]:
        if name == _BATCH:
            return [NODE]
        return [] if self.fold is None else [_FOLD]
