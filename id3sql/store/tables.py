"""The tables of models, as the newest revision in migrations/ leaves them.

There are no foreign keys: they would need one more grant, and slow the saving of large trees.
"""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    DateTime,
    Double,
    Integer,
    MetaData,
    String,
    Table,
    Text,
)
from sqlalchemy.dialects.mysql import LONGTEXT

LONGEST_NAME = 128

Name = String(LONGEST_NAME)
LongText = Text().with_variant(LONGTEXT(), "mysql", "mariadb")
Moment = DateTime()
"""In UTC, in whole seconds."""

TABLE_OPTIONS: dict[str, Any] = {
    f"{family}_{option}": value
    for family in ("mysql", "mariadb")
    for option, value in (("engine", "InnoDB"), ("charset", "utf8mb4"), ("collate", "utf8mb4_bin"))
}
"""A server's defaults may lack transactions, emoji or a difference between cases."""

metadata = MetaData()


def utc_now() -> datetime:
    """The present as a `Moment`."""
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
    Column("created_at", Moment, nullable=False),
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
    Column("promoted_at", Moment, nullable=False),
    **TABLE_OPTIONS,
)
