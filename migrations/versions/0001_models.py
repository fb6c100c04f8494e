"""Models, their versions and their nodes."""

from id3sql.migrations.steps import LongText, Moment, Name, create_table, create_view
from sqlalchemy import BigInteger, Column, Double, Integer, String

revision = "0001"
down_revision = None

RULES = """
SELECT n.model, n.version,
    CASE WHEN n.version = m.live_version THEN 1 ELSE 0 END AS is_live,
    n.node_id,
    CASE WHEN n.split_column IS NULL THEN 1 ELSE 0 END AS is_leaf,
    n.depth, n.rule_text, n.label, n.confidence, n.row_count
FROM id3sql_nodes AS n JOIN id3sql_models AS m ON m.name = n.model
"""


def _version_key() -> tuple[Column[str], Column[int]]:
    return Column("model", Name, primary_key=True), Column("version", Integer, primary_key=True)


def upgrade() -> None:
    create_table(
        "id3sql_models",
        Column("name", Name, primary_key=True),
        Column("live_version", Integer),
        Column("last_version", Integer, nullable=False),
    )
    create_table(
        "id3sql_versions",
        *_version_key(),
        Column("created_at", Moment, nullable=False),
        Column("target", LongText, nullable=False),
        Column("source", LongText),
        Column("source_filter", LongText),
        Column("row_count", BigInteger, nullable=False),
        Column("node_count", Integer, nullable=False),
        Column("leaf_count", Integer, nullable=False),
        Column("depth", Integer, nullable=False),
    )
    create_table(
        "id3sql_nodes",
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
    )
    create_table(
        "id3sql_details",
        *_version_key(),
        Column("topic", String(32), primary_key=True),
        Column("part", Integer, primary_key=True),
        Column("content", LongText, nullable=False),
    )
    create_table(
        "id3sql_promotions",
        Column("model", Name, primary_key=True),
        Column("step", Integer, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("promoted_at", Moment, nullable=False),
    )
    create_view("id3sql_rules", RULES.strip())
