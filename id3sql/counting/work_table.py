"""The fast strategy: rows are coded once into a work table of a few integers."""

from collections.abc import Iterable, Sequence
from functools import partial

from id3sql.counting.strategy import FOLD, CodedRow, CountRequest, CountStrategy
from id3sql.engines.aggregator import NODE, WEIGHT, Groups
from id3sql.errors import DatabaseError, ErrorKind
from id3sql.sql.compose import Sql, all_of, join, sql
from id3sql.sql.layers import Select
from id3sql.table.reader import Partition

_CODED = Sql("id3sql_coded")
_NEXT = Sql("id3sql_next")  # it takes turns with _CODED as the scores move on
_BATCH = Sql("id3sql_batch")  # the rows that one level counts, each with its node


class WorkTableStrategy(CountStrategy):
    def __init__(self, partition: Partition, among: Sql, row: CodedRow) -> None:
        super().__init__(partition, among, row)
        self._memory = 0
        self._tables: list[Sql] = []
        self._coded, self._spare = _CODED, _NEXT

    def create(self, memory: int) -> None:
        """Raises a DatabaseError where work tables are not allowed."""
        self._memory = memory
        for name in (_CODED, _NEXT)[: copies_of(self.row)]:
            self._create(name)

    def fill(self) -> None:
        """One statement, so each row is read in one state. Raises a DatabaseError if it is full."""
        rows = self._code(_CODED, self.partition.source.filtered(self.among).select, self.row)
        self._memory -= self._bytes(rows) * copies_of(self.row)

    def drop(self) -> None:
        for name in self._tables:
            self.session.tidy(self.dialect.drop_work_table(name))

    def add_scores(self, steps: Sequence[Sql]) -> None:
        def rows(outputs: Iterable[Sql]) -> Sql:
            return sql("SELECT {} FROM {}", join(outputs), self._coded)

        self._code(self._spare, rows, self.row.as_stored().with_scores(steps))
        self.session.run(sql("DELETE FROM {}", self._coded))
        self._coded, self._spare = self._spare, self._coded

    def count(self, request: CountRequest, keys: Sequence[Sql]) -> Iterable[Groups]:
        aggregator = self.aggregator
        if request.still_open is not None:
            self.session.run(sql("DELETE FROM {} WHERE {} = 0", self._coded, request.still_open))
        relation = sql(
            "(SELECT {route} AS {node}, {words} FROM {coded} WHERE {in_folds}) AS routed"
            " WHERE {node} > 0",
            route=request.route,
            node=NODE,
            words=join(self._columns(_BATCH)[1:]),
            coded=self._coded,
            in_folds=all_of(request.in_folds(FOLD)),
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
        is_too_large = self._bytes(expected) > self._memory
        if is_too_large and self.aggregator.uses_server_memory:
            return False
        try:
            if _BATCH in self._tables:
                self.session.run(sql("DELETE FROM {}", _BATCH))
            else:
                self._create(_BATCH)
            self._insert(_BATCH, rows)
        except DatabaseError as error:
            if error.kind is not ErrorKind.NO_WORK_TABLE:
                raise
            return False
        return True

    def _code(self, name: Sql, rows: Select, row: CodedRow) -> int:
        columns = {**({FOLD: row.fold} if row.fold else {}), **row.codes, **row.others}
        return self._insert(name, row.select(self.dialect, rows, columns))

    def _create(self, name: Sql) -> None:
        columns = {
            each: Sql("INTEGER NOT NULL" if each in (NODE, FOLD) else "BIGINT NOT NULL")
            for each in self._columns(name)
        }
        self.aggregator.create_work_table(name, columns, self._memory)
        self._tables.append(name)

    def _insert(self, name: Sql, rows: Sql) -> int:
        return self.session.run(
            sql("INSERT INTO {} ({}) {}", name, join(self._columns(name)), rows)
        )

    def _columns(self, name: Sql) -> list[Sql]:
        row = self.row
        if name == _BATCH:
            return [NODE, *row.codes, *[WEIGHT] * (WEIGHT in row.others), *row.sums]
        return [*[FOLD] * bool(row.fold), *row.names]

    def _bytes(self, rows: int) -> int:
        return self.aggregator.table_bytes(len(self.row.names), rows)


def copies_of(row: CodedRow) -> int:
    """How many tables hold all the rows."""
    return 2 if row.measures and row.measures.scores else 1
