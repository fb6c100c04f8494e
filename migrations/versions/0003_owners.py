"""The owners of scores tables, and the options of schedules.

It alters no table, which would take one more grant and wait for any event that is running.
"""

from alembic import op
from id3sql.migrations.steps import LongText, Name, create_table
from sqlalchemy import Column, String

revision = "0003"
down_revision = "0002"

Digest = String(32)

OWNERS_FROM_SCHEDULES = """
INSERT INTO id3sql_owners (destination, scores_table, mark, model, source)
SELECT destination, scores_table, '', model, source FROM id3sql_schedules
WHERE destination NOT IN (SELECT destination FROM id3sql_owners)
"""
# A run names its model but not its source, which its baseline tells at the next run.
OWNERS_FROM_RUNS = """
INSERT INTO id3sql_owners (destination, scores_table, mark, model)
SELECT destination, scores_table, '', model FROM id3sql_runs
WHERE id IN (SELECT MAX(id) FROM id3sql_runs WHERE outcome = 'ok' GROUP BY destination)
    AND destination NOT IN (SELECT destination FROM id3sql_owners)
"""
HOMES = """
INSERT INTO id3sql_schedule_options (destination, name, content)
SELECT destination, 'home', JSON_QUOTE(DATABASE()) FROM id3sql_schedules WHERE source_database = ''
    AND destination NOT IN (SELECT destination FROM id3sql_schedule_options)
"""


def upgrade() -> None:
    create_table(
        "id3sql_owners",
        Column("destination", Digest, primary_key=True),
        Column("scores_table", LongText, nullable=False),
        Column("mark", Digest, nullable=False),
        Column("model", Name, nullable=False),
        Column("source", LongText),
    )
    create_table(
        "id3sql_schedule_options",
        Column("destination", Digest, primary_key=True),
        Column("name", String(32), primary_key=True),
        Column("content", LongText, nullable=False),
    )
    op.execute(OWNERS_FROM_SCHEDULES.strip())
    op.execute(OWNERS_FROM_RUNS.strip())
    if op.get_context().dialect.name in ("mysql", "mariadb"):
        op.execute(HOMES.strip())
