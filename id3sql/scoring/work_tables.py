"""The tables that a run stages its scores in: their names, and getting rid of them."""

import hashlib
import re
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from id3sql.engines.base import Dialect
from id3sql.engines.compose import Sql, sql
from id3sql.engines.session import Session
from id3sql.engines.writing import TableName
from id3sql.errors import DatabaseError
from id3sql.scoring.steps import Run
from id3sql.tree.values import SECONDS_A_DAY

_REAL_NAME = re.compile(r"id3sql_work_(?P<scores>[0-9a-f]{12})_(?P<time>\d+)_[0-9a-f]{8}_[a-z]+")


class WorkTables:
    """Temporary tables, which only the run's connection sees and which end with it."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._names: list[Sql] = []

    def name(self, usual: Sql) -> Sql:
        """What this run calls a work table, which `drop` will then drop."""
        self._names.append(self._name(usual))
        return self._names[-1]

    def create(
        self, name: Sql, columns: Mapping[Sql, Sql], key: Sequence[Sql], *, in_memory: bool = False
    ) -> list[Run]:
        """Steps that make a work table afresh."""
        dialect = self._dialect
        create = dialect.create_work_table(name, definitions(columns), key, in_memory=in_memory)
        return [Run(dialect.drop_work_table(name)), Run(create)]

    def clear_leftovers(self, session: Session) -> None:
        """Drop those of runs that were killed."""

    def were_taken(self, error: DatabaseError) -> bool:
        """Whether this error came of a later run clearing these tables."""
        return False

    def drop(self, session: Session) -> None:
        for name in self._names:
            session.tidy(self._dialect.drop_work_table(name))

    def _name(self, usual: Sql) -> Sql:
        return usual


class RealWorkTables(WorkTables):
    """Tables beside the scores, named for the scores table, the time and the run.

    With no locks, a killed run looks like a slow one. So a run clears the tables of all earlier
    runs into its scores table, which stops any that still lives, and others' after a day.
    """

    def __init__(self, dialect: Dialect, scores: TableName) -> None:
        super().__init__(dialect)
        self._schema = scores[:-1]
        self._scores = hashlib.sha256(scores[-1].lower().encode()).hexdigest()[:12]
        self._prefix = f"id3sql_work_{self._scores}_{int(time.time())}_{secrets.token_hex(4)}"

    def clear_leftovers(self, session: Session) -> None:
        for name in self._dialect.table_names(session, self._schema):
            found = _REAL_NAME.fullmatch(name)
            if found and (
                found["scores"] == self._scores or int(found["time"]) < time.time() - SECONDS_A_DAY
            ):
                table = self._dialect.quote(*self._schema, name)
                session.tidy(self._dialect.drop_work_table(table))

    def were_taken(self, error: DatabaseError) -> bool:
        return error.code in self._dialect.no_table_errors and self._prefix in str(error)

    def drop(self, session: Session) -> None:
        """Through a new session, because one that was interrupted runs nothing more."""
        with suppress(DatabaseError), session.database.session(interruptible=False) as other:
            super().drop(other)

    def _name(self, usual: Sql) -> Sql:
        return self._dialect.quote(*self._schema, self._prefix + usual.removeprefix("id3sql"))


def definitions(columns: Mapping[Sql, Sql]) -> list[Sql]:
    return [sql("{} {}", *column) for column in columns.items()]


def work_tables(dialect: Dialect, scores: TableName) -> WorkTables:
    return WorkTables(dialect) if dialect.has_temporary_tables else RealWorkTables(dialect, scores)
