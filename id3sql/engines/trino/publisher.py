"""Staging and publishing scores on Trino, which has no temporary tables and no transactions."""

import hashlib
import re
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from id3sql.engines.publisher import Publisher
from id3sql.engines.session import Session
from id3sql.engines.steps import Check, DynamicStatement, Steps
from id3sql.engines.trino.catalog import TrinoCatalog
from id3sql.engines.trino.dialect import array
from id3sql.engines.work_tables import StageTable, WorkTables
from id3sql.errors import DatabaseError, ErrorKind, Id3sqlError
from id3sql.sql.compose import Part, Sql, all_of, join, sql
from id3sql.sql.layers import named
from id3sql.sql.schema import TableName
from id3sql.tree.values import SECONDS_PER_DAY

_REAL_NAME = re.compile(r"id3sql_work_(?P<scores>[0-9a-f]{12})_(?P<time>\d+)_[0-9a-f]{8}_[a-z]+")


class TrinoWorkTables(WorkTables):
    """Tables beside the scores, named for the scores table, the time and the run.

    With no locks, a killed run looks like a slow one. So a run clears the tables of all earlier
    runs into its scores table, which stops any that still lives, and others' after a day.
    """

    def __init__(self, session: Session, scores: TableName) -> None:
        super().__init__(session, scores)
        self._owner = hashlib.sha256(scores[-1].lower().encode()).hexdigest()[:12]
        self._prefix = f"id3sql_work_{self._owner}_{int(time.time())}_{secrets.token_hex(4)}"

    def name(self, usual: Sql) -> Sql:
        return self.dialect.quote(*self.scores[:-1], self._prefix + usual.removeprefix("id3sql"))

    @contextmanager
    def in_use(self) -> Iterator[None]:
        for found in self._tables(self.session):
            if found["scores"] == self._owner or int(found["time"]) < time.time() - SECONDS_PER_DAY:
                self._drop(self.session, found[0])
        try:
            yield
        except DatabaseError as error:
            if error.kind is ErrorKind.NO_TABLE and not self._own_tables(self.session):
                raise Id3sqlError(
                    "A later run into the same scores table took over. Let that one finish."
                ) from None
            raise
        finally:
            # Through a new session, because one that was interrupted runs nothing more.
            with suppress(DatabaseError), self.session.another(interruptible=False) as other:
                for name in self._own_tables(other):
                    self._drop(other, name)

    def of_query(self, stage: StageTable, on_bad_key: Sql) -> Steps:
        repeated = sql(
            "SELECT {} FROM {} GROUP BY {} HAVING COUNT(*) > 1 LIMIT 1",
            on_bad_key,
            stage.name,
            join(stage.key),
        )
        return [*self._fill(stage), Check(repeated)]

    def _constant_rows(self, rows: Sequence[Sequence[Part]]) -> Sql:
        """A long VALUES list takes minutes to plan."""
        return sql("SELECT * FROM UNNEST({})", join(map(array, zip(*rows, strict=True))))

    def _tables(self, session: Session) -> Iterator[re.Match[str]]:
        names = TrinoCatalog(session).table_names(self.scores[:-1])
        return filter(None, map(_REAL_NAME.fullmatch, names))

    def _own_tables(self, session: Session) -> list[str]:
        return [found[0] for found in self._tables(session) if found[0].startswith(self._prefix)]

    def _drop(self, session: Session, name: str) -> None:
        session.tidy(self.dialect.drop_work_table(self.dialect.quote(*self.scores[:-1], name)))


class TrinoPublisher(Publisher):
    """Each write is one statement, which is atomic by itself."""

    def _create(self, comment: str, columns: Mapping[Sql, Sql], rows: Sql) -> list[Sql]:
        return [
            sql("CREATE TABLE {} COMMENT {} AS {}", self._scores, self.dialect.text(comment), rows)
        ]

    def _find(self) -> Steps:
        return []

    def _differing(self) -> Sql:
        outputs = sql("{} AS old_class, staged.answer_id", self._old_class())
        return sql("SELECT {} FROM {}", outputs, self._compared())

    def _gone(self) -> Sql:
        return sql("{} AND staged.answer_id IS NULL", self._compared())

    def _compared(self) -> Sql:
        return sql(
            "{} AS staged LEFT JOIN {} {} JOIN {} AS old ON {} WHERE {}",
            self._stage.table,
            self._answer,
            Sql("LEFT" if self._stage.is_partial else "FULL"),
            self._scores,
            self._same_key(),
            self._differs(),
        )

    def _write(self) -> Steps:
        key = self._stage.key
        scores = {name: sql("fresh.{}", name) for name in self._stage.answer_types}
        scores[Sql("model_version")] = sql("{}", self._stage.version)
        scores[Sql("scored_at")] = self.dialect.now
        start = sql(
            "MERGE INTO {} AS kept USING (SELECT {}, staged.answer_id, {} FROM {}"
            " AND (staged.answer_id IS NOT NULL OR NOT (",
            self._scores,
            join(sql("COALESCE(staged.{0}, old.{1}) AS {0}", k, c.raw) for k, c in key.items()),
            join(named(self._stage.scores)),
            self._compared(),
        )
        end = sql(
            "))) AS fresh ON {is_kept} WHEN MATCHED AND fresh.answer_id IS NULL THEN DELETE"
            " WHEN MATCHED THEN UPDATE SET {settings}"
            " WHEN NOT MATCHED AND fresh.answer_id IS NOT NULL"
            " THEN INSERT ({names}) VALUES ({values})",
            is_kept=all_of(sql("fresh.{} = kept.{}", k, c.raw) for k, c in key.items()),
            settings=join(sql("{} = {}", *each) for each in scores.items()),
            names=join([*self._key_names, *scores]),
            values=join([*(sql("fresh.{}", name) for name in key), *scores.values()]),
        )
        return [DynamicStatement(start, self._stage.user_values_test, end, writes_scores=True)]
