"""The tables that a run stages its scores in: making, filling and dropping them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from id3sql.engines.session import Session
from id3sql.engines.steps import Attempt, Check, Statement, Steps
from id3sql.errors import ErrorKind
from id3sql.sql.compose import Part, Sql, batched, join, sql
from id3sql.sql.schema import TableName

_ROWS_PER_STATEMENT = 2000


@dataclass(frozen=True, slots=True)
class StageTable:
    """A work table to fill from the source, in one statement."""

    name: Sql
    columns: Mapping[Sql, Sql]
    key: Sequence[Sql]
    is_searched: bool
    """Whether keys will be looked up in it."""
    rows: Sql
    expected_rows: Part
    """A guess, which may be NULL."""

    @property
    def insert(self) -> Sql:
        return sql("INSERT INTO {} {}", self.name, self.rows)


class WorkTables:
    """Temporary tables, which only the run's connection sees and which end with it."""

    def __init__(self, session: Session, scores: TableName) -> None:
        self.session = session
        self.dialect = session.dialect
        self.scores = scores
        self._names: list[Sql] = []

    def name(self, usual: Sql) -> Sql:
        """What this run calls a work table, which `in_use` will then drop."""
        self._names.append(usual)
        return usual

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Around a run from Python."""
        try:
            yield
        finally:
            for name in self._names:
                self.session.tidy(self.dialect.drop_work_table(name))

    def prepare(self) -> Steps:
        """Comes before the first is made."""
        return []

    def create(self, name: Sql, columns: Mapping[Sql, Sql], key: Sequence[Sql]) -> Steps:
        create = self.dialect.create_work_table(name, columns, key)
        return [Statement(self.dialect.drop_work_table(name)), Statement(create)]

    def of_constants(
        self, name: Sql, columns: Mapping[Sql, Sql], rows: Sequence[Sequence[Part]]
    ) -> Steps:
        """A table of these rows, keyed by its first column."""
        batches = batched(rows, _ROWS_PER_STATEMENT)
        inserts = (sql("INSERT INTO {} {}", name, self._constant_rows(each)) for each in batches)
        return [*self._create_small(name, columns, len(rows)), *map(Statement, inserts)]

    def of_query(self, stage: StageTable, on_bad_key: Sql) -> Steps:
        """If a key is repeated or NULL, the run fails with this text."""
        failure = Check(sql("SELECT {}", on_bad_key))
        return [Attempt(self._fill(stage), ErrorKind.BAD_KEY, [failure])]

    def _fill(self, stage: StageTable) -> Steps:
        key = stage.key if stage.is_searched else ()
        return [*self.create(stage.name, stage.columns, key), Statement(stage.insert)]

    def _create_small(self, name: Sql, columns: Mapping[Sql, Sql], rows: int) -> Steps:
        return self.create(name, columns, list(columns)[:1])

    def _constant_rows(self, rows: Sequence[Sequence[Part]]) -> Sql:
        return sql("VALUES {}", join(sql("({})", join(row)) for row in rows))
