"""The fast counting path: rows are coded once into a work table of small integers."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql, all_of, bisect, join, sql
from id3sql.engines.schema import Column
from id3sql.errors import DatabaseError
from id3sql.learn.counter import FINISHED, ROOT, Split
from id3sql.table.holders import Holder, RowCoding, Wanted
from id3sql.table.packing import NODE, Groups, code_name
from id3sql.table.reader import Partition
from id3sql.table.routes import Routes, Test
from id3sql.tree import NULL_CODE, Condition, Feature, Kind

_CODED = Sql("id3sql_coded")
_BATCH = Sql("id3sql_batch")  # the rows that one level counts, each with its node
_FOLD = Sql("fold")
_MOST_NODES = 2**24 - 1
_MOST_FOLDS = 255
_HEADROOM = 1.03  # for rows that arrive after they were counted


def memory_for(dialect: Dialect, coding: RowCoding, rows: int) -> tuple[int, int]:
    """The bytes that so many coded rows need, and the most that they take with a batch of them."""
    coded = int(rows * _HEADROOM * _row_bytes(dialect, _coded_columns(coding).values()))
    return coded, coded + rows * _row_bytes(dialect, _batch_columns(coding).values())


def coded_routes(dialect: Dialect, coding: RowCoding) -> Routes:
    """Routes by the work table's codes, which they see as columns of integers."""
    columns: dict[str, Column] = {}
    views: dict[tuple[int, bool], Feature] = {}

    def view(at: int, has_nulls: bool) -> Feature:
        if (at, has_nulls) not in views:
            raw, width = code_name(at), coding.features[at].width
            # Ranges of bins can take NULL in only if its code is seen as NULL again.
            code = sql("NULLIF({}, {})", raw, NULL_CODE) if has_nulls else raw
            columns[code] = Column(code, Kind.INTEGER, "", raw, code, code, Sql(""))
            views[at, has_nulls] = Feature(code, Kind.INTEGER, edges=tuple(range(2, width)))
        return views[at, has_nulls]

    stored = [{code: at for at, code in enumerate(each.codes)} for each in coding.codings]

    def test_of(split: Split) -> Test:
        sets = [branch.codes for branch in split.branches]
        if coding.features[split.feature].is_categorical:
            places = stored[split.feature].__getitem__
            conditions = [Condition(values=tuple(map(places, codes))) for codes in sets]
            return view(split.feature, False), conditions
        bins = view(split.feature, any(codes[0] == NULL_CODE for codes in sets))
        return bins, [bins.condition((*codes[:2], codes[-1])) for codes in sets]

    return Routes(dialect, columns, test_of)


class CodedRows(Holder):
    def __init__(self, partition: Partition, coding: RowCoding) -> None:
        super().__init__(partition, coding)
        self._memory = 0
        self._has_batch = False

    def create(self, memory: int) -> None:
        """Raises a DatabaseError where work tables are not allowed."""
        self._memory = memory
        self._create(_CODED, _coded_columns(self.coding))

    def fill(self) -> None:
        """One statement, so each row is read in one state. Raises a DatabaseError if it is full."""
        outputs = [each.expression for each in self.coding.named.values()]
        if self.coding.fold is not None:
            outputs.append(self.coding.fold)
        select = self.partition.source.select(outputs)
        rows = self.session.run(sql("INSERT INTO {} {}", _CODED, select))
        self._memory -= memory_for(self.dialect, self.coding, rows)[0]

    def drop(self) -> None:
        for name in (_CODED, _BATCH)[: 1 + self._has_batch]:
            self.session.tidy(self.dialect.drop_work_table(name))

    def count(self, wanted: Wanted, keys: Sequence[Sql]) -> list[Groups]:
        rows = sql(
            "SELECT {} AS {}, {} FROM {} WHERE {}",
            wanted.route,
            NODE,
            join(self.coding.named),
            _CODED,
            all_of(wanted.in_folds(_FOLD)),
        )
        relation = sql("({}) AS routed WHERE {} > {}", rows, NODE, FINISHED)
        if wanted.rows < self.dialect.costs.rows_per_statement:
            return self._count_at_once(relation, keys)
        if wanted.nodes.start == ROOT or len(keys) == 1:
            return self._count_each(relation, keys)
        if self.dialect.rereads_work_table:
            return self.count_together(sql("SELECT * FROM {}", relation), keys)
        return self._count_each(_BATCH if self._fill_batch(relation, wanted) else relation, keys)

    def _count_at_once(self, relation: Sql, keys: Sequence[Sql]) -> list[Groups]:
        """Pair each of a few rows with every key, which saves a statement for each."""
        tags = join((sql("SELECT {} AS tag", at) for at in range(len(keys))), " UNION ALL ")
        paired = sql(
            "(SELECT * FROM {}) AS wanted {} ({}) AS tags",
            relation,
            self.dialect.ordered_join,
            tags,
        )
        key = sql("{} * {} + tag", bisect(Sql("tag"), range(1, len(keys)), keys), len(keys))
        ((packed, amounts),) = self._count_each(paired, [key])
        values, tag = np.divmod(packed, len(keys))
        return [(values[tag == at], amounts[tag == at]) for at in range(len(keys))]

    def _count_each(self, relation: Sql, keys: Sequence[Sql]) -> list[Groups]:
        queries = (partial(self.dialect.counts_by, relation, key, 0) for key in keys)
        return [self.fetch(query, 1)[0] for query in queries]

    def _fill_batch(self, relation: Sql, wanted: Wanted) -> bool:
        """Copy the rows, so that each query scans only them. False if there is no room."""
        columns = _batch_columns(self.coding)
        if wanted.rows * _row_bytes(self.dialect, columns.values()) > self._memory:
            return False
        try:
            if self._has_batch:
                self.session.run(sql("DELETE FROM {}", _BATCH))
            else:
                self._create(_BATCH, columns)
                self._has_batch = True
            self.session.run(sql("INSERT INTO {} SELECT * FROM {}", _BATCH, relation))
        except DatabaseError as error:
            if error.code not in self.dialect.no_work_table_errors:
                raise
            return False
        return True

    def _create(self, name: Sql, largest: dict[Sql, int]) -> None:
        dialect = self.dialect
        for statement in dialect.limit_work_tables(self._memory):
            self.session.run(statement)
        columns = [
            sql("{} {} NOT NULL", column, dialect.integer_type(number)[0])
            for column, number in largest.items()
        ]
        self.session.run(dialect.create_work_table(name, columns, fast=True))


def _coded_columns(coding: RowCoding) -> dict[Sql, int]:
    """The largest number that each column holds."""
    codes = {name: len(each.codes) - 1 for name, each in coding.named.items()}
    return codes if coding.fold is None else codes | {_FOLD: _MOST_FOLDS}


def _batch_columns(coding: RowCoding) -> dict[Sql, int]:
    largest = _coded_columns(coding)
    return {NODE: _MOST_NODES} | {name: largest[name] for name in coding.named}


def _row_bytes(dialect: Dialect, largest: Iterable[int]) -> int:
    """A row in memory has two bytes of its own, and is padded to a multiple of eight."""
    size = 2 + sum(dialect.integer_type(number)[1] for number in largest)
    return max(16, -(-size // 8) * 8)
