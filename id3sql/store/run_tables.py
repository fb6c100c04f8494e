"""The tables of runs, baselines, schedules and owners, as the newest revision leaves them."""

import hashlib
import json
from datetime import UTC, datetime

from sqlalchemy import (
    BigInteger,
    Column,
    Identity,
    Integer,
    String,
    Table,
    UniqueConstraint,
    literal_column,
    select,
)

from id3sql.engines.session import Session
from id3sql.store.tables import TABLE_OPTIONS, LongText, Moment, Name, metadata

_DIGEST_LENGTH = 32

Digest = String(_DIGEST_LENGTH)
"""Stands for texts that are too long for a key."""
Word = String(16)


def digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:_DIGEST_LENGTH]


def store_time(session: Session) -> datetime:
    """The present by the store's clock, which all runners share."""
    now: datetime = session.value(select(literal_column(session.dialect.now, Moment)))
    return now.replace(tzinfo=UTC)


runs = Table(
    "id3sql_runs",
    metadata,
    # On PostgreSQL an identity, unlike a serial, needs no grant of its own.
    Column("id", BigInteger().with_variant(Integer, "sqlite"), Identity(), primary_key=True),
    Column("destination", Digest, nullable=False),
    Column("scores_table", LongText, nullable=False),
    Column("schedule", Name),
    Column("runner", Word, nullable=False),
    Column("model", Name, nullable=False),
    Column("version", Integer),
    Column("started_at", Moment, nullable=False),
    Column("ended_at", Moment),
    Column("row_count", BigInteger),
    Column("rows_written", BigInteger),
    Column("outcome", Word, nullable=False),
    Column("error", LongText),  # of a good run, its warnings
    UniqueConstraint("destination", "outcome", "id", name="id3sql_runs_by_destination"),
    **TABLE_OPTIONS,
)

baselines = Table(
    "id3sql_baselines",
    metadata,
    Column("scope", Digest, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("model", Name, nullable=False),
    Column("set_at", Moment, nullable=False),
    Column("accepted", Integer, nullable=False),
    Column("tally", LongText, nullable=False),
    **TABLE_OPTIONS,
)

schedules = Table(
    "id3sql_schedules",
    metadata,
    Column("name", Name, primary_key=True),
    Column("destination", Digest, nullable=False),
    Column("model", Name, nullable=False),
    Column("pinned_version", Integer),
    Column("source_database", LongText, nullable=False),
    Column("source", LongText, nullable=False),
    Column("source_filter", LongText),
    Column("key_columns", LongText, nullable=False),
    Column("scores_table", LongText, nullable=False),
    Column("runner", Word, nullable=False),
    Column("every_seconds", Integer),
    Column("cron", LongText),
    Column("time_zone", Name, nullable=False),
    Column("local_start", Moment, nullable=False),
    Column("paused", Integer, nullable=False),
    Column("due_at", Moment, nullable=False),
    UniqueConstraint("destination", name="id3sql_schedules_by_destination"),
    **TABLE_OPTIONS,
)

# As JSON. Apart from the schedule's row, so that a new option alters no table.
schedule_options = Table(
    "id3sql_schedule_options",
    metadata,
    Column("destination", Digest, primary_key=True),
    Column("name", String(32), primary_key=True),
    Column("content", LongText, nullable=False),
    **TABLE_OPTIONS,
)

owners = Table(
    "id3sql_owners",
    metadata,
    Column("destination", Digest, primary_key=True),
    Column("scores_table", LongText, nullable=False),
    Column("mark", Digest, nullable=False),
    Column("model", Name, nullable=False),
    Column("source", LongText),
    **TABLE_OPTIONS,
)
