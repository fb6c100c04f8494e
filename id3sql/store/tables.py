"""The store's tables, as the newest revision in migrations/ leaves them.

There are no foreign keys: they would need one more grant, and slow the saving of large trees.
"""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Double,
    Identity,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    UniqueConstraint,
    literal_column,
    select,
)
from sqlalchemy.dialects.mysql import LONGTEXT

from id3sql.engines.session import Session

LONGEST_NAME = 128

Name = String(LONGEST_NAME)
LongText = Text().with_variant(LONGTEXT(), "mysql", "mariadb")
UtcDateTime = DateTime()
"""In UTC, in whole seconds."""

TABLE_OPTIONS: dict[str, Any] = {
    f"{family}_{option}": value
    for family in ("mysql", "mariadb")
    for option, value in (("engine", "InnoDB"), ("charset", "utf8mb4"), ("collate", "utf8mb4_bin"))
}
"""A server's defaults may lack transactions, emoji or a difference between cases."""

metadata = MetaData()
_DIGEST_LENGTH = 32

Digest = String(_DIGEST_LENGTH)
"""Stands for texts that are too long for a key."""
Word = String(16)


def utc_now() -> datetime:
    """The present as a `UtcDateTime`."""
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0)


def plain_text(text: str) -> str:
    """Text for people to read, in a form that every engine holds. Exact values go in JSON."""
    return text.replace("\0", "\\x00")


def _version_key() -> tuple[Column[str], Column[int]]:
    return Column("model", Name, primary_key=True), Column("version", Integer, primary_key=True)


# A row outlives its versions, so that their numbers are never used again.
models = Table(
    "id3sql_models",
    metadata,
    Column("name", Name, primary_key=True),
    Column("live_version", Integer),
    Column("last_version", Integer, nullable=False),
    **TABLE_OPTIONS,
)

versions = Table(
    "id3sql_versions",
    metadata,
    *_version_key(),
    Column("created_at", UtcDateTime, nullable=False),
    Column("target", LongText, nullable=False),
    Column("source", LongText),
    Column("source_filter", LongText),
    Column("row_count", BigInteger, nullable=False),
    Column("node_count", Integer, nullable=False),
    Column("leaf_count", Integer, nullable=False),
    Column("depth", Integer, nullable=False),
    **TABLE_OPTIONS,
)

nodes = Table(
    "id3sql_nodes",
    metadata,
    *_version_key(),
    Column("node_id", Integer, primary_key=True),
    Column("parent_id", Integer),
    Column("depth", Integer, nullable=False),
    Column("relation", LongText),
    Column("split_column", LongText),
    Column("label", LongText, nullable=False),
    Column("label_index", Integer, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("row_count", BigInteger, nullable=False),
    Column("counts", LongText, nullable=False),
    Column("probabilities", LongText, nullable=False),
    Column("gains", LongText),
    Column("rule_text", LongText, nullable=False),
    **TABLE_OPTIONS,
)

segment_figures = Table(
    "id3sql_segment_figures",
    metadata,
    *_version_key(),
    Column("ranking", Integer, primary_key=True),
    Column("node_id", Integer, nullable=False),
    Column("label", LongText, nullable=False),
    Column("measured_on", Word, nullable=False),
    Column("row_count", BigInteger, nullable=False),
    Column("positives", BigInteger),
    *(
        Column(name, Double)
        for name in ("rate", "rate_low", "rate_high", "lift", "share", "excess")
    ),
    **TABLE_OPTIONS,
)

# All but the nodes, as JSON. A long document is cut into parts that fit the server's packets.
details = Table(
    "id3sql_details",
    metadata,
    *_version_key(),
    Column("topic", String(32), primary_key=True),
    Column("part", Integer, primary_key=True),
    Column("content", LongText, nullable=False),
    **TABLE_OPTIONS,
)

# A stack of the versions that have been live. A rollback takes off the top.
promotions = Table(
    "id3sql_promotions",
    metadata,
    Column("model", Name, primary_key=True),
    Column("step", Integer, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("promoted_at", UtcDateTime, nullable=False),
    **TABLE_OPTIONS,
)


def digest(*parts: str | None) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:_DIGEST_LENGTH]


def store_time(session: Session) -> datetime:
    """The present by the store's clock, which all runners share."""
    now: datetime = session.value(select(literal_column(session.dialect.now, UtcDateTime)))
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
    Column("started_at", UtcDateTime, nullable=False),
    Column("ended_at", UtcDateTime),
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
    Column("set_at", UtcDateTime, nullable=False),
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
    Column("local_start", UtcDateTime, nullable=False),
    Column("paused", Integer, nullable=False),
    Column("due_at", UtcDateTime, nullable=False),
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
