"""Scoring runs, their baselines, and schedules."""

from id3sql.migrations.steps import LongText, Moment, Name, create_table
from sqlalchemy import BigInteger, Column, Identity, Integer, String, UniqueConstraint

revision = "0002"
down_revision = "0001"

Digest = String(32)
Word = String(16)


def upgrade() -> None:
    create_table(
        "id3sql_runs",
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
        Column("error", LongText),
        UniqueConstraint("destination", "outcome", "id", name="id3sql_runs_by_destination"),
    )
    create_table(
        "id3sql_baselines",
        Column("scope", Digest, primary_key=True),
        Column("version", Integer, primary_key=True),
        Column("model", Name, nullable=False),
        Column("set_at", Moment, nullable=False),
        Column("accepted", Integer, nullable=False),
        Column("tally", LongText, nullable=False),
    )
    create_table(
        "id3sql_schedules",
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
    )
