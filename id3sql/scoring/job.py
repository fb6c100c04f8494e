"""What a run is asked to do, and the names by which its scores table is known."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from id3sql.engines.backend import catalog_of
from id3sql.engines.database import Database
from id3sql.engines.session import Session
from id3sql.scoring.checks import CheckActions
from id3sql.sql.compose import Part
from id3sql.sql.dialect import Dialect
from id3sql.sql.schema import TableName
from id3sql.store import Store
from id3sql.store.schedules import Schedule
from id3sql.store.tables import digest
from id3sql.store.watermarks import StoredWatermark
from id3sql.table import Table
from id3sql.table.reader import Reader
from id3sql.table.source import describe, find_table, is_query

_ADDRESS_OPTIONS = ("host", "port", "unix_socket")


@dataclass(frozen=True, slots=True)
class ScoringJob:
    table: Table
    into: str
    scores_name: TableName
    destination: str
    """Stands for the scores table in the store, however its name is spelled."""
    schedule: str | None = None
    override: str = "score with --force"
    """How a user publishes rows that a check has refused."""
    elsewhere: str = "Give --into another name"
    """How a user sends the scores to another table."""
    checks: CheckActions = field(default_factory=CheckActions)
    updated_column: str | None = None
    reasons: int | None = None
    """None for as many as the scores table has."""

    @classmethod
    def of(cls, session: Session, store: Store, table: Table, into: str) -> Self:
        name = find_table(session, into)[0]
        own_schema = session.connection.dialect.default_schema_name
        short = name[1:] if name[:-1] == (own_schema,) else name
        place = place_of(table.database, store)
        other = len(short) > 1 and catalog_of(session).database_of(short[:-1])
        if other and _place(table.database, other) == _place(store.database):
            place, short = "", short[1:]  # the store's own database, reached from another
        return cls(table, into, name, digest(place, *(part.casefold() for part in short)))

    @classmethod
    def scheduled(cls, database: Database, session: Session, schedule: Schedule) -> Self:
        table = Table(database, schedule.source, where=schedule.where, key=schedule.key)
        name = find_table(session, schedule.into)[0]
        override = f"run `{schedule.resume_command} --accept`"
        elsewhere = "Remove the schedule and add one that fills another table"
        return cls(
            table,
            schedule.into,
            name,
            schedule.destination,
            schedule.name,
            override,
            elsewhere,
            CheckActions().given(schedule.checks),
            schedule.updated_column,
            schedule.reasons,
        )

    @property
    def lock(self) -> str:
        """The name of the lock that every runner holds while it works on the scores table."""
        return f"scores {self.scores_name[-1].casefold()}"

    @property
    def schema(self) -> TableName:
        """Where the scores table and its lock are; empty for the session's own schema."""
        return self.scores_name[:-1]

    def read(self, session: Session) -> Reader:
        """The source as it is now."""
        table = self.table
        return Reader(session, describe(session, table.source, table.filters, table.given_key), 1)

    def advice(self, has_scores: bool = True) -> str:
        """What follows the reason for a refusal."""
        kept = "The old scores stay." if has_scores else "Nothing was published."
        return f"{kept} If the rows are right as they are, {self.override}."

    def mark(self, session: Session, model: str) -> str:
        """What a new scores table carries, so that it says by itself whose it is."""
        source = self.source_name(session, self.table.source)
        return digest(*catalog_of(session).full_name(self.scores_name), model, source)

    def source_name(self, session: Session, source: str) -> str:
        """One spelling of a source, with no schema if it stands beside the scores."""
        if is_query(source):
            return " ".join(session.dialect.user_sql(source)[1:-1].split())
        *schema, table = catalog_of(session).full_name(tuple(source.split(".")))
        is_beside = tuple(schema) == catalog_of(session).full_name(self.scores_name)[:-1]
        return table if is_beside else ".".join([*schema, table])

    def watermark(
        self, dialect: Dialect, model: str, version: Part, reasons: object
    ) -> StoredWatermark:
        """`dialect` is the store's, and `reasons` tells which of those a run writes."""
        job = digest(self.scope(model), self.updated_column, repr(reasons), *self.table.given_key)
        return StoredWatermark(dialect, self.destination, job, version)

    def scope(self, model: str) -> str:
        """Runs share baselines when they score the same rows with one model into one table."""
        return digest(self.destination, self.table.source, self.table.where, model)


def place_of(database: Database, store: Store) -> str:
    """Where a database is, whoever connects. Empty for the store's own, which may then move."""
    place = _place(database)
    is_same = place == _place(store.database) and not database.connector.has_one_connection
    return "" if is_same or database is store.database else place


def shares_transactions(database: Database, store: Store) -> bool:
    """Whether a session on the database can write to the store, as the store's own would."""
    ours, theirs = (
        each.engine.url.set(query=each.connector.url.query) for each in (database, store.database)
    )
    return not place_of(database, store) and ours == theirs


def _place(database: Database, name: str | None = None) -> str:
    url = database.engine.url
    name = name or url.database
    if name and not url.host and Path(name).is_file():
        name = str(Path(name).resolve())
    options = {key: url.query[key] for key in _ADDRESS_OPTIONS if key in url.query}
    bare = url.create(database.connector.name, None, None, url.host, url.port, name, options)
    return bare.render_as_string()
