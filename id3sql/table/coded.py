"""The fast counting path: rows are coded once into a work table of a few integers."""

from collections.abc import Iterable, Sequence
from functools import cache, partial

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql, all_of, join, sql
from id3sql.engines.schema import Column
from id3sql.engines.session import Session
from id3sql.errors import DatabaseError
from id3sql.learn.counter import Split
from id3sql.table.holders import Holder, Wanted
from id3sql.table.packing import NODE, PackedWords
from id3sql.table.routes import Routes, Test, conditions_of
from id3sql.table.unpacking import Groups
from id3sql.tree import NULL_CODE, Condition, Feature, Kind

_CODED = Sql("id3sql_coded")
_BATCH = Sql("id3sql_batch")  # the rows that one level counts, each with its node
_FOLD = Sql("fold")
_ROW_NUMBER = Sql("id3sql_row BIGINT AUTO_INCREMENT PRIMARY KEY")
_WORDS_FOR_A_KEY = 4  # the number, and its entry in a hash index
_HEADROOM = 1.03  # for rows that arrive after they were counted


def table_bytes(session: Session, words: int, rows: int) -> int:
    """In memory, a row's node or fold and the server's own marks take one more word."""
    key_words = _WORDS_FOR_A_KEY * session.server.needs_primary_keys
    return int(rows * _HEADROOM) * 8 * (words + 1 + key_words)


def coded_routes(dialect: Dialect, features: Sequence[Feature], packing: PackedWords) -> Routes:
    """Routes by the work table's bit fields, which they see as columns of integers."""
    columns: dict[str, Column] = {}

    @cache
    def field(at: int, has_nulls: bool) -> Feature:
        word, digit = packing.fields[at]
        code = sql("({} & {})", word, digit.mask)
        if has_nulls:  # a range can take NULL in only if its code is seen as NULL again
            code = sql("NULLIF({}, {})", code, NULL_CODE)
        columns[code] = Column(code, Kind.INTEGER, "", code, code, code, Sql(""))
        edges = range(2 * digit.unit, features[at].width * digit.unit, digit.unit)
        return Feature(code, Kind.INTEGER, edges=tuple(edges))

    @cache
    def stored(at: int) -> dict[int, int]:
        unit = packing.fields[at][1].unit
        return {code: place * unit for place, code in enumerate(packing.codings[at].codes)}

    def test_of(split: Split) -> Test:
        at, sets = split.feature, [branch.codes for branch in split.branches]
        if features[at].is_categorical:
            values = (tuple(map(stored(at).__getitem__, codes)) for codes in sets)
            return field(at, False), [Condition(values=each) for each in values]
        bins = field(at, any(codes[0] == NULL_CODE for codes in sets))
        return bins, conditions_of(bins, split)

    return Routes(dialect, columns, test_of)


class CodedRows(Holder):
    _memory = 0
    _has_batch = False

    def create(self, memory: int) -> None:
        """Raises a DatabaseError where work tables are not allowed."""
        self._memory = memory
        self._create(_CODED)

    def fill(self) -> None:
        """One statement, so each row is read in one state. Raises a DatabaseError if it is full."""
        select = self.partition.source.select(filter(None, (self.fold, *self.columns.values())))
        rows = self._insert(_CODED, select)
        self._memory -= table_bytes(self.session, len(self.columns), rows)

    def drop(self) -> None:
        for name in (_CODED, _BATCH)[: 1 + self._has_batch]:
            self.session.tidy(self.dialect.drop_work_table(name))

    def count(self, wanted: Wanted, keys: Sequence[Sql]) -> Iterable[Groups]:
        dialect = self.dialect
        if wanted.still_open is not None:
            self.session.run(sql("DELETE FROM {} WHERE {} = 0", _CODED, wanted.still_open))
        relation = sql(
            "(SELECT {route} AS {node}, {words} FROM {coded} WHERE {in_folds}) AS routed"
            " WHERE {node} > 0",
            route=wanted.route,
            node=NODE,
            words=join(self.columns),
            coded=_CODED,
            in_folds=all_of(wanted.in_folds(_FOLD)),
        )
        rows = sql("SELECT * FROM {}", relation)
        if wanted.rows < dialect.costs.rows_per_statement:
            return self.fetch_all(partial(dialect.paired_counts, rows), keys)
        if not wanted.is_nearly_all and len(keys) > 1 and self._fill_batch(rows, wanted.rows):
            relation = _BATCH
        # One at a time, so that each key's groups can be summed up and let go before the next.
        return (self.fetch(partial(dialect.counts_by, relation, key, 0), 1)[0] for key in keys)

    def _fill_batch(self, rows: Sql, expected: int) -> bool:
        """Copy the rows, so that each query scans only them. False if there is no room."""
        is_too_large = table_bytes(self.session, len(self.columns), expected) > self._memory
        if is_too_large and self.dialect.uses_server_memory:
            return False
        try:
            if self._has_batch:
                self.session.run(sql("DELETE FROM {}", _BATCH))
            else:
                self._create(_BATCH)
                self._has_batch = True
            self._insert(_BATCH, rows)
        except DatabaseError as error:
            if error.code not in self.dialect.no_work_table_errors:
                raise
            return False
        return True

    def _create(self, name: Sql) -> None:
        for statement in self.dialect.limit_work_tables(self._memory):
            self.session.run(statement)
        columns = [sql("{} INTEGER NOT NULL", each) for each in self._leading(name)]
        columns += [sql("{} BIGINT NOT NULL", each) for each in self.columns]
        if self.session.server.needs_primary_keys:
            columns.append(_ROW_NUMBER)
        self.session.run(self.dialect.create_work_table(name, columns, in_memory=True))

    def _insert(self, name: Sql, rows: Sql) -> int:
        columns = join([*self._leading(name), *self.columns])
        return self.session.run(sql("INSERT INTO {} ({}) {}", name, columns, rows))

    def _leading(self, name: Sql) -> list[Sql]:
        if name == _BATCH:
            return [NODE]
        return [] if self.fold is None else [_FOLD]
